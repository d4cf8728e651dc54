//! The program's own regions, each with what the filter says about it.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use weft_format::definition::RegionSource;
use weft_format::{RegionId, RegionKind, Role, Severity};
use weft_names::filter::{self, DEFAULT_GROUP, Filter, Subject, Treatment};

use crate::core::safe::table::{Table, stable_hash};
use crate::core::safe::warnings;
use crate::core::write::{definitions, stream};
use crate::core::{settings, shielded};

pub struct Region {
    pub id: RegionId,
    pub name: Box<[u8]>,
    pub is_function: bool,
    pub may_throttle: bool,
    pub treatment: Treatment,
    pub allowance: Allowance,
    /// The callers, from the root, under which it has an allowance of its own.
    pub paths: Vec<(&'static [String], Allowance)>,
}

/// How many more calls the process records.
pub struct Allowance(Option<AtomicU64>);

impl Allowance {
    #[inline]
    pub fn take(&self) -> bool {
        let less = |left: u64| left.checked_sub(1);
        let take = |left: &AtomicU64| left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        self.0.as_ref().is_none_or(|left| take(left).is_ok())
    }
}

/// Where the program says that a region is.
#[derive(Clone, Copy, Hash)]
pub struct SourceLocation<'a> {
    pub group: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
}

/// Where an instrumented function is.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub address: usize,
    pub symbol: Option<&'a str>,
}

static BY_ID: Table<Region, { 1 << 14 }> = Table::new();
/// By a 64-bit hash of the name, so that asking again takes no lock.
static BY_NAME: Table<&Region, { 1 << 14 }> = Table::new();

/// The filter, which is read at the first call. That call must be shielded.
pub fn filter() -> Option<&'static Filter> {
    static FILTER: OnceLock<Option<Filter>> = OnceLock::new();
    let load = || {
        let path = std::env::var_os(filter::FILE_VARIABLE)?;
        let loaded = Filter::load(Path::new(&path), settings::get().launch_rank.unwrap_or(0));
        let filter = loaded.inspect_err(|why| {
            let text = format!("Nothing is filtered: {why}.");
            warnings::warn(&text);
            definitions::note(Severity::Warning, &text);
        });
        let text = format!("Regions were filtered by {}.", path.display());
        let filter = filter.ok().inspect(|_| definitions::note(Severity::Info, &text))?;
        if filter.is_off {
            stream::stop_writing();
        }
        Some(filter)
    };
    // Read outside the cell: a child of `fork` would wait for ever for a thread that was inside.
    let first_time = || {
        let filter = load();
        FILTER.get_or_init(|| filter)
    };
    FILTER.get().unwrap_or_else(first_time).as_ref()
}

#[inline]
pub fn numbered(id: u32) -> Option<&'static Region> {
    BY_ID.get(id.into())
}

/// The region of this name. Its `location` is that of the first call.
pub fn named(name: &[u8], location: Option<SourceLocation>) -> Option<&'static Region> {
    keyed(stable_hash(name), name, location)
}

pub fn keyed(key: u64, name: &[u8], location: Option<SourceLocation>) -> Option<&'static Region> {
    let define = || Some(BY_NAME.insert(key, define(name, location, None)?));
    BY_NAME.get(key).or_else(|| shielded(define)?).copied()
}

/// Defines a region, or a function if it has `code`. A slow path.
pub fn define(
    name: &[u8],
    location: Option<SourceLocation>,
    code: Option<Code>,
) -> Option<&'static Region> {
    let address = code.map(|code| code.address);
    let kind = if address.is_some() { RegionKind::Function } else { RegionKind::User };
    let id = definitions::region(name, kind, Role::Code, address)?;
    if let Some(SourceLocation { group, file, line }) = location {
        let [group, file] = [group, file].map(|text| definitions::shortened(text).into());
        definitions::inherit(RegionSource { region: id, group, file, line });
    }
    // Hidden from the compiler, which else tests the bytes of a `None`, and so upsets Valgrind.
    let (group, file) = std::hint::black_box(
        location.map_or((DEFAULT_GROUP.as_bytes(), &[][..]), |own| (own.group, own.file)),
    );
    let file = Some(file).filter(|file| !file.is_empty());
    let subject = Subject { name, symbol: code.and_then(|code| code.symbol), group, file };
    if code.is_some() && filter().is_some_and(Filter::excludes_files) {
        let text = "The filter's SCOREP_FILE_NAMES rules did not apply to instrumented functions, \
                    whose source files are not known while the program runs. Exclude them by name, \
                    or build with -finstrument-functions-exclude-file-list.";
        definitions::note(Severity::Warning, text);
    }
    let treatment = filter().map_or(Treatment::ALL, |filter| filter.treatment(subject));
    let allow = |limit: Option<u64>| Allowance(limit.map(AtomicU64::new));
    let paths = filter()
        .iter()
        .flat_map(|filter| &filter.call_paths)
        .filter_map(|path| {
            let (last, callers) = path.names.split_last()?;
            (last.as_bytes() == name).then(|| (callers, allow(path.limit)))
        })
        .collect();
    let throttles = || !settings::is_on(filter::NO_THROTTLE_VARIABLE);
    let region = Region {
        id,
        name: name.into(),
        is_function: address.is_some(),
        may_throttle: address.is_some() && !treatment.is_wanted && throttles(),
        allowance: allow(treatment.limit),
        treatment,
        paths,
    };
    Some(BY_ID.insert(id.0.into(), region))
}
