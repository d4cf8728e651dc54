//! `weft flags`.

use std::process::ExitCode;

use crate::libraries::Libraries;

/// Print the compile and link flags for weft.h: cc app.c $(weft flags)
#[derive(clap::Args)]
pub struct Args {
    /// Only the flags for compiling
    #[arg(long, conflicts_with = "link")]
    compile: bool,
    /// Only the flags for linking
    #[arg(long)]
    link: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let libraries = Libraries::find()?;
    let mut flags = Vec::new();
    if !args.link {
        flags.push(format!("-I{}", libraries.include().display()));
    }
    if !args.compile {
        let lib = libraries.lib().display().to_string();
        if libraries.is_temporary {
            crate::say(format_args!(
                "your home directory cannot hold weft's libraries, so programs will need {lib}. \
                 Set WEFT_HOME to a folder that lasts."
            ));
        }
        // Without --no-as-needed, some linkers drop a library that stands before the sources.
        flags.push(format!(
            "-L{lib} -Wl,-rpath,{lib} -Wl,--push-state,--no-as-needed -lweft -Wl,--pop-state"
        ));
    }
    println!("{}", flags.join(" "));
    Ok(ExitCode::SUCCESS)
}
