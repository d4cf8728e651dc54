//! The counters of `weft run --counters`, read as each region is entered and left.

use std::sync::OnceLock;

use weft_counters::kernel::{Kernel, KernelGroup, thread_id};
use weft_counters::{COUNTERS_VARIABLE, Count, MAX_RECORDED, Measure, Set, memory};
use weft_format::{CounterId, CounterType, Event, Severity};

use crate::core::stream::Stream;
use crate::core::{clock, definitions};

const GROUP: &[u8] = b"perf";

/// What can be had of that which was asked for.
#[derive(Default)]
struct Plan {
    measures: Vec<Measure>,
    ids: Vec<CounterId>,
    memory: Option<CounterId>,
}

fn plan() -> &'static Plan {
    static PLAN: OnceLock<Plan> = OnceLock::new();
    PLAN.get_or_init(|| {
        let (names, mut plan) =
            (std::env::var(COUNTERS_VARIABLE).unwrap_or_default(), Plan::default());
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        for name in names.take(MAX_RECORDED) {
            if name.eq_ignore_ascii_case(memory::NAME) {
                plan.memory =
                    definitions::counter(memory::NAME.as_bytes(), GROUP, b"B", CounterType::Uint64);
                continue;
            }
            match weft_counters::choose(&Kernel::new(), name) {
                Ok(measure) if plan.measures.contains(&measure) => {}
                Ok(measure) => {
                    plan.ids.push(define(&measure).unwrap_or_default());
                    plan.measures.push(measure);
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

pub fn define(measure: &Measure) -> Option<CounterId> {
    definitions::counter(
        measure.name.as_bytes(),
        GROUP,
        measure.unit.as_bytes(),
        CounterType::Int64,
    )
}

/// One thread's counters.
pub struct Meter {
    set: Set<KernelGroup>,
    ids: &'static [CounterId],
    /// The counter and when it is next due, on the main thread.
    memory: Option<(CounterId, u64)>,
    is_new: bool,
    is_lost: bool,
}

impl Meter {
    /// Starts counting the calling thread. A slow path.
    pub fn open() -> Option<Box<Self>> {
        let plan = plan();
        let is_main = thread_id() as u32 == std::process::id();
        let memory = plan.memory.filter(|_| is_main).map(|counter| (counter, 0));
        (!plan.ids.is_empty() || memory.is_some()).then_some(())?;
        let opened = Set::open(&Kernel::new(), &plan.measures, true).inspect_err(|why| {
            definitions::note(Severity::Warning, &format!("Some threads have no counters: {why}."));
        });
        let mut set = opened.ok()?;
        set.switch(true);
        set.read()?;
        set.mark();
        Some(Box::new(Self { set, ids: &plan.ids, memory, is_new: true, is_lost: false }))
    }

    /// Forgets what was counted since the last time.
    pub fn skip(&mut self) {
        if self.set.read().is_some() {
            self.set.mark();
        }
    }

    /// Writes what each counter has added since the last time. A slow path, but safe in a signal
    /// handler unless the counters are lost.
    pub fn write(&mut self, stream: &mut Stream) {
        if self.set.read().is_some() {
            for (&counter, count) in self.ids.iter().zip(self.set.increments()) {
                // The first reading keeps its zeros, which show that the counter was there.
                let is_news = |count: &Count| count.value != 0 || self.is_new;
                if let Some(Count { value: amount, estimated }) = count.filter(is_news) {
                    stream.put(0, Event::Counted { counter, amount, estimated });
                }
            }
            self.set.mark();
            self.is_new = false;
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
    }
}
