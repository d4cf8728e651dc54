//! The tables that are worth a place on one screen.

use weft_format::RegionKind;

use super::shares::cpu_seconds;
use super::{Interface, Report};
use crate::table::Table;

/// The lines that they share.
const LINES: usize = 32;

/// Fewer samples than this tell too little.
const MIN_SAMPLED_S: f64 = 0.1;

impl Report {
    /// With `most` rows each, or else with as many as fit.
    pub fn summary_tables(&self, most: Option<usize>) -> Vec<Table> {
        use RegionKind::{Copy, Device, Io, Kernel, Mpi, OpenMp, Task, Thread};
        // Without regions of the program's own, the other tables say all that the profile does.
        let annotated = self.profile.iter().any(|row| {
            !matches!(row.kind, Mpi | OpenMp | Task | Thread | Io | Kernel | Copy | Device)
        });
        let waits = match self.until_totals() {
            Some(_) => self.waits.iter().map(|row| row.seconds).sum::<f64>(),
            None => self.sum_of_ranks(|row| row.waiting_s),
        };
        let names = [
            (
                "tree",
                self.call_tree.iter().any(|row| row.depth > 0) && self.run_s() >= MIN_SAMPLED_S,
            ),
            ("programs", self.programs.len() > 1),
            ("devices", true),
            ("kernels", true),
            ("copies", self.devices.iter().any(|row| row.copy_s >= 0.01 * self.elapsed_s)),
            ("causes", waits > 0.01 * cpu_seconds(self)),
            ("profile", annotated),
            ("functions", self.sampled_s() * self.ranks as f64 >= MIN_SAMPLED_S),
            ("mpi", true),
            ("openmp", true),
            ("tampi", true),
            (
                "io",
                self.files.iter().any(|row| {
                    row.interface == Interface::MpiIo || row.seconds >= 0.01 * self.run_s()
                }),
            ),
            ("counters", true),
            ("markers", !self.markers.is_empty()),
        ];
        let first_tables = |most| {
            let first = |&(name, _): &(&str, bool)| {
                self.tables(|section| section.name == name, most).into_iter().next()
            };
            Vec::from_iter(names.iter().filter(|(_, wanted)| *wanted).filter_map(first))
        };
        first_tables(
            most.unwrap_or_else(|| (LINES / first_tables(1).len().max(1)).clamp(4, 12) - 2),
        )
    }
}
