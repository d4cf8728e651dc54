//! Makes Open MPI's launcher pass the recorder's variables to other nodes.
//!
//! Version 5 takes patterns of variables to pass. Version 4 takes `-x` options, from the command
//! line or a "tune" file, or else `mca_base_env_list`, and refuses to start if it is given both.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::environment::{PRELOAD, keep_recorder, recorder_variables, with_recorder};
use crate::libraries::Libraries;
use crate::{command_line, executable};

const PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const DEFAULT_PATTERNS: &str = "OMPI_*,OPAL_*";
const LIST: &str = "mca_base_env_list";
const TUNE_FILES: &str = "mca_base_envar_file_prefix";

/// No more of a job script is searched.
const SCRIPT_BYTES: u64 = 1 << 20;

/// Returns the variables to set. Where options in `words` would override them, adds to those.
pub fn forward(
    words: &mut [OsString],
    libraries: &Libraries,
    scratch: &Path,
) -> io::Result<Vec<(String, OsString)>> {
    let names = recorder_variables();
    let delimiter = env::var(format!("OMPI_MCA_{LIST}_delimiter")).unwrap_or_else(|_| ";".into());
    let list = |own: &OsStr| extend_list(own, &names, &delimiter, libraries);
    let tune_file = scratch.join("open-mpi.tune");
    fs::write(&tune_file, names.iter().map(|name| format!("-x {name}\n")).collect::<String>())?;
    let tune_files = |own: &OsStr| joined(tune_file.as_os_str(), ",", own);

    let (list_variable, tune_variable) =
        (format!("OMPI_MCA_{LIST}"), format!("OMPI_MCA_{TUNE_FILES}"));
    let own = |name: &str| env::var_os(name).unwrap_or_default();
    let patterns = env::var_os(PATTERNS).unwrap_or_else(|| DEFAULT_PATTERNS.into());
    let mut variables = vec![(PATTERNS.into(), joined(&patterns, ",", names.join(",").as_ref()))];
    let uses_list = env::var_os(&list_variable).is_some() || words.iter().any(|w| mentions_list(w));
    if uses_list {
        variables.push((list_variable.clone(), list(&own(&list_variable))));
    } else if !tune_file.as_os_str().as_bytes().iter().any(|byte| b",:".contains(byte)) {
        variables.push((tune_variable.clone(), tune_files(&own(&tune_variable))));
    }

    for index in command_line::launcher_options(words) {
        let (option, value) = (words[index - 1].to_string_lossy(), &words[index]);
        words[index] = match &*option {
            "-x" | "-env" | "-genv" | "--env" => keep_recorder(value, libraries),
            PRELOAD if words[index - 2].as_bytes().ends_with(b"env") => {
                with_recorder(value, libraries)
            }
            LIST => list(value),
            "--tune" | "-tune" | TUNE_FILES if !uses_list => tune_files(value),
            _ => continue,
        };
    }
    Ok(variables)
}

/// Whether the word, or the script that it names, sets the list.
fn mentions_list(word: &OsStr) -> bool {
    let mut script = Vec::new();
    let path = executable::resolve(word).unwrap_or_else(|_| word.into());
    if path.is_file() {
        // What cannot be read cannot be run as a script.
        let _ = File::open(path).and_then(|file| file.take(SCRIPT_BYTES).read_to_end(&mut script));
    }
    let mentions = |text: &[u8]| !text.contains(&0) && String::from_utf8_lossy(text).contains(LIST);
    mentions(word.as_bytes()) || mentions(&script)
}

/// The user's entries come last, and so win.
fn extend_list(own: &OsStr, names: &[String], delimiter: &str, libraries: &Libraries) -> OsString {
    let ours = OsString::from(names.join(delimiter));
    let Some(own) = own.to_str() else { return joined(&ours, delimiter, own) };
    let entries = own.split(delimiter).map(|entry| keep_recorder(entry.as_ref(), libraries));
    entries.fold(ours, |list, entry| joined(&list, delimiter, &entry))
}

fn joined(first: &OsStr, separator: &str, second: &OsStr) -> OsString {
    if second.is_empty() { first.into() } else { [first, second].join(separator.as_ref()) }
}
