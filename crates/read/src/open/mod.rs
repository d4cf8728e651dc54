//! Puts a trace together from the files of its processes.

mod bulk;
mod clocks;
mod early_exits;
mod fetch;
mod files;
mod lineage;
mod ranks;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_format::chunk::LAST;
use weft_format::{Clock, Definition, Severity, StreamKind, TrackKind, layout, snapshot};

use self::files::{AT_ONCE, ProcessFiles};
use crate::clock::{Clocks, Drift};
use crate::comms::{self, Membership, Placement};
use crate::id_map::IdMap;
use crate::index::{self, Chunks, Shelf};
use crate::ovni::{Declarations, OvniThread};
use crate::problems::{CUT_SHORT, Problems};
use crate::store::Store;
use crate::symbols::{Search, Symbols};
use crate::tables::Tables;
use crate::trace::ExitRecord;
use crate::trace::bounds::Bounds;
use crate::trace::usage::UncountedThreads;
use crate::unfinished::{self, Presence};
use crate::{
    Division, Error, EventFiles, Process, ProcessState, Progress, RunInfo, Stream, Trace, Usage,
    Workers,
};

impl Trace {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_together(path.as_ref(), &Workers::default(), &Arc::default())
    }

    /// Every worker must call this. Each can then read the events of its [own](Self::own_processes)
    /// processes.
    pub fn open_together(
        path: &Path,
        workers: &Workers,
        progress: &Arc<Progress>,
    ) -> Result<Self, Error> {
        let (problems, mut tables) = (Problems::default(), Tables::new());
        let store = Store::open(path)?;
        let (mut all_files, lost) = files::read_all(&store, workers, progress, &mut tables)?;
        for lost in lost {
            let file = lost.strip_prefix(path).unwrap_or(&lost).display();
            let text = format!("{file} is missing or damaged, so its process is left out.");
            problems.add(Severity::Loss, None, text);
        }

        let (run, now_unix_ns) = workers.broadcast(|| (RunInfo::of(&store), snapshot::unix_ns()));
        lineage::settle(&mut all_files, run.as_ref());

        if store.has(layout::OVERFULL) {
            let text =
                "Some processes were not recorded, as the trace was at its limit (--max-size).";
            problems.add(Severity::Loss, None, text.into());
        }
        if let Some(text) = doubt_on_silence(&all_files, run.as_ref()) {
            problems.add(Severity::Warning, None, text);
        }
        if let Some(text) = ranks::doubt_on_launcher(&all_files) {
            problems.add(Severity::Warning, None, text);
        }

        let (clocks, origin_unix_ns) = align(&mut all_files);
        let (placements, worlds) = ranks::assign(&all_files);
        let mut placed = Vec::from_iter(clocks.into_iter().zip(placements));
        sort_together(&mut all_files, &mut placed, |_, (_, placement)| placement.rank.into());
        let members = all_files.iter().zip(&placed).map(|(files, &(clocks, placement))| {
            comms::Member { placement, time: clocks.own, definitions: &files.definitions }
        });
        let resolved = comms::resolve(&members.collect::<Vec<_>>(), &worlds);
        let event_bytes = Vec::from_iter(all_files.iter().map(|files| files.index.bytes));
        let division = Division::new(&event_bytes, workers.count());
        let (parents_and_nodes, nodes) = parents_and_nodes(&all_files, &placed);

        let mut ovni = Declarations::default();
        all_files.iter().for_each(|files| ovni.add(&files.ovni));
        let mut search = Search::new(store.folder(), run.as_ref());
        let (mut uncounted, mut shelf) = (UncountedThreads::default(), Shelf::default());
        let mut processes = Vec::<Process>::with_capacity(all_files.len());
        let (mut all_files, mut memberships) =
            (all_files.into_iter(), resolved.memberships.into_iter());
        while all_files.len() > 0 {
            let mut batch = Vec::from_iter(all_files.by_ref().take(AT_ONCE));
            files::spread_bulks(&mut batch, workers)?;
            for (mut files, own_comms) in batch.into_iter().zip(&mut memberships) {
                let at = processes.len();
                let is_own = division.worker(at) == workers.number();
                if is_own {
                    shelf.relieve(&mut files.index.streams);
                }
                let (clocks, placement) = placed[at];
                let seen_running = match files.presence {
                    Presence::Elsewhere(ns) => clocks.of(Clock::Monotonic).time(ns),
                    _ => now_unix_ns.saturating_sub(origin_unix_ns),
                };
                let place = (clocks, placement, own_comms);
                let mut process =
                    build_process(files, place, &mut tables, &mut ovni, &mut uncounted, &problems);
                if process.state == ProcessState::Running {
                    process.end = process.end.max(seen_running);
                }
                (process.parent, process.node) = parents_and_nodes[at];
                for &module in process.files().ids.modules.values() {
                    search.note_use(module, origin_unix_ns.saturating_add(process.end));
                }
                if !is_own {
                    process.forget_events();
                }
                if !is_own && !workers.is_first() {
                    process.forget_details();
                }
                processes.last().inspect(|earlier| process.share_with(earlier));
                processes.push(process);
            }
        }
        uncounted.sentences().for_each(|text| problems.add(Severity::Warning, None, text));

        let mut trace = Self {
            path: path.to_owned(),
            end: 0,
            launched_ns: run
                .as_ref()
                .and_then(|run| run.ended_unix_ns?.checked_sub(run.started_unix_ns))
                .unwrap_or(0),
            ended_unix_ns: run.and_then(|run| run.ended_unix_ns),
            processes,
            worlds,
            symbols: Symbols::load(&store, &tables.modules.rows, search),
            modules: tables.modules.rows,
            regions: tables.regions.rows,
            counters: tables.counters.rows,
            comms: resolved.comms,
            labels: tables.labels.rows,
            origin_unix_ns,
            bytes_read: Default::default(),
            nodes,
            alignment: None,
            workers: workers.clone(),
            division,
            progress: progress.clone(),
            hides_totals: false,
            ovni,
            problems,
        };
        trace.find_early_exits();
        trace.end_unfinished();
        trace.explain_bounds(&trace.problems);
        Ok(trace)
    }
}

