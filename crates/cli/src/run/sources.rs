//! The options that choose what the recorder measures. It gets them as `WEFT_` variables.

use weft_mpi::tool;

#[derive(clap::Args)]
pub struct Sources {
    /// Record these MPI_T performance variables: names or globs, with [] after one for each element
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    mpit: Vec<String>,
    /// Set an MPI_T control variable; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    mpit_set: Vec<String>,
}

fn assignment(text: &str) -> Result<String, String> {
    match text.split_once('=') {
        _ if text.contains(tool::SET_SEPARATOR) => {
            Err(format!("it may not hold '{}'", tool::SET_SEPARATOR))
        }
        Some((name, value)) if !name.trim().is_empty() => {
            Ok(format!("{}={}", name.trim(), value.trim()))
        }
        _ => Err("write it as NAME=VALUE. 'weft list mpit' shows the names".into()),
    }
}

impl Sources {
    /// Sets the variables in this process, from where they go to the command and to other nodes.
    ///
    /// # Safety
    /// No other thread is running.
    pub unsafe fn export(&self) {
        let variables = [
            (tool::WATCH_VARIABLE, self.mpit.join(",")),
            (tool::SET_VARIABLE, self.mpit_set.join(tool::SET_SEPARATOR)),
        ];
        for (name, value) in variables.iter().filter(|(_, value)| !value.is_empty()) {
            // SAFETY: nothing else is reading the environment.
            unsafe { std::env::set_var(name, value) };
        }
    }
}
