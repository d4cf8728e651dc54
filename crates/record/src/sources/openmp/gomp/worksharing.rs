//! Loops, sections and single. The compiler schedules plain static loops without the runtime.

use weft_format::Event;

use super::{Arguments, Call, is_true, word};
use crate::core::clock;
use crate::core::write::thread;
use crate::sources::openmp::constructs::{CANCEL, COPYPRIVATE, LOOP, SECTIONS, SINGLE};
use crate::sources::openmp::{frames, frequent, ompt};

/// # Safety
/// As for `next_chunk`, with the call's result.
#[inline(always)]
pub unsafe fn begin_loop<A: Arguments>(
    call: Call<A>,
    step: usize,
    from: usize,
    to: usize,
) -> usize {
    thread::with(|thread| frames::open_share(thread, &LOOP, call.site, step as i64));
    // SAFETY: the caller vouches for it.
    unsafe { next_chunk(call.forward(), from, to) }
}

/// Records the chunk that the runtime has just handed out, if any, and returns `result`.
///
/// # Safety
/// If `result` is true and `from` is not null, `from` and `to` point to the chunk's bounds.
#[inline(always)]
pub unsafe fn next_chunk(result: usize, from: usize, to: usize) -> usize {
    if is_true(result) && from != 0 {
        // SAFETY: the caller vouches for it.
        let (first, end) = unsafe { (word(from, 0) as i64, word(to, 0) as i64) };
        frequent::put(
            #[inline(always)]
            move |thread| {
                let span = end.wrapping_sub(first).unsigned_abs();
                let iterations = match frames::current_share(thread).map(|(_, s)| s.unsigned_abs())
                {
                    Some(step @ 2..) => span.div_ceil(step),
                    _ => span,
                };
                Event::Dispatch { first, iterations }
            },
        );
    }
    result
}

/// As `next_chunk`, for LLVM's own entry points. Their bounds include the last iteration.
///
/// # Safety
/// If `result` is true, `from` and `to` point to a `T`, and `step` is null or points to an `S`.
#[inline(always)]
pub unsafe fn next_llvm_chunk<T: Into<i128>, S: Into<i128>>(
    result: usize,
    [from, to, step]: [usize; 3],
) -> usize {
    if result as u32 != 0 && ompt::lacks_chunks() {
        // SAFETY: the caller vouches for it.
        let (first, last, step): (i128, i128, i128) = unsafe {
            let step = if step == 0 { 1 } else { (step as *const S).read().into() };
            ((from as *const T).read().into(), (to as *const T).read().into(), step)
        };
        let steps = match (last.abs_diff(first) as u64, step.unsigned_abs() as u64) {
            (span, step @ 2..) => span / step,
            (span, _) => span,
        };
        let (first, iterations) = (first as i64, steps.wrapping_add(1));
        frequent::put(move |_| Event::Dispatch { first, iterations });
    }
    result
}

pub fn begin_sections<A: Arguments>(call: Call<A>) -> usize {
    thread::with(|thread| frames::open_share(thread, &SECTIONS, call.site, 1));
    next_section(call.forward())
}

/// The runtime numbers sections from 1, and returns 0 when there are no more.
pub fn next_section(result: usize) -> usize {
    if let Some(index) = (result as u32).checked_sub(1) {
        thread::with(|thread| thread.put(Event::Dispatch { first: index.into(), iterations: 1 }));
    }
    result
}

pub fn end_nowait(call: Call<[usize; 0]>) -> usize {
    thread::with(|thread| frames::close_share(thread, clock::now()));
    call.forward()
}

/// The runtime is not told where a `single` ends.
pub fn single(call: Call<[usize; 0]>) -> usize {
    let result = call.forward();
    if is_true(result) {
        thread::with(|thread| frames::mark(thread, &SINGLE, call.site));
    }
    result
}

/// The other threads wait in this call for the values. A barrier follows, and ends the `single`.
pub fn single_with_copy(call: Call<[usize; 0]>) -> usize {
    let values = call.inside(&COPYPRIVATE);
    if values == 0 {
        thread::with(|thread| frames::open_share(thread, &SINGLE, call.site, 1));
    }
    values
}

pub fn cancel(call: Call<[usize; 2]>, condition: usize) -> usize {
    let result = call.forward();
    if is_true(condition) && is_true(result) {
        thread::with(|thread| frames::mark(thread, &CANCEL, call.site));
    }
    result
}
