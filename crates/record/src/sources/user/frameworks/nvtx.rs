//! NVTX 3. Each library that includes its headers asks the tool to fill tables of its own.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use libc::wchar_t;

use super::labels::Label;
use super::ranges::{self, Key};
use crate::core::loader::{Action, Hook, HookSet};
use crate::sources::tool;
use crate::sources::user::native;

pub static HOOKS: HookSet = HookSet {
    prepare: tool::only_in_own,
    ..HookSet::new(
        "NVTX",
        &[Hook::new(b"InitializeInjectionNvtx2", Action::Replace(initialize as *const ()))],
    )
};

/// The handles of domains and registered strings are labels. The default domain's is null.
type Handle = Option<&'static Label>;

/// What a push and a pop return without a tool.
const NO_PUSH_POP_TRACKING: c_int = -2;
const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAINS_MODULE: c_int = 5;

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(c_int, *mut *const *mut *const (), *mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// The three ways to give a message.
trait Message: Copy {
    /// # Safety
    /// It is null, or what NVTX's headers ask for.
    unsafe fn label(self) -> Handle;
}

type Narrow = *const c_char;
type Wide = *const wchar_t;
type Full = *const Attributes;

impl Message for Narrow {
    unsafe fn label(self) -> Handle {
        // SAFETY: it is null or a string.
        unsafe { Label::of_c(self) }
    }
}

impl Message for Wide {
    unsafe fn label(self) -> Handle {
        // SAFETY: it is a wide string unless it is null, and is read no further than its end.
        let units = (0..).map_while(|at| (!self.is_null()).then(|| unsafe { *self.add(at) }));
        Label::built(units.take_while(|&unit| unit != 0).flat_map(|unit| {
            let letter = char::from_u32(unit as _).unwrap_or(char::REPLACEMENT_CHARACTER);
            let mut bytes = [0; 4];
            let length = letter.encode_utf8(&mut bytes).len();
            bytes.into_iter().take(length)
        }))
    }
}

impl Message for Full {
    unsafe fn label(self) -> Handle {
        // SAFETY: the type says what the message is. A registered one is a handle of this tool's.
        unsafe {
            match self.as_ref().map(|it| (it.message_type, it.message)) {
                Some((1, text)) => (text as Narrow).label(),
                Some((2, text)) => (text as Wide).label(),
                Some((3, handle)) if !handle.is_null() => handle.cast::<Label>().as_ref(),
                _ => Label::of(b""),
            }
        }
    }
}

unsafe extern "C" fn initialize(
    export_table: unsafe extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    macro_rules! slots {
        ($($slot:literal $function:expr),*) => { &[$(($slot, $function as *const ())),*] };
    }
    let core: &[(usize, _)] = slots![
        1 mark::<Full>, 2 mark::<Narrow>, 3 mark::<Wide>,
        4 start::<Full>, 5 start::<Narrow>, 6 start::<Wide>, 7 end,
        8 push::<Full>, 9 push::<Narrow>, 10 push::<Wide>, 11 pop,
        14 name_thread::<Narrow>, 15 name_thread::<Wide>
    ];
    let domains: &[(usize, _)] = slots![
        1 mark_in, 2 start_in::<Full>, 3 end_in, 4 push_in::<Full>, 5 pop_in,
        10 register::<Narrow>, 11 register::<Wide>, 12 create::<Narrow>, 13 create::<Wide>
    ];
    // SAFETY: these are NVTX's functions. A module's table has the addresses of slots 1 to `last`.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS_TABLE) else { return 0 };
        for (module, functions) in [(CORE_MODULE, core), (DOMAINS_MODULE, domains)] {
            let (mut table, mut last) = (ptr::null(), 0);
            if (callbacks.module_table)(module, &mut table, &mut last) != 0 && !table.is_null() {
                for &(slot, function) in functions.iter().filter(|own| own.0 <= last as usize) {
                    if let Some(place) = (*table.add(slot)).as_mut() {
                        *place = function;
                    }
                }
            }
        }
    }
    1
}

fn stack(domain: Handle) -> Key {
    Key::Stack(domain.map_or(0, |label| ptr::from_ref(label) as u64))
}

fn begin(key: Key, domain: Handle, label: Handle) {
    let group = domain.map_or(&b"NVTX"[..], |domain| domain.text().to_bytes());
    ranges::begin(key, label.and_then(|label| label.region(group)));
}

unsafe extern "C" fn create<M: Message>(name: M) -> Handle {
    // SAFETY: the argument is the program's.
    unsafe { name.label() }
}

unsafe extern "C" fn register<M: Message>(_: Handle, text: M) -> Handle {
    // SAFETY: the argument is the program's.
    unsafe { text.label() }
}

unsafe extern "C" fn mark<M: Message>(message: M) {
    // SAFETY: the argument is the program's.
    unsafe { message.label() }.inspect(|label| label.mark());
}

unsafe extern "C" fn mark_in(_: Handle, message: Full) {
    // SAFETY: the argument is the program's.
    unsafe { mark(message) }
}

unsafe extern "C" fn start<M: Message>(message: M) -> u64 {
    // SAFETY: the argument is the program's.
    unsafe { start_in(None, message) }
}

unsafe extern "C" fn start_in<M: Message>(domain: Handle, message: M) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the argument is the program's.
    begin(Key::Id(id), domain, unsafe { message.label() });
    id
}

extern "C" fn end(id: u64) {
    ranges::end(Key::Id(id));
}

extern "C" fn end_in(_: Handle, id: u64) {
    end(id);
}

unsafe extern "C" fn push<M: Message>(message: M) -> c_int {
    // SAFETY: the argument is the program's.
    unsafe { push_in(None, message) }
}

unsafe extern "C" fn push_in<M: Message>(domain: Handle, message: M) -> c_int {
    // SAFETY: the argument is the program's.
    begin(stack(domain), domain, unsafe { message.label() });
    NO_PUSH_POP_TRACKING
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    ranges::end(stack(domain));
    NO_PUSH_POP_TRACKING
}

/// Only a thread's name for itself is kept. Programs give either kind of id.
unsafe extern "C" fn name_thread<M: Message>(thread: u32, name: M) {
    // SAFETY: `pthread_self` has no precondition, and the name is the program's.
    unsafe {
        let own = [weft_counters::kernel::thread_id() as u32, libc::pthread_self() as u32];
        if let Some(label) = own.contains(&thread).then(|| name.label()).flatten() {
            native::weft_thread_name(label.text().as_ptr());
        }
    }
}
