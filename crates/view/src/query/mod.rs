//! Turns the index into one screen of the timeline. The cost follows the screen, not the trace.

mod critical_path;
mod doing;
mod extras;
pub mod instance;
mod lanes;
pub mod point;
mod search;
mod source;
mod stacks;
pub mod stuck;

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;
use weft_read::Trace;

use self::lanes::Lanes;
use crate::index::grid::Grid;
use crate::index::states::States;
use crate::index::track::{Key, Piece};
use crate::index::{Overlay, Site, Sites, Threads, Timeline};

/// The most sums that one screen reads. With more threads, each sum covers several pixels.
const SUMS_PER_SCREEN: usize = 150_000;
/// A screen with more slices than this is drawn from the grid, if that is fine enough.
const SLICES_PER_SCREEN: f64 = 600_000.0;
/// Places are given in these parts of a pixel.
const SUBPIXELS: f64 = 8.0;

pub struct Screen {
    pub window: Range<u64>,
    pub width: usize,
    /// Threads, or processors if `by_cpu`, in rising order.
    pub rows: Vec<usize>,
    pub by_cpu: bool,
    /// The rows are folded into this many bands, and the width into this many columns of states.
    pub bands: usize,
    pub columns: usize,
    /// How many levels of regions each band shows.
    pub lanes: usize,
    /// How many levels of sampled stacks it shows below those.
    pub stack_lanes: usize,
    /// Indices into `Timeline::counters`.
    pub counters: Vec<usize>,
    /// Only the states are wanted.
    pub bare: bool,
}

#[derive(Serialize)]
pub struct Band {
    states: String,
    lanes: Vec<Vec<i32>>,
}

#[derive(Serialize)]
pub struct Frame {
    from: u64,
    to: u64,
    width: usize,
    count: usize,
    bands: Vec<Band>,
    #[serde(flatten)]
    extras: extras::Extras,
}

#[derive(Clone, Copy)]
pub struct Index<'a> {
    pub trace: &'a Trace,
    pub threads: &'a Threads,
    pub sites: &'a Sites,
    pub timeline: &'a Timeline,
    pub overlay: Option<&'a Overlay>,
}

impl<'a> Index<'a> {
    /// By region.
    fn sites(self) -> &'a [Site] {
        self.sites.of(self.trace)
    }
}

impl Screen {
    fn pixel_ns(&self) -> f64 {
        (self.window.end - self.window.start) as f64 / self.width as f64
    }

    fn x(&self, time: u64) -> i32 {
        ((time as f64 - self.window.start as f64) / self.pixel_ns() * SUBPIXELS).round() as i32
    }

    /// How many sums each row may read.
    fn sums_per_row(&self) -> usize {
        (SUMS_PER_SCREEN / self.rows.len().max(1)).clamp(8, self.columns.max(8))
    }

    fn grid<'a>(&self, index: Index<'a>) -> Option<Grid<'a>> {
        let grid = index.overlay.filter(|_| !self.by_cpu && self.lanes == 0)?.grid(&self.window)?;
        let slices: usize = self.rows.iter().map(|&row| index.timeline.track(row).size()).sum();
        let is_crowded = slices as f64 * grid.share() > SLICES_PER_SCREEN;
        (is_crowded && grid.columns.len() >= self.sums_per_row()).then_some(grid)
    }

    pub fn frame(&self, index: Index) -> Frame {
        let grid = self.grid(index);
        let first = |band: usize| band * self.rows.len() / self.bands;
        let bands = (0..self.bands)
            .into_par_iter()
            .map(|at| self.band(index, grid.as_ref(), &self.rows[first(at)..first(at + 1)]));
        Frame {
            from: self.window.start,
            to: self.window.end,
            width: self.width,
            count: self.rows.len(),
            bands: bands.collect(),
            extras: if self.bare { Default::default() } else { extras::of(self, index) },
        }
    }

    fn band(&self, index: Index, grid: Option<&Grid>, rows: &[usize]) -> Band {
        if let Some(grid) = grid {
            let mut states = States::new(&self.window, self.columns);
            grid.add(rows, &mut states);
            return Band { states: states.encode(rows.len()), lanes: Vec::new() };
        }
        let grain = (self.window.end - self.window.start) / self.sums_per_row() as u64;
        let add_row = |mut states: States, &row: &usize| {
            self.stays(index, row, grain, |stay| match stay {
                Stay::Thread(row, time) => {
                    let duty = index.overlay.map(|overlay| overlay.duty(row)).unwrap_or_default();
                    states.add_regions(&index.timeline.track(row), duty, &time, grain);
                    if let Some(overlay) = index.overlay {
                        states.add_waits(&overlay.waits(row), &time, grain);
                    }
                }
                Stay::Unclear(time, piece) => states.add(time, piece),
            });
            states
        };
        let empty = || States::new(&self.window, self.columns);
        let states = rows.par_iter().with_min_len(64).fold(empty, add_row);
        let states = states.reduce_with(States::merge).unwrap_or_else(empty);

        let mut lanes = Lanes::new(self, index.timeline.paths());
        if self.lanes > 0 && rows.len() == 1 {
            let grain = lanes.grain();
            self.stays(index, rows[0], grain, |stay| match stay {
                Stay::Thread(row, time) => {
                    index
                        .timeline
                        .track(row)
                        .visit(&time, grain, &mut |a, b, p| lanes.add(a, b, p));
                }
                Stay::Unclear(time, _) => lanes.add(time.start, time.end, Piece::One(Key::NOTHING)),
            });
        }
        Band { states: states.encode(rows.len()), lanes: lanes.finish() }
    }

    /// Goes through whose time a row shows.
    fn stays<'a>(&self, index: Index<'a>, row: usize, grain: u64, mut see: impl FnMut(Stay<'a>)) {
        if !self.by_cpu {
            return see(Stay::Thread(row, self.window.clone()));
        }
        index.timeline.cpu_track(row).visit(&self.window, grain, &mut |start, end, piece| {
            match piece {
                Piece::One(key) if key.id() > 0 => {
                    see(Stay::Thread(key.id() as usize - 1, start..end))
                }
                _ => see(Stay::Unclear(start..end, piece)),
            }
        });
    }
}

enum Stay<'a> {
    Thread(usize, Range<u64>),
    /// A processor that has no thread, or several.
    Unclear(Range<u64>, Piece<'a>),
}
