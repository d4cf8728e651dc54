//! The list of sources: all that ties threads together. Each has a folder, and a line in each item here.
//!
//! A source's `Scan` turns one thread's events into operations. Its `Linker` gets those of all the
//! process's threads in order of time, and makes edges between their steps. What else it finds stays
//! in its `Linked`, for its `sections` of the report.

pub(crate) mod batch;
pub(crate) mod devices;
pub(crate) mod mpi;
pub(crate) mod openmp;
pub(crate) mod outlet;
mod section;
mod thread_scan;
pub(crate) mod threads;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};
use weft_format::{
    Event, Role, annotation_events, counter_events, device_events, mpi_events, openmp_events,
    ovni_events, recorder_events, sample_events, structure_events, thread_events, totals_events,
};

use self::mpi::parcels::Parcels;
pub(crate) use self::section::{Gathered, Layout, Section};
pub(crate) use self::thread_scan::{Op, Position, ThreadScan};
use crate::model::context::Context;
use crate::model::edges::{Gates, Links, LinksByThread};
use crate::model::patterns::Pattern;
use crate::model::place::Class;
use crate::model::rare::{Rare, impl_empty};
use crate::spool::derive_lanes;

macro_rules! actions {
    ($($variant:ident $source:ident,)*) => {
        #[macro_rules_derive(derive_lanes)]
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Action {
            $($variant($source::Action),)*
        }

        $(impl From<$source::Action> for Action {
            #[inline(always)]
            fn from(action: $source::Action) -> Self {
                Self::$variant(action)
            }
        })*
    };
}

actions! {
    Mpi mpi,
    OpenMp openmp,
    Threads threads,
    Devices devices,
}

/// Of one thread. MPI's and the devices' events need no state, and become operations at once.
#[derive(Default)]
pub(crate) struct Scans {
    openmp: openmp::Scan,
    threads: threads::Scan,
}

impl Scans {
    /// Takes each event that the scan has no use for itself.
    pub fn take(&mut self, thread: &mut impl ThreadScan, now: u64, event: Event) {
        match event {
            openmp_events!() | Event::HeldLock { .. } => self.openmp.take(thread, now, event),
            thread_events!() => self.threads.take(thread, event),
            device_events!() => {
                devices::Action::of(event).into_iter().for_each(|own| thread.act(own))
            }
            Event::FileUse { .. }
            | structure_events!()
            | recorder_events!()
            | annotation_events!()
            | counter_events!()
            | sample_events!()
            | mpi_events!()
            | ovni_events!()
            | totals_events!() => {}
        }
    }

    /// The depth of the innermost region whose end a source must see, or 0.
    #[inline]
    pub fn watched_depth(&self) -> usize {
        self.threads.watched_depth().unwrap_or_else(|| self.openmp.watched_depth())
    }

    /// Comes just before that region is left, or a barrier or a wait for tasks.
    pub fn leave(&mut self, thread: &mut impl ThreadScan) {
        match thread.position().step_class {
            Class::Blocked if thread.position().is_in_step => self.threads.leave(thread),
            _ => self.openmp.leave(thread),
        }
    }

    /// A runtime's step has ended because the program's code was entered inside its region.
    pub fn interrupt_step(&mut self, role: Role, duration: u64) {
        self.openmp.interrupt_step(role, duration);
    }

    pub fn awaited_lock(&self) -> Option<u64> {
        self.openmp.awaited_lock()
    }

    pub fn blocked_on(&self) -> Option<threads::Awaited> {
        self.threads.blocked_on()
    }
}

/// Of one process.
pub(crate) struct Linker<'a> {
    mpi: mpi::Linker<'a>,
    openmp: openmp::Linker<'a>,
    threads: threads::Linker<'a>,
    devices: devices::Linker<'a>,
    links: Links,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Linked {
    pub mpi: mpi::Linked,
    pub openmp: Rare<openmp::Linked>,
    pub threads: Rare<threads::Linked>,
    pub devices: Rare<devices::Linked>,
}

impl_empty!(openmp::Linked);
impl_empty!(threads::Linked);
impl_empty!(devices::Linked);

impl Linked {
    /// Of an excerpt: takes over the figures that are about the whole run, whatever the limits.
    pub fn complete_from(&mut self, whole: Self) {
        self.mpi.complete_from(whole.mpi);
        self.openmp.complete_from(whole.openmp.into_inner());
        self.threads.complete_from(whole.threads.into_inner());
        self.devices.complete_from(whole.devices.into_inner());
    }

    /// Takes from another process what the report needs only in sum over its ranks.
    pub fn take_sums(&mut self, other: &mut Self) {
        self.mpi.traffic.take_sums(&mut other.mpi.traffic);
    }
}

impl<'a> Linker<'a> {
    /// It leaves out the messages to and from ranks that are not `wanted`.
    pub fn new(context: &'a Context<'a>, process: usize, wanted: &'a dyn Fn(u32) -> bool) -> Self {
        Self {
            mpi: mpi::Linker::new(context, process, wanted),
            openmp: openmp::Linker::new(context, process),
            threads: threads::Linker::new(context),
            devices: devices::Linker::new(context, process),
            links: Links::new(&context.store, process),
        }
    }

    #[inline(always)]
    fn take(&mut self, op: &Op) {
        match op.action {
            Action::Mpi(action) => {
                self.devices.note_message(op.step);
                self.mpi.take(&op.with(action));
            }
            Action::Devices(action) => self.devices.take(&op.with(action), &mut self.links),
            Action::OpenMp(action) => self.openmp.take(&op.with(action), &mut self.links),
            Action::Threads(action) => self.threads.take(&op.with(action), &mut self.links),
        }
    }

    /// Also returns what is left for other processes, and the edges within this one.
    pub fn finish(mut self) -> (Linked, Parcels, LinksByThread) {
        let (mpi, parcels) = self.mpi.finish();
        let openmp = self.openmp.finish(&mut self.links);
        let (threads, devices) =
            (self.threads.finish(&mut self.links), self.devices.finish(&mut self.links));
        let linked =
            Linked { mpi, openmp: openmp.into(), threads: threads.into(), devices: devices.into() };
        (linked, parcels, self.links.finish())
    }
}

/// The pattern of a place where a thread does nothing but wait, with an edge or without.
pub(crate) fn standing_pattern(class: Class, role: Option<Role>) -> Option<Pattern> {
    openmp::standing_pattern(class, role).or(threads::standing_pattern(class, role))
}

/// The bucket of a histogram by the number of bits in `value`.
#[inline]
fn bucket<T: Default>(histogram: &mut Vec<T>, value: u64) -> &mut T {
    let bits = (u64::BITS - value.leading_zeros()) as usize;
    if bits >= histogram.len() {
        histogram.resize_with(bits + 1, T::default);
    }
    &mut histogram[bits]
}

/// The least and greatest value with this many bits.
fn bucket_range(bits: usize) -> (u64, u64) {
    let most = ((1_u128 << bits) - 1) as u64;
    (most - most / 2, most)
}
