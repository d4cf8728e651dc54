//! CPython's frames, for stacks and for the sites of calls.
//!
//! A thread reads only its own frames, so it needs no lock. It calls one function of the interpreter's,
//! which only reads thread storage.

mod frames;
mod functions;
mod layout;
mod lines;
mod memory;

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};

use weft_format::{RegionId, Severity};

use self::frames::{Reader, Step};
pub use self::functions::{Function, Line};
use self::layout::Layout;
use self::memory::Pages;
use crate::core::arch::thread_words;
use crate::core::loader::{Action, Exports, Hook, HookSet, Library};
use crate::core::program::modules;
use crate::core::safe::checkers;
use crate::core::safe::table::{Table, scramble};
use crate::core::write::definitions;
use crate::core::{Source, shielded};

thread_words! {
    fn python_words {
        /// The thread's state in the interpreter, when that was last asked for.
        STATE_WORD = 0,
    }
}

/// A walk of broken frames could go round for ever.
const MAX_STEPS: usize = 1024;

pub struct Interpreter {
    layout: Layout,
    code_type: usize,
    thread_state: extern "C" fn() -> usize,
    /// Its module, and the function there that runs frames.
    pub addresses: Range<usize>,
    pub evaluation: Range<usize>,
    /// False if it is linked into an application, whose own code then shares its module.
    pub is_alone: bool,
}

/// The first that was loaded. It is never freed.
static INTERPRETER: AtomicPtr<Interpreter> = AtomicPtr::new(std::ptr::null_mut());

/// It only has to hear of the module.
static HOOKS: HookSet = HookSet {
    prepare,
    forget_code: |addresses| {
        if interpreter().is_some_and(|python| addresses.contains(&python.evaluation.start)) {
            INTERPRETER.store(std::ptr::null_mut(), Release);
        }
    },
    in_program: true,
    ..HookSet::new("Python", &[Hook::new(b"_PyEval_EvalFrameDefault", Action::Watch(|_, _| {}))])
};

#[derive(Default)]
pub struct Python;

impl Source for Python {
    fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
        [&HOOKS].into_iter()
    }
}

fn prepare(library: &mut Library) {
    library.leave(|_| true);
    if interpreter().is_none() && !checkers::any() {
        match describe(library.exports) {
            Some(python) => INTERPRETER.store(Box::leak(python.into()), Release),
            None => {
                let text = "This Python is none of CPython 3.9 to 3.15 as weft knows them, so only its native frames are seen.";
                definitions::note(Severity::Warning, text);
            }
        }
    }
}

fn describe(exports: Exports) -> Option<Interpreter> {
    let has = |name| exports.find(name).is_some();
    let minor = match exports.variable(c"Py_Version") {
        Some(address) => {
            // SAFETY: it is a constant of this type.
            let version = unsafe { *(address as *const usize) } >> 16;
            (version >> 8 == 3).then_some(version as u32 & 0xff)?
        }
        // Each of these came with its version.
        None if has(c"Py_NewRef") => 10,
        None => has(c"PyFrame_GetCode").then_some(9)?,
    };
    let (evaluate, thread_state) = (
        exports.find(c"_PyEval_EvalFrameDefault")?,
        exports.find(c"PyGILState_GetThisThreadState")?,
    );
    let file_name = modules::containing(evaluate)?.file_name().to_ascii_lowercase();
    Some(Interpreter {
        layout: Layout::of(minor, has(c"_Py_DecRefShared"))?,
        code_type: exports.variable(c"PyCode_Type")?,
        // SAFETY: that is the function's type.
        thread_state: unsafe {
            std::mem::transmute::<usize, extern "C" fn() -> usize>(thread_state)
        },
        addresses: exports.extent(),
        evaluation: evaluate..evaluate + exports.function_at(evaluate)?.size(),
        is_alone: file_name.strip_prefix(b"lib").unwrap_or(&file_name).starts_with(b"python"),
    })
}

#[inline(always)]
pub fn interpreter() -> Option<&'static Interpreter> {
    // SAFETY: it is null, or was leaked.
    unsafe { INTERPRETER.load(Acquire).as_ref() }
}

pub enum Found {
    Line(Line),
    /// See `Step::Entry`.
    Entry(Option<usize>),
}

impl Interpreter {
    /// Visits the thread's frames, innermost first, while `visit` says so. Thread storage may have to
    /// be allocated, so the interpreter is asked for the thread's state only if that `is_safe`.
    pub fn walk(&'static self, is_safe: bool, mut visit: impl FnMut(Found) -> bool) -> Option<()> {
        if is_safe || self.layout.minor < 14 {
            python_words().store::<STATE_WORD>((self.thread_state)());
        }
        let pages = Pages::<32>::new();
        let reader = Reader { python: self, memory: pages.memory() };
        for step in reader.steps(python_words().load::<STATE_WORD>())?.take(MAX_STEPS) {
            let found = match step {
                Step::Frame(frame) => Found::Line(Line::of(reader, frame)?),
                Step::Entry(address) => Found::Entry(address),
            };
            visit(found).then_some(())?;
        }
        Some(())
    }

    /// The innermost line of the user's, or else the innermost of all.
    #[inline(always)]
    fn calling_line(&'static self, may_be_in_handler: bool) -> Option<Line> {
        static PAGES: Pages<2048> = Pages::new();
        let state = Some((self.thread_state)()).filter(|&state| state != 0)?;
        python_words().store::<STATE_WORD>(state);
        if may_be_in_handler {
            Reader { python: self, memory: Pages::<4>::new().memory() }.steps(state)?.next()?;
        }
        let (reader, mut innermost) = (Reader { python: self, memory: PAGES.memory() }, None);
        for step in reader.steps(state)?.take(MAX_STEPS) {
            if let Step::Frame(frame) = step {
                let line = Line::of(reader, frame)?;
                if line.function.is_users {
                    return Some(line);
                }
                innermost = innermost.or(Some(line));
            }
        }
        innermost
    }
}

/// The region of a call at the line of Python that led to it, if any did.
#[inline(always)]
pub fn at_line(native: RegionId, may_be_in_handler: bool) -> RegionId {
    interpreter()
        .and_then(|python| find_region(python, native, may_be_in_handler))
        .unwrap_or(native)
}

#[inline(never)]
fn find_region(
    python: &'static Interpreter,
    native: RegionId,
    may_be_in_handler: bool,
) -> Option<RegionId> {
    const MAX_REGIONS: u32 = 1 << 15;
    static REGIONS: Table<RegionId, { 1 << 12 }> = Table::new();
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let Line { function, number } = python.calling_line(may_be_in_handler)?;
    let key = scramble(u64::from(function.id) << 32 | u64::from(number)) ^ u64::from(native.0);
    REGIONS.get(key).copied().or_else(|| {
        (COUNT.load(Relaxed) < MAX_REGIONS).then_some(())?;
        shielded(|| {
            COUNT.fetch_add(1, Relaxed);
            function.definition.inherit();
            Some(*REGIONS.insert(key, definitions::region_like(native, function.id, number)?))
        })?
    })
}
