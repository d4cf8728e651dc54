//! One thread's samples, and the stream that they go to.

use std::iter;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_counters::kernel::{thread_cpu_ns, thread_id};
use weft_format::{Event, RegionId, Severity, StreamKind, TrackKind};

use super::cores::CoreLog;
use super::kernel::KernelEntries;
use super::stack::{Frame, MAX_FRAMES, Registers, Walker};
use super::ticker::{Cause, Ticker};
use super::times::Times;
use super::{interrupt_cost, settings, signal_stack};
use crate::core::arch::thread_words;
use crate::core::process::usage::{self, Overhead};
use crate::core::program::code::Code;
use crate::core::safe::heap;
use crate::core::safe::spares::Spares;
use crate::core::write::definitions;
use crate::core::write::stream::{Stream, StreamType};
use crate::core::{clock, process, shielded};
use crate::sources::counters::Meter;
use crate::sources::{calls, memory};

thread_words! {
    fn sampler_words {
        /// The thread's sampler.
        SAMPLER_WORD = 0,
    }
}

/// The thread's word while its sampler is in use.
const BUSY: usize = 1;

/// A thread may take two stacks for its spawns in each period, and save up this many.
const SAVED_SPAWNS: u64 = 64;

/// A timer fires only if a kernel tick finds its thread running, so it can be this late. Any more
/// is taken to be time for which the signal was blocked.
const MAX_TIMER_DELAY_NS: u64 = 250_000_000;

/// A thread waits this part of a second for a stack that is whole. One in a fibre, a callback or a
/// deep recursion may never have one.
const WHOLE_STACK_WAIT_DIVISOR: u64 = 20;

/// A process without events that has used less processor time than this leaves no files.
const MIN_CPU_NS: u64 = 10_000_000;
/// One that has lasted this long leaves them all the same, if it is all that ran.
const MIN_DURATION_NS: u64 = 200_000_000;

/// Each sampler has several mappings, and a process may have only some 65,000.
const MAX_SAMPLERS: usize = 2048;
static SAMPLERS: AtomicUsize = AtomicUsize::new(0);
/// The memory of samplers that have ended.
static SPARES: Spares = Spares::new();

pub struct Sampler {
    stream: Option<Stream>,
    ticker: Ticker,
    /// The thread's counters, until it has events to charge them to.
    pub meter: Option<Box<Meter>>,
    /// When it began: in ticks, and in processor time.
    start: (u64, u64),
    start_ns: u64,
    /// The processor time up to which samples stand for all.
    cpu_ns: u64,
    kernel: KernelEntries,
    times: Times,
    cores: CoreLog,
    overhead: Overhead,
    /// Signals before this are passed over, so that the program gets at least half of the time.
    rest_until: u64,
    /// Goes up with each spawn's stack, and may not pass the present.
    spawn_debt: u64,
    /// The stream's generation for which `written` holds, and how many of its frames do.
    known: (u32, usize),
    written: [Frame; MAX_FRAMES],
    walker: Walker,
}

/// `None` if the thread has no sampler, or if this is a signal handler that interrupted it.
pub fn with<R>(work: impl FnOnce(&mut Sampler) -> R) -> Option<R> {
    let words = sampler_words();
    let pointer = Some(words.load::<SAMPLER_WORD>()).filter(|&word| word > BUSY)?;
    words.store::<SAMPLER_WORD>(BUSY);
    // SAFETY: the sampler is this thread's, and the changed word keeps signal handlers from it.
    let result = shielded(|| work(unsafe { &mut *(pointer as *mut Sampler) }));
    words.store::<SAMPLER_WORD>(pointer);
    result
}

pub fn exists() -> bool {
    sampler_words().load::<SAMPLER_WORD>() != 0
}

/// If so, this may be a signal handler, and nothing that takes a lock may be called.
pub fn is_busy() -> bool {
    sampler_words().load::<SAMPLER_WORD>() == BUSY
}

