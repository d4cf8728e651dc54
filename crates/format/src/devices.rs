//! What all writers of a device's work share: the names of copies, and the laying out of a queue.

use std::ops::Range;

/// What a region of the kind `copy` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    ToDevice,
    FromDevice,
    /// With host memory that is not pinned, which the driver must stage.
    PageableToDevice,
    PageableFromDevice,
    OnDevice,
    BetweenDevices,
    Fill,
    Other,
}

impl Transfer {
    pub const ALL: [Self; 8] = [
        Self::ToDevice,
        Self::FromDevice,
        Self::PageableToDevice,
        Self::PageableFromDevice,
        Self::OnDevice,
        Self::BetweenDevices,
        Self::Fill,
        Self::Other,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::ToDevice => "copy to device",
            Self::FromDevice => "copy from device",
            Self::PageableToDevice => "pageable copy to device",
            Self::PageableFromDevice => "pageable copy from device",
            Self::OnDevice => "copy on device",
            Self::BetweenDevices => "copy between devices",
            Self::Fill => "fill on device",
            Self::Other => "other copy",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == name)
    }

    pub const fn pageable_if(self, is_pageable: bool) -> Self {
        match self {
            Self::ToDevice if is_pageable => Self::PageableToDevice,
            Self::FromDevice if is_pageable => Self::PageableFromDevice,
            _ => self,
        }
    }

    pub const fn is_pageable(self) -> bool {
        matches!(self, Self::PageableToDevice | Self::PageableFromDevice)
    }

    /// Whether the host may have something new to read after it.
    pub const fn reaches_host(self) -> bool {
        matches!(self, Self::FromDevice | Self::PageableFromDevice | Self::Other)
    }
}

/// Set in the number of a queue that runs its work in any order, but for its markers.
pub const UNORDERED: u32 = 1 << 20;

/// A queue's id in place of a thread's, which the kernel never gives out.
pub const fn queue_tid(stream: u32) -> u32 {
    1 << 30 | stream
}

/// The name of a queue's track. Lanes are counted from 0.
pub fn track_name(device: u32, queue: u32, lane: usize) -> String {
    let more = if lane > 0 { format!(", lane {}", lane + 1) } else { String::new() };
    format!("device {device} queue {queue}{more}")
}

/// What was amiss in the records of a process's devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flaws {
    /// Those that began before their launch.
    pub early: u64,
    /// Those that came after a later one of their queue.
    pub late: u64,
    /// Those without times, and those that a driver says it dropped.
    pub lost: u64,
    /// Those that found no free lane.
    pub displaced: u64,
    pub unknown: u64,
}

impl Flaws {
    pub const NONE: Self = Self { early: 0, late: 0, lost: 0, displaced: 0, unknown: 0 };

    pub fn notes(&self) -> impl Iterator<Item = crate::definition::Note> {
        use crate::Severity::{Info, Loss, Warning};
        let all = [
            (self.early, Warning, "began before their launch, and were moved to it"),
            (self.late, Info, "came late or out of order, and have lanes of their own"),
            (self.lost, Loss, "were dropped by the driver or had no times, and are left out"),
            (
                self.displaced,
                Warning,
                "overlapped too many others, and are shown later than they ran",
            ),
            (self.unknown, Warning, "were of a kind that weft does not know, and are left out"),
        ];
        all.into_iter().filter(|own| own.0 > 0).map(|(count, severity, what)| {
            let text = format!("Of the devices' records, {count} {what}.");
            crate::definition::Note { severity, text: (&text).into() }
        })
    }
}

/// The tracks of one queue. A track runs one thing at a time, and a queue may run several.
#[derive(Default)]
pub struct Lanes {
    /// Where the last operation of each lay.
    last: Vec<Range<u64>>,
}

impl Lanes {
    const MAX: usize = 32;

    /// The lane of an operation, which may be the next new one, and its time there. It begins after
    /// `launched`. An overlap of up to `slack` is taken for rounding.
    pub fn place(
        &mut self,
        time: Range<u64>,
        launched: Option<u64>,
        slack: u64,
        flaws: &mut Flaws,
    ) -> (usize, Range<u64>) {
        let length = time.end.saturating_sub(time.start);
        // Readers merge tracks by time, and must meet the launch first.
        let earliest = launched.map_or(0, |at| at.saturating_add((slack / 256).max(1)));
        flaws.early += u64::from(launched.is_some_and(|at| time.start.saturating_add(slack) < at));
        let start = time.start.max(earliest);
        let end = start.saturating_add(length);
        flaws.late += u64::from(self.last.first().is_some_and(|last| end < last.start));
        let is_free = |last: &Range<u64>| last.end <= start.saturating_add(slack).min(end);
        let (lane, time) = match self.last.iter().position(is_free) {
            Some(lane) => (lane, start.max(self.last[lane].end)..end),
            None if self.last.len() < Self::MAX => {
                self.last.push(0..0);
                (self.last.len() - 1, start..end)
            }
            None => {
                let lane = (0..Self::MAX).min_by_key(|&at| self.last[at].end).unwrap_or(0);
                flaws.displaced += 1;
                (lane, self.last[lane].end..self.last[lane].end.saturating_add(length))
            }
        };
        self.last[lane] = time.clone();
        (lane, time)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_lane_overlaps_itself_and_nothing_precedes_its_launch(
            all in prop::collection::vec((0..2000_u64, 0..900_u64, 0..2000_u64), 0..200),
            slack in 0..20_u64,
        ) {
            let (mut lanes, mut flaws, mut ends) = (Lanes::default(), Flaws::NONE, [0; Lanes::MAX]);
            for (start, length, launched) in all {
                let (lane, time) = lanes.place(start..start + length, Some(launched), slack, &mut flaws);
                prop_assert!(time.start > launched && time.start >= ends[lane]);
                prop_assert!((length.saturating_sub(slack)..=length).contains(&(time.end - time.start)));
                ends[lane] = time.end;
            }
        }
    }
}
