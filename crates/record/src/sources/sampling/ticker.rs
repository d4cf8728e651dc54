//! What interrupts a thread for its samples. Nothing here may fire while the thread is in a system
//! call, which would then return `EINTR`.
//!
//! **Problem.** A `perf_event` costs as much to open and close as a thread does, and is wasted on
//! one that ends before its first sample. A timer is cheap, but can be late on a busy machine.
//!
//! **Method.** While threads keep ending that soon, a new one gets only a timer. Its first signal
//! is a sample of the time so far, and opens the event.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_counters::kernel::{CpuTimer, Kernel, KernelGroup, Pages};
use weft_counters::{Native, Refusal};
use weft_format::Severity;

use super::full_queue;
use super::settings::Settings;
use super::signal::SIGNAL;
use crate::core::files::file::limits;
use crate::core::write::definitions;

/// What the kernel puts in `si_code` for a `perf_event`.
const POLL_IN: c_int = 1;
const POLL_HUP: c_int = 6;
/// An event stops after so many signals, and is made anew after half. They queue while a thread
/// blocks them, and the queue is the user's, for all processes.
const SIGNALS_PER_EVENT: u32 = 1024;
/// A limit on that queue below this leaves too little room.
const MIN_QUEUE: u64 = 4 * SIGNALS_PER_EVENT as u64;
/// Marks the signals of our timers.
const TIMER_MARK: usize = 0x7765_6674;
/// No kernel's tick is longer, so a timer can keep to a period of this much.
const MAX_TICK_NS: u64 = 10_000_000;
/// After so many short threads in a row, the next is expected to be short too.
const MIN_SHORT_THREADS: usize = 8;

/// How many threads in a row have ended before their first sample.
static SHORT_THREADS: AtomicUsize = AtomicUsize::new(0);

pub fn expect_long_threads() {
    SHORT_THREADS.store(0, Relaxed);
}

#[derive(Clone, Copy)]
pub enum Cause {
    /// With the number that its descriptor had.
    Event(c_int),
    Timer,
}

impl Cause {
    /// `None` for a signal that is the program's.
    pub fn of(info: &libc::siginfo_t) -> Option<Self> {
        // SAFETY: the code says which part of the union is meant, and any bits will do for either.
        unsafe {
            match info.si_code {
                POLL_IN | POLL_HUP => {
                    Some(Self::Event(weft_counters::kernel::signal_descriptor(info)))
                }
                libc::SI_TIMER if info.si_value().sival_ptr as usize == TIMER_MARK => {
                    Some(Self::Timer)
                }
                _ => None,
            }
        }
    }
}

#[derive(Default)]
pub struct Ticker {
    events: Vec<Pages>,
    /// How many signals they have sent.
    signals: u32,
    timer: Option<CpuTimer>,
    /// An event drops the samples that fall into the kernel, so a timer runs beside it for those.
    pub is_timer_for_kernel: bool,
    /// Whether the event waits for the timer's first signal.
    is_deferred: bool,
    /// The descriptors that the counter's overflows name.
    overflow: Vec<c_int>,
}

impl Ticker {
    /// For the calling thread. A slow path.
    pub fn for_new_thread(settings: &Settings) -> Self {
        let may_defer = SHORT_THREADS.load(Relaxed) >= MIN_SHORT_THREADS
            && settings.period_ns >= MAX_TICK_NS
            && settings.overflow.is_none();
        // It fires at the tick after that, which is about when the event would have.
        let delay_ns = settings.period_ns.saturating_sub(MAX_TICK_NS / 4);
        match may_defer.then(|| CpuTimer::start(delay_ns, SIGNAL, TIMER_MARK)).flatten() {
            None => Self::start(settings),
            timer => Self { timer, is_deferred: true, ..Self::default() },
        }
    }

    /// Only a thread that had both an event and a timer shows that the next may begin with the timer.
    pub fn note_thread_end(&self) {
        if self.is_timer_for_kernel && self.signals == 0 {
            SHORT_THREADS.fetch_add(1, Relaxed);
        } else if !self.is_deferred {
            expect_long_threads();
        }
    }