/// Says so if processes count as cut short only because their nodes are silent.
fn doubt_on_silence(all: &[ProcessFiles], run: Option<&RunInfo>) -> Option<String> {
    let is_silent = |files: &ProcessFiles| {
        matches!(files.presence, Presence::Gone | Presence::Stranded(_))
            && files.exit.is_none()
            && files.process.host.0 != unfinished::HERE.host.as_bytes()
    };
    (run?.ended_unix_ns.is_none() && all.iter().any(is_silent)).then(|| {
        "The run's end is not on record, and some nodes do not answer. Their ranks count as cut \
         short, but may still be running: 'weft status' on such a node tells."
            .into()
    })
}

/// Sorts the processes by when they began, and makes the first moment time zero.
fn align(all_files: &mut [ProcessFiles]) -> (Vec<Clocks>, u64) {
    let mut clocks = clocks::fit(all_files);
    sort_together(all_files, &mut clocks, start_of);
    let origin = all_files.first().map_or(0, |files| start_of(files, &clocks[0]));
    clocks.iter_mut().for_each(|clocks| clocks.start_at(origin));
    (clocks, origin)
}

/// A stable sort of two lists by a key of each pair. It makes no copy of the files, which are large.
fn sort_together<T>(
    all_files: &mut [ProcessFiles],
    beside: &mut [T],
    key: impl Fn(&ProcessFiles, &T) -> u64,
) {
    let keys = Vec::from_iter(all_files.iter().zip(&*beside).map(|(files, own)| key(files, own)));
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&at| keys[at]);
    crate::swap_into_order(order, |a, b| {
        all_files.swap(a, b);
        beside.swap(a, b);
    });
}

/// The rank of each process's parent with the number of its node, and how many nodes there are.
fn parents_and_nodes(
    all_files: &[ProcessFiles],
    placed: &[(Clocks, Placement)],
) -> (Vec<(Option<u32>, usize)>, usize) {
    let processes = || all_files.iter().map(|files| &files.process);
    let ids = processes().map(|own| (&own.boot_id, own.pid));
    let ranks = FxHashMap::from_iter(ids.zip(placed.iter().map(|(_, placement)| placement.rank)));
    let mut nodes = FxHashMap::default();
    let found = Vec::from_iter(processes().map(|own| {
        let (parent, fresh) = (ranks.get(&(&own.boot_id, own.parent_pid)).copied(), nodes.len());
        (parent, *nodes.entry((&own.boot_id, &own.host)).or_insert(fresh))
    }));
    (found, nodes.len())
}

