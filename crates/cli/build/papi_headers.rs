//! PAPI's header of presets and its Fortran includes, made from `papi.h` and the table of presets.

use std::path::Path;
use std::{fs, io};

/// The file name and text of each.
pub fn generate(workspace: &Path) -> io::Result<[(&'static str, String); 4]> {
    let read = |path| fs::read_to_string(workspace.join(path));
    let table = read("crates/counters/presets.txt")?;
    let names =
        table.lines().filter(|line| !line.starts_with('#')).filter_map(|l| l.split(' ').next());
    let mut events =
        Vec::from_iter((i32::MIN..).zip(names).map(|(code, name)| (format!("PAPI_{name}"), code)));
    let masks = [
        ("PRESET_MASK", i32::MIN),
        ("NATIVE_MASK", 1 << 30),
        ("UE_MASK", 3 << 30),
        ("PRESET_AND_MASK", i32::MAX),
        ("NATIVE_AND_MASK", !(1 << 30)),
        ("UE_AND_MASK", !(3 << 30)),
        ("MAX_PRESET_EVENTS", 128),
    ];
    events.extend(masks.map(|(name, value)| (format!("PAPI_{name}"), value)));
    let header = read("crates/api/prefix/papi/include/papi.h")?;
    let all = [Vec::from_iter(header.lines().filter_map(constant)), events.clone()].concat();

    let define = |name: &str, value: &str| format!("#define {name} {value}\n");
    let old = |name: &str, value: &str| {
        format!("      INTEGER {name}\n      PARAMETER ({name} = {value})\n")
    };
    let new = |name: &str, value: &str| format!("      INTEGER, PARAMETER :: {name} = {value}\n");
    Ok([
        ("papiStdEventDefs.h", lines(&events, define)),
        ("fpapi.h", lines(&all, define)),
        ("f77papi.h", lines(&all, old)),
        ("f90papi.h", lines(&all, new)),
    ])
}

/// A line that defines a plain number.
fn constant(line: &str) -> Option<(String, i32)> {
    let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
    let value = value.trim_matches(['(', ')']);
    let number = value.strip_prefix("0x").map_or(value.parse(), |hex| i32::from_str_radix(hex, 16));
    Some((name.into(), number.ok()?))
}

fn lines(constants: &[(String, i32)], line: impl Fn(&str, &str) -> String) -> String {
    // Neither language has a literal for the least integer.
    let literal = |value: i32| match value {
        i32::MIN => "(-2147483647 - 1)".into(),
        _ if value < 0 => format!("({value})"),
        _ => value.to_string(),
    };
    constants.iter().map(|(name, value)| line(name, &literal(*value))).collect()
}
