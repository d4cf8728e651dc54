//! The life of a traced process. It makes its files at its first event, so launchers and shells
//! that only inherit the recorder leave nothing.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};

use weft_format::chunk::{Header, LAST, MAX_PAYLOAD};
use weft_format::definition::Exit;
use weft_format::{Definition, Event, Severity, layout};

use super::deferred::{self, Ticket};
use super::file::TraceFile;
use super::lock::Lock;
use super::slots::{Slot, Slots};
use super::{clock, definitions, identity, shielded, stream, thread_life};
use crate::sampling;

pub struct Process {
    pub(super) pid: u32,
    /// When its main thread began.
    pub(super) start: u64,
    pub(super) definitions: TraceFile,
    events: TraceFile,
    pub(super) slots: Slots,
    pub(super) next_stream: AtomicU32,
    next_anchor: AtomicU64,
    /// Set once nothing more may be written: after a failed write, and at exit.
    closed: AtomicBool,
    failed: AtomicBool,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
static FORKED: AtomicBool = AtomicBool::new(false);
/// Holds whether starting has been tried.
static STARTING: Lock<bool> = Lock::new(false);

/// Where a program that is linked with weft's ovni library records outside `weft run`.
static OWN_DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();

/// The trace's directory, if this process runs under `weft run` or records alone.
pub fn trace_directory() -> Option<&'static Path> {
    static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    let given =
        DIRECTORY.get_or_init(|| std::env::var_os(layout::TRACE_VARIABLE).map(PathBuf::from));
    given.as_deref().or_else(|| OWN_DIRECTORY.get()?.as_deref())
}

/// Makes `directory` the trace, unless there is one already.
pub fn record_alone_into(directory: &Path) {
    let create = || {
        std::fs::create_dir_all(directory)?;
        layout::write_marker(directory)?;
        std::path::absolute(directory)
    };
    let say = |error: &io::Error| warn_untraced(directory, error);
    if trace_directory().is_none() {
        OWN_DIRECTORY.get_or_init(|| create().inspect_err(say).ok());
    }
}

fn warn_untraced(trace: &Path, error: &io::Error) {
    warn(&format!(
        "cannot record into {}: {error}. The program runs on untraced.",
        trace.display()
    ));
}

/// The process, if it has begun recording.
pub fn current() -> Option<&'static Process> {
    // SAFETY: a published process is complete and is never freed.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

/// The process, which begins recording now if it has not. Call this under [`shielded`].
pub fn start() -> Option<&'static Process> {
    if current().is_none() {
        let trace = trace_directory()?;
        let mut tried = STARTING.lock()?;
        if !std::mem::replace(&mut *tried, true) {
            match Process::create(trace) {
                Ok(process) => {
                    definitions::begin(process, || {
                        CURRENT.store(ptr::from_ref(process).cast_mut(), Ordering::Release)
                    });
                }
                Err(error) => warn_untraced(trace, &error),
            }
        }
    }
    current()
}

/// Tells the user at once, on the program's standard error.
pub fn warn(text: &str) {
    say(format!("weft: {text}\n").as_bytes());
}

