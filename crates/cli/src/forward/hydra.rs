//! Hydra passes on the whole environment, unless it is told to pass none or only a list.

use std::env;
use std::ffi::OsString;
use std::ops::Range;

use super::Launch;
use crate::launcher_options::{self, Part};

const LIMIT_VARIABLES: &[&str] = &["HYDRA_ENV", "I_MPI_HYDRA_ENV"];

pub fn forward(launch: &mut Launch) {
    launch.add_options(|launch, part| {
        let is_held_back = |name: &&String| is_held_back(launch, part, name);
        let set =
            |name: &String| [OsString::from("-env"), name.into(), launch.value_for_ranks(name)];
        launch.names.iter().filter(is_held_back).flat_map(set).collect()
    });
}

/// A part's own options come before the global ones, which begin with a `g`.
fn is_held_back(launch: &Launch, part: &Part, name: &str) -> bool {
    let text = |at: usize| launcher_options::text(&launch.words, at);
    let after = |options: Range<usize>, prefix: &str, option: &str| {
        let wanted = format!("{prefix}{option}");
        let value = |at: usize| {
            let word = text(at).strip_prefix('-')?.trim_start_matches('-');
            let (own, value) = word.split_once('=').unwrap_or((word, text(at + 1)));
            (own == wanted).then_some(value)
        };
        Vec::from_iter(options.filter_map(value))
    };
    let scopes = [(part.options.clone(), ""), (launch.parts()[0].options.clone(), "g")];
    let is_set = |(options, prefix): &(Range<usize>, &str)| {
        after(options.clone(), prefix, "env").iter().any(|it| it.split('=').next() == Some(name))
    };
    let inherits = |(options, prefix): &(Range<usize>, &str)| {
        let [all, none, lists] =
            ["envall", "envnone", "envlist"].map(|it| after(options.clone(), prefix, it));
        let is_listed = lists.iter().any(|list| list.split(',').any(|entry| entry == name));
        (all.len() + none.len() + lists.len() > 0).then_some(is_listed || !all.is_empty())
    };
    let says_none = |variable: &&str| env::var(variable).is_ok_and(|value| value == "none");
    let by_default =
        !(launch.file_name().contains("hydra") && LIMIT_VARIABLES.iter().any(says_none));
    !scopes.iter().any(is_set) && !scopes.iter().find_map(inherits).unwrap_or(by_default)
}
