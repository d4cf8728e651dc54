//! Walks the calling thread's stack.
//!
//! **Problem.** Most code has no frame pointers, and the system's unwinder takes locks, which a
//! signal handler must not.
//!
//! **Method.** Each frame's rule comes from its module's `.eh_frame`, and is cached by address.
//! Only the registers that may hold a frame's address are followed.
//!
//! **Invariant.** Each page of the stack is tried before it is read, so a wrong rule may end the
//! walk early but never faults.

use std::cell::Cell;
use std::ops::Range;

use weft_format::Event;

use super::rules::{self, BaseOffset, FOLLOWED, FRAME, RETURN, Rule, STACK, Workspace};
use super::{made_code, scripts};
use crate::core::arch::PAGE;
use crate::core::clock;
use crate::core::program::code::{self, Code};
use crate::core::program::maps::{self, BUFFER_BYTES};
use crate::core::program::modules;
use crate::core::safe::table::scramble;
use crate::sources::python::{self, Function, Line};

/// Of a deeper stack, the innermost are kept.
pub const MAX_FRAMES: usize = 256;
const CACHED_RULES: usize = 512;

/// All zeros is code outside all modules.
#[derive(Clone, Copy)]
pub struct Frame {
    code: Option<&'static Code>,
    /// For one of Python's, whose address is its line.
    script: Option<&'static Function>,
    address: usize,
}

impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        let id = |frame: &Self| {
            frame.code.map(|code| code.id).or(frame.script.map(|function| function.id))
        };
        self.address == other.address && id(self) == id(other)
    }
}

impl Frame {
    pub const UNKNOWN: Self = Self { code: None, script: None, address: 0 };

    pub fn of_script(Line { function, number }: Line) -> Self {
        Self { code: None, script: Some(function), address: number as usize }
    }

    pub fn is_in_module(&self) -> bool {
        self.code.is_some()
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn event(self, depth: u32) -> Event {
        if let Some(function) = self.script {
            function.definition.define();
            return Event::Frame {
                depth,
                module: function.id as i32,
                address: self.address as u64,
            };
        }
        if let Some(id) =
            (self.code.is_none() && self.address != 0).then(|| made_code::id(self.address))
        {
            return Event::Frame { depth, module: id.map_or(-1, |id| id as i32), address: 0 };
        }
        let code = self.code.inspect(|code| code.definition.define());
        let (module, bias) = code.map_or((-1, 0), |code| (code.id as i32, code.bias));
        Event::Frame { depth, module, address: self.address.wrapping_sub(bias) as u64 }
    }

    fn is_system(&self) -> bool {
        self.code.is_none_or(|code| code.is_system)
    }
}

#[derive(Clone)]
pub struct Registers {
    /// By DWARF's numbers, and then `FRAME`.
    values: [usize; FRAME as usize + 1],
    next_instruction: usize,
}

impl Registers {
    pub fn interrupted(context: &libc::ucontext_t) -> Self {
        let (machine, mut values) = (&context.uc_mcontext, [0; FRAME as usize + 1]);
        #[cfg(target_arch = "x86_64")]
        let next_instruction = {
            use libc::{
                REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP,
            };
            let named = [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP];
            for (value, at) in values.iter_mut().zip(named.into_iter().chain(REG_R8..REG_R8 + 8)) {
                *value = machine.gregs[at as usize] as usize;
            }
            machine.gregs[libc::REG_RIP as usize] as usize
        };
        #[cfg(target_arch = "aarch64")]
        let next_instruction = {
            for (value, register) in
                values.iter_mut().zip(machine.regs.into_iter().chain([machine.sp]))
            {
                *value = register as usize;
            }
            machine.pc as usize
        };
        Self { values, next_instruction }
    }