fn start_of(files: &ProcessFiles, clocks: &Clocks) -> u64 {
    let own = files.anchors.first().map_or(0, |anchor| clocks.own.time(anchor.ticks));
    match files.ovni.first_clock().map(|clock| clocks.of(Clock::Monotonic).time(clock)) {
        Some(first) if has_only_ovni(files) => first,
        first => first.map_or(own, |first| first.min(own)),
    }
}

/// Such a process lasts as long as its events, whose times are the program's to choose.
fn has_only_ovni(files: &ProcessFiles) -> bool {
    files.ovni.first_clock().is_some() && !files.has_own_events()
}

/// Gives each ovni stream to its thread, which it makes if that has no other events.
fn attach_ovni(threads: Vec<OvniThread>, streams: &mut Vec<Stream>, clocks: &Clocks, begun: u64) {
    let mut by_tid: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
    for (at, stream) in streams.iter().enumerate().filter(|(_, s)| s.kind == StreamKind::Thread) {
        by_tid.entry(stream.tid).or_default().push(at);
    }
    for thread in threads {
        let life = thread.life();
        // The kernel hands a thread's id out again once it has ended.
        let namesakes = by_tid.get(&thread.tid).into_iter().flatten().copied();
        let free = namesakes.filter(|&at| streams[at].ovni.is_none());
        let stream = match free.min_by_key(|&at| streams[at].id.abs_diff(thread.id)) {
            Some(at) => &mut streams[at],
            None => {
                let (start, end) = life.unwrap_or((begun, begun));
                let (id, kind) = (thread.id, StreamKind::Thread);
                streams.push_mut(Stream::new(id, kind, thread.tid, start..end, clocks.own))
            }
        };
        if let Some((start, end)) = life {
            (stream.start, stream.end) = (stream.start.min(start), stream.end.max(end));
        }
        stream.ovni = Some(Box::new(thread));
    }
}

/// Gives a track to each thread of the program's that was sampled and has no events.
fn add_sampled_threads(streams: &mut Vec<Stream>, pid: u32, start: u64, has_ovni: bool) {
    let (threads, sampled): (Vec<_>, Vec<_>) =
        streams.iter().partition(|own| own.kind == StreamKind::Thread);
    let mut known: FxHashSet<_> = threads.iter().map(|thread| thread.tid).collect();
    let track = |id, tid, life, time| Stream {
        recorded_kind: Some(TrackKind::Plain),
        ..Stream::new(id, StreamKind::Thread, tid, life, time)
    };
    let mut added = Vec::new();
    if let Some(last) = streams.iter().max_by_key(|own| own.end)
        && threads.iter().all(|thread| thread.is_plain())
        && known.insert(pid)
    {
        added.push(track(u32::MAX, pid, start..last.end.max(start), last.time));
    }
    // A task runtime says itself which threads it has.
    for own in sampled.into_iter().filter(|own| own.recorded_kind.is_none() && !has_ovni) {
        if own.tid != pid && known.insert(own.tid) {
            added.push(track(own.id | 1 << 31, own.tid, own.start..own.end, own.time));
        }
    }
    streams.extend(added);
}