/// Ends the calling thread's sampler. One that is not its `own` came through a `fork`.
pub fn remove(own: bool) {
    let words = sampler_words();
    let pointer = words.load::<SAMPLER_WORD>();
    if pointer > BUSY {
        words.store::<SAMPLER_WORD>(0);
        SAMPLERS.fetch_sub(1, Relaxed);
        // SAFETY: this is the box from `create`, and nothing points to it any more.
        let mut sampler = unsafe { Box::from_raw(pointer as *mut Sampler) };
        if own {
            sampler.stream.take().into_iter().for_each(Stream::close);
            sampler.ticker.note_thread_end();
            recycle(sampler);
        }
    }
}

fn recycle(sampler: Box<Sampler>) {
    let memory = Box::into_raw(sampler);
    // SAFETY: the value is dropped once, and its memory then has one owner.
    unsafe {
        memory.drop_in_place();
        if !SPARES.keep(memory as usize) {
            drop(Box::from_raw(memory.cast::<MaybeUninit<Sampler>>()));
        }
    }
}

fn zeroed_memory() -> Option<Box<MaybeUninit<Sampler>>> {
    let Some(spare) = SPARES.take() else { return heap::try_zeroed() };
    let memory = spare as *mut MaybeUninit<Sampler>;
    // SAFETY: it is a box's memory from `recycle`, and is now this thread's.
    unsafe {
        memory.write_bytes(0, 1);
        Some(Box::from_raw(memory))
    }
}