    /// Those of the function that this is inlined into. They hold until it returns.
    #[inline(always)]
    pub fn here() -> Self {
        let mut values = [0; FRAME as usize + 1];
        let next_instruction;
        // SAFETY: stores the stack pointer and `FOLLOWED`, each at its own number in the array.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                "mov [rdi + 8 * 3], rbx", "mov [rdi + 8 * 6], rbp", "mov [rdi + 8 * 7], rsp",
                "mov [rdi + 8 * 12], r12", "mov [rdi + 8 * 13], r13", "mov [rdi + 8 * 14], r14",
                "mov [rdi + 8 * 15], r15", "lea rax, [rip - 7]",
                in("rdi") values.as_mut_ptr(), out("rax") next_instruction,
                options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(
                "stp x19, x20, [x0, #8 * 19]", "stp x21, x22, [x0, #8 * 21]",
                "stp x28, x29, [x0, #8 * 28]", "mov x1, sp", "stp x30, x1, [x0, #8 * 30]", "adr x1, .",
                in("x0") values.as_mut_ptr(), out("x1") next_instruction,
                options(nostack, preserves_flags));
        }
        Self { values, next_instruction }
    }

    pub fn next_instruction(&self) -> usize {
        self.next_instruction
    }

    pub fn stack(&self) -> usize {
        self.values[usize::from(STACK)]
    }

    fn at(&self, base_offset: BaseOffset) -> Option<usize> {
        Some(
            self.values
                .get(usize::from(base_offset.base))?
                .wrapping_add_signed(base_offset.offset as isize),
        )
    }

    /// Becomes the caller's. `readable` is the last memory that was found so.
    fn step(&mut self, rule: &Rule, readable: &mut Range<usize>) -> Option<()> {
        let mut word = |address: usize| {
            if !readable.contains(&address) {
                let page = address - address % PAGE;
                *readable = maps::is_readable(address).then(|| page..page + PAGE)?;
            }
            // SAFETY: the address is aligned, and its page can be read.
            address.is_multiple_of(8).then(|| unsafe { (address as *const usize).read_volatile() })
        };
        let frame = self.at(rule.frame)?;
        let frame = if rule.is_indirect { word(frame)? } else { frame };
        (rule.is_signal || frame >= self.stack()).then_some(())?;
        self.values[usize::from(FRAME)] = frame;
        let mut restored = FOLLOWED.map(|register| self.values[usize::from(register)]);
        for (at, value) in restored.iter_mut().enumerate() {
            if rule.is_saved >> at & 1 == 1 {
                *value = word(self.at(rule.saved[at])?)?;
            }
        }
        for (register, value) in FOLLOWED.into_iter().zip(restored) {
            self.values[usize::from(register)] = value;
        }
        self.values[usize::from(STACK)] = frame;
        // The top bits may hold a signature.
        self.next_instruction = self.values[usize::from(RETURN)] & ((1 << 48) - 1);
        Some(())
    }
}

pub struct Walker {
    /// Innermost first.
    frames: [Frame; MAX_FRAMES],
    /// Where the part of the stack of each begins.
    stacks: [usize; MAX_FRAMES],
    merged: [Frame; MAX_FRAMES],
    depth: usize,
    /// A search for a module that found none is not repeated before this.
    next_search: u64,
    /// Whether the last walk went through a signal handler of the program's.
    met_signal: bool,
    /// Whether it began in code that is surely in no module.
    is_in_made_code: bool,
    rules: [(Frame, Rule); CACHED_RULES],
    workspace: Workspace,
    maps: [u8; BUFFER_BYTES],
}

impl Walker {
    /// # Safety
    /// The memory is all zeros, which is right for every field but the one written here.
    pub unsafe fn finish_zeroed(walker: *mut Self) {
        // SAFETY: the field is inside the walker.
        unsafe { (&raw mut (*walker).workspace).write(Workspace::new_in()) };
    }

    /// Innermost first. A stack that could not be followed to its start ends in an unknown frame.
    pub fn frames(&self) -> &[Frame] {
        &self.frames[..self.depth]
    }

