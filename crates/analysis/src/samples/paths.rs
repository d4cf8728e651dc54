//! Turns stacks into the call paths that a user would draw: a worker's goes on from the call that
//! forked it, a runtime's frames are hidden, and all inside a call of MPI or of a device's
//! runtime is that call.

use rustc_hash::FxHashMap;
use weft_format::{RegionId, RegionKind, Role};
use weft_read::Site;

use super::symbols::{Function, IDLE, Owner, RECORDER, RUNTIME, Symbol, Symbols, UNKNOWN};
use crate::model::call_tree::{self as tree, Node};
use crate::model::place::{Class, Spot};
use crate::names::Name;
use crate::survey::Survey;

/// Tasks that spawn each other without end get no longer paths than this.
const LONGEST_PREFIX: usize = 256;

#[derive(Default)]
pub(crate) struct Path {
    /// Outermost first.
    pub functions: Vec<Function>,
    /// How many of them lead up to the innermost one of the program's own.
    pub own: usize,
    /// The line in the innermost function, and in the innermost of the program's own.
    pub line: Option<Name>,
    pub own_line: Option<Name>,
    /// The user's lines, outermost first, if the symbols have them.
    pub lines: Vec<u32>,
    /// Whether it is in MPI's code though in no call that events show.
    pub is_in_mpi: bool,
    /// Whether its last function stands for a call of a library.
    pub ends_in_call: bool,
}

impl Path {
    /// The functions of the program's that it has in common with another.
    pub fn shared_with(&self, other: &[Function]) -> Self {
        let same = self.functions[..self.own].iter().zip(other).take_while(|(a, b)| a == b);
        let functions: Vec<_> = same.map(|(&function, _)| function).collect();
        Self { own: functions.len(), functions, ..Self::default() }
    }
}

/// For the stacks of one process, in order of time.
pub(super) struct Paths<'a> {
    survey: &'a Survey<'a>,
    symbols: &'a Symbols,
    /// The path on which tasks of each region were last started: its functions and lines.
    spawns: FxHashMap<u32, [Vec<u32>; 2]>,
    frames: Vec<&'a Symbol>,
    path: Path,
    /// All of Python's machinery for that is one function.
    import: Option<Function>,
}

fn is_hidden(frame: &Symbol) -> bool {
    matches!(frame.owner, Owner::OpenMp | Owner::Recorder)
}

impl<'a> Paths<'a> {
    pub fn new(survey: &'a Survey, symbols: &'a Symbols) -> Self {
        let (spawns, frames, path) = Default::default();
        Self {
            survey,
            symbols,
            spawns,
            frames,
            path,
            import: symbols.find(weft_names::python::IMPORT),
        }
    }

    /// `at` is the thread and its spot, if it has events.
    pub fn note_spawn(&mut self, stack: &[Option<Site>], at: Option<(usize, Spot)>, region: u32) {
        // A task that spawns its like keeps the path of the first.
        if self.running_task(at) != Some(region) || !self.spawns.contains_key(&region) {
            let path = self.build(stack, at, None);
            let functions = path.functions[..path.own.min(LONGEST_PREFIX)].to_vec();
            let lines = path.lines.iter().copied().take(LONGEST_PREFIX).collect();
            self.spawns.insert(region, [functions, lines]);
        }
    }

