//! From what a user typed to the events that count it.

use std::fmt;

use crate::{Backend, Domain, Native, Refusal, generic_events, memory, pfm, presets};

/// Something to count: one event, or a weighted sum of several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measure {
    pub name: String,
    /// Reports derive rates from it: `instructions`, `cycles`, `ns`, `... misses`, `... accesses`.
    pub unit: String,
    pub meaning: String,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub weight: i64,
    pub name: String,
    pub native: Native,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// With the names that are most like it.
    Unknown(Vec<String>),
    /// A preset for which no events of this processor are known.
    Unmapped,
    Refused(Refusal),
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INSTALL: &str =
            "libpfm4, which is not installed (Debian's libpfm4, Red Hat's libpfm)";
        match self {
            Self::Unknown(near) if !near.is_empty() => {
                write!(f, "there is no such counter. The nearest: {}", near.join(", "))
            }
            Self::Unknown(_) if pfm::is_installed() => write!(f, "there is no such counter"),
            Self::Unknown(_) => {
                write!(f, "there is no such counter. A processor's own names need {INSTALL}")
            }
            Self::Unmapped if pfm::is_installed() => {
                write!(f, "weft knows no events of this processor that count it")
            }
            Self::Unmapped => write!(f, "it may need {INSTALL}"),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}

/// The ways to count a name, best first, whether or not this machine can. Letter case is free.
pub fn ways(name: &str) -> Result<Vec<Measure>, Unavailable> {
    let name = name.trim();
    let Some(preset) = presets::index_of(name).map(|index| &presets::all()[index]) else {
        return single(name).map(|measure| vec![measure]).ok_or_else(|| unknown(name));
    };
    let way = |terms: &Vec<(i64, &str)>| {
        let term =
            |&(weight, name): &(i64, &str)| Some(Term { weight, ..single(name)?.terms.pop()? });
        Some(Measure {
            name: preset.name.clone(),
            unit: preset.unit.into(),
            meaning: preset.meaning.into(),
            terms: terms.iter().map(term).collect::<Option<_>>()?,
        })
    };
    Ok(preset.ways.iter().filter_map(way).collect())
}

/// The first way to count a name whose events all open.
pub fn choose(backend: &impl Backend, name: &str) -> Result<Measure, Unavailable> {
    let mut first_refusal = None;
    for way in ways(name)? {
        match way.terms.iter().try_for_each(|term| backend.open(&[term.native]).map(drop)) {
            Ok(()) => return Ok(way),
            Err(refusal) => _ = first_refusal.get_or_insert(refusal),
        }
    }
    // Where not even cycles open, that is the reason that matters.
    let refusal = first_refusal.or_else(|| backend.open(&[Native::new(Native::HARDWARE, 0)]).err());
    Err(refusal.map_or(Unavailable::Unmapped, Unavailable::Refused))
}

fn single(typed: &str) -> Option<Measure> {
    let name = without_prefix(typed, "perf_event:::");
    let (unit, meaning, native) = own_event(without_prefix(name, "perf::")).or_else(|| {
        let (native, meaning) = pfm::encode(name)?;
        Some((String::new(), meaning, native))
    })?;
    let terms = vec![Term { weight: 1, name: typed.into(), native }];
    Some(Measure { name: typed.into(), unit, meaning, terms })
}

fn without_prefix<'a>(name: &'a str, prefix: &str) -> &'a str {
    let split = name.split_at_checked(prefix.len());
    split.filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map_or(name, |(_, rest)| rest)
}

/// A generic event or a raw code, with its unit and meaning.
fn own_event(name: &str) -> Option<(String, String, Native)> {
    let (name, domain) = split_domain(name);
    let is_named = |known: &String| known.eq_ignore_ascii_case(name);
    if let Some(event) = generic_events().iter().find(|event| event.names.iter().any(is_named)) {
        return Some((
            event.unit.clone(),
            event.meaning.clone(),
            Native { domain, ..event.native },
        ));
    }
    let digits = name.strip_prefix(['r', 'R'])?;
    let code = u64::from_str_radix(without_prefix(digits, "0x"), 16).ok()?;
    let meaning = format!("The processor's event {code:#x}");
    Some((String::new(), meaning, Native { domain, ..Native::new(Native::RAW, code) }))
}

/// Takes off perf's and libpfm4's modifiers for the domain: `:u`, `:uk`, `:u=1:k=0`.
fn split_domain(mut name: &str) -> (&str, Option<Domain>) {
    let mut chosen: Option<Domain> = None;
    while let Some((rest, modifier)) = name.rsplit_once(':') {
        let (user, kernel) = match modifier.to_ascii_lowercase().as_str() {
            "u" | "u=1" => (true, false),
            "k" | "k=1" => (false, true),
            "uk" | "ku" => (true, true),
            "u=0" | "k=0" | "h=0" => (false, false),
            _ => break,
        };
        let domain = chosen.get_or_insert(Domain { user, kernel });
        *domain = Domain { user: domain.user | user, kernel: domain.kernel | kernel };
        name = rest;
    }
    (name, chosen.filter(|domain| domain.user || domain.kernel))
}

fn unknown(typed: &str) -> Unavailable {
    let typed = without_prefix(typed, "perf::").to_lowercase();
    let presets = presets::all().iter().map(|preset| preset.name.clone());
    let generic = generic_events().iter().map(|event| event.names[0].clone());
    let own = pfm::events().into_iter().map(|(name, _)| name);
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let part = if name.contains(&typed) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&typed, &name) + part
    };
    let names = presets.chain(generic).chain(own).chain([memory::NAME.into()]);
    let mut near: Vec<_> = names.map(|name| (likeness(&name), name)).collect();
    near.retain(|(likeness, _)| *likeness > 0.6);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    Unavailable::Unknown(near.into_iter().take(3).map(|(_, name)| name).collect())
}
