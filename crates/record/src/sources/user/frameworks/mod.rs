//! The annotations that programs and their frameworks already carry, as regions of the program's.

mod attach;
mod itt;
mod kokkos;
mod labels;
mod nvtx;
mod petsc;
mod ranges;

use std::sync::LazyLock;

use weft_format::Severity;
use weft_names::filter::NO_FRAMEWORKS_VARIABLE;

pub use self::ranges::{Ranges, on_exit, settle};
use crate::core::loader::HookSet;
use crate::core::write::definitions;
use crate::core::{process, settings};

pub fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
    // The first call comes as the recorder is loaded, before the program has threads.
    static IS_OFF: LazyLock<bool> = LazyLock::new(|| settings::is_on(NO_FRAMEWORKS_VARIABLE));
    [&attach::HOOKS, &nvtx::HOOKS, &itt::HOOKS, &kokkos::HOOKS, &petsc::HOOKS]
        .into_iter()
        .filter(|_| !*IS_OFF)
}

/// Says in the report why an interface was left alone. A slow path.
fn note_unrecorded(interface: &str, why: &str) {
    let text = format!("The {interface} annotations were not recorded: {why}.");
    definitions::note(Severity::Warning, &text);
    process::start();
}
