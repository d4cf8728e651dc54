//! `dlsym`. A layer such as TAMPI finds the MPI library with `dlsym(RTLD_NEXT, "MPI_Isend")`, which
//! would lead past the recorder. It is given the recorder's `PMPI_Isend` instead.
//!
//! What `dlsym` finds depends on who calls it, so every other look-up goes on by a jump.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::core::modules;
use crate::core::shielded;
use crate::core::symbols::{self, Scope};

/// The version that every glibc has for the function.
const VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// What to return, or 0 and where to jump.
#[repr(C)]
struct Answer {
    symbol: usize,
    real_dlsym: usize,
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc", "mov rdx, [rsp]",
        "sub rsp, 24", ".cfi_adjust_cfa_offset 24", "mov [rsp], rdi", "mov [rsp + 8], rsi",
        "call {}",
        "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "add rsp, 24", ".cfi_adjust_cfa_offset -24",
        "test rax, rax", "jnz 2f", "jmp rdx", "2: ret", ".cfi_endproc", sym answer
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x29, x30, [sp, -32]!", "mov x29, sp", "stp x0, x1, [sp, 16]", "mov x2, x30",
        "bl {}", "mov x16, x1", "mov x17, x0",
        "ldp x0, x1, [sp, 16]", "ldp x29, x30, [sp], 32",
        "cbnz x17, 2f", "br x16", "2: mov x0, x17", "ret", sym answer
    );
}

/// An allocator may call this before any constructor has run, so the usual way allocates nothing.
unsafe extern "C" fn answer(handle: *mut c_void, name: *const c_char, caller: usize) -> Answer {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    if REAL.load(Ordering::Relaxed) == 0 {
        // SAFETY: both are strings.
        let real = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), VERSION.as_ptr()) };
        REAL.store(real as usize, Ordering::Relaxed);
    }
    // SAFETY: `dlsym` takes a string.
    let name = (handle == libc::RTLD_NEXT).then(|| unsafe { CStr::from_ptr(name) });
    let name =
        name.filter(|name| [&b"MPI_"[..], b"PMPI_"].iter().any(|p| name.to_bytes().starts_with(p)));
    let symbol = name.and_then(|name| shielded(|| wrapper(name, caller))?).unwrap_or(0);
    Answer { symbol, real_dlsym: REAL.load(Ordering::Relaxed) }
}

/// The recorder's function, if the look-up would have reached the MPI library and no other layer.
fn wrapper(name: &CStr, caller: usize) -> Option<usize> {
    if modules::is_own(caller) {
        return None;
    }
    let library = modules::base_of(symbols::hidden_definition(c"PMPI_Init")?)?;
    let next = symbols::definition_after(caller, name)?;
    let plain = name.to_bytes().strip_prefix(b"P").unwrap_or(name.to_bytes());
    let own = Scope::GLOBAL.symbol(&CString::new([b"P", plain].concat()).ok()?)?;
    (modules::base_of(next) == Some(library) && modules::is_own(own)).then_some(own)
}
