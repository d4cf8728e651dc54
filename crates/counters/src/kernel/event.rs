//! One open `perf_event`.

use std::ffi::{c_int, c_long};
use std::io;

use perf_event_open_sys::{bindings, ioctls, perf_event_open};

use super::{Kernel, Target, cores};
use crate::{Domain, MAX_GROUP, Native, Refusal, Times};

/// Descriptors are moved up here, so that the program gets the numbers that it would have had.
const HIGH_DESCRIPTOR: c_int = 720;

// From fcntl.h; the libc crate lacks them.
const F_SETSIG: c_int = 10;
const F_GETSIG: c_int = 11;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

/// An event that sends no signal names this one, as a mark that is quicker to ask for than its id.
/// No file of the program's has it: glibc keeps this signal for itself, and lets none handle it.
const MARK: c_int = 32;

/// A reading has the number of events and the two times, and then each event's value and id.
const HEADER_WORDS: usize = 3;
pub type Words = [u64; HEADER_WORDS + 2 * MAX_GROUP];

pub struct Event {
    pub native: Native,
    descriptor: c_int,
    /// The kernel's id, which tells whether the descriptor is still this event's.
    id: u64,
}

impl Event {
    pub fn open(kernel: &Kernel, native: Native, leader: Option<&Self>) -> Result<Self, Refusal> {
        let (thread, processor) = match kernel.target {
            Target::CallingThread => (0, -1),
            Target::Thread(thread) => (thread, -1),
            Target::Processor(processor) => (-1, processor),
        };
        // Switches and migrations happen in the kernel, so that they would count as 0 without it.
        let scheduling = native.is_software() && matches!(native.config[0], 3 | 4 | 11);
        let domain = if scheduling { Domain::ALL } else { native.domain.unwrap_or(kernel.domain) };
        let period = kernel.periods.iter().find(|(event, _)| *event == native).map(|found| found.1);

        let mut attr = bindings::perf_event_attr::default();
        attr.size = size_of_val(&attr) as u32;
        attr.type_ = native.kind;
        [attr.config, attr.config1, attr.config2] = native.config;
        attr.sample_period = period.unwrap_or(0);
        attr.read_format = (bindings::PERF_FORMAT_GROUP
            | bindings::PERF_FORMAT_ID
            | bindings::PERF_FORMAT_TOTAL_TIME_ENABLED
            | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into();
        attr.set_disabled(leader.is_none().into());
        attr.set_inherit(kernel.inherit.into());
        attr.set_exclude_user((!domain.user).into());
        attr.set_exclude_kernel((!domain.kernel).into());
        attr.set_exclude_hv(1);
        match (native.unit, native.kind) {
            (Some(unit), Native::HARDWARE | Native::CACHE) => attr.config |= u64::from(unit) << 32,
            (Some(unit), _) => attr.type_ = unit,
            (None, _) => {}
        }

        let (group, flags) = (leader.map_or(-1, Self::descriptor), bindings::PERF_FLAG_FD_CLOEXEC);
        // SAFETY: `attr` is valid, and says its own size.
        let low = unsafe { perf_event_open(&mut attr, thread, processor, group, flags.into()) };
        if low < 0 {
            let needed = if processor >= 0 { 0 } else { 2 - i32::from(domain.kernel) };
            return Err(explain(native, leader.is_some(), needed));
        }
        // SAFETY: `low` is ours to duplicate and close.
        let descriptor = unsafe {
            match libc::fcntl(low, libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) {
                ..0 => low,
                high => (libc::close(low), high).1,
            }
        };
        let event = Self { native, descriptor, id: id_of(descriptor).unwrap_or_default() };
        if period.is_some() && kernel.signal != 0 {
            event.signal_this_thread(kernel.signal);
        } else {
            // SAFETY: the descriptor is ours. Without `O_ASYNC`, it never sends the signal.
            unsafe { libc::fcntl(descriptor, F_SETSIG, MARK) };
        }
        Ok(event)
    }

    fn signal_this_thread(&self, signal: c_int) {
        // SAFETY: the descriptor is ours, and `owner` is laid out as `f_owner_ex`.
        unsafe {
            let owner = [F_OWNER_TID, super::thread_id()];
            libc::fcntl(self.descriptor, F_SETOWN_EX, owner.as_ptr());
            libc::fcntl(self.descriptor, F_SETSIG, signal);
            libc::fcntl(self.descriptor, libc::F_SETFL, libc::O_ASYNC);
        }
    }

    pub fn descriptor(&self) -> c_int {
        self.descriptor
    }

    /// Goes on with a duplicate of its descriptor.
    pub fn move_to(&mut self, duplicate: c_int) {
        // SAFETY: the old descriptor is this event's, and is now forgotten.
        unsafe { libc::close(std::mem::replace(&mut self.descriptor, duplicate)) };
    }

    /// Programs close descriptors that they do not own, and then get the numbers for their files.
    fn owned(&self) -> Option<c_int> {
        (id_of(self.descriptor)? == self.id).then_some(self.descriptor)
    }

    pub fn switch_group(&self, on: bool) {
        let switch = if on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: the descriptor is this event's.
        self.owned().map(|leader| unsafe { switch(leader, 0) });
    }

    /// Counts until it has sent so many signals.
    pub fn switch_on_for(&self, signals: u32) {
        // SAFETY: the descriptor is this event's.
        self.owned().map(|event| unsafe { ioctls::REFRESH(event, signals as c_int) });
    }

    /// The times of the group that it leads, and each event's value followed by its id.
    ///
    /// A `read` would take the program's data, and the kernel refuses `pread` on an event. So the
    /// mark must first show that this is some event of weft's, which a `read` does not change. The
    /// id in the reading then shows that it is this one.
    #[inline(always)]
    pub fn read_group<'a>(&self, words: &'a mut Words) -> Option<(Times, &'a [u64])> {
        // SAFETY: this only asks, of any descriptor.
        let signal = unsafe { inline_call(libc::SYS_fcntl, self.descriptor, F_GETSIG as usize, 0) };
        let descriptor = if signal == MARK.into() { self.descriptor } else { self.owned()? };
        // Not the C library's `read`, at which a thread may be cancelled.
        // SAFETY: the descriptor is an event's, and the words are valid to write.
        let length = unsafe {
            inline_call(libc::SYS_read, descriptor, words.as_mut_ptr() as usize, size_of_val(words))
        };
        let [_, enabled, running, _, id, ..] = *words;
        (length > 0 && id == self.id)
            .then_some((Times { enabled, running }, &words[HEADER_WORDS..]))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this event's.
        self.owned().map(|descriptor| unsafe { libc::close(descriptor) });
    }
}

