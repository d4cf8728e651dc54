//! The boundary between the portable part and whatever does the counting.

use std::{fmt, io};

/// One event, as `perf_event_open` numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Native {
    pub kind: u32,
    pub config: [u64; 3],
    /// Overrides the back end's own.
    pub domain: Option<Domain>,
}

/// Whose instructions count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain {
    pub user: bool,
    pub kernel: bool,
}

impl Domain {
    pub const USER: Self = Self { user: true, kernel: false };
    pub const ALL: Self = Self { user: true, kernel: true };
}

impl Native {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;

    pub const CPU_CLOCK: Self = Self::new(Self::SOFTWARE, 0);
    pub const TASK_CLOCK: Self = Self::new(Self::SOFTWARE, 1);

    pub const fn new(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0], domain: None }
    }

    /// Software events need no physical counter.
    pub fn is_software(self) -> bool {
        self.kind == Self::SOFTWARE
    }
}

pub trait Backend {
    type Group: Group;

    /// Opens events that are to count at the same moments. They start switched off.
    fn open(&self, events: &[Native]) -> Result<Self::Group, Refusal>;
}

pub trait Group {
    fn switch(&self, on: bool);

    /// Gives one value for each event, or `None` if the counters are gone. Allocates nothing.
    fn read(&self, values: &mut [u64]) -> Option<Times>;
}

/// Groups take turns if they do not all fit. Only the ratio of the two times has a meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// For how long the group was switched on.
    pub enabled: u64,
    /// For how much of that it counted.
    pub running: u64,
}

/// Why events cannot be counted. It is shown with the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// They do not fit on the physical counters together.
    NoRoom,
    NoHardware,
    Unsupported,
    /// With the value of `perf_event_paranoid`, and the greatest that would allow it.
    Forbidden {
        paranoid: Option<i32>,
        needed: i32,
    },
    /// The thread may run on cores of several kinds. With the processors of one kind.
    MixedCores(String),
    System(i32),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRoom => write!(f, "no physical counter is free for it"),
            Self::NoHardware => write!(f, "this machine exposes no hardware counters"),
            Self::Unsupported => write!(f, "this processor or kernel does not have it"),
            Self::Forbidden { paranoid: Some(paranoid), needed } if paranoid > needed => write!(
                f,
                "perf_event_paranoid is {paranoid}. An administrator can allow it with \
                 'sysctl kernel.perf_event_paranoid={needed}'"
            ),
            Self::Forbidden { .. } => write!(
                f,
                "perf_event_open is forbidden here. In a container, allow that system call or \
                 add the capability PERFMON"
            ),
            Self::MixedCores(cpus) => write!(
                f,
                "this processor has several kinds of core, which count apart. Bind each thread to \
                 one kind, as with 'taskset -c {cpus}'"
            ),
            Self::System(libc::EMFILE) => {
                write!(f, "the process has no file descriptor left. Raise 'ulimit -n'")
            }
            Self::System(code) => write!(f, "{}", io::Error::from_raw_os_error(*code)),
        }
    }
}
