//! The counters of `weft run --counters`, read as each region is entered and left.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weft_counters::kernel::{Kernel, KernelGroup, thread_id};
use weft_counters::{
    COUNTERS_VARIABLE, Count, MAX_RECORDED, Measure, Refusal, Set, memory, split_list,
};
use weft_format::definition::Uncounted;
use weft_format::{CounterId, CounterType, Event, Severity};

use crate::core::files::descriptors::{self, Purpose};
use crate::core::process::usage::Overhead;
use crate::core::safe::lock::Lock;
use crate::core::safe::signals;
use crate::core::write::stream::Stream;
use crate::core::write::thread::{self, Thread};
use crate::core::write::{definitions, thread_life};
use crate::core::{Source, clock, process, shielded_in_place};

const GROUP: &[u8] = b"perf";
const KERNEL: Kernel = Kernel::sparing();

#[derive(Default)]
pub struct Counters {
    /// The thread's sampler opens it, and hands it over at the first event.
    meter: Option<Box<Meter>>,
}

impl Source for Counters {
    fn on_thread_end(thread: &mut Thread) {
        thread.before_region_change();
    }

    /// Charges the counts to the innermost region.
    #[inline(always)]
    fn before_region_change(&mut self, stream: &mut Stream) {
        #[cold]
        #[inline(never)]
        extern "C" fn read(meter: &mut Meter, stream: &mut Stream) {
            shielded_in_place(|| meter.write(stream));
        }
        if let Some(meter) = &mut self.meter {
            read(meter, stream);
        }
    }

    /// What was counted in a gap belongs to no region.
    fn after_gap(&mut self) {
        if let Some(meter) = &mut self.meter
            && meter.set.read().is_some()
        {
            meter.set.mark();
        }
    }

    fn on_exit() {
        if thread_life::is_ready() {
            thread::with(Thread::before_region_change);
        }
    }
}

/// What can be had of that which was asked for.
#[derive(Default)]
struct Plan {
    /// Those that need no descriptor come first, and there are `free` of them.
    measures: Vec<Measure>,
    ids: Vec<CounterId>,
    free: usize,
    memory: Option<CounterId>,
}

fn plan() -> &'static Plan {
    static PLAN: OnceLock<Plan> = OnceLock::new();
    PLAN.get_or_init(|| {
        let (names, mut plan) =
            (std::env::var(COUNTERS_VARIABLE).unwrap_or_default(), Plan::default());
        for name in split_list(&names).into_iter().take(MAX_RECORDED) {
            if name.eq_ignore_ascii_case(memory::NAME) {
                plan.memory =
                    definitions::counter(memory::NAME.as_bytes(), GROUP, b"B", CounterType::Uint64);
                continue;
            }
            match weft_counters::choose(&KERNEL, name) {
                Ok(measure) => {
                    let is_free = !measure.terms.iter().any(|t| KERNEL.needs_descriptor(t.native));
                    let at = if is_free { plan.free } else { plan.ids.len() };
                    plan.ids.insert(at, define(&measure).unwrap_or_default());
                    plan.measures.insert(at, measure);
                    plan.free += usize::from(is_free);
                }
                Err(why) => {
                    let text = format!("Cannot count {name}: {why}. See 'weft list counters'.");
                    definitions::note(Severity::Warning, &text);
                }
            }
        }
        plan
    })
}

/// Also notes where the counter counts more or less than its name says.
pub fn define(measure: &Measure) -> Option<CounterId> {
    let severity = if measure.lacking_cpus.is_empty() { Severity::Info } else { Severity::Warning };
    for remark in measure.remarks() {
        definitions::note(severity, &format!("{}: {remark}.", measure.name));
    }
    definitions::counter(
        measure.name.as_bytes(),
        GROUP,
        measure.unit.as_bytes(),
        CounterType::Int64,
    )
}

/// The descriptors that one thread's counters hold, out of the process's budget.
struct Held(u64);

static ALL_HELD: AtomicU64 = AtomicU64::new(0);

impl Drop for Held {
    fn drop(&mut self) {
        ALL_HELD.fetch_sub(self.0, Relaxed);
    }
}

/// Opens all the counters, unless that would take too many of the program's descriptors.
fn open_all(plan: &Plan) -> Result<(Set<KernelGroup>, Held), String> {
    /// How many a thread needs, once that is known. A new descriptor has one of the program's
    /// numbers for a moment, so threads take turns.
    static NEEDED: Lock<u64> = Lock::new(1);
    let mut needed = NEEDED.lock();
    let check = |count: u64| match ALL_HELD.load(Relaxed) + count <= descriptors::counter_budget() {
        true => Ok(()),
        false => {
            Err("the program may need its file descriptors itself. Raise 'ulimit -n'".to_owned())
        }
    };
    check(needed.as_deref().map_or(1, |count| *count))?;
    let mut set = Set::open(&KERNEL, &plan.measures, true).map_err(|why| why.to_string())?;
    let count = set.groups().flat_map(KernelGroup::descriptors).count() as u64;
    needed.iter_mut().for_each(|needed| **needed = count);
    check(count)?;
    let duplicate = |descriptor| descriptors::duplicate(descriptor, Purpose::Counter);
    let moved = set.groups_mut().try_for_each(|group| group.move_descriptors(duplicate));
    moved.map_err(|error| Refusal::System(error.raw_os_error().unwrap_or_default()).to_string())?;
    ALL_HELD.fetch_add(count, Relaxed);
    Ok((set, Held(count)))
}