    /// `call` is the region of the C library's that the stack is in.
    pub fn build(
        &mut self,
        stack: &[Option<Site>],
        at: Option<(usize, Spot)>,
        call: Option<u32>,
    ) -> &Path {
        self.frames.clear();
        self.frames.extend(stack.iter().map(|&site| self.symbols.get(site)));
        let call = match call {
            Some(call) => Some(self.cut_off_call(call)),
            None => {
                let spot = at.map(|at| at.1);
                self.cut_off_driver(stack, spot).or_else(|| self.cut_off_library(spot))
            }
        };
        self.path.ends_in_call = call.is_some();
        self.path.is_in_mpi =
            call.is_none() && self.frames.iter().any(|frame| frame.owner == Owner::Mpi);
        let prefix = self.running_task(at).and_then(|region| self.spawns.get(&region));
        let (frames, path, import) = (&self.frames[..], &mut self.path, self.import);
        let entry = |pair: &[&Symbol]| is_hidden(pair[0]) && pair[1].owner == Owner::Program;
        let is_start = |frame: &&&Symbol| {
            frame.functions.is_empty()
                || (frame.owner != Owner::Program && frame.functions != [UNKNOWN])
        };
        // In a stripped program even `_start` has no name.
        let unnamed = usize::from(frames.get(1).is_some_and(|frame| frame.owner == Owner::System));
        let started = unnamed + frames[unnamed..].iter().take_while(is_start).count();
        let (prefix, first) = match (prefix, frames.windows(2).rposition(entry)) {
            (Some(_), Some(entry)) => (prefix, entry + 1),
            (Some(_), None) if started == frames.len() => (prefix, started),
            _ if call.is_some() => (None, started),
            _ => (None, started.min(frames.len().saturating_sub(1))),
        };
        let [prefix, lines] = [0, 1].map(|which| prefix.map_or(&[][..], |own| &own[which]));

        path.lines.clear();
        path.lines.extend(lines.iter().chain(frames.iter().skip(first).flat_map(|own| &own.lines)));
        path.functions.clear();
        path.functions.extend(prefix);
        (path.own, path.line, path.own_line) = (prefix.len(), None, None);
        let mut was_hidden = first > 0;
        // What a script calls is best told as its own line.
        let last_own =
            frames.iter().rposition(|frame| frame.is_users_script).unwrap_or(frames.len());
        for (at, frame) in frames.iter().enumerate().skip(first) {
            if !is_hidden(frame) {
                // GCC names an outlined body after the function that it came from.
                let may_repeat = was_hidden
                    || frame.functions.first() == import.as_ref()
                    // Several frames of a stripped module say no more than one.
                    || frame.functions.first().is_some_and(|&own| !self.symbols.is_named(own));
                let repeats = may_repeat && frame.functions.first() == path.functions.last();
                path.functions.extend(frame.functions.iter().skip(repeats.into()));
                path.line.clone_from(&frame.line);
            }
            if frame.owner == Owner::Program && at <= last_own {
                (path.own, path.own_line) = (path.functions.len(), frame.line.clone());
            }
            was_hidden = is_hidden(frame);
        }
        if call.is_some() || path.functions.is_empty() {
            path.functions.push(call.unwrap_or(UNKNOWN));
            path.line = None;
        }
        path
    }

    fn cut_off_call(&mut self, call: u32) -> Function {
        let own = self.frames.iter().rposition(|frame| frame.owner == Owner::Program);
        self.frames.truncate(own.map_or(0, |at| at + 1));
        self.symbols.of_region(call)
    }

    /// A device's driver may be any library, so its frames are known by lying below the call's site.
    fn cut_off_driver(&mut self, stack: &[Option<Site>], spot: Option<Spot>) -> Option<Function> {
        let region = spot.filter(|spot| spot.class == Class::Offload)?.place.region()?;
        let site = self.survey.context.trace.region(RegionId(region)).site?;
        self.frames.truncate(stack.iter().rposition(|&own| own == Some(site))? + 1);
        Some(self.symbols.of_region(region))
    }

    /// Drops the frames inside a call of MPI, of the OpenMP runtime or of the recorder, and returns
    /// what stands for them.
    fn cut_off_library(&mut self, spot: Option<Spot>) -> Option<Function> {
        let region = spot.and_then(|spot| spot.place.region());
        let class = spot.map(|spot| spot.class);
        let frames = &mut self.frames;
        let in_mpi = frames.iter().position(|frame| frame.owner == Owner::Mpi);
        if let Some(outermost) = in_mpi.filter(|_| class == Some(Class::Mpi)) {
            frames.truncate(outermost + 1);
        }
        let own =
            frames.iter().rposition(|frame| frame.owner == Owner::Program).map_or(0, |at| at + 1);
        let called = frames[own..].iter().position(|frame| frame.owner != Owner::System)? + own;
        let has = |owner| frames[called..].iter().any(|frame| frame.owner == owner);
        let innermost = frames.iter().rfind(|frame| frame.owner != Owner::System)?.owner;
        let call = match (class, region) {
            (Some(Class::Mpi | Class::Runtime | Class::Blocked | Class::Offload), Some(region)) => {
                self.symbols.of_region(region)
            }
            (Some(Class::Idle), _) => IDLE,
            // A binding may call the recorder, which then works before the call's region opens.
            _ if has(Owner::Mpi) && innermost != Owner::Recorder => return None,
            _ if frames.iter().rfind(|f| is_hidden(f))?.owner == Owner::OpenMp => RUNTIME,
            _ => RECORDER,
        };
        frames.truncate(called);
        Some(call)
    }

    /// The innermost task, if the thread's own stack does not show how that came about.
    fn running_task(&self, at: Option<(usize, Spot)>) -> Option<u32> {
        let ((thread, spot), context) = (at?, &self.survey.context);
        let nodes: &[Node] = &self.survey.scans[thread].nodes;
        let regions = || tree::path(nodes, spot.node).map(|node| nodes[node as usize].region);
        let is_explicit = |region| context.trace.region(RegionId(region)).kind == RegionKind::Task;
        let is_task =
            |&region: &u32| is_explicit(region) || context.facts(region).role == Role::ImplicitTask;
        regions()
            .find(is_task)
            .filter(|_| context.threads[thread].number > 0 || regions().any(is_explicit))
    }
}
