//! The nested regions of one row, as boxes. Calls too short to see are gathered into boxes that
//! show the main region at each level, and how much of their time has any region at that level.

use super::Screen;
use crate::index::paths::{self, Path};
use crate::index::track::Piece;

/// The `cover` of a box that is one call. Others have 1 to `COVERS`.
const ONE_CALL: i32 = 0;
const COVERS: f64 = 4.0;
const CROWD_PIXELS: f64 = 2.0;

/// Slices that are too short to draw one by one.
#[derive(Default)]
struct Crowd {
    start: u64,
    floor: usize,
    /// The time of each path.
    paths: Vec<(u32, f64)>,
}

pub struct Lanes<'a> {
    screen: &'a Screen,
    paths: &'a [Path],
    /// The left, right, region and cover of each box of each lane.
    boxes: Vec<Vec<i32>>,
    /// The path and start of each call that is being drawn.
    open: Vec<(u32, u64)>,
    crowd: Option<Crowd>,
    now: u64,
    grain: u64,
    chain: Vec<u32>,
}

impl<'a> Lanes<'a> {
    pub fn new(screen: &'a Screen, paths: &'a [Path]) -> Self {
        let (boxes, grain) =
            (vec![Vec::new(); screen.lanes], (CROWD_PIXELS * screen.pixel_ns()) as u64);
        Self {
            screen,
            paths,
            boxes,
            open: Vec::new(),
            crowd: None,
            now: 0,
            grain,
            chain: Vec::new(),
        }
    }

    pub fn grain(&self) -> u64 {
        self.grain
    }

    pub fn add(&mut self, start: u64, end: u64, piece: Piece) {
        let ns = (end - start) as f64;
        match piece {
            Piece::One(key) if end - start >= self.grain.max(1) => {
                self.disperse();
                self.follow(key.id());
                self.settle(start);
            }
            Piece::One(key) => {
                let depth = self.paths[key.id() as usize].depth as usize;
                self.gather(start, depth, key.id(), ns);
            }
            Piece::Many(node) => {
                for (key, share) in node.main_keys() {
                    self.gather(start, node.floor.into(), key.id(), share * ns);
                }
            }
        }
        self.now = end;
        if self.crowd.as_ref().is_some_and(|crowd| end - crowd.start >= self.grain) {
            self.disperse();
        }
    }

    fn gather(&mut self, start: u64, floor: usize, path: u32, ns: f64) {
        let crowd = self.crowd.get_or_insert_with(|| Crowd { start, floor, paths: Vec::new() });
        crowd.floor = crowd.floor.min(floor);
        match crowd.paths.iter_mut().find(|(known, _)| *known == path) {
            Some((_, total)) => *total += ns,
            None => crowd.paths.push((path, ns)),
        }
    }

    /// Sets `chain` to what each lane shows of a path. The last lane has the innermost region.
    fn follow(&mut self, path: u32) {
        paths::chain(self.paths, path, &mut self.chain);
        if self.chain.len() > self.screen.lanes {
            self.chain.truncate(self.screen.lanes - 1);
            self.chain.push(path);
        }
    }

    /// Makes the open calls those of `chain`.
    fn settle(&mut self, time: u64) {
        let same = self.open.iter().zip(&self.chain).take_while(|(a, b)| a.0 == **b).count();
        for (lane, (path, start)) in (same..).zip(self.open.drain(same..)) {
            let region = self.paths[path as usize].region as i32;
            self.boxes[lane].extend([self.screen.x(start), self.screen.x(time), region, ONE_CALL]);
        }
        self.open.extend(self.chain[same..].iter().map(|&path| (path, time)));
    }

    fn disperse(&mut self) {
        let Some(Crowd { start, floor, paths }) = self.crowd.take() else { return };
        let shared = floor.min(self.screen.lanes - usize::from(paths.len() > 1));
        self.follow(paths[0].0);
        self.chain.truncate(shared);
        self.settle(start);
        if self.now == start {
            return;
        }
        let mut chains = Vec::new();
        for (path, ns) in paths {
            self.follow(path);
            chains.push((self.chain.clone(), ns));
        }
        let (left, right) = (self.screen.x(start), self.screen.x(self.now));
        for lane in shared..self.screen.lanes {
            chains.retain(|(chain, _)| chain.len() > lane);
            let time_of =
                |id: u32| chains.iter().filter(|c| c.0[lane] == id).map(|c| c.1).sum::<f64>();
            let ids = chains.iter().map(|(chain, _)| (chain[lane], time_of(chain[lane])));
            let Some((main, _)) = ids.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let share = chains.iter().map(|(_, ns)| ns).sum::<f64>() / (self.now - start) as f64;
            let cover = (share * COVERS).ceil().clamp(1.0, COVERS) as i32;
            let region = self.paths[main as usize].region as i32;
            match self.boxes[lane].last_chunk_mut() {
                Some([_, end, r, c]) if (*end, *r, *c) == (left, region, cover) => *end = right,
                _ => self.boxes[lane].extend([left, right, region, cover]),
            }
            chains.retain(|(chain, _)| chain[lane] == main);
        }
    }

    pub fn finish(mut self) -> Vec<Vec<i32>> {
        self.disperse();
        self.chain.clear();
        self.settle(self.now);
        self.boxes
    }
}