fn say(line: &[u8]) {
    // SAFETY: the line is valid to read.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

impl Process {
    fn create(trace: &Path) -> io::Result<&'static Self> {
        let host = identity::host();
        let node = layout::node_directory(trace, &host);
        // The trace itself is not made here: if it is missing, this node does not see it.
        for directory in [&trace.join(layout::NODES), &node] {
            match std::fs::create_dir(directory) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        let pid = std::process::id();
        let mut stem = node.join(pid.to_string());
        let mut repeat = 0;
        let definitions = loop {
            // One id can come twice: after `exec`, and in containers.
            match TraceFile::create(&stem.with_extension(layout::DEFINITIONS_EXTENSION)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => repeat += 1,
                created => break created?,
            }
            stem = node.join(format!("{pid}-{repeat}"));
        };

        // What the program did before its first event is part of the run.
        let loaded = clock::choose();
        let start = if FORKED.load(Ordering::Relaxed) { clock::anchor() } else { loaded.clone() };
        let mut opening = Vec::new();
        Definition::from(identity::describe(&host, clock::calibrate())).put(&mut opening);
        for anchor in [start.clone(), clock::anchor()] {
            Definition::from(anchor).put(&mut opening);
        }
        identity::variables().for_each(|variable| Definition::from(variable).put(&mut opening));
        definitions.append([&opening, &[]])?;
        Ok(Box::leak(Box::new(Self {
            pid,
            start: start.ticks,
            definitions,
            events: TraceFile::create(&stem.with_extension(layout::EVENTS_EXTENSION))?,
            slots: Slots::new(TraceFile::create(&stem.with_extension(layout::LIVE_EXTENSION))?),
            next_stream: 0.into(),
            next_anchor: 0.into(),
            closed: false.into(),
            failed: false.into(),
        })))
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    /// Appends a finished chunk. Safe in a signal handler, unless it fails.
    pub(super) fn append_chunk(&self, header: Header, events: &[u8]) -> bool {
        let written = self.events.append([&header.sealed(events).to_bytes(), events]);
        self.anchor_if_due();
        written.inspect_err(|error| self.fail(error)).is_ok()
    }

    /// Stores the clocks again, at most once a second: a killed run has no closing anchor.
    pub fn anchor_if_due(&self) {
        let now = clock::now();
        let later = |due| (now >= due).then_some(now + clock::ticks_per_second());
        if self.next_anchor.fetch_update(Ordering::Relaxed, Ordering::Relaxed, later).is_ok() {
            self.append_small(clock::anchor().into());
        }
    }

    fn append_small(&self, definition: Definition) {
        let framed = definition.to_array().unwrap_or_default();
        self.append_definition(framed.get().unwrap_or_default());
    }

    /// Appends a definition that has its frame. Safe in a signal handler.
    pub fn append_definition(&self, framed: &[u8]) {
        let _ = self.definitions.append([framed, &[]]);
    }

    /// Ends recording for good. The live file stays, with what could not be written.
    pub(super) fn fail(&self, error: &io::Error) {
        self.closed.store(true, Ordering::SeqCst);
        stream::stop_writing();
        if sampling::is_busy() {
            // A signal handler cannot put the error into words.
            if !self.failed.swap(true, Ordering::SeqCst) {
                say(b"weft: Recording stopped early, as the trace could not be written.\n");
            }
        } else if !self.failed.swap(true, Ordering::SeqCst) {
            let text =
                format!("Recording stopped early, as the trace could not be written: {error}.");
            warn(&format!("{text} The program runs on."));
            definitions::note(Severity::Loss, &text);
        }
    }

    /// Moves every unfinished chunk to the events file. Other threads may still be running, and
    /// this may be a signal handler, so it takes no lock and allocates nothing.
    fn finish(&self, status: c_int) {
        // A child of `vfork` shares this memory.
        if self.pid != std::process::id() || self.closed.swap(true, Ordering::SeqCst) {
            return;
        }
        if self.slots.all().all(|slot| self.save_unfinished(slot).is_ok()) {
            self.append_small(clock::anchor().into());
            self.append_small(Exit { ticks: clock::now(), status }.into());
            self.slots.file.remove();
        }
    }

    fn save_unfinished(&self, slot: &Slot) -> io::Result<()> {
        static COPY: Lock<[u8; MAX_PAYLOAD]> = Lock::new([0; MAX_PAYLOAD]);
        let mut copy = COPY.lock().ok_or(ErrorKind::Deadlock)?;
        while let Some(header) = slot.header() {
            let events = &mut copy[..header.length as usize];
            for (offset, byte) in events.iter_mut().enumerate() {
                // SAFETY: the offset is inside the slot. Its owner may be raising a folded count,
                // and either value will do.
                *byte = unsafe { slot.events().add(offset).read_volatile() };
            }
            if slot.header().is_some_and(|now| now.sequence == header.sequence) {
                let mut length = events.len();
                if let Some(ticks) = Ticket(slot.ticket.load(Ordering::Relaxed)).time() {
                    length = deferred::close_chunk(&mut *copy, length, header.start, ticks);
                }
                if let Some(ns) = slot.cpu_ns() {
                    let event = Event::CpuTime { ns };
                    length = deferred::extend_chunk(&mut *copy, length, header.start, event);
                }
                let events = &copy[..length];
                let header = Header { flags: header.flags | LAST, end: clock::now(), ..header };
                return self.events.append([&header.sealed(events).to_bytes(), events]);
            }
        }
        Ok(())
    }
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    shielded(|| {
        if trace_directory().is_some() {
            install_handlers();
        }
        sampling::on_load(std::env::var_os(layout::TRACE_VARIABLE).is_some());
    });
}

/// Gets ready to record, the first time.
pub fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if INSTALLED.swap(true, Ordering::Relaxed) {
        return;
    }
    clock::choose();
    std::panic::set_hook(Box::new(|panic| {
        let text = format!("The recorder met a fault of its own and lost events: {panic}");
        definitions::note(Severity::Loss, &text);
    }));
    // SAFETY: the handlers are in a library that is never unloaded. Registered this early, the
    // exit handler runs after every other one and after all destructors.
    unsafe {
        on_exit(at_exit, ptr::null_mut());
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    shielded(|| {
        thread_life::read_counters_once_more();
        sampling::at_exit();
        crate::devices::note_unseen();
        thread_life::report_interrupted_events();
        current().map(|process| process.finish(status))
    });
}

/// Exits that skip the handlers are orderly all the same.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    if let Some(process) = current() {
        shielded(|| process.finish(status));
    }
    loop {
        // SAFETY: this is all that the C library's `_exit` does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

/// Whether `before_fork` took the locks, which it cannot in a signal handler that interrupted them.
static LOCKED_FOR_FORK: AtomicBool = AtomicBool::new(false);

extern "C" fn before_fork() {
    if let Some(guards) = STARTING.lock().and_then(|a| Some((a, definitions::REGISTRY.lock()?))) {
        std::mem::forget(guards);
        LOCKED_FOR_FORK.store(true, Ordering::Relaxed);
    }
}

extern "C" fn after_fork() {
    if LOCKED_FOR_FORK.swap(false, Ordering::Relaxed) {
        // SAFETY: `before_fork` took both on this thread and forgot the guards.
        unsafe {
            definitions::REGISTRY.release();
            STARTING.release();
        }
    }
}

/// The child must not write into its parent's buffers. If it records anything, it is a new process.
extern "C" fn in_child() {
    after_fork();
    FORKED.store(true, Ordering::Relaxed);
    thread_life::detach_after_fork();
    crate::ovni::forget_after_fork();
    if let Some(parent) = current() {
        CURRENT.store(ptr::null_mut(), Ordering::Release);
        shielded(|| {
            [&parent.definitions, &parent.events, &parent.slots.file].map(TraceFile::close)
        });
        if let Some(mut tried) = STARTING.lock() {
            *tried = false;
        }
    }
    sampling::after_fork();
}