    /// Returns whether the stack is whole, and has the system's code only where the thread began.
    #[inline(never)]
    pub fn walk(&mut self, registers: Registers) -> bool {
        (self.depth, self.met_signal, self.is_in_made_code) = (0, false, false);
        if self.follow(registers, |_| false).is_none() {
            if self.frames().last().is_none_or(|frame| frame.code.is_some()) {
                (self.frames[self.depth], self.stacks[self.depth]) = (Frame::UNKNOWN, usize::MAX);
                self.depth += 1;
            }
            return false;
        }
        // The outermost is the program's `_start`, or the C library's `clone`.
        let mut inner = self.frames().iter().rev().skip(1).skip_while(|frame| frame.is_system());
        inner.next().is_some() && inner.all(|frame| !frame.is_system())
    }

    /// Takes the frames of a hook out of the last walk. False if that did not end in one.
    pub fn drop_own_frames(&mut self) -> bool {
        let is_own = |frame: &&Frame| modules::is_own(frame.address);
        let called = self.frames().iter().take_while(|it| !is_own(it) && it.is_system()).count();
        let own = self.frames()[called..].iter().take_while(is_own).count();
        self.frames.copy_within(called + own..self.depth, called);
        self.stacks.copy_within(called + own..self.depth, called);
        self.depth -= own;
        own > 0
    }

    /// Gives the last walk Python's frames, if it has any.
    pub fn add_script_frames(&mut self) {
        let Some(python) = python::interpreter() else { return };
        let (native, is_safe) = (&self.frames[..self.depth], self.is_in_program());
        if let Some(depth) = scripts::merge(python, native, &self.stacks, is_safe, &mut self.merged)
        {
            self.frames[..depth].copy_from_slice(&self.merged[..depth]);
            self.depth = depth;
        }
    }

    /// The return address of the innermost call from a module that `is_wanted`.
    pub fn find_caller(
        &mut self,
        registers: Registers,
        is_wanted: &dyn Fn(&Code) -> bool,
    ) -> Option<(usize, usize)> {
        self.depth = 0;
        let is_found = Cell::new(false);
        self.follow(registers, |code| {
            is_found.set(is_wanted(code));
            is_found.get()
        })?;
        let last = self.frames().last().filter(|_| is_found.get())?;
        Some((last.address + 1, self.stacks[self.depth - 1]))
    }

    /// Whether the last walk began in the program's code, and met no signal handler. The C library
    /// may have called that, as it calls a hook in its allocator, which the recorder does not use.
    pub fn is_in_program(&self) -> bool {
        let is_programs = self.frames().first().is_some_and(|frame| !frame.is_system());
        self.is_in_made_code || is_programs && !self.met_signal
    }

    fn follow(&mut self, mut registers: Registers, is_last: impl Fn(&Code) -> bool) -> Option<()> {
        let mut readable = 0..0;
        let mut was_interrupted = true;
        while self.depth < MAX_FRAMES - 1 {
            // After a call that never returns, the next instruction is another function's.
            let address = registers.next_instruction.checked_sub((!was_interrupted).into())?;
            let frame = Frame { code: self.code_at(address), script: None, address };
            (self.frames[self.depth], self.stacks[self.depth]) = (frame, registers.stack());
            self.depth += 1;
            if is_last(frame.code?) {
                return Some(());
            }
            let cached = &mut self.rules[(scramble(address as u64) >> 40) as usize % CACHED_RULES];
            if cached.0 != frame {
                *cached = (frame, rules::find(frame.code?, address, &mut self.workspace)?);
            }
            if cached.1.is_outermost {
                return Some(());
            }
            registers.step(&cached.1, &mut readable)?;
            was_interrupted = cached.1.is_signal;
            self.met_signal |= was_interrupted;
        }
        None
    }

    fn code_at(&mut self, address: usize) -> Option<&'static Code> {
        let mut seen = self.frames().iter().rev().filter_map(|frame| frame.code);
        let known = seen.find(|code| code.addresses.contains(&address));
        known.or_else(|| code::known(address)).or_else(|| {
            let began = Some(clock::now()).filter(|&now| now >= self.next_search)?;
            code::discover(address, &mut self.maps).or_else(|| {
                self.is_in_made_code = self.depth == 0;
                self.next_search = began + 300 * clock::now().saturating_sub(began);
                None
            })
        })
    }
}
