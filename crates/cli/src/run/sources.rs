//! The options that choose what the recorder measures. It gets them as `WEFT_` variables.

use std::ffi::OsString;
use std::path::{self, PathBuf};

use weft_mpi::tool;
use weft_names::filter::{self, Filter};

#[derive(clap::Args)]
pub struct Sources {
    /// Record these MPI_T performance variables: names or globs, with [] after one for each element
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    mpit: Vec<String>,
    /// Set an MPI_T control variable; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    mpit_set: Vec<String>,
    /// Choose among the program's regions and functions by this file's 'include GLOB' and
    /// 'exclude GLOB' lines [default: $VT_FILTER_SPEC]
    #[arg(long, value_name = "FILE", value_parser = filter_file)]
    filter: Option<PathBuf>,
    /// Time every call of an instrumented function, however tiny and frequent
    #[arg(long)]
    no_throttle: bool,
}

fn filter_file(path: &str) -> Result<PathBuf, String> {
    Filter::load(path.as_ref(), 0)?;
    path::absolute(path).map_err(|error| error.to_string())
}

/// A job script may set this for every run, so a fault in it stops none.
fn vampirtrace_filter() -> Option<PathBuf> {
    let path = std::env::var("VT_FILTER_SPEC").ok().filter(|path| !path.is_empty())?;
    let mut parts = path.split('$');
    let mut expanded = OsString::from(parts.next()?);
    for part in parts {
        let end = part.find(|c: char| c != '_' && !c.is_ascii_alphanumeric());
        let braced = part.strip_prefix('{').and_then(|part| part.split_once('}'));
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        expanded.push(std::env::var_os(name).unwrap_or_else(|| format!("${name}").into()));
        expanded.push(rest);
    }
    path::absolute(expanded).ok()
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
        let filter = self.filter.clone().or_else(vampirtrace_filter).unwrap_or_default();
        let variables = [
            (filter::FILE_VARIABLE, filter.display().to_string()),
            (filter::NO_THROTTLE_VARIABLE, if self.no_throttle { "1" } else { "" }.into()),
            (tool::WATCH_VARIABLE, self.mpit.join(",")),
            (tool::SET_VARIABLE, self.mpit_set.join(tool::SET_SEPARATOR)),
        ];
        for (name, value) in variables.iter().filter(|(_, value)| !value.is_empty()) {
            // SAFETY: nothing else is reading the environment.
            unsafe { std::env::set_var(name, value) };
        }
    }
}
