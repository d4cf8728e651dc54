//! Teams, locks and tasks, alone and together with MPI.

use weft_analysis::Pattern::*;
use weft_analysis::report::Factors;
use weft_format::{DependKind, Event, Role};

use crate::script::*;

const MEMBER: &str = "omp parallel";

#[test]
fn hybrid_efficiency_has_the_factors_of_the_pop_model() {
    // T = 10, O = (9, 7), U = (8, 6; 6, 4).
    let rank = |outside: f64, [main, worker]: [f64; 2]| {
        let main = script().fork(1).member(1, 0, 2).at(main).end_member(outside).leave(outside);
        vec![main.barrier(0, 10.0), script().member(1, 1, 2).at(worker).end_member(outside)]
    };
    let efficiency = hybrid([rank(9.0, [8.0, 6.0]), rank(7.0, [6.0, 4.0])]).report().efficiency;
    let rounded =
        |f: Factors| [f.parallel, f.load_balance, f.communication].map(|x| (x * 1e3).round() / 1e3);
    assert_eq!(rounded(efficiency.hybrid), [0.6, 0.75, 0.8]);
    assert_eq!(rounded(efficiency.mpi), [0.8, 0.889, 0.9]);
    assert_eq!(rounded(efficiency.openmp), [0.75, 0.844, 0.889]);
}

#[test]
fn a_region_has_its_imbalance_fork_and_join_and_workers_idle_outside_it() {
    let main =
        script().work("read", 2.0).enter("solve", Role::Code).fork(1).at(2.25).member(1, 0, 2);
    let main = main.at(7.25).end_member(7.5).leave(8.0).leave(8.0).work("write", 9.0);
    let job = hybrid([vec![main, script().at(2.5).member(1, 1, 2).at(5.5).end_member(8.0)]]);
    let report = job.report();
    assert_eq!(waits(&report), [(0, OmpBarrier, 1.75), (0, OmpIdle, 3.0)]);
    let row = &report.parallel_regions[0];
    assert_eq!(
        [row.seconds, row.work_s, row.imbalance_s, row.barrier_s, row.fork_s, row.join_s],
        [6.0, 8.0, 1.0, 1.75, 0.5, 0.75]
    );
    assert!(causes(&report).contains(&(0, "read", 2.0)), "{:?}", causes(&report));
    // The worker's share belongs to the region that forked it.
    assert_eq!(job.predict(&[scale("solve", 0.5)]), 6.5);
    assert_eq!(job.predict(&[balance("solve")]), 8.25);
    let path: Vec<_> = report
        .call_paths
        .iter()
        .map(|row| (row.depth, &*row.times.name, row.times.calls))
        .take(3)
        .collect();
    assert_eq!(path, [(0, "solve", 1), (1, "omp parallel", 1), (2, "omp implicit task", 2)]);
}

#[test]
fn a_slow_thread_is_blamed_for_the_waits_of_another_rank_and_its_workers() {
    let rank = |slowest: f64| {
        let main = script().fork(1).member(1, 0, 2).at(1.0).end_member(slowest).leave(slowest);
        vec![main.barrier(0, 4.0), script().member(1, 1, 2).at(slowest).end_member(slowest)]
    };
    let report = hybrid([rank(4.0), rank(1.0)]).report();
    assert_eq!(waits(&report), [(0, OmpBarrier, 3.0), (1, Barrier, 3.0), (1, OmpIdle, 3.0)]);
    assert_eq!((causes(&report), path(&report)), (vec![(0, MEMBER, 9.0)], vec![(0, MEMBER, 4.0)]));
}

#[test]
fn a_lock_names_its_holder_even_if_the_release_is_stamped_late() {
    for released in [3.0, 3.25] {
        let main = script().fork(1).member(1, 0, 2).at(1.0).lock(7).leave(3.0).work("update", 4.0);
        let main = main.event(Event::Release { lock: 7 }).end_member(4.0).leave(4.0);
        let worker = script().member(1, 1, 2).lock(7).leave(0.0).work("update", 3.0).at(released);
        let job = hybrid([vec![main, worker.event(Event::Release { lock: 7 }).end_member(4.0)]]);
        let report = job.report();
        assert!(waits(&report).contains(&(0, OmpLock, 2.0)));
        let lock = &report.locks[0];
        assert_eq!((lock.holder_thread, lock.count, lock.seconds), (1, 1, 2.0));
        assert_eq!(&*report.causes[0].region, "update");
        assert_eq!(job.predict(&[scale("update", 0.5)]), 2.0);
    }
}

