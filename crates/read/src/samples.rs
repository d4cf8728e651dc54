//! Decodes a stream of samples into whole stacks.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use weft_format::{
    CounterId, Event, MAX_DEPTH, RegionId, annotation_events, counter_events, ovni_events,
    recorder_events, source_events, structure_events, totals_events,
};

use crate::{Cursor, Process, Site, Stream, Trace};

/// More than a thread gets in the longest run. It keeps damaged samples from overflowing a sum.
pub const MAX_CPU_NS: u64 = 1 << 55;

/// What a stream of samples says at one moment. The first four come with a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    /// Stands for this much processor time.
    Sample { cpu_ns: u64, running: Running },
    /// Stands for this much time in a call on a file, or in one that blocks.
    Call { call: RegionId, ns: u64 },
    /// Stands for this much of a counter.
    Overflow { counter: CounterId, amount: u64 },
    /// The thread starts tasks of this region, implicit or explicit.
    Spawn { region: RegionId },
    /// What a counter has added, on a thread that has no events to charge it to.
    Counted { counter: CounterId, amount: i64, estimated: bool },
    /// The thread's processor time so far.
    CpuTime { ns: u64 },
    /// The time so far for which it was ready to run, but had no processor.
    QueueTime { ns: u64 },
    /// Nothing is known from now to the next observation.
    Gap,
}

/// What a sample found on top of its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Running {
    Code,
    /// A system call or a page fault.
    Kernel,
    /// A call on a file, or one that blocks.
    Call(RegionId),
}

/// The observations of one thread, each with its time.
pub struct Samples<'a> {
    cursor: Cursor<'a>,
    process: &'a Process,
    frames: Vec<Option<Site>>,
    depth: usize,
    /// The CPU time that further samples may stand for.
    room_ns: u64,
    overhead_ns: u64,
}

impl Samples<'_> {
    /// The time that the recorder has measured itself to spend on the observations so far.
    pub fn overhead_ns(&self) -> u64 {
        self.overhead_ns
    }

    /// The stack of the latest observation that has one, outermost first. `None` is code outside
    /// all modules.
    pub fn stack(&self) -> &[Option<Site>] {
        &self.frames[..self.depth.min(self.frames.len())]
    }

    fn sample(&mut self, cpu_ns: u64, running: Running) -> Observation {
        if cpu_ns > self.room_ns {
            let text = "A thread's samples claim over 400 days of processor time, so they are \
                        damaged. The time beyond that is left out.";
            self.cursor.lose(text.into());
        }
        let cpu_ns = cpu_ns.min(self.room_ns);
        self.room_ns -= cpu_ns;
        Observation::Sample { cpu_ns, running }
    }
}

impl Iterator for Samples<'_> {
    type Item = (u64, Observation);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (time, event) = self.cursor.next()?;
            let (depth, observation) = match event {
                Event::Frame { depth, module, address } if (depth as usize) < MAX_DEPTH => {
                    self.frames.resize(self.frames.len().max(depth as usize + 1), None);
                    self.frames[depth as usize] = self.process.site(module, address);
                    continue;
                }
                Event::Sample { depth, cpu_ns } => (depth, self.sample(cpu_ns, Running::Code)),
                Event::KernelSample { depth, cpu_ns } => {
                    (depth, self.sample(cpu_ns, Running::Kernel))
                }
                Event::CallSample { depth, call, is_cpu: true, ns } => {
                    (depth, self.sample(ns, Running::Call(call)))
                }
                Event::CallSample { depth, call, ns, .. } => {
                    (depth, Observation::Call { call, ns: ns.min(MAX_CPU_NS) })
                }
                Event::Overflow { depth, counter, amount } => {
                    (depth, Observation::Overflow { counter, amount })
                }
                Event::Spawn { depth, region } => (depth, Observation::Spawn { region }),
                Event::CpuTime { ns } => return Some((time, Observation::CpuTime { ns })),
                Event::QueueTime { ns } => return Some((time, Observation::QueueTime { ns })),
                Event::Counted { counter, amount, estimated } => {
                    return Some((time, Observation::Counted { counter, amount, estimated }));
                }
                Event::Gap => return Some((time, Observation::Gap)),
                // Totals have only one sum for both.
                Event::Overhead { duration } | Event::Flush { duration } => {
                    self.overhead_ns = self.overhead_ns.saturating_add(duration.0);
                    continue;
                }
                structure_events!()
                | recorder_events!()
                | annotation_events!()
                | counter_events!()
                | source_events!()
                | ovni_events!()
                | totals_events!()
                | Event::Frame { .. } => continue,
            };
            self.depth = depth as usize;
            return Some((time, observation));
        }
    }
}

impl Process {
    /// The place that a `frame` event of this process names.
    pub fn site(&self, module: i32, address: u64) -> Option<Site> {
        Some(Site { module: *self.files().ids.modules.get(&module.try_into().ok()?)?, address })
    }
}

impl Trace {
    /// `stream` is one of the process's `sample_streams`.
    pub fn samples<'a>(&'a self, process: &'a Process, stream: &'a Stream) -> Samples<'a> {
        let cursor = self.events(process, stream);
        Samples {
            cursor,
            process,
            frames: Vec::new(),
            depth: 0,
            room_ns: MAX_CPU_NS,
            overhead_ns: 0,
        }
    }

    /// Stores the locations of all regions' sites and sampled frames in the trace. They then
    /// outlast a rebuild of the program and a move to another machine.
    pub fn keep_locations(&self) -> std::io::Result<()> {
        let regions = self
            .regions
            .iter()
            .filter(|own| own.script_site.is_none())
            .filter_map(|region| region.site);
        self.locate(&regions.chain(self.sampled_sites(&self.processes)).collect::<Vec<_>>());
        self.symbols.save(&self.path, &self.modules, self.room())
    }

    /// Every place in their sampled stacks. `locate` is quickest when it gets them all at once.
    pub fn sampled_sites(&self, processes: &[Process]) -> FxHashSet<Site> {
        let of_process = |mut sites: FxHashSet<Site>, process: &Process| {
            for stream in &process.streams[process.threads().len()..] {
                sites.extend(self.events(process, stream).filter_map(|(_, event)| match event {
                    Event::Frame { module, address, .. } => process.site(module, address),
                    _ => None,
                }));
            }
            sites
        };
        processes.par_iter().fold(FxHashSet::default, of_process).flatten_iter().collect()
    }
}
