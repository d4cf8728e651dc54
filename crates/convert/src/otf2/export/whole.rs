//! Which operations are wholly inside an export.
//!
//! OTF2's readers match messages and collectives by counting them. One that has lost an end, to a
//! limit or a gap, would put all later ones out of step, so it is left out.

use std::iter::Peekable;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use weft_analysis::listing::{Listing, Message, Thread};
use weft_format::{CommId, Event};
use weft_read::{Channel, Peer};

use crate::Export;
use crate::exporting::threads_of;
use crate::walk::Item;

pub struct Whole<'a> {
    export: &'a Export<'a>,
    /// `None` if nothing need be left out.
    listing: Option<Listing>,
    /// The collectives of each communicator that all its selected members began in time.
    collectives: Option<FxHashMap<CommId, RangeInclusive<u64>>>,
}

/// The start and end of a call, and the channel of a message that it sends or receives.
type End = (u64, u64, Channel);

/// The ends of whole messages at one thread, for one direction.
pub struct Ends<'a> {
    coming: Option<Peekable<Box<dyn Iterator<Item = End> + 'a>>>,
    /// Those of the present call, and when that ends.
    present: FxHashMap<Channel, u64>,
    until: u64,
}

impl<'a> Whole<'a> {
    pub fn new(export: &'a Export<'a>, listing: Listing) -> Self {
        let limits_time = export.selection.from.is_some() || export.selection.to.is_some();
        let collectives = limits_time.then(|| common_collectives(export));
        Self { export, listing: (limits_time || listing.has_gaps).then_some(listing), collectives }
    }

    pub fn is_filtering(&self) -> bool {
        self.listing.is_some()
    }

    pub fn has_collective(&self, comm: CommId, ordinal: u64) -> bool {
        let has = |all: &FxHashMap<_, RangeInclusive<u64>>| {
            all.get(&comm).is_some_and(|r| r.contains(&ordinal))
        };
        self.collectives.as_ref().is_none_or(has)
    }

    /// A thread's sends and receives.
    pub fn ends(&self, thread: Thread) -> [Ends<'_>; 2] {
        [true, false].map(|sending| {
            let end = move |message: Message| {
                let start = self.export.selection.window().start;
                let receive = self.export.arrival(&message).filter(|call| call.enter >= start)?;
                let (call, peer) = match sending {
                    true => (message.send, message.to),
                    false => (receive, message.send.thread.rank),
                };
                let (comm, peer, tag) = (message.comm(), Peer::Rank(peer), message.tag);
                Some((call.enter, call.leave, Channel { comm, peer, tag, partitioned: false }))
            };
            let coming = self.listing.as_ref().map(|listing| -> Box<dyn Iterator<Item = End>> {
                match sending {
                    true => Box::new(listing.sent([thread]).filter_map(end)),
                    false => Box::new(listing.received(thread).filter_map(end)),
                }
            });
            Ends { coming: coming.map(Iterator::peekable), present: FxHashMap::default(), until: 0 }
        })
    }
}

impl Ends<'_> {
    /// Whether the call that is open at `time` has one more whole message on the channel.
    pub fn take(&mut self, time: u64, channel: Channel) -> bool {
        let Some(coming) = &mut self.coming else { return true };
        if self.until < time {
            self.present.clear();
        }
        while let Some((_, leave, channel)) = coming.next_if(|end| end.0 <= time) {
            if leave >= time {
                *self.present.entry(channel).or_default() += 1;
                self.until = leave;
            }
        }
        let left = self.present.get_mut(&Channel { partitioned: false, ..channel });
        left.filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

fn common_collectives(export: &Export) -> FxHashMap<CommId, RangeInclusive<u64>> {
    let mut common: FxHashMap<CommId, (u64, u64, usize)> = FxHashMap::default();
    for process in export.processes() {
        let mut own = FxHashMap::default();
        for (_, item) in threads_of(process).flat_map(|thread| export.walk(process, thread)) {
            if let Item::Event(Event::Collective { comm, ordinal, .. }, _) = item {
                let (first, last) = own.entry(comm).or_insert((ordinal, ordinal));
                (*first, *last) = (ordinal.min(*first), ordinal.max(*last));
            }
        }
        for (comm, (first, last)) in own {
            let all = common.entry(comm).or_insert((0, u64::MAX, 0));
            *all = (all.0.max(first), all.1.min(last), all.2 + 1);
        }
    }
    let members = |comm| export.processes().filter(|process| process.seat(comm).is_some()).count();
    let whole = common.into_iter().filter(|&(comm, (.., seen))| seen == members(comm));
    whole.map(|(comm, (first, last, _))| (comm, first..=last)).collect()
}
