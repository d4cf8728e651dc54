//! One thread's call tree, and its totals by region name.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::context::Context;
use crate::model::place::{Class, NOWHERE};

/// A call path. Recursion is folded: a region that is already on the path is that node again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub region: u32,
    /// Always an earlier node.
    pub parent: u32,
    pub class: Class,
    pub calls: u64,
    pub inclusive: Timer,
    pub exclusive: u64,
    /// Bytes that its calls sent, or read and wrote.
    pub bytes: u64,
    /// Its row in `Tree::names`.
    pub name: u32,
    /// Its spot in the timeline, or `NOWHERE` until it has one.
    pub spot: u32,
    /// The child entered last, and the sibling that was entered after this node: guesses that
    /// spare nearly every look-up in a loop.
    last_child: u32,
    next_sibling: u32,
}

/// Counts the time during which any of possibly nested calls is open. It is packed so that
/// a node takes 64 bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(Rust, packed(4))]
pub(crate) struct Timer {
    pub total: u64,
    open: u32,
}

impl Timer {
    #[inline(always)]
    fn start(&mut self, clock: u64) {
        self.total = self.total.wrapping_sub(if self.open == 0 { clock } else { 0 });
        self.open += 1;
    }

    /// A start and a stop that are so far apart.
    #[inline(always)]
    fn add(&mut self, duration: u64) {
        self.total = self.total.wrapping_add(if self.open == 0 { duration } else { 0 });
    }

    #[inline(always)]
    fn stop(&mut self, clock: u64) {
        self.open -= 1;
        self.total = self.total.wrapping_add(if self.open == 0 { clock } else { 0 });
    }
}

pub(crate) struct Tree {
    /// The root comes first.
    pub nodes: Vec<Node>,
    /// The inclusive time of each name, which is given as its first region.
    pub names: Vec<(u32, Timer)>,
    pub top: usize,
    /// The nodes around the top one.
    stack: Vec<u32>,
    clock: u64,
    children: FxHashMap<(u32, u32), u32>,
    name_rows: FxHashMap<u32, u32>,
}

impl Node {
    fn new(region: u32, parent: u32, class: Class, name: u32) -> Self {
        Self {
            region,
            parent,
            class,
            calls: 0,
            inclusive: Timer::default(),
            exclusive: 0,
            bytes: 0,
            name,
            spot: NOWHERE,
            last_child: 0,
            next_sibling: 0,
        }
    }
}

impl Tree {
    pub fn new(root: Class) -> Self {
        Self {
            nodes: vec![Node::new(NOWHERE, 0, root, NOWHERE)],
            names: Vec::new(),
            top: 0,
            stack: Vec::new(),
            clock: 0,
            children: FxHashMap::default(),
            name_rows: FxHashMap::default(),
        }
    }

    /// With the nodes and names of an earlier tree, in their order, and none of its figures.
    pub fn shaped_like(nodes: &[Node], names: &[(u32, Timer)]) -> Self {
        let blank = |own: &Node| Node {
            spot: own.spot,
            ..Node::new(own.region, own.parent, own.class, own.name)
        };
        Self {
            nodes: nodes.iter().map(blank).collect(),
            names: names.iter().map(|&(first, _)| (first, Timer::default())).collect(),
            children: nodes
                .iter()
                .zip(0..)
                .skip(1)
                .map(|(own, at)| ((own.parent, own.region), at))
                .collect(),
            name_rows: names.iter().map(|&(first, _)| first).zip(0..).collect(),
            ..Self::new(nodes[0].class)
        }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// The time charged so far.
    pub fn clock(&self) -> u64 {
        self.clock
    }

    #[inline(always)]
    pub fn top(&self) -> &Node {
        &self.nodes[self.top]
    }

    /// The open regions, outermost first.
    pub fn open_regions(&self) -> Vec<u32> {
        let nodes = self.stack.iter().map(|&node| node as usize).chain([self.top]).skip(1);
        nodes.map(|node| self.nodes[node].region).collect()
    }

    #[inline(always)]
    pub fn charge(&mut self, duration: u64) {
        self.clock += duration;
        self.nodes[self.top].exclusive += duration;
    }

    #[inline(always)]
    pub fn enter(&mut self, context: &Context, region: u32, calls: u64) {
        let child = self.child(context, region);
        self.enter_child(child, calls);
    }

    #[inline(always)]
    pub fn enter_child(&mut self, child: usize, calls: u64) {
        self.nodes[self.top].last_child = child as u32;
        self.stack.push(self.top as u32);
        self.top = child;
        let node = &mut self.nodes[child];
        node.calls += calls;
        node.inclusive.start(self.clock);
        self.names[node.name as usize].1.start(self.clock);
    }

    /// Enters a child, spends a time there and leaves it.
    #[inline(always)]
    pub fn call_child(&mut self, child: usize, duration: u64, bytes: u64) {
        self.nodes[self.top].last_child = child as u32;
        self.clock += duration;
        let node = &mut self.nodes[child];
        node.calls += 1;
        node.exclusive += duration;
        node.bytes = node.bytes.saturating_add(bytes);
        node.inclusive.add(duration);
        self.names[node.name as usize].1.add(duration);
    }

    #[inline(always)]
    pub fn leave(&mut self) {
        let Some(parent) = self.stack.pop() else { return };
        let node = &mut self.nodes[self.top];
        node.inclusive.stop(self.clock);
        self.names[node.name as usize].1.stop(self.clock);
        self.top = parent as usize;
    }

    /// The node that a leave returns to.
    #[inline(always)]
    pub fn caller(&self) -> Option<usize> {
        self.stack.last().map(|&node| node as usize)
    }

    /// The node for a call of `region` from the top one, if that repeats the last call or the calls
    /// come in the same order as last time.
    #[inline(always)]
    pub fn guess_child(&self, region: u32) -> Option<usize> {
        let is_it = |node: &Node| node.region == region && node.parent as usize == self.top;
        let again = self.top().last_child as usize;
        if is_it(&self.nodes[again]) {
            return Some(again);
        }
        let next = self.nodes[again].next_sibling as usize;
        is_it(&self.nodes[next]).then_some(next)
    }

    /// The node for a call of `region` from the top one.
    #[inline(always)]
    pub fn child(&mut self, context: &Context, region: u32) -> usize {
        self.guess_child(region).unwrap_or_else(|| {
            let (found, last) = (self.find_child(context, region), self.top().last_child);
            self.nodes[last as usize].next_sibling = found as u32;
            found
        })
    }

    #[inline(never)]
    fn find_child(&mut self, context: &Context, region: u32) -> usize {
        let parent = self.top as u32;
        if let Some(&child) = self.children.get(&(parent, region)) {
            return child as usize;
        }
        let again = path(&self.nodes, parent).find(|&at| self.nodes[at as usize].region == region);
        let child = again.unwrap_or_else(|| {
            let facts = context.facts(region);
            let name = *self.name_rows.entry(facts.first_with_name).or_insert_with(|| {
                self.names.push((facts.first_with_name, Timer::default()));
                self.names.len() as u32 - 1
            });
            let class =
                if self.nodes[0].class == Class::EmptyQueue { Class::Device } else { facts.class };
            self.nodes.push(Node::new(region, parent, class, name));
            self.nodes.len() as u32 - 1
        });
        self.children.insert((parent, region), child);
        child as usize
    }
}

/// A node and those around it, without the root.
pub(crate) fn path(nodes: &[Node], node: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(node), |&at| Some(nodes[at as usize].parent))
        .take_while(|&at| at != 0)
}
