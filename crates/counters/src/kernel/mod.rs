//! The back end for Linux: `perf_event`, and the thread's resource usage where that is forbidden.

mod clock_source;
mod cores;
mod event;
mod model;
mod page;
mod thread_exit;
mod timer;
mod usage;

use std::ffi::c_int;
use std::io;

pub use self::clock_source::ClockSource;
pub use self::cores::allowed_cpus;
use self::event::Event;
use self::page::Page;
pub use self::thread_exit::AtThreadExit;
pub use self::timer::CpuTimer;
pub use self::usage::thread_cpu_ns;
use crate::{Backend, CoreKind, Domain, Group, MAX_GROUP, Native, Refusal, Times};

/// Whom to count, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub target: Target,
    pub domain: Domain,
    /// Whether threads and processes that start later count too.
    pub inherit: bool,
    /// Events that send `signal` to the calling thread whenever they have added so much.
    pub periods: Vec<(Native, u64)>,
    pub signal: c_int,
    /// Whether the thread's resource usage stands in for all events that it can.
    pub spares_descriptors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    CallingThread,
    Thread(c_int),
    Processor(c_int),
}

impl Kernel {
    /// The calling thread's own instructions.
    pub const fn new() -> Self {
        let (target, domain) = (Target::CallingThread, Domain::USER);
        Self {
            target,
            domain,
            inherit: false,
            periods: Vec::new(),
            signal: 0,
            spares_descriptors: false,
        }
    }

    /// As `new`, but with no descriptor where it can do without. Page faults then include those
    /// that the thread's system calls cause, unless the event names its domain.
    pub const fn sparing() -> Self {
        let mut kernel = Self::new();
        kernel.spares_descriptors = true;
        kernel
    }

    /// What can stand in for an event.
    fn substitute(&self, native: Native) -> Option<usage::Figure> {
        let interrupts = self.periods.iter().any(|(event, _)| *event == native);
        usage::Figure::of(native).filter(|_| self.is_plain() && !interrupts)
    }

    pub fn needs_descriptor(&self, native: Native) -> bool {
        let is_spared = self.spares_descriptors && native.domain.is_none_or(|d| d == Domain::ALL);
        // perf_event's own clock also counts the time that a hypervisor takes away.
        self.substitute(native).is_none() || !(is_spared || native == Native::TASK_CLOCK)
    }

    /// Sends `signal` to the calling thread whenever its own instructions have added `period`.
    /// With 0, the thread is only interrupted.
    pub fn interrupting(
        native: Native,
        period: u64,
        signal: c_int,
    ) -> Result<KernelGroup, Refusal> {
        let native = Native { domain: Some(Domain::USER), ..native };
        Self { periods: vec![(native, period)], signal, ..Self::new() }.open(&[native])
    }

    fn is_plain(&self) -> bool {
        self.target == Target::CallingThread && !self.inherit
    }

    /// How many events of a kind that needs a general counter fit at once, on any core.
    pub fn physical_counters(&self) -> usize {
        let of_kind = |kind: &CoreKind| {
            // Branch misses, which every processor has, and none on a fixed counter.
            let events =
                [Native { unit: kind.unit, ..Native::new(Native::HARDWARE, 5) }; MAX_GROUP];
            (1..=MAX_GROUP).take_while(|&count| self.open(&events[..count]).is_ok()).count()
        };
        self.core_kinds().iter().map(of_kind).min().unwrap_or(0)
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::new()
    }
}

pub struct KernelGroup {
    /// The first leads the others.
    events: Vec<Event>,
    /// For each value, what stands in for its event, if anything.
    substitutes: Vec<Option<usage::Figure>>,
    /// The thread that those are for.
    opener: usage::CpuClock,
    /// One for each event, if they can all be read without the kernel.
    pages: Vec<Page>,
}

impl Backend for Kernel {
    type Group = KernelGroup;

    fn core_kinds(&self) -> Vec<CoreKind> {
        cores::kinds(self.target)
    }

