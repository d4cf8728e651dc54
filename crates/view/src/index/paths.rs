//! The call paths of all threads. A slice of a thread's track has its path as its key.

use std::sync::Mutex;

use rustc_hash::FxHashMap;
use weft_format::{RegionId, Role};
use weft_read::{Trace, activity};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::track::{Class, Key, Label};

/// Regions deeper than this take the place of the one around them.
pub const DEEPEST: u16 = 32;

/// Path 0 is the empty one.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Path {
    pub parent: u32,
    pub region: u32,
    pub depth: u32,
}

/// The bit that stands for a region in the masks of a track.
pub fn mask(region: u32) -> u32 {
    1 << (region % 32)
}

/// The paths that lead to one, itself included, outermost first.
pub fn chain(paths: &[Path], mut id: u32, chain: &mut Vec<u32>) {
    chain.clear();
    while id != 0 && chain.len() < DEEPEST.into() {
        chain.push(id);
        id = paths[id as usize].parent;
    }
    chain.reverse();
}

type Children = FxHashMap<(u32, u32), u32>;

pub struct Interner(Mutex<(Vec<Path>, Children)>);

impl Interner {
    pub fn new() -> Self {
        Self(Mutex::new((vec![Path::default()], Children::default())))
    }

    pub fn child(&self, trace: &Trace, around: u32, region: RegionId) -> Label {
        let (paths, children) = &mut *self.0.lock().expect("no walk panicked");
        let outer = paths[around as usize];
        let parent = if outer.depth < DEEPEST.into() { around } else { outer.parent };
        let depth = paths[parent as usize].depth + 1;
        let id = *children.entry((parent, region.0)).or_insert_with(|| {
            paths.push(Path { parent, region: region.0, depth });
            paths.len() as u32 - 1
        });
        let key = match trace.region(region) {
            own if own.role == Role::Sleep => Key::new(id, Class::Nothing),
            own => Key::new(id, activity::Class::inside(own).into()),
        };
        Label { key, depth: depth as u16, mask: mask(region.0) }
    }

    pub fn finish(self) -> Vec<Path> {
        self.0.into_inner().expect("no walk panicked").0
    }
}