/// The definition that says why the calling thread has only the free counters.
fn describe_lack(plan: &Plan, reason: &str) -> Vec<u8> {
    let names = Vec::from_iter(plan.measures[plan.free..].iter().map(|measure| &*measure.name));
    let (tid, counters) = (thread_id() as u32, (&names.join(", ")).into());
    definitions::framed([Uncounted { tid, counters, reason: reason.into() }.into()])
}

/// One thread's counters.
pub struct Meter {
    set: Set<KernelGroup>,
    _held: Held,
    /// Written with the first reading, since the process may have no files before that.
    lack: Option<Vec<u8>>,
    overhead: Overhead,
    ids: &'static [CounterId],
    /// The counter and when it is next due, on the main thread.
    memory: Option<(CounterId, u64)>,
    /// How much of each count since the mark `write_so_far` has written.
    written: [i64; MAX_RECORDED],
    is_new: bool,
    is_lost: bool,
}

impl Meter {
    /// Starts counting the calling thread. A slow path.
    pub fn open() -> Option<Box<Self>> {
        let plan = plan();
        let is_main = || thread_id() as u32 == std::process::id();
        let memory = plan.memory.filter(|_| is_main()).map(|counter| (counter, 0));
        (!plan.ids.is_empty() || memory.is_some()).then_some(())?;
        // A handler that jumped out would leave the lock held.
        let all = (plan.free < plan.ids.len()).then(|| signals::held_back(|| open_all(plan)));
        let lack = all.as_ref().and_then(|all| Some(describe_lack(plan, all.as_ref().err()?)));
        let (mut set, _held) = match all {
            Some(Ok(all)) => all,
            _ => (Set::open(&KERNEL, &plan.measures[..plan.free], true).ok()?, Held(0)),
        };
        set.switch(true);
        set.read()?;
        set.mark();
        let (ids, overhead) = (&plan.ids, Overhead::default());
        Some(Box::new(Self {
            set,
            _held,
            lack,
            overhead,
            ids,
            memory,
            written: [0; MAX_RECORDED],
            is_new: true,
            is_lost: false,
        }))
    }

    /// From now on, the counts are charged to the thread's regions.
    pub fn attach(mut self: Box<Self>, thread: &mut Thread) {
        self.written.fill(0);
        thread.sources.counters.meter = Some(self);
        thread.disable_quick_path();
    }

    /// For a thread that has no events yet, so that a report on a time range can take its part.
    /// The mark stays, and a first event is charged with everything. Safe in a signal handler.
    pub fn write_so_far(&mut self, stream: &mut Stream) {
        if self.set.read().is_some() {
            // Zeros are written too, as each reading stands for the time since the one before.
            self.put_increments(stream, true);
        }
    }

    fn put_increments(&mut self, stream: &mut Stream, keeps_zeros: bool) {
        let counts = self.ids.iter().zip(self.set.increments()).zip(&mut self.written);
        for ((&counter, count), written) in counts {
            let Some(Count { value, estimated, is_partial }) = count else { continue };
            let amount = value.wrapping_sub(std::mem::replace(written, value));
            if amount != 0 || is_partial || keeps_zeros {
                let estimated = estimated || is_partial;
                stream.put(0, Event::Counted { counter, amount, estimated });
            }
        }
    }

    /// Writes what each counter has added since the last time. A slow path, but safe in a signal
    /// handler unless the counters are lost.
    pub fn write(&mut self, stream: &mut Stream) {
        let start = clock::now();
        if let Some(lack) = self.lack.as_ref().filter(|_| self.is_new) {
            process::current().inspect(|process| process.append_definition(lack));
        }
        if self.set.read().is_some() {
            // The first reading keeps its zeros, which show that the counter was there.
            self.put_increments(stream, self.is_new);
            self.set.mark();
            self.written.fill(0);
        } else if !std::mem::replace(&mut self.is_lost, true) {
            let text = "Counting stopped early, as the program closed the counters' descriptors.";
            definitions::note(Severity::Warning, text);
        }
        if let Some((counter, due)) = self.memory.as_mut().filter(|(_, due)| clock::now() >= *due)
            && let Some(value) = memory::resident_bytes()
        {
            *due = clock::now() + clock::ticks_per_second() / 1000;
            stream.put(stream.last(), Event::Uint64 { counter: *counter, value });
        }
        self.is_new = false;
        self.overhead.add(stream, start);
    }
}