#[test]
fn a_task_graph_has_its_work_span_and_delays() {
    // A diamond: 1 s, then 3 s beside 2 s, then 1 s.
    let depend = |script: Script, kind, address| script.event(Event::Depend { kind, address });
    let main = script().fork(1).member(1, 0, 2);
    let main = depend(main.create(1), DependKind::Out, 8);
    let main = depend(depend(main.create(2), DependKind::In, 8).create(3), DependKind::In, 8);
    let main = depend(main.create(4), DependKind::InOut, 8).enter("omp taskwait", Role::TaskWait);
    let main = main.task(1, 1.0).task(3, 3.0).leave(5.75).end_member(5.75).leave(5.75);
    let worker = script()
        .member(1, 1, 2)
        .closing_barrier()
        .at(1.5)
        .task(2, 4.5)
        .task(4, 5.5)
        .leave(5.75)
        .leave(5.75);
    let job = hybrid([vec![main, worker]]);
    let report = job.report();
    let (graph, site) = (&report.task_graphs[0], &report.tasks[0]);
    assert_eq!((graph.tasks, graph.work_s, graph.span_s), (4, 7.0, 5.0));
    assert_eq!([site.min_s, site.max_s, site.delay_s], [1.0, 3.0, 0.5]);
    assert_eq!(waits(&report), [(0, OmpBarrier, 1.75), (0, OmpTaskwait, 2.75)]);
    assert_eq!(
        path(&report),
        [(0, "omp implicit barrier", 0.5), (0, "omp task", 5.0), (0, "omp taskwait", 0.25)]
    );
    assert_eq!(job.predict(&[scale("omp task", 2.0)]), 10.75);
}

#[test]
fn a_taskgroup_waits_for_grandchildren() {
    let opened = script().fork(1).member(1, 0, 2).event(Event::GroupBegin).create(1);
    let waiting = opened.enter("omp taskgroup", Role::TaskWait).event(Event::GroupEnd);
    let child = waiting
        .enter("omp task", Role::Code)
        .event(Event::TaskRun { task: 1 })
        .at(1.0)
        .create(2)
        .leave(1.0);
    let main = child
        .event(Event::TaskEnd { task: 1 })
        .leave(3.5)
        .create(3)
        .task(3, 4.0)
        .end_member(4.0)
        .leave(4.0);
    let worker =
        script().member(1, 1, 2).closing_barrier().at(1.0).task(2, 3.0).leave(4.0).leave(4.0);
    assert_eq!(hybrid([vec![main, worker]]).report().task_graphs[0].span_s, 3.5);
}

#[test]
fn the_threads_efficiency_is_possible_with_overlap_and_with_unequal_teams() {
    let factors = |job: Job| {
        let efficiency = job.report().efficiency;
        [efficiency.mpi, efficiency.openmp].map(|f| [f.parallel, f.communication].map(exact))
    };
    // T = 10. The main thread is in MPI from 2 on, while its worker works until 8.
    let overlapping = || {
        let main = script().fork(1).member(1, 0, 2).at(2.0).barrier(0, 10.0);
        let worker = script().member(1, 1, 2).at(8.0).end_member(10.0);
        vec![main.end_member(10.0).leave(10.0), worker]
    };
    let expected = [[0.8, 0.8], [0.625, 1.0]].map(|pair| pair.map(exact));
    assert_eq!(factors(hybrid([overlapping(), overlapping()])), expected);

    // Two threads work all the time, and a rank of one thread for a tenth of it.
    let main = script().fork(1).member(1, 0, 2).at(10.0).end_member(10.0).leave(10.0);
    let busy = vec![main.barrier(0, 10.0), script().member(1, 1, 2).at(10.0).end_member(10.0)];
    let expected = [[0.7, 1.0], [1.0, 1.0]].map(|pair| pair.map(exact));
    assert_eq!(factors(hybrid([busy, vec![script().at(1.0).barrier(0, 10.0)]])), expected);
}

#[test]
fn a_wait_for_a_thread_that_has_not_begun_is_part_of_the_fork_alone() {
    let main = script().fork(1).member(1, 0, 2).at(1.0).end_member(10.0).leave(10.0);
    let worker = script().at(8.0).member(1, 1, 2).at(9.0).end_member(10.0);
    let row = hybrid([vec![main, worker]]).report().parallel_regions.remove(0);
    assert_eq!([row.fork_s, row.inner_barrier_s, row.join_s, row.barrier_s], [8.0, 1.0, 1.0, 8.0]);
}
