//! Makes `srun` pass the recorder's variables on where `--export` would keep them back. A batch job
//! that was submitted with that option hands it to its steps in a variable.

use std::env;
use std::ffi::{OsStr, OsString};

use super::environment::{keep_recorder, recorder_variables};
use crate::command_line;
use crate::libraries::Libraries;

const EXPORT_VARIABLES: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];
const OPTION: &str = "--export";

/// Returns the variables to set. Where options in `words` would override them, adds to those.
pub fn forward(words: &mut [OsString], libraries: &Libraries) -> Vec<(String, OsString)> {
    let extend = |list: &str| extended(list, libraries);
    for index in command_line::options_of("srun", words) {
        let Some(word) = words[index].to_str() else { continue };
        match word.split_once('=') {
            Some((OPTION, list)) => {
                words[index] = [OPTION.into(), extend(list)].join(OsStr::new("="))
            }
            _ if words[index - 1] == OPTION => words[index] = extend(word),
            _ => {}
        }
    }
    let variable = |name: &str| Some((name.into(), extend(&env::var(name).ok()?)));
    EXPORT_VARIABLES.into_iter().filter_map(variable).collect()
}

/// `NONE` cannot stand beside names, and a list of names already means no others.
fn extended(list: &str, libraries: &Libraries) -> OsString {
    let is = |entry: &str, word| entry.eq_ignore_ascii_case(word);
    if list.is_empty() || list.split(',').any(|entry| is(entry, "ALL")) {
        return list.into();
    }
    let own: Vec<_> = list.split(',').filter(|entry| !is(entry, "NONE")).collect();
    let is_named = |name: &String| own.iter().any(|entry| entry.split('=').next() == Some(name));
    let ours = recorder_variables().into_iter().filter(|name| !is_named(name)).map(Into::into);
    let entries = own.iter().map(|entry| keep_recorder(entry.as_ref(), libraries)).chain(ours);
    Vec::from_iter(entries).join(OsStr::new(","))
}
