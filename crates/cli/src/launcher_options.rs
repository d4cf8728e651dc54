//! Where the options of a launcher or wrapper end, for changing them.
//!
//! What follows is the program's, and must stay as it is. So in doubt the options end early.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;

use crate::executable::resolve;

/// Commands other than launchers whose job is to run the one that follows.
const WRAPPERS: &[&str] =
    &["env", "nice", "nohup", "numactl", "salloc", "stdbuf", "taskset", "time", "timeout", "weft"];
/// Those that take one word of their own which is no option.
const WITH_OPERAND: &[&str] = &["flux", "taskset", "timeout", "weft"];

/// Options without a value, without their dashes: those of srun, Open MPI, Hydra and the wrappers.
const FLAGS: &str = "compress contiguous disable-status exact exclusive hold immediate interactive \
    kill-on-bad-exit label multi-prog nice no-allocate no-kill overcommit overlap oversubscribe \
    preserve-env propagate pty quiet quit-on-interrupt reboot resv-ports send-libs spread-job \
    test-only unbuffered use-min-nodes verbose bcast x11 E H I k K l O Q s u v X Z \
    allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous d debug \
    debug-daemons debug-daemons-file debug-devel disable-recovery display-allocation display-map \
    display-devel-allocation display-devel-map display-topo do-not-launch enable-recovery \
    get-stack-traces index-argv-by-rank leave-session-attached merge-stderr-to-stdout nolocal \
    nooversubscribe noprefix novm pernode preload-binary q report-bindings report-state-on-timeout \
    set-cwd-to-session-dir show-progress tag-output timestamp-output use-hwthread-cpus xml \
    disable-auto-cleanup disable-hostname-propagation disable-x enable-x envall envnone genvall \
    genvnone pmi-port prepend-rank print-all-exitcodes print-rank-map profile rr skip-launch-node \
    foreground ignore-environment localalloc no-report preserve-status";
/// Options with a name and a value.
const PAIRS: &[&str] = &["env", "genv", "mca", "gmca", "omca", "pmixmca", "prtemca"];

/// One part of `mpirun -n 1 a : -n 3 b`.
pub struct Part {
    /// Of the first command.
    pub options: Range<usize>,
    /// With those of any further wrappers, as in `mpirun -n 2 env A=b ./app`.
    pub before_program: Range<usize>,
}

/// Empty if there is no such word, or it is not UTF-8.
pub fn text(words: &[OsString], at: usize) -> &str {
    words.get(at).and_then(|word| word.to_str()).unwrap_or_default()
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or_default()
}

pub fn starts_ranks(words: &[OsString], at: usize) -> bool {
    weft_job::starts_ranks(text(words, at), text(words, at + 1))
}

pub fn starts_others(words: &[OsString], at: usize) -> bool {
    starts_ranks(words, at) || WRAPPERS.contains(&file_name(text(words, at)))
}

/// The positions of each part's words, the first command included.
pub fn split(words: &[OsString]) -> impl Iterator<Item = Range<usize>> {
    words.split(|word| word == ":").scan(0, |next, part| {
        let start = std::mem::replace(next, *next + part.len() + 1);
        Some(start..start + part.len())
    })
}

/// The first word is taken to start others. Only a launcher has several parts.
pub fn parts(words: &[OsString], is_launcher: bool) -> Vec<Part> {
    let part = |Range { start, end }: Range<usize>| {
        let (own, start) = (&words[..end], start.max(1));
        let options = start..options_end(own, text(words, 0), start);
        let mut program = options.end;
        while program < end && starts_others(own, program) {
            program = options_end(own, text(words, program), program + 1);
        }
        Part { options, before_program: start..program }
    };
    split(words).take(if is_launcher { usize::MAX } else { 1 }).map(part).collect()
}

fn options_end(words: &[OsString], command: &str, mut at: usize) -> usize {
    let command = file_name(command);
    let mut operands = usize::from(WITH_OPERAND.contains(&command));
    while at < words.len() {
        let word = text(words, at);
        if word == "--" {
            return at + 1;
        } else if word.starts_with('-') {
            at += match (command, word) {
                ("taskset", "-c") => 0,
                // To srun these are options without a value.
                ("env", "-u") | ("timeout", "-s" | "-k") => 1,
                _ => values(words, at),
            };
        } else if operands > 0 {
            operands -= 1;
        } else if command != "env" || !word.contains('=') {
            break;
        }
        at += 1;
    }
    at.min(words.len())
}

/// How many of the words after an option are its own.
fn values(words: &[OsString], at: usize) -> usize {
    let (option, next) = (text(words, at), text(words, at + 1));
    let name = option.trim_start_matches('-');
    // As in `-n4`, `-vv` or `--ntasks=4`.
    let is_whole = option.contains('=')
        || name
            .chars()
            .nth(1)
            .is_some_and(|it| it.is_ascii_digit() || name.starts_with(it) && it == 'v');
    let is_program = || {
        let is_path = next.contains('/') && !next.contains(".so") && Path::new(next).is_file();
        starts_others(words, at + 1) || is_path && resolve(next.as_ref()).is_ok()
    };
    match name {
        _ if PAIRS.contains(&name) => 2 - usize::from(next.contains('=')),
        _ if is_whole || next.starts_with('-') || FLAGS.split(' ').any(|flag| flag == name) => 0,
        "launcher-exec" | "bootstrap-exec" | "prolog" | "epilog" | "task-prolog"
        | "task-epilog" => 1,
        _ => usize::from(!is_program()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_end_at_the_program_whether_or_not_it_can_be_found() {
        for (line, programs) in [
            ("srun -n1 absent --export=csv", "absent"),
            ("srun --chdir=sub -l ../absent --export csv /bin/sh", "../absent"),
            ("srun -n 1 -N2 -w node --export A,B -vv python3 p.py", "python3"),
            ("srun --novel /bin/sh -c true", "/bin/sh"),
            ("mpirun --mca a b --map-by node -x A=b a A=b : -n 2 env -u B C=d b -x", "a b"),
            ("mpiexec -genv A b -genv C=d -envnone -launcher-exec /bin/sh -np 2 a", "a"),
            ("timeout -s KILL 9 taskset -c 0 nice -n 5 env A=b a env A=b", "a"),
            ("weft run -o t -- mpirun -n 2 a", "a"),
        ] {
            let words = Vec::from_iter(line.split(' ').map(OsString::from));
            let found =
                parts(&words, true).into_iter().map(|part| text(&words, part.before_program.end));
            assert_eq!(Vec::from_iter(found).join(" "), programs, "{line}");
        }
    }
}
