//! How regions are defined. Scalasca goes by Score-P's canonical names and file names, and not by
//! roles or paradigms.

use weft_format::{RegionKind, Role};
use weft_read::{Frame, Region};

use crate::exporting::without_large_count;
use crate::otf2::codes::{self, paradigm, role};

pub struct RegionDefinition {
    pub name: String,
    pub canonical: String,
    pub description: String,
    pub role: u8,
    pub paradigm: u8,
    pub file: Option<String>,
    pub line: u32,
}

impl RegionDefinition {
    pub fn new(region: &Region, source: Frame) -> Self {
        let (name, (role, paradigm)) = (region.name.clone(), codes::classify(region));
        let (canonical, library) = match (region.kind, name.strip_prefix("omp ")) {
            // These have no length. Scalasca refuses MPI on any thread but the first, where
            // `MPI_Wtime` and its kin are common.
            (RegionKind::Mpi, _) if region.role == Role::Query => (name.clone(), None),
            (RegionKind::Mpi, _) if name.starts_with("MPI_") => {
                (without_large_count(&name).into(), Some("MPI"))
            }
            (RegionKind::OpenMp | RegionKind::Task, Some(construct)) => {
                (canonical_construct(construct, region.role, &source), None)
            }
            (RegionKind::OpenMp, None) => (name.clone(), Some("OMP")),
            _ => (name.clone(), None),
        };
        let (file, line) = (source.file, source.line.unwrap_or(0));
        let (site, file, line) = match library {
            Some(library) => (file.map(|file| format!("{file}:{line}")), Some(library.into()), 0),
            None => (None, file, line),
        };
        let description = codes::describe(region, site.as_deref());
        Self { name, canonical, description, role, paradigm, file, line }
    }

    /// The region that Scalasca enters at a `ProgramBegin` with these words. No record names it.
    pub fn of_program(words: &[String]) -> Self {
        let path = words.first().map_or("", String::as_str);
        Self {
            name: path.rsplit('/').next().unwrap_or(path).into(),
            canonical: words.join(" "),
            description: String::new(),
            role: role::ARTIFICIAL,
            paradigm: paradigm::MEASUREMENT_SYSTEM,
            file: None,
            line: 0,
        }
    }
}

fn canonical_construct(construct: &str, role: Role, source: &Frame) -> String {
    // Score-P's parallel region is the one that every thread of the team enters.
    let construct = match role {
        Role::ImplicitTask => "parallel",
        Role::Parallel => "fork and join",
        _ => construct,
    };
    let site = source.file_line().map(|site| format!(" @{site}"));
    format!("!$omp {construct}{}", site.unwrap_or_default())
}
