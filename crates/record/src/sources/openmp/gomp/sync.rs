//! Barriers and mutual exclusion.

use std::sync::atomic::Ordering;

use weft_format::Event;

use super::{Arguments, Call};
use crate::core::clock;
use crate::core::write::sites::Construct;
use crate::core::write::thread;
use crate::sources::openmp::{frames, frequent, locks, teams};

pub fn ordered_lock() -> u64 {
    let team = thread::with(|thread| teams::membership(thread)).flatten();
    locks::ordered_id(team.map_or(0, |member| member.team))
}

#[inline(always)]
#[expect(clippy::redundant_closure, reason = "only a closure can be forced inline here")]
pub fn barrier<A: Arguments>(call: Call<A>, construct: &'static Construct) -> usize {
    let site = call.site;
    call.between(
        #[inline(always)]
        move |thread| frames::open_barrier(thread, construct, site),
        #[inline(always)]
        |thread| frames::close_wait(thread),
    )
}

#[inline(always)]
pub fn acquire<A: Arguments>(call: Call<A>, construct: &'static Construct, lock: u64) -> usize {
    take_over_from_ompt(&call);
    let site = call.site;
    let began = frequent::ask(construct, move |_| site, lock);
    let result = call.forward();
    if began.is_some() {
        frequent::close_block(construct);
    }
    result
}

#[inline(always)]
pub fn release<A: Arguments>(call: Call<A>, lock: u64) -> usize {
    frequent::put(move |_| Event::Release { lock });
    call.forward()
}

/// Tests that fail are folded, as a loop may make any number.
pub fn test(call: Call<[usize; 1]>, construct: &'static Construct, lock: u64) -> usize {
    take_over_from_ompt(&call);
    let start = thread::with(|_| clock::now());
    let result = call.forward();
    start.and_then(|start| {
        thread::with(|thread| match result as u32 {
            0 => thread.poll(construct.at(call.site), lock, (start, clock::now()), |_| {}),
            _ => locks::got(thread, construct, call.site, lock, start),
        })
    });
    result
}

#[inline(always)]
fn take_over_from_ompt<A>(call: &Call<A>) {
    if call.runtime.has_ompt && !locks::ROUTINES_ARE_WRAPPED.load(Ordering::Relaxed) {
        locks::ROUTINES_ARE_WRAPPED.store(true, Ordering::Relaxed);
    }
}
