//! Locks and chunks, which come by the million. Each tries the quick path first, and
//! returns `None` if nothing is being recorded.

use weft_format::Event;

use super::{frames, locks};
use crate::core::write::quick;
use crate::core::write::sites::Construct;
use crate::core::write::thread::Thread;

/// `site` is a function, as a site may depend on the constructs around it.
#[inline(always)]
pub fn ask(
    construct: &'static Construct,
    site: impl Fn(&Thread) -> usize + Copy,
    lock: u64,
) -> Option<()> {
    quick::or_general(
        #[inline(always)]
        move |thread| {
            frames::open_block_quickly(thread, construct, site(thread), Event::Acquire { lock })
        },
        move |thread| locks::ask(thread, construct, site(thread), lock),
    )
}

#[inline(always)]
pub fn close_block(construct: &'static Construct) -> Option<()> {
    quick::or_general(
        #[inline(always)]
        move |thread| frames::close_block_quickly(thread, construct),
        move |thread| frames::close_block(thread, construct),
    )
}

/// For a timed event that opens and closes nothing.
#[inline(always)]
pub fn put(event: impl Fn(&Thread) -> Event + Copy) -> Option<()> {
    quick::or_general(
        #[inline(always)]
        move |thread| quick::put(thread, event(thread)),
        move |thread| thread.put(event(thread)),
    )
}
