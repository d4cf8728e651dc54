//! Predictions for work that is handed out, and for latency, against a simulator's reruns.

use weft_analysis::{Analysis, Change, Limits, Options};
use weft_format::{CollectiveOp, Event, Role};

use crate::script::*;

/// Each piece has a name and a length. Whoever is free first takes the next.
type Pieces = [(&'static str, f64)];

fn pieces(seed: u64) -> Vec<(&'static str, f64)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let piece = |_| {
        if random.u8(..8) == 0 {
            ("big", 2.0 + random.f64())
        } else {
            ("small", 0.1 + random.f64() / 4.0)
        }
    };
    [("big", 6.0)].into_iter().chain((0..40).map(piece)).collect()
}

fn scaled(pieces: &Pieces, name: &str, factor: f64) -> Vec<(&'static str, f64)> {
    pieces
        .iter()
        .map(|&(own, seconds)| (own, if own == name { seconds * factor } else { seconds }))
        .collect()
}

fn take_first_free(scripts: &mut [Script], run: impl FnOnce(usize, Script) -> Script) {
    let at = (0..scripts.len()).min_by(|&a, &b| scripts[a].now.total_cmp(&scripts[b].now)).unwrap();
    scripts[at] = run(at, std::mem::take(&mut scripts[at]));
}

fn team(pieces: &Pieces, as_tasks: bool) -> Job {
    let member = |at| if at == 0 { script().fork(1) } else { script() }.member(1, at, 3);
    let mut threads = Vec::from_iter((0..3).map(member));
    if as_tasks {
        threads[0] = (0..pieces.len() as u64).fold(std::mem::take(&mut threads[0]), Script::create);
    }
    let begin = |own: Script| {
        if as_tasks { own.closing_barrier() } else { own.enter("omp loop", Role::Workshare) }
    };
    let mut threads = Vec::from_iter(threads.into_iter().map(begin));
    for (task, &(name, seconds)) in (0..).zip(pieces) {
        take_first_free(&mut threads, |_, own| {
            let end = own.now + seconds;
            match as_tasks {
                true => {
                    let running = own.enter("omp task", Role::Code).event(Event::TaskRun { task });
                    running.work(name, end).leave(end).event(Event::TaskEnd { task })
                }
                false => {
                    own.event(Event::Dispatch { first: task as i64, iterations: 1 }).work(name, end)
                }
            }
        });
    }
    let end = threads.iter().map(|own| own.now).fold(0.0, f64::max);
    let finish = |(at, own): (usize, Script)| {
        let ended = if as_tasks {
            own.leave(end).leave(end)
        } else {
            own.event(Event::Leave).end_member(end)
        };
        if at == 0 { ended.leave(end).at(end + 1e-3) } else { ended }
    };
    hybrid([threads.into_iter().enumerate().map(finish).collect()])
}

/// `paces` are by worker.
fn farm(pieces: &Pieces, paces: [f64; 3]) -> Job {
    const SERVICE_S: f64 = 1e-4;
    let (mut master, mut workers) = (script(), [(); 3].map(|()| script()));
    let mut stopped = Vec::new();
    for job in pieces.iter().map(Some).chain([None; 3]) {
        take_first_free(&mut workers, |at, own| {
            let (asked, from) = (own.now, at as i32 + 1);
            let served = asked.max(master.now) + SERVICE_S;
            let waiting = std::mem::take(&mut master).begin_receive("MPI_Recv", -1, 0);
            let got = waiting.on(from, 0, |channel| Event::Received { channel, bytes: 8 });
            master = got.leave(served - SERVICE_S).at(served).send(from, 0, 8, served);
            let answered = own.send(0, 0, 8, asked).receive(0, 0, served);
            match job {
                Some(&(name, seconds)) => answered.work(name, served + seconds * paces[at]),
                None => {
                    stopped.push((at, answered));
                    script().at(1e6)
                }
            }
        });
    }
    stopped.sort_by_key(|own| own.0);
    let end = master.now;
    ranks(
        [master]
            .into_iter()
            .chain(stopped.into_iter().map(|own| own.1))
            .map(|own| own.barrier(0, end + 1e-3)),
    )
}

#[track_caller]
fn assert_near(predicted: f64, rerun: &Job, tolerance: f64) {
    let real = rerun.report().elapsed_s;
    assert!((predicted / real - 1.0).abs() <= tolerance, "{predicted} for {real}");
}

#[test]
fn an_idle_master_is_told_and_not_its_busy_workers() {
    let first = farm(&vec![("job", 0.1); 90], [1.0; 3]).report().findings.remove(0);
    assert!(first.text.starts_with("Rank 0 only serves the others"), "{first:?}");
    assert!((first.gain_s.unwrap() - (9.0 / 3.0 - 9.0 / 4.0)).abs() < 0.02, "{first:?}");
}

#[test]
fn chunks_tasks_and_jobs_are_handed_out_anew() {
    let kinds: [fn(&Pieces) -> Job; 3] =
        [|all| team(all, false), |all| team(all, true), |all| farm(all, [1.0; 3])];
    for (seed, run) in (0..12).zip(kinds.iter().cycle()) {
        let (all, job) = (pieces(seed), run(&pieces(seed)));
        println!("seed {seed}");
        assert_near(job.predict(&[scale("big", 1.0)]), &job, 1e-6);
        for (name, factor) in [("big", 0.1), ("small", 0.5), ("small", 3.0)] {
            assert_near(
                job.predict(&[scale(name, factor)]),
                &run(&scaled(&all, name, factor)),
                0.03,
            );
        }
    }
}

#[test]
fn a_faster_worker_gets_more_jobs() {
    let jobs = [("job", 1.0); 90];
    let limits = Limits { ranks: (1..=1).into(), ..Limits::default() };
    for (before, after) in [(4.0, 1.0), (1.0, 0.25)] {
        let (job, options) = (
            farm(&jobs, [before, 1.0, 1.0]),
            Options { limits: limits.clone(), ..Options::default() },
        );
        let predicted =
            Analysis::new(&job.trace(), &options).unwrap().predict(&[scale("job", after / before)]);
        assert_near(predicted.unwrap().predicted_s, &farm(&jobs, [after, 1.0, 1.0]), 0.07);
    }
}

#[test]
fn chunks_that_were_fixed_beforehand_stay_where_they_are() {
    let chunks = |own: Script, name, seconds: f64| {
        let chunk = |own: Script, first| {
            let end = own.now + seconds;
            own.event(Event::Dispatch { first, iterations: 1 }).work(name, end)
        };
        (0..4)
            .fold(own.enter("omp loop", Role::Workshare), chunk)
            .event(Event::Leave)
            .end_member(8.0)
    };
    let job = hybrid([vec![
        chunks(script().fork(1).member(1, 0, 2), "a", 2.0).leave(9.0),
        chunks(script().member(1, 1, 2), "b", 1.0),
    ]]);
    assert_eq!([job.predict(&[scale("b", 0.5)]), job.predict(&[scale("a", 0.25)])], [9.0, 5.0]);
}

/// Each step has work, a message each way and a reduction. Rank 1 has `extra` work before that.
fn exchange(latency: f64, extra: f64) -> Job {
    let mut both = [script(), script()];
    for step in 0..50 {
        let sent = both.each_ref().map(|own| own.now + 1e-3);
        let got = [0, 1].map(|at| sent[at].max(sent[1 - at] + latency));
        let entered = [got[0], got[1] + extra];
        for (at, own) in both.iter_mut().enumerate() {
            let other = 1 - at as i32;
            let exchanged = std::mem::take(own)
                .work("a", sent[at])
                .send(other, 0, 8, sent[at])
                .receive(other, 0, got[at]);
            *own = exchanged.at(entered[at]).collective(
                CollectiveOp::Allreduce,
                step,
                entered[at].max(entered[1 - at] + latency),
            );
        }
    }
    ranks(both)
}

#[test]
fn latency_costs_what_lies_on_the_critical_path() {
    for extra in [0.0, 3e-4] {
        let job = exchange(1e-5, extra);
        for latency in [5e-5, 2e-4, 2e-3] {
            let more = Change::Latency(((latency - 1e-5) * 1e9) as i64);
            assert_near(job.predict(&[more]), &exchange(latency, extra), 0.01);
        }
        let report = job.report();
        let tolerated =
            exchange(1e-5 + report.tolerated_latency_s.unwrap(), extra).report().elapsed_s;
        assert!(
            (1.045..1.055).contains(&(tolerated / report.elapsed_s)),
            "{tolerated} for {}",
            report.elapsed_s
        );
    }
    assert_near(
        exchange(2e-4, 0.0).predict(&[Change::Latency(-150_000)]),
        &exchange(5e-5, 0.0),
        1e-6,
    );
    assert_eq!(
        ranks([script().work("a", 1.0), script().work("a", 1.0)]).report().tolerated_latency_s,
        None
    );
}
