//! Several workers, as threads that pass pieces to each other, against one alone.

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use weft_analysis::{Analysis, Change, Error, Limits, Options, Session};
use weft_format::Role;
use weft_read::{Transport, Workers};
use weft_synthetic::{ClockErrors, Job};

use crate::script::{balance, ranks, scale, script, write};

/// A send waits for its receive, as it may in MPI.
struct Channels {
    to: Vec<SyncSender<Vec<u8>>>,
    from: Vec<Mutex<Receiver<Vec<u8>>>>,
}

impl Transport for Channels {
    fn send(&self, to: usize, piece: &[u8]) {
        self.to[to].send(piece.to_vec()).unwrap();
    }

    fn receive(&self, from: usize, room: &mut [u8]) -> usize {
        let piece = self.from[from].lock().unwrap().recv().unwrap();
        room[..piece.len()].copy_from_slice(&piece);
        piece.len()
    }
}

/// What each worker returns.
fn together<T: Send>(count: usize, work: impl Fn(Session) -> T + Sync) -> Vec<T> {
    let mut all: Vec<_> = (0..count).map(|_| Channels { to: vec![], from: vec![] }).collect();
    for (from, to) in (0..count * count).map(|pair| (pair / count, pair % count)) {
        let (sender, receiver) = sync_channel(0);
        all[from].to.push(sender);
        all[to].from.push(receiver.into());
    }
    std::thread::scope(|scope| {
        let start = |(number, channels)| {
            let (workers, work) = (Workers::new(number, count, Arc::new(channels)), &work);
            scope.spawn(move || work(Session { workers, uncached: true, ..Session::default() }))
        };
        let threads: Vec<_> = all.into_iter().enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn joint_report(path: &Path, count: usize, options: &Options) -> String {
    let mut reports = together(count, |session| session.report(path, options).unwrap());
    assert!(reports[1..].iter().all(Option::is_none));
    serde_json::to_string(&reports.swap_remove(0).unwrap()).unwrap()
}

/// Of one worker with so many cores.
pub fn report_with(path: &Path, cores: usize, memory_bytes: usize) -> String {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
    let options = Options { memory_bytes, ..Options::default() };
    let session = Session { uncached: true, ..Session::default() };
    let report = pool.install(|| session.report(path, &options)).unwrap().unwrap();
    serde_json::to_string(&report).unwrap()
}

const HYBRID: Job = Job {
    ranks: 6,
    ranks_per_node: 2,
    steps: 300,
    calls: 2,
    reduce_every: 3,
    tasks: 5,
    threads: 2,
    delay: Some((4, 300_000)),
    clock_errors: ClockErrors { offset_s: 2.0, drift_ppm: 100.0, wander_ppm: 1.0 },
    ..Job::RING
};

#[test]
fn any_number_of_workers_gives_the_same_report_to_the_last_bit() {
    let folder = tempfile::tempdir().unwrap();
    HYBRID.write(folder.path()).unwrap();
    let (region, ranks) = (Some("compute".into()), (1..=4).into());
    let part = Limits { from: Some(50_000_000), to: None, region, ranks, ..Limits::default() };
    for (limits, memory_bytes) in
        [(Limits::default(), 1 << 30), (Limits::default(), 0), (part, 1 << 16)]
    {
        let roomy = Options { limits, ..Options::default() };
        let reference = joint_report(folder.path(), 1, &roomy);
        let options = Options { memory_bytes, ..roomy.clone() };
        for count in [1, 2, 3, 8] {
            assert!(joint_report(folder.path(), count, &options) == reference, "{count} workers");
        }
    }
}

/// These are too many ranks to do without claims.
/// With little memory the causes are found in many rounds. With one core several ranks make their
/// claims together, and with eight each does so alone.
#[test]
fn causes_are_the_same_in_any_number_of_rounds_and_groups() {
    let folder = tempfile::tempdir().unwrap();
    let job =
        Job { ranks: 125, ranks_per_node: 125, dimensions: 3, threads: 1, tasks: 0, ..HYBRID };
    Job { steps: 80, reduce_every: 1, stall_ns: 50_000, ..job }.write(folder.path()).unwrap();
    let report = |cores, memory_bytes| report_with(folder.path(), cores, memory_bytes);
    let reference = report(8, 1 << 30);
    for (cores, memory_bytes) in [(1, 1 << 30), (1, 0), (3, 1 << 18)] {
        assert!(report(cores, memory_bytes) == reference, "{cores} cores, {memory_bytes} bytes");
    }
}

#[test]
fn workers_predict_as_one_does_and_all_give_up_on_an_unknown_region() {
    let folder = tempfile::tempdir().unwrap();
    HYBRID.write(folder.path()).unwrap();
    let predict = |count, region: &str| {
        together(count, |session| {
            let trace = session.open(folder.path())?;
            let changes = [balance("compute"), scale(region, 0.5)];
            let found = Analysis::new(&trace, &Options::default())?.joint_prediction(&changes)?;
            Ok(found.map(|found| (found.elapsed_s, found.predicted_s)))
        })
    };
    let [Ok(Some(alone))] = predict(1, "inner")[..] else { panic!("no prediction") };
    assert!(alone.1 < 0.9 * alone.0, "{alone:?}");
    assert!(
        matches!(predict(3, "inner")[..], [Ok(Some(joint)), Ok(None), Ok(None)] if joint == alone)
    );
    let failures = predict(2, "innr");
    assert!(matches!(failures[..], [Err(Error::UnknownRegion { .. }), Err(Error::Abandoned)]));
}

#[test]
fn values_longer_than_a_piece_reach_the_right_workers_in_order() {
    let length = weft_read::pieces::PIECE_BYTES - 7;
    let received = together(5, |Session { workers, .. }| {
        let letter = |to: usize| (to, workers.number(), "x".repeat(length + to));
        let letters = workers.route((0..5).map(letter).collect(), |letter| letter.0);
        Vec::from_iter(letters.into_iter().map(|(to, from, text)| (to, from, text.len() - length)))
    });
    for (to, letters) in received.into_iter().enumerate() {
        assert_eq!(letters, Vec::from_iter((0..5).map(|from| (to, from, to))));
    }
}

/// Only with so many threads do the workers share the replays, and merge their delays.
#[test]
fn replays_that_are_spread_predict_the_same_to_the_last_bit() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job { ranks: 512, ranks_per_node: 64, dimensions: 3, tasks: 0, steps: 30, ..HYBRID };
    Job { stall_ns: 50_000, ..job }.write(folder.path()).unwrap();
    let reference = joint_report(folder.path(), 1, &Options::default());
    assert!(reference.contains("--balance") && !reference.contains("\"tolerated_latency_s\":null"));
    for count in [2, 4] {
        assert!(joint_report(folder.path(), count, &Options::default()) == reference, "{count}");
    }
    let predict = |count| {
        let all = together(count, |session| {
            let trace = session.open(folder.path()).unwrap();
            let changes = [balance("compute"), scale("inner", 0.5), Change::Latency(5_000)];
            Analysis::new(&trace, &Options::default()).unwrap().joint_prediction(&changes).unwrap()
        });
        all[0].as_ref().unwrap().predicted_s
    };
    assert_eq!(predict(3), predict(1));
}

/// With so many ranks the first worker reads none, and the trace is opened in several batches.
#[test]
fn each_worker_has_the_events_of_its_own_ranks_alone() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job { ranks: 1100, ranks_per_node: 100, threads: 1, tasks: 0, steps: 4, ..HYBRID };
    job.write(folder.path()).unwrap();
    let open = |session: Session| {
        let trace = session.open(folder.path()).unwrap();
        let with_chunks = trace.processes.iter().filter(|own| own.streams[0].chunk_count() > 0);
        assert!(with_chunks.map(|own| own.rank).eq(trace.own_processes().iter().map(|p| p.rank)));
        let events = trace.own_processes().iter().map(|p| trace.events(p, &p.streams[0]).count());
        let known = trace.processes.iter().map(|p| (p.rank, p.node, p.start, p.streams[0].end));
        (Vec::from_iter(events), Vec::from_iter(known))
    };
    let ((events, known), shares) = (together(1, open).remove(0), together(4, open));
    assert!(shares[0].0.is_empty() && shares[1..].iter().all(|own| own.0.len() > 300));
    assert!(shares.iter().flat_map(|own| &own.0).eq(&events));
    assert!(shares.iter().all(|own| own.1 == known));
    let report = |count| joint_report(folder.path(), count, &Options::default());
    assert!(report(4) == report(1));
}

/// Only a rank's own worker can see how it ended.
#[test]
fn ranks_that_exit_early_or_are_killed_are_told_of_alike() {
    let begun = || script().enter("MPI_Init", Role::Init).leave(1.0).work("compute", 2.0);
    let ended = || begun().enter("MPI_Finalize", Role::Finalize).leave(3.0);
    let stuck = || begun().begin_receive("MPI_Recv", 0, 0).at(2.5);
    for killed in [None, Some(1)] {
        let scripts = [ended(), ended(), begun(), stuck()].map(|own| vec![own]);
        let job = write(scripts.into(), |rank| Some(rank) == killed);
        let reference = joint_report(job.0.path(), 1, &Options::default());
        assert!(reference.contains("exit without MPI_Finalize"), "{reference}");
        assert!(reference.contains("exit inside MPI_Recv"), "{reference}");
        for count in [2, 4] {
            assert!(joint_report(job.0.path(), count, &Options::default()) == reference, "{count}");
        }
    }
}

#[test]
fn sums_that_the_workers_make_are_of_the_chosen_ranks() {
    let job = ranks((0..6).map(|rank| {
        let sent = script().send((rank + 1) % 6, 0, 8 << (rank % 2), 1.0);
        sent.receive((rank + 5) % 6, 0, 2.0).barrier(0, 3.0)
    }));
    let limits = Limits { ranks: (1..=3).into(), ..Limits::default() };
    let options = Options { limits, ..Options::default() };
    for count in [1, 2, 6] {
        let found = together(count, |session| session.report(job.0.path(), &options).unwrap());
        let report = found[0].as_ref().unwrap();
        let sizes = report.message_sizes.iter().map(|row| (row.min_bytes, row.count, row.bytes));
        assert_eq!(Vec::from_iter(sizes), [(8, 1, 8), (16, 2, 32)]);
        let comms =
            report.communicators.iter().map(|own| (own.messages, own.bytes, own.collectives));
        assert_eq!(Vec::from_iter(comms), [(3, 40, 1)]);
    }
}
