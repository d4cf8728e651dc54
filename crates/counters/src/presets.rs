//! PAPI's presets, from `presets.txt`.

use std::sync::LazyLock;

pub struct Preset {
    /// With `PAPI_` before it.
    pub name: String,
    pub unit: &'static str,
    pub meaning: &'static str,
    /// Each way to count it, as a weight and a name for each event.
    pub ways: Vec<Vec<(i64, &'static str)>>,
}

/// A preset's place here is the low part of its code.
pub fn all() -> &'static [Preset] {
    static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| {
        let lines = include_str!("../presets.txt").lines().filter(|line| !line.starts_with('#'));
        let preset = |line: &'static str| {
            let mut fields = line.split('|').map(str::trim);
            let (name, unit, meaning) = (fields.next()?, fields.next()?, fields.next()?);
            let ways = fields.map(terms).collect();
            Some(Preset { name: format!("PAPI_{name}"), unit, meaning, ways })
        };
        lines.filter_map(preset).collect()
    });
    &ALL
}

pub fn index_of(name: &str) -> Option<usize> {
    all().iter().position(|preset| preset.name.eq_ignore_ascii_case(name))
}

fn terms(sum: &'static str) -> Vec<(i64, &'static str)> {
    let words: Vec<_> = ["+"].into_iter().chain(sum.split(' ')).collect();
    let term = |&[sign, term]: &[&'static str; 2]| {
        let weighted = term.split_once('*').and_then(|(by, name)| Some((by.parse().ok()?, name)));
        let (weight, name): (i64, _) = weighted.unwrap_or((1, term));
        (if sign == "-" { -weight } else { weight }, name)
    };
    words.as_chunks().0.iter().map(term).collect()
}