fn build_process(
    mut files: ProcessFiles,
    (clocks, Placement { rank, world }, own_comms): (Clocks, Placement, IdMap<Membership>),
    tables: &mut Tables,
    declarations: &mut Declarations,
    uncounted: &mut UncountedThreads,
    problems: &Problems,
) -> Process {
    let lose = |text: &str| problems.add(Severity::Loss, Some(rank), text.to_owned());
    let state = match &files.exit {
        Some(exit) => ProcessState::Exited(exit.status),
        None if files.needs_no_exit => ProcessState::Exited(0),
        None if let Some(status) = files.unseen_status => ProcessState::Exited(status),
        None if files.presence.is_running() => ProcessState::Running,
        None => ProcessState::CutShort,
    };
    match state {
        ProcessState::Exited(_) => {}
        ProcessState::Running => {
            lose("The program is still running; this is what it has done so far.")
        }
        ProcessState::CutShort => lose(CUT_SHORT),
    }
    if let Presence::Stranded(directory) = &files.presence {
        lose(&format!(
            "The last events are still in {directory} on the nodes, and the trace has only what \
             came before their last snapshots. Run 'weft collect' on each."
        ));
    }
    if files.damaged_definitions {
        lose("Some definitions are damaged, so names or peers may be missing.");
    }
    if files.unknown_definitions {
        lose("Some definitions are unknown to this weft; a newer one may read them.");
    }

    let mut names = FxHashMap::default();
    let (mut declared, mut devices, mut uses_gpu) =
        (FxHashMap::default(), FxHashMap::default(), false);
    let (mut caller, mut kinds) = (None, FxHashMap::default());
    let mut bindings: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for definition in &files.definitions {
        match definition {
            Definition::Note(note) => {
                problems.add(note.severity, Some(rank), note.text.to_string())
            }
            Definition::Gpu(_) => uses_gpu = true,
            Definition::Queue(queue) => {
                let (name, identity) = (queue.name.to_string(), queue.identity.to_string());
                devices.insert(
                    queue.stream,
                    Box::new(crate::Device { number: queue.device, name, identity }),
                );
            }
            Definition::Exiting(by) => caller = Some((clocks.own.time(by.ticks), by.tid)),
            Definition::Cores(noted) => {
                let time = clocks.own.time(noted.ticks);
                crate::trace::cores::add(bindings.entry(noted.tid).or_default(), noted, time);
            }
            Definition::ThreadName(named) => _ = names.insert(named.stream, named.name.to_string()),
            Definition::Track(track) => _ = kinds.insert(track.stream, track.kind),
            Definition::Stream(stream) => {
                declared.insert(stream.id, (stream.kind, stream.clock, stream.tid));
                files.index.streams.entry(stream.id).or_default();
            }
            _ => {}
        }
    }

    if uses_gpu && devices.is_empty() {
        let text = "A GPU was used, and its time is not seen: waiting for it shows as work or as time \
                    off the CPU. For CUDA, record with 'weft run --cuda'. AMD's HIP and Intel's Level \
                    Zero cannot be recorded.";
        problems.add(Severity::Warning, Some(rank), text.into());
    }

    let (start, has_only_ovni) = (start_of(&files, &clocks), has_only_ovni(&files));
    // A process may have had a great many threads, whose streams now take the room.
    let is_of_thread = |it: &Definition| {
        matches!(it, Definition::Stream(_) | Definition::Track(_) | Definition::Cores(_))
    };
    files.definitions.retain(|it| !is_of_thread(it));
    files.definitions.shrink_to_fit();
    let mut bounds = Bounds::new(&files.definitions, clocks.own, !files.ovni.threads.is_empty());
    bounds.settle(&mut files.index.streams, clocks.own, files.exit.is_some());
    let mut streams = Vec::with_capacity(files.index.streams.len());
    for (id, chunks) in std::mem::take(&mut files.index.streams) {
        let missing = missing_chunks(&chunks, files.exit.is_some(), bounds.drops_oldest());
        if !missing.is_empty() {
            let file = files.events_path.file_name().unwrap_or_default().display();
            lose(&format!("{file} is damaged or cut off: stream {id} lacks chunks {missing}."));
        }
        let (kind, clock, tid) =
            declared.remove(&id).unwrap_or((StreamKind::Thread, files.process.clock, 0));
        let time = clocks.of(clock);
        let chunks = index::in_order(chunks);
        let start = chunks.first().map_or(start, |chunk| time.time(chunk.header.start));
        let end = chunks.iter().map(|chunk| time.time(chunk.header.end)).fold(start, u64::max);
        let stream = streams.push_mut(Stream {
            name: names.remove(&id),
            recorded_kind: kinds.remove(&id),
            device: devices.remove(&id),
            ..Stream::new(id, kind, tid, start..end, time)
        });
        stream.set_chunks(chunks);
    }

    let drift = if has_only_ovni { Drift::default() } else { Drift::new(&files.anchors, &clocks) };
    let map = Some((clocks.of(Clock::Monotonic), Arc::new(drift)));
    files.ovni.threads.iter_mut().for_each(|thread| thread.map.clone_from(&map));
    for thread in files.ovni.threads.iter().filter(|thread| thread.is_damaged) {
        if bounds.drops_oldest() && thread.lacks_start() {
            bounds.note_dropped_until(thread.life().map_or(0, |(start, _)| start));
            lose(
                "ovni's first events were dropped, so later states may be wrong. Use --keep start.",
            );
        } else {
            lose("Some of ovni's events are damaged and lost, so later states may be wrong.");
        }
    }
    let has_own_mpi = files.definitions.iter().any(|d| matches!(d, Definition::Comm(_)));
    let ovni = declarations.meanings(&mut files.ovni, tables, has_own_mpi);
    let has_ovni = !files.ovni.threads.is_empty();
    if has_only_ovni {
        // The program chooses the times of ovni's events, and those of its calls may not fit them.
        streams.retain(|stream| !stream.is_plain());
    }
    attach_ovni(std::mem::take(&mut files.ovni.threads), &mut streams, &clocks, start);
    add_sampled_threads(&mut streams, files.process.pid, start, has_ovni);
    // The numbers of a team's threads do not depend on which others there are. Those others come
    // in the order in which they were created, and then the queues.
    streams.sort_by_key(|own| {
        let is_main = own.tid == files.process.pid;
        (own.kind, !is_main, own.device_number(), own.is_plain().then_some(own.tid), own.id)
    });

    let last_ticks =
        files.exit.iter().map(|exit| exit.ticks).chain(files.anchors.iter().map(|a| a.ticks));
    let ends = last_ticks.filter(|_| !has_only_ovni).map(|ticks| clocks.own.time(ticks));
    let has_all_sites = !files.damaged_definitions
        && !files.definitions.iter().any(|d| matches!(d, Definition::Full(_)));
    let by_comm = own_comms.iter().map(|(_, own)| (own.comm, (own.is_second_side, own.rank)));
    let process = Process {
        rank,
        world,
        is_member: files.is_member,
        host: files.process.host.to_string().into(),
        node: 0,
        last_seen: 0,
        pid: files.process.pid,
        parent: None,
        command: Arc::new(files.process.command.iter().map(ToString::to_string).collect()),
        cpus: files.process.cpus.into(),
        state,
        exited_early: false,
        exit: match files.exit {
            Some(_) => ExitRecord::Written { caller },
            None if files.needs_no_exit => ExitRecord::NotNeeded,
            None => ExitRecord::Missing,
        },
        usage: Usage::new(&files.definitions, &files.ids, clocks.own, files.index.bytes).into(),
        bindings: bindings.into(),
        start,
        end: ends.chain(streams.iter().map(|stream| stream.end)).fold(start, u64::max),
        streams,
        settings: files.settings,
        clock_read_ns: files.process.clock_read_ps as f64 / 1000.0,
        event_bytes: files.index.bytes,
        ovni,
        bounds: bounds.into(),
        memberships: by_comm.collect(),
        files: Some(Box::new(EventFiles {
            events_path: files.events_path,
            has_all_sites,
            ids: files.ids,
            own_comms,
        })),
    };
    uncounted.add(&process, &files.definitions);
    process
}

/// The sequence numbers that should be there and are not, such as "2, 5-7, 9 onwards".
fn missing_chunks(chunks: &Chunks, exited: bool, drops_oldest: bool) -> String {
    let mut missing = Vec::new();
    let mut expected = chunks.keys().next().filter(|_| drops_oldest).map_or(0, |first| *first);
    for &sequence in chunks.keys() {
        match sequence - expected {
            0 => {}
            1 => missing.push(expected.to_string()),
            _ => missing.push(format!("{expected}-{}", sequence - 1)),
        }
        expected = sequence.saturating_add(1);
    }
    if exited && !chunks.values().any(|chunk| chunk.header.flags & LAST != 0) {
        missing.push(format!("{expected} onwards"));
    }
    missing.join(", ")
}
