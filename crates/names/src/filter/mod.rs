//! Filter files, in weft's syntax or VampirTrace's. `docs/filters.md` describes both.

mod vampirtrace;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

/// The variable that gives the recorder the absolute path of a filter file.
pub const FILE_VARIABLE: &str = "WEFT_FILTER";
/// The variable that turns throttling off, if it is set.
pub const NO_THROTTLE_VARIABLE: &str = "WEFT_NO_THROTTLE";

/// The group of a region that names none.
pub const DEFAULT_GROUP: &str = "Application";

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_PATTERNS: usize = 100_000;
const MAX_PATTERN_BYTES: usize = 4096;

/// What happens to the calls of a region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Treatment {
    /// How many calls are recorded; `None` for all.
    pub limit: Option<u64>,
    /// The depths, from 1, at which they are.
    pub depths: RangeInclusive<usize>,
    /// Whether what a dropped call invokes is dropped too.
    pub with_callees: bool,
    /// Whether it was asked for by its exact name, which rules out throttling.
    pub is_wanted: bool,
}

impl Treatment {
    pub const ALL: Self =
        Self { limit: None, depths: 1..=usize::MAX, with_callees: false, is_wanted: false };
    const NONE: Self = Self { limit: Some(0), ..Self::ALL };
}

/// Limits the last of `names` where it is reached through exactly the others.
#[derive(Debug, PartialEq, Eq)]
pub struct CallPath {
    pub names: Vec<String>,
    pub limit: Option<u64>,
}

#[derive(Debug)]
struct Rule {
    pattern: CString,
    on_group: bool,
    treatment: Treatment,
}

/// The rules for one rank.
#[derive(Debug, Default)]
pub struct Filter {
    /// The first that matches holds.
    rules: Vec<Rule>,
    pub call_paths: Vec<CallPath>,
    /// Whether the rank records nothing at all.
    pub is_off: bool,
}

impl Filter {
    /// The error is a sentence that names the file, and the line if one is wrong.
    pub fn load(path: &Path, rank: u32) -> Result<Self, String> {
        let mut text = String::new();
        let name = path.display();
        match File::open(path).and_then(|f| f.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
            Ok(bytes) if bytes as u64 > MAX_FILE_BYTES => {
                Err(format!("the filter file {name} is over 16 MiB. Use globs to shorten it"))
            }
            Ok(_) => Self::parse(&text, rank).map_err(|why| format!("filter file {name}, {why}")),
            Err(error) => Err(format!("cannot read the filter file {name}: {error}")),
        }
    }

    pub fn parse(text: &str, rank: u32) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines = (1..).zip(text.split(['\n', '\r']).map(without_comment));
        let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
        let is_vampirtrace = lines.peek().is_some_and(|(_, line)| vampirtrace::is_its(line));
        let (mut filter, mut for_this_rank) = (Self::default(), true);
        let mut patterns = 0;
        for (number, line) in lines {
            patterns += line.split(';').count();
            let added = match is_vampirtrace {
                _ if patterns > MAX_PATTERNS => {
                    Err(format!("there are over {MAX_PATTERNS} patterns. Use globs"))
                }
                true => vampirtrace::add(&mut filter, line, rank, &mut for_this_rank),
                false => filter.add(line),
            };
            added.map_err(|why| format!("line {number}: {}", shortened(&why)))?;
        }
        if !is_vampirtrace {
            filter.put_specific_first();
        }
        Ok(filter)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (word, pattern) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let treatment = match word.to_ascii_lowercase().as_str() {
            "include" => Treatment { is_wanted: !pattern.contains(WILDCARDS), ..Treatment::ALL },
            "exclude" => Treatment::NONE,
            _ => {
                return Err(format!("{line:?} is no rule. Write 'include GLOB' or 'exclude GLOB'"));
            }
        };
        self.rules.push(Rule { pattern: glob(pattern)?, on_group: false, treatment });
        Ok(())
    }

    /// The rule with the most literal characters holds, and of equal ones the last. A file that
    /// only includes leaves out the rest.
    fn put_specific_first(&mut self) {
        let literal = |c: &&u8| !WILDCARDS.contains(&char::from(**c));
        self.rules.reverse();
        self.rules.sort_by_cached_key(|rule| {
            let pattern = rule.pattern.as_bytes();
            (Reverse(pattern.iter().filter(literal).count()), pattern.len())
        });
        if !self.rules.is_empty() && self.rules.iter().all(|rule| rule.treatment.limit.is_none()) {
            let pattern = c"*".to_owned();
            self.rules.push(Rule { pattern, on_group: false, treatment: Treatment::NONE });
        }
    }

    pub fn treatment(&self, name: &[u8], group: &[u8]) -> Treatment {
        let [name, group] = [name, group].map(|text| CString::new(text).unwrap_or_default());
        let rule = self.rules.iter().find(|rule| rule.matches(&name, &group));
        rule.map_or(Treatment::ALL, |rule| rule.treatment.clone())
    }

    /// The patterns that match none of these names and groups, in alphabetical order.
    pub fn unmatched(&self, regions: &[[&str; 2]]) -> BTreeSet<String> {
        let as_c = |region: &[&str; 2]| region.map(|text| CString::new(text).unwrap_or_default());
        let in_c: Vec<_> = regions.iter().map(as_c).collect();
        let is_idle = |rule: &&Rule| !in_c.iter().any(|[name, group]| rule.matches(name, group));
        let patterns = self.rules.iter().filter(is_idle).map(|rule| rule.pattern.to_string_lossy());
        let on_paths = self.call_paths.iter().flat_map(|path| &path.names);
        let on_paths = on_paths.filter(|name| !regions.iter().any(|region| region[0] == *name));
        // A file that only includes is given a rule for all the rest.
        patterns.filter(|pattern| pattern != "*").map(Into::into).chain(on_paths.cloned()).collect()
    }
}

impl Rule {
    fn matches(&self, name: &CStr, group: &CStr) -> bool {
        let subject = if self.on_group { group } else { name };
        // SAFETY: both are strings.
        *subject == *self.pattern
            || unsafe { libc::fnmatch(self.pattern.as_ptr(), subject.as_ptr(), 0) } == 0
    }
}

/// An error may quote a line of any length, and ends with what to do.
fn shortened(error: &str) -> String {
    const KEPT: usize = 120;
    let tail = error.floor_char_boundary(error.len().saturating_sub(KEPT));
    match error.floor_char_boundary(KEPT) {
        head if head < tail => format!("{}...{}", &error[..head], &error[tail..]),
        _ => error.into(),
    }
}

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A `#` inside a word is part of a name, as in C++'s `{lambda#1}`.
fn without_comment(line: &str) -> &str {
    let begins_word = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    let comment = line.match_indices('#').map(|(at, _)| at).find(begins_word);
    line[..comment.unwrap_or(line.len())].trim()
}

fn glob(pattern: &str) -> Result<CString, String> {
    let pattern = pattern.trim();
    let unquoted = ['"', '\''].iter().find_map(|&q| pattern.strip_prefix(q)?.strip_suffix(q));
    match unquoted.unwrap_or(pattern) {
        "" => Err("a pattern is missing. Write a name or a glob, such as solve_*".into()),
        long if long.len() > MAX_PATTERN_BYTES => {
            Err(format!("a pattern is over {MAX_PATTERN_BYTES} bytes. Use a glob"))
        }
        pattern => CString::new(pattern).map_err(|_| "it is not text. Save it as UTF-8".into()),
    }
}