impl Sampler {
    /// For the calling thread. A slow path.
    pub fn create(interrupts: bool) {
        let Some(mut sampler) = zeroed_memory() else { return };
        let one_more = |count| (count < MAX_SAMPLERS).then_some(count + 1);
        if SAMPLERS.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            let text = format!("Only {MAX_SAMPLERS} threads at a time had samples and counters.");
            return definitions::note(Severity::Warning, &text);
        }
        let fields = sampler.as_mut_ptr();
        // Built in place, since it is too large for some threads' stacks.
        // SAFETY: zeros are right for the numbers and the frames, and the rest is written here.
        let sampler = unsafe {
            (&raw mut (*fields).stream).write(None);
            (&raw mut (*fields).meter).write(Meter::open());
            (&raw mut (*fields).times).write(Times::default());
            (*fields).start = (clock::now(), thread_cpu_ns());
            (*fields).start_ns = clock::monotonic_ns();
            (*fields).cpu_ns = (*fields).start.1;
            Walker::finish_zeroed(&raw mut (*fields).walker);
            let has_stack = interrupts.then(signal_stack::install).flatten();
            let ticker = has_stack.map(|()| Ticker::for_new_thread(settings::get()));
            (&raw mut (*fields).ticker).write(ticker.unwrap_or_default());
            sampler.assume_init()
        };
        sampler_words().store::<SAMPLER_WORD>(Box::into_raw(sampler) as usize);
    }

    /// The process begins recording now if it has not. Not for any signal handler.
    pub fn open_stream(&mut self) {
        if self.stream.is_none() {
            let track = calls::is_runtimes_thread().then_some(TrackKind::Worker);
            let stream_type = StreamType { track, ..StreamType::new(StreamKind::Samples) };
            self.stream = Stream::open(stream_type, self.start.0, iter::empty());
            calls::note_sampled();
            if let Some(stream) = &mut self.stream {
                stream.end_with_cpu_time();
                stream.put(stream.last(), Event::CpuTime { ns: self.start.1 });
            }
            self.write_times(true);
            self.write_cores();
        }
    }

    /// Takes a sample, in the signal handler.
    pub fn interrupt(&mut self, cause: Cause, registers: Registers, context: &libc::ucontext_t) {
        let (now, settings) = (clock::now(), settings::get());
        let overflow = settings.overflow.filter(|_| self.ticker.is_overflow(cause));
        let is_timer = matches!(cause, Cause::Timer);
        let is_for_kernel = is_timer && self.ticker.is_timer_for_kernel;
        self.ticker.count_signal(settings);
        let is_kernel = is_timer && self.kernel.has_just_returned(&registers, context);
        if is_for_kernel && !is_kernel {
            return;
        }
        let (cpu_ns, ns) = if overflow.is_none() {
            self.weigh(cause, is_kernel, is_for_kernel, now)
        } else {
            (0, 1)
        };
        if ns == 0 || now < self.rest_until && overflow.is_none() && !is_kernel {
            return;
        }
        let is_whole = self.walker.walk(registers);
        let call = calls::current().filter(|_| self.walker.drop_own_frames());
        let is_overdue = || {
            let age = now.saturating_sub(self.start.0);
            process::current().is_some()
                || age > clock::ticks_per_second() / WHOLE_STACK_WAIT_DIVISOR
        };
        if is_whole || (self.stream.is_none() && self.walker.is_in_program() && is_overdue()) {
            // Neither the C library nor the recorder is in use, so for once they may be called.
            self.open_stream();
        }
        let period_ns = settings.period_ns;
        match (self.write_stack(), overflow) {
            (Some(depth), Some(overflow)) => {
                self.put(Event::Overflow {
                    depth,
                    counter: overflow.counter,
                    amount: overflow.period,
                });
            }
            (Some(depth), None) => {
                self.put(match call {
                    Some(call @ RegionId(1..)) => {
                        Event::CallSample { depth, call, is_cpu: true, ns }
                    }
                    _ if is_kernel => Event::KernelSample { depth, cpu_ns: ns },
                    _ => Event::Sample { depth, cpu_ns: ns },
                });
                self.put(Event::CpuTime { ns: cpu_ns });
                self.write_queue_time(false);
                self.write_counts();
                self.cores.at_sample();
                memory::read_if_due(now);
            }
            (None, _) => {}
        }
        if let Some(stream) = self.stream.as_mut().filter(|stream| stream.room().is_some()) {
            process::current().inspect(|process| process.anchor_if_due());
            // A timer fires in a tick that the kernel would have had anyway.
            let is_own_interrupt = matches!(cause, Cause::Event(_)) && overflow.is_none();
            let interrupt = if is_own_interrupt { interrupt_cost::ticks() } else { 0 };
            self.overhead.add(stream, now.saturating_sub(interrupt));
        }
        if is_for_kernel {
            return;
        }
        let end = clock::now();
        let spent = end.saturating_sub(now);
        // Signals that were blocked for a time come all at once, and not where they fell.
        let too_soon = period_ns * (clock::ticks_per_second() / 8000) / 1_000_000;
        self.rest_until = end + spent.min(clock::ticks_per_second() / 2000).max(too_soon);
    }

    /// The thread's processor time, and how much of it a sample stands for.
    fn weigh(
        &mut self,
        cause: Cause,
        is_kernel: bool,
        is_for_kernel: bool,
        now: u64,
    ) -> (u64, u64) {
        let period_ns = settings::get().period_ns;
        if let Cause::Event(_) = cause {
            let cpu_ns = self.times.cpu_ns_at_sample(now, period_ns);
            self.cpu_ns = cpu_ns.min(self.cpu_ns + period_ns);
            return (cpu_ns, period_ns);
        }
        let cpu_ns = self.times.cpu_ns();
        let owed = cpu_ns.saturating_sub(self.cpu_ns);
        // Beside an event, whole periods are owed, and the one that has begun is the event's.
        let owed = if is_for_kernel { owed - owed % period_ns } else { owed };
        self.cpu_ns += owed;
        // One system call can take any time.
        (cpu_ns, if is_kernel { owed } else { owed.min(period_ns + MAX_TIMER_DELAY_NS) })
    }

    /// Takes the stack of a call that has just returned, which stands for `ns` in such calls.
    pub fn sample_call(&mut self, call: RegionId, ns: u64, here: &Registers) {
        if self.stream.is_some() {
            self.walker.walk(here.clone());
            self.walker.drop_own_frames();
            if let Some(depth) = self.write_stack() {
                self.put(Event::CallSample { depth, call, is_cpu: false, ns });
                self.write_times(false);
                memory::read_if_due(clock::now());
            }
        }
    }

    pub fn find_caller(
        &mut self,
        here: &Registers,
        is_wanted: &dyn Fn(&Code) -> bool,
    ) -> Option<(usize, usize)> {
        self.walker.find_caller(here.clone(), is_wanted)
    }

    /// Takes the stack that starts tasks of a region, if that is within the budget. Returns when
    /// the next is due.
    pub fn spawn(&mut self, region: RegionId, is_first: bool, here: &Registers) -> u64 {
        if !settings::get().takes_stacks() {
            return u64::MAX;
        }
        let (now, period) = (clock::now(), clock::ticks_per_second() / 100);
        let debt = self.spawn_debt.max(now.saturating_sub(SAVED_SPAWNS * period / 2)) + period / 2;
        if is_first || debt <= now {
            self.spawn_debt = debt;
            self.walker.walk(here.clone());
            if let Some(depth) = self.write_stack() {
                self.put(Event::Spawn { depth, region });
            }
        }
        now + period
    }

    pub fn write_times(&mut self, all: bool) {
        if self.reserve().is_some() {
            let ns = self.times.cpu_ns();
            self.put(Event::CpuTime { ns });
            self.write_queue_time(all);
        }
    }

    /// Writes the last figures of a thread that is ending.
    pub fn conclude(&mut self) {
        // Without samples, only this tells that a program is there to be counted.
        let is_counted =
            self.meter.is_some() && (process::current().is_some() || thread_cpu_ns() > MIN_CPU_NS);
        let has_lasted = clock::monotonic_ns() > self.start_ns + MIN_DURATION_NS;
        if is_counted || (has_lasted && process::current().is_none() && is_the_whole_run()) {
            self.open_stream();
        }
        self.write_times(true);
        self.write_cores();
        if let (Some(meter), Some(stream)) = (&mut self.meter, &mut self.stream) {
            meter.write(stream);
        }
    }

    fn write_counts(&mut self) {
        if self.reserve().is_some()
            && let (Some(meter), Some(stream)) = (&mut self.meter, &mut self.stream)
        {
            meter.write_so_far(stream);
        }
    }

    fn write_cores(&mut self) {
        if self.reserve().is_some() {
            self.cores.write_if_changed();
        }
    }

    fn write_queue_time(&mut self, even_if_early: bool) {
        self.times.queue_ns(even_if_early).inspect(|&ns| self.put(Event::QueueTime { ns }));
    }

    fn put(&mut self, event: Event) {
        if let Some(stream) = &mut self.stream {
            stream.put(clock::now(), event);
        }
    }

    /// Makes room for some events. `None` while nothing is being recorded.
    fn reserve(&mut self) -> Option<&mut Stream> {
        let stream = self.stream.as_mut()?;
        if stream.room().is_none() {
            stream.make_room(iter::empty());
        }
        stream.room().map(|_| stream)
    }

    /// Writes the frames of the last walk that differ from those before, and returns their number.
    fn write_stack(&mut self) -> Option<u32> {
        self.stream.as_ref()?;
        self.walker.add_script_frames();
        'chunk: loop {
            let generation = self.reserve()?.generation();
            let stream = self.stream.as_mut()?;
            let known = if self.known.0 == generation { self.known.1 } else { 0 };
            let frames = self.walker.frames();
            for (depth, (frame, written)) in (0..).zip(frames.iter().rev().zip(&mut self.written)) {
                if depth as usize >= known || frame != written {
                    *written = *frame;
                    stream.put(0, frame.event(depth));
                    if stream.room().is_none() {
                        continue 'chunk;
                    }
                }
            }
            self.known = (generation, known.max(frames.len()));
            return Some(frames.len() as u32);
        }
    }
}

/// Whether this is the main thread of the very command that `weft run` started, with no children.
pub fn is_the_whole_run() -> bool {
    let parent = std::fs::read(format!("/proc/{}/comm", std::os::unix::process::parent_id()));
    parent.is_ok_and(|name| name == b"weft\n")
        && usage::faults_of_children() == 0
        && thread_id() as u32 == std::process::id()
}