    fn start(settings: &Settings) -> Self {
        let open = |native, period| match limits(libc::RLIMIT_SIGPENDING).rlim_cur {
            MIN_QUEUE.. => Kernel::interrupting(native, period, SIGNAL),
            _ => Err(Refusal::System(libc::EAGAIN)),
        };
        // All are open at once, so that their descriptors differ.
        let clock = (settings.period_ns > 0).then(|| open(Native::CPU_CLOCK, settings.period_ns));
        let each =
            settings.overflow.iter().flat_map(|it| it.natives.iter().map(|&n| (n, it.period)));
        let counters = Vec::from_iter(each.map(|(native, period)| open(native, period)));
        let descriptors = counters.iter().flatten().flat_map(KernelGroup::descriptors);
        let mut ticker = Self { overflow: descriptors.map(|it| it.1).collect(), ..Self::default() };
        let mut run = |group: Result<KernelGroup, Refusal>| {
            let group = group.inspect(|_| full_queue::guard());
            let group = group.inspect(|group| group.switch_on_for(SIGNALS_PER_EVENT))?;
            ticker.events.push(group.into_pages().ok_or(Refusal::System(libc::ENOMEM))?);
            Ok::<_, Refusal>(())
        };
        if let Err(why) = counters.into_iter().try_for_each(&mut run) {
            definitions::note(Severity::Warning, &format!("Cannot sample on the counter: {why}."));
        }
        if let Some(Err(why)) = clock.map(&mut run) {
            ticker.timer = stand_in(settings, &why);
        } else if settings.period_ns > 0 && timers_wait_for_system_calls() {
            ticker.timer = CpuTimer::start(settings.period_ns, SIGNAL, TIMER_MARK);
            ticker.is_timer_for_kernel = true;
        } else if settings.period_ns > 0 {
            definitions::note(
                Severity::Info,
                "Time in the kernel has no stacks before Linux 5.16.",
            );
        }
        ticker
    }

    pub fn is_overflow(&self, cause: Cause) -> bool {
        matches!(cause, Cause::Event(descriptor) if self.overflow.contains(&descriptor))
    }

    /// For each signal, in its handler.
    pub fn count_signal(&mut self, settings: &Settings) {
        self.signals += u32::from(!self.events.is_empty());
        if self.is_deferred || self.signals >= SIGNALS_PER_EVENT / 2 {
            // The signal counts for the new events, so that the thread does not pass for a short one.
            *self = Self { signals: 1, ..Self::start(settings) };
        }
    }
}

/// A timer on the thread's processor time, where `perf_event` cannot be had.
fn stand_in(settings: &Settings, why: &Refusal) -> Option<CpuTimer> {
    let is_safe = timers_wait_for_system_calls();
    let timer = (is_safe || settings.is_asked_for)
        .then(|| CpuTimer::start(settings.period_ns, SIGNAL, TIMER_MARK))
        .flatten();
    let (severity, text) = match &timer {
        Some(_) if is_safe => {
            (Severity::Info, "Samples come from a timer, at most one a kernel tick")
        }
        Some(_) => (
            Severity::Warning,
            "Samples come from a timer, which on this kernel can interrupt a sleep",
        ),
        None => (Severity::Warning, "No samples were taken; '--sample 100' takes them by a timer"),
    };
    definitions::note(severity, &format!("{text}, as perf_event is not available: {why}."));
    timer
}

/// From Linux 5.16, on both architectures, such timers fire only on the way back to the program.
fn timers_wait_for_system_calls() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        // SAFETY: all zeros is a valid `utsname`, and it is valid to write.
        let system = unsafe {
            let mut system: libc::utsname = std::mem::zeroed();
            libc::uname(&mut system);
            system
        };
        let release =
            String::from_iter(system.release.map(|letter| char::from(letter.to_ne_bytes()[0])));
        let mut numbers = release.split('.').map(|number| number.parse::<u32>().unwrap_or(0));
        (numbers.next(), numbers.next()) >= (Some(5), Some(16))
    })
}