    fn open(&self, natives: &[Native]) -> Result<KernelGroup, Refusal> {
        let (mut events, mut substitutes) = (Vec::new(), Vec::new());
        for &native in natives {
            let substitute = self.substitute(native);
            if !self.needs_descriptor(native) {
                substitutes.push(substitute);
                continue;
            }
            match Event::open(self, native, events.first()) {
                Ok(event) => {
                    events.push(event);
                    substitutes.push(None);
                }
                Err(Refusal::Forbidden { .. }) if substitute.is_some() => {
                    substitutes.push(substitute)
                }
                Err(refusal) => return Err(refusal),
            }
        }
        let mut group =
            KernelGroup { events, substitutes, opener: usage::CpuClock::own(), pages: Vec::new() };
        if natives.iter().any(|native| !native.is_software()) && self.is_plain() {
            if natives.len() > 1 && self.periods.is_empty() && !group.gets_a_turn() {
                return Err(Refusal::NoRoom);
            }
            // A page's times are stale, and those of several kinds of core have to be compared.
            if natives[0].unit.is_none() {
                let page = |event: &Event| Page::map(event.descriptor()).filter(Page::can_be_read);
                let pages = group.events.iter().map(page).collect::<Option<_>>();
                group.pages = pages.unwrap_or_default();
            }
        }
        Ok(group)
    }
}

impl KernelGroup {
    /// The kernel accepts a group that would fit on an empty unit, although its own watchdog may
    /// hold a counter for good. Such a group would never count. One for a kind of core that the
    /// thread is not on cannot be tried.
    fn gets_a_turn(&self) -> bool {
        let is_here = || self.events.iter().all(|event| cores::is_running_on(event.native.unit));
        let was_here = is_here();
        self.switch(true);
        let times = self.read(&mut [0; MAX_GROUP][..self.substitutes.len()]);
        self.switch(false);
        times.is_some_and(|times| times.running > 0 || !was_here || !is_here())
    }

    /// For a group that `Kernel::interrupting` made.
    pub fn switch_on_for(&self, signals: u32) {
        self.events.first().inspect(|event| event.switch_on_for(signals));
    }

    /// Each event, with the number that its signals carry in `si_fd`.
    pub fn descriptors(&self) -> impl Iterator<Item = (Native, c_int)> {
        self.events.iter().map(|event| (event.native, event.descriptor()))
    }

    /// Replaces each descriptor by the duplicate that `duplicate` makes of it.
    pub fn move_descriptors(
        &mut self,
        duplicate: impl Fn(c_int) -> io::Result<c_int>,
    ) -> io::Result<()> {
        let mut events = self.events.iter_mut();
        events.try_for_each(|event| duplicate(event.descriptor()).map(|new| event.move_to(new)))
    }

    /// Gives up the descriptors, and keeps the events alive through a mapping of each. The program
    /// then cannot run out of descriptors for their sake, or close them.
    pub fn into_pages(self) -> Option<Pages> {
        let pages = self.events.iter().map(|event| Page::map(event.descriptor()));
        Some(Pages { _mapped: pages.collect::<Option<_>>()? })
    }
}

/// Events that go on until this is dropped.
pub struct Pages {
    _mapped: Vec<Page>,
}

impl Group for KernelGroup {
    fn switch(&self, on: bool) {
        self.events.first().inspect(|leader| leader.switch_group(on));
    }

    /// After a system call, the processor mispredicts each return. So this is inlined.
    #[inline(always)]
    fn read(&self, values: &mut [u64]) -> Option<Times> {
        if let Some(times) = page::read_all(&self.pages, values) {
            return Some(times);
        }
        let mut words = [0; _];
        let (times, pairs) = match self.events.first() {
            Some(leader) => leader.read_group(&mut words)?,
            None => Default::default(),
        };
        let (mut counted, mut usage) = (pairs.iter().step_by(2).copied(), None);
        for (value, substitute) in values.iter_mut().zip(&self.substitutes) {
            *value = substitute
                .map_or_else(|| counted.next(), |figure| figure.read(self.opener, &mut usage))?;
        }
        Some(times)
    }
}

/// The `si_fd` of a signal that an event sent.
pub fn signal_descriptor(info: &libc::siginfo_t) -> c_int {
    // It follows three numbers, padding, and `si_band`.
    // SAFETY: the offset is inside the structure, which is aligned.
    unsafe { std::ptr::from_ref(info).cast::<c_int>().add(6).read() }
}

/// The kernel's id of the calling thread. glibc has `gettid` only from 2.30.
pub fn thread_id() -> c_int {
    // SAFETY: has no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as c_int }
}

pub fn page_bytes() -> usize {
    // SAFETY: has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
