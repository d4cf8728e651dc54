//! Call-stack samples and processor time, of every thread.
//!
//! A sample is taken in a signal handler that may have interrupted `malloc`, the loader or the
//! unwinder. So finding modules, unwinding and writing take none of their locks, and use no heap
//! but the recorder's own.

mod cores;
mod full_queue;
mod interrupt_cost;
mod kernel;
mod made_code;
mod rules;
mod sampler;
mod scripts;
mod settings;
mod signal;
mod signal_actions;
mod signal_stack;
mod stack;
mod threads;
mod ticker;
mod times;

use weft_format::RegionId;

use crate::core::Source;
use crate::core::loader::HookSet;
use crate::core::program::code::Code;
use crate::core::write::thread::Thread;

pub use self::sampler::is_the_whole_run;
pub use self::threads::{after_thread_start, is_from_the_start};

const SPAWN_SLOTS: usize = 128;

/// For each region that the thread starts tasks of, when its stack is next worth taking.
pub struct Sampling([u64; SPAWN_SLOTS]);

impl Default for Sampling {
    fn default() -> Self {
        Self([0; SPAWN_SLOTS])
    }
}

impl Source for Sampling {
    fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
        [&signal_actions::HOOKS, &threads::HOOKS].into_iter()
    }

    fn on_load(program: &str) {
        threads::on_load(program);
    }

    /// A thread with events gets its stream of samples at once.
    fn on_stream_start(_: &mut Thread) {
        threads::begin();
        sampler::with(sampler::Sampler::open_stream);
    }

    /// Its events take over its counters.
    fn on_thread_start(thread: &mut Thread) {
        let meter = sampler::with(|sampler| sampler.meter.take());
        if let Some(meter) = meter.flatten() {
            meter.attach(thread);
        }
    }

    fn on_flush() {
        sampler::with(|sampler| sampler.write_times(false));
    }

    fn after_fork() {
        threads::after_fork();
    }

    /// The exiting thread's last figures. Other threads' are read with their unfinished chunks.
    fn on_exit() {
        made_code::define_names();
        sampler::with(sampler::Sampler::conclude);
    }

    fn may_be_in_signal_handler() -> bool {
        sampler::is_busy()
    }
}

/// The time that a sample stands for, or 0.
pub fn period_ns() -> u64 {
    settings::get().period_ns
}

/// Takes the stack of a call that has just returned, which stands for `ns` in such calls.
#[cold]
#[inline(never)]
pub fn sample_call(call: RegionId, ns: u64) {
    let here = stack::Registers::here();
    sampler::with(|sampler| sampler.sample_call(call, ns, &here));
}

/// The return address of the thread's innermost call from a module that `is_wanted`, and that
/// caller's stack pointer.
#[inline(never)]
pub fn find_caller(is_wanted: &dyn Fn(&Code) -> bool) -> Option<(usize, usize)> {
    let here = stack::Registers::here();
    sampler::with(|sampler| sampler.find_caller(&here, is_wanted))?
}

/// Says that the thread has just started implicit or explicit tasks of `region`. Now and then its
/// stack is taken, for the samples in those tasks to be joined to.
#[inline(always)]
pub fn spawning(thread: &mut Thread, region: RegionId) {
    #[cold]
    #[inline(never)]
    extern "C" fn take_stack(due: &mut u64, region: RegionId) {
        let is_first = *due == 0;
        let here = stack::Registers::here();
        *due = sampler::with(|sampler| sampler.spawn(region, is_first, &here)).unwrap_or(u64::MAX);
    }
    let due = &mut thread.sources.sampling.0[region.0 as usize % SPAWN_SLOTS];
    if thread.stream.last() >= *due {
        take_stack(due, region);
    }
}
