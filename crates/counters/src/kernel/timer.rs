//! A timer on the calling thread's processor time. It needs no permission, but fires only at the
//! kernel's ticks. It is safe in a signal handler, which an older C library's is not: that allocates.

use std::ffi::c_int;
use std::{mem, ptr};

pub struct CpuTimer {
    id: c_int,
    /// A forked child has no timers, and may give their ids to its own.
    process: u32,
}

impl CpuTimer {
    /// Sends `signal` to the calling thread, with `mark` as its value.
    pub fn start(period_ns: u64, signal: c_int, mark: usize) -> Option<Self> {
        let period = libc::timespec {
            tv_sec: (period_ns / 1_000_000_000) as _,
            tv_nsec: (period_ns % 1_000_000_000) as _,
        };
        // SAFETY: all zeros is a valid `sigevent`, and each pointer is to a local.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = super::thread_id();
            event.sigev_value.sival_ptr = mark as _;
            let mut id: c_int = 0;
            if libc::syscall(libc::SYS_timer_create, libc::CLOCK_THREAD_CPUTIME_ID, &event, &mut id)
                != 0
            {
                return None;
            }
            let times = libc::itimerspec { it_interval: period, it_value: period };
            libc::syscall(
                libc::SYS_timer_settime,
                id,
                0,
                &times,
                ptr::null_mut::<libc::itimerspec>(),
            );
            Some(Self { id, process: std::process::id() })
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: the timer is ours.
            unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
        }
    }
}