/// A system call with no function to return from, which x86-64 would mispredict after the kernel.
/// The result is negative if it fails.
///
/// # Safety
/// The arguments are valid for that call.
#[inline(always)]
unsafe fn inline_call(number: c_long, descriptor: c_int, second: usize, third: usize) -> c_long {
    // SAFETY: see above. The instruction changes only these registers.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            let result;
            std::arch::asm!("syscall", inlateout("rax") number => result,
                            in("rdi") c_long::from(descriptor), in("rsi") second, in("rdx") third,
                            lateout("rcx") _, lateout("r11") _, options(nostack));
            result
        }
        #[cfg(not(target_arch = "x86_64"))]
        libc::syscall(number, descriptor, second, third)
    }
}

fn id_of(descriptor: c_int) -> Option<u64> {
    let mut id = 0;
    // SAFETY: `id` is valid to write, and other kinds of file refuse the request.
    (unsafe { ioctls::ID(descriptor, &mut id) } == 0).then_some(id)
}

/// What the error of `perf_event_open` means.
fn explain(native: Native, has_leader: bool, needed: i32) -> Refusal {
    match io::Error::last_os_error().raw_os_error().unwrap_or_default() {
        libc::EACCES | libc::EPERM | libc::ENOSYS if native.is_software() || cores::has_unit() => {
            let setting = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
            let paranoid = setting.ok().and_then(|text| text.trim().parse().ok());
            Refusal::Forbidden { paranoid, needed }
        }
        _ if !native.is_software() && !cores::has_unit() => Refusal::NoHardware,
        libc::EINVAL | libc::ENOSPC if has_leader => Refusal::NoRoom,
        libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL => Refusal::Unsupported,
        code => Refusal::System(code),
    }
}
