//! Loops of known shapes: their steps are counted, and what sets some apart is found.

use weft_analysis::FindingKind::*;
use weft_analysis::{Change, Error, Limits, Options, Report};
use weft_format::event::NO_ROOT;
use weft_format::{CollectiveOp, Event, Role};

use crate::script::*;

/// What two ranks do: some milliseconds of work on each, and then a collective at a site.
#[derive(Default)]
struct Program(Vec<([f64; 2], &'static str)>);

impl Program {
    fn call(&mut self, ms: f64, site: &'static str) -> &mut Self {
        self.uneven([ms; 2], site)
    }

    fn uneven(&mut self, ms: [f64; 2], site: &'static str) -> &mut Self {
        self.0.push((ms, site));
        self
    }

    fn repeat(&mut self, times: u64, mut body: impl FnMut(&mut Self, u64)) -> &mut Self {
        (1..=times).for_each(|step| body(self, step));
        self
    }

    fn job(&self) -> Job {
        ranks(self.scripts())
    }

    fn scripts(&self) -> [Script; 2] {
        [0, 1].map(|rank| {
            (0..).zip(&self.0).fold(script(), |script, (ordinal, (ms, site))| {
                let (start, op) = (script.now, CollectiveOp::Allreduce);
                let call = Event::Collective {
                    op,
                    comm: WORLD,
                    ordinal,
                    root: NO_ROOT,
                    sent: 8,
                    received: 8,
                };
                let entered = script
                    .at(start + ms[rank] / 1e3)
                    .enter(&format!("MPI_{site}"), Role::Collective);
                entered.event(call).leave(start + ms[0].max(ms[1]) / 1e3 + 1e-6)
            })
        })
    }

    fn steps(&self) -> Vec<u64> {
        self.job().report().loops.iter().map(|row| row.steps).collect()
    }
}

fn program() -> Program {
    Program::default()
}

#[test]
fn steps_are_counted_however_they_differ_inside() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let steps = random.u64(60..200);
        let (neighbours, stages, rebuilds) =
            (random.u64(1..7), random.u64(1..5), [10, 20, 25][random.usize(..3)]);
        let (has_solver, has_output) = (random.bool(), random.bool());
        let mut all = program();
        all.repeat(random.u64(..30), |own, _| _ = own.call(0.01, "Read")).call(50.0, "SetUp");
        all.repeat(steps, |own, step| {
            if step % rebuilds == 0 {
                own.call(5.0, "Rebuild");
            }
            own.repeat(stages, |own, _| {
                own.call(1.0 + random.f64() / 5.0, "Pack")
                    .repeat(neighbours, |own, _| _ = own.call(0.001, "Halo"));
            });
            if has_solver {
                own.repeat(random.u64(8..20), |own, _| {
                    _ = own.call(0.2, "Product").call(0.05, "Dot")
                });
            }
            own.call(0.1, "TimeStep");
            if has_output && step % 50 == 0 {
                own.call(8.0, "Output");
            }
        });
        assert_eq!(all.call(20.0, "Results").steps(), [steps], "seed {seed}");
    }
}

#[test]
fn a_step_may_share_all_its_sites_with_other_parts_of_it() {
    // As a library's: two norms and three sums in each step, and a solver that uses the sum too.
    let mut random = fastrand::Rng::with_seed(1);
    let mut cycle = program();
    cycle.repeat(30, |own, _| {
        own.call(1.0, "Norm").call(0.1, "Gather").call(0.1, "Gather");
        own.repeat(random.u64(20..40), |own, _| _ = own.call(0.1, "Sum"));
        own.call(0.5, "Norm").call(0.1, "Gather");
    });
    assert_eq!(cycle.steps(), [30]);

    let mut burst = program();
    burst.repeat(50, |own, _| {
        _ = own.call(2.0, "Halo").repeat(9, |own, _| _ = own.call(0.001, "Halo"))
    });
    assert_eq!(burst.steps(), [50]);
}

#[test]
fn iterations_that_vary_in_a_cycle_make_no_longer_step() {
    for (least, cycle) in [(1, 3), (2, 2), (3, 5), (4, 7), (10, 4)] {
        let mut solver = program();
        solver.repeat(120, |own, step| {
            own.call(1.0, "Assemble")
                .repeat(least + step % cycle, |own, _| _ = own.call(0.2, "Halo").call(0.1, "Dot"));
        });
        assert_eq!(solver.steps(), [120], "{least} + step % {cycle}");
    }
}

#[test]
fn a_solver_may_settle_on_one_number_of_iterations() {
    let mut solver = program();
    solver.repeat(50, |own, step| {
        own.call(8.0, "Assemble")
            .repeat(if step < 4 { 40 } else { 6 }, |own, _| _ = own.call(1.0, "Dot"));
    });
    assert_eq!(solver.steps(), [50]);
}

#[test]
fn balancing_the_ranks_evens_out_each_place_however_they_reach_it() {
    let rank = |me: i32, [outer, inner]: [f64; 2]| {
        (0..20).fold(script(), |script, step: u64| {
            let start = script.now;
            let exchanged = match me {
                0 => script.send(1, 0, 8, start),
                _ => script.receive(0, 0, start),
            };
            let first = exchanged.at(start + outer).barrier(2 * step, start + 6.0);
            first.at(start + 6.0 + inner).collective(
                CollectiveOp::Allreduce,
                2 * step + 1,
                start + 9.0,
            )
        })
    };
    let job = ranks([rank(0, [2.0, 2.0]), rank(1, [6.0, 3.0])].map(|own| own.at(181.0)));
    assert!((job.predict(&[Change::BalanceRanks]) - (20.0 * 6.5 + 1.0)).abs() < 1e-3);
}

#[test]
fn a_branch_that_is_taken_at_uneven_intervals_is_no_outer_loop() {
    let (mut random, mut due) = (fastrand::Rng::with_seed(2), 9);
    let mut dynamics = program();
    dynamics.repeat(300, |own, step| {
        let is_due = step == due;
        due += if is_due { random.u64(7..13) } else { 0 };
        own.call(0.01, "Check")
            .call(0.1, if is_due { "Exchange" } else { "Forward" })
            .call(1.0, "Reverse");
        if step % 50 == 0 {
            own.call(0.01, "Print");
        }
    });
    assert_eq!(dynamics.steps(), [300]);

    // By chance, there are five such branches between each two prints.
    let mut even = program();
    even.repeat(600, |own, step| {
        let is_due = [3, 12, 23, 31, 42].contains(&(step % 50));
        own.call(0.01, "Check")
            .call(0.1, if is_due { "Exchange" } else { "Forward" })
            .call(1.0, "Reverse");
        if step % 50 == 0 {
            own.call(0.01, "Print");
        }
    });
    assert_eq!(even.steps(), [600]);

    let mut solver = program();
    solver.repeat(60, |own, _| {
        own.call(1.0, "Assemble").call(0.2, "Halo");
        own.repeat(random.u64(7..13), |own, _| _ = own.call(0.2, "Halo").call(0.1, "Dot"));
    });
    assert_eq!(solver.steps(), [60]);
}

#[test]
fn the_last_output_may_come_after_any_number_of_steps() {
    for (steps, interval) in [(137, 50), (237, 50), (1730, 500), (2730, 500), (45, 10)] {
        let mut dynamics = program();
        dynamics.call(1.0, "Energy").call(0.1, "Pressure").repeat(steps, |own, step| {
            own.call(1.0, "Halo");
            if step % interval == 0 || step == steps {
                own.call(0.1, "Energy").call(0.1, "Pressure");
            }
        });
        assert_eq!(dynamics.steps(), [steps], "every {interval}");
    }
}

#[test]
fn calls_at_the_end_and_bursts_within_a_step_are_no_steps() {
    let step =
        |own: &mut Program| _ = own.call(30.0, "Forces").call(0.1, "Energy").call(0.1, "Virial");
    let mut timers = program();
    timers.repeat(60, |own, _| step(own.call(0.1, "Max")));
    timers.repeat(200, |own, _| _ = own.call(0.06, "Max"));
    assert_eq!(timers.steps()[0], 60);

    let (mut random, mut scraps) = (fastrand::Rng::with_seed(4), program());
    scraps.repeat(12, |own, _| {
        step(own.repeat([1, 1, 30, 300][random.usize(..4)], |own, _| _ = own.call(0.001, "Piece")));
    });
    assert_eq!(scraps.steps(), [12]);

    let mut twice_more = program();
    twice_more
        .call(1.0, "Limit")
        .repeat(73, |own, _| _ = own.call(1.0, "Limit").call(3.0, "Solve"));
    assert_eq!(twice_more.call(1.0, "Limit").steps(), [73]);
}

#[test]
fn a_comparison_says_if_the_steps_are_at_other_calls() {
    let report =
        |steps, site| program().repeat(steps, |own, _| _ = own.call(1.0, site)).job().report();
    let doubts =
        |other| weft_analysis::diff::diff(&report(50, "Sum"), &other, false).warnings.len();
    assert_eq!([report(80, "Sum"), report(50, "Max"), report(80, "Max")].map(doubts), [0, 0, 1]);
}

#[test]
fn slow_calls_in_some_steps_hide_no_imbalance() {
    let rank = |work_s: f64| {
        (0..200).fold(script(), |own, step| {
            let (now, stall_s) = (own.now, if step * step % 7 == 4 { 0.1 } else { 0.0 });
            own.work("solve", now + work_s).barrier(step, now + 0.0101 + stall_s)
        })
    };
    let findings = ranks([rank(0.01), rank(0.001)]).report().findings;
    let kinds = Vec::from_iter(findings.iter().map(|own| own.kind));
    assert!(kinds.contains(&Periodic) && kinds.contains(&Imbalance), "{findings:?}");
    assert!(findings[0].advice.starts_with("The usual step makes that call too"), "{findings:?}");
}

#[test]
fn a_run_has_several_loops_or_none() {
    let mut two = program();
    two.repeat(40, |own, _| _ = own.call(1.0, "Halo").call(0.1, "Energy"));
    two.call(1.0, "Between")
        .repeat(100, |own, _| _ = own.call(1.0, "Halo").call(0.1, "Temperature"));
    assert_eq!(two.steps(), [100, 40]);

    let mut none = program();
    none.repeat(200, |own, _| _ = own.call(0.001, "Read"))
        .call(100.0, "A")
        .call(300.0, "B")
        .call(50.0, "A");
    assert_eq!(none.steps(), [0; 0]);
    let limits = Limits { steps: Some(0..5), ..Limits::default() };
    let refused = Report::new(&none.job().trace(), &Options { limits, ..Options::default() });
    assert!(matches!(refused, Err(Error::NoLoop)));
}

#[test]
fn the_work_between_two_steps_goes_to_the_right_one() {
    let slow = |step| if step == 17 { 50.0 } else { 1.0 };
    let mut work_first = program();
    work_first
        .call(0.0, "Start")
        .repeat(40, |own, step| _ = own.call(slow(step), "Sum"))
        .call(0.0, "End");
    let mut call_first = program();
    call_first.call(0.0, "Start").call(0.0, "Halo");
    call_first
        .repeat(40, |own, step| _ = own.call(slow(step), if step < 40 { "Halo" } else { "End" }));
    for own in [work_first, call_first] {
        let main = own.job().report().loops.remove(0);
        assert_eq!((main.steps, main.slow_steps, main.slow_every), (40, vec![17], None));
    }
}

#[test]
fn a_region_names_the_step_and_some_steps_can_be_chosen() {
    let rank = || {
        (0..20).fold(script(), |script, step: u64| {
            let inner = |script: Script, turn: u64| {
                let now = script.now;
                script.at(now + 0.1).barrier(10 * step + turn, now + 0.1)
            };
            let inside = (0..10).fold(script.enter("advance", Role::Code), inner);
            let now = inside.now;
            inside.leave(now)
        })
    };
    let job = ranks([rank(), rank()]);
    assert_eq!((job.report().loops[0].steps, &*job.report().loops[0].region), (20, "advance"));
    let step = Some("MPI_Barrier".to_owned());
    assert_eq!(job.limited(Limits { step, ..Limits::default() }).loops[0].steps, 200);

    let mut growing = program();
    growing.repeat(100, |own, step| _ = own.call(step as f64, "Sum"));
    let part = growing.job().limited(Limits { steps: Some(9..19), ..Limits::default() });
    assert_eq!(
        (part.loops[0].first_step, part.loops[0].steps, part.profile[0].calls),
        (10, 10, 20)
    );
    assert_eq!(exact(part.elapsed_s), 0.14501);
}

#[track_caller]
fn assert_first(program: &Program, kind: weft_analysis::FindingKind, gain_s: f64, words: &str) {
    let first = program.job().report().findings.remove(0);
    assert!(first.kind == kind && first.text.contains(words), "{first:?}");
    assert!((first.gain_s.unwrap() / gain_s - 1.0).abs() < 0.02, "{first:?}");
}

fn steps(ms: impl Fn(f64) -> [f64; 2]) -> Program {
    let mut all = program();
    all.repeat(200, |own, step| _ = own.uneven(ms(step as f64), "Sum"));
    all
}

#[test]
fn each_pattern_over_the_steps_has_its_finding() {
    let periodic = steps(|step| [if step % 25.0 == 0.0 { 300.0 } else { 10.0 }; 2]);
    assert_first(&periodic, Periodic, 8.0 * 0.29, "Every 25th step takes 30x as long");

    let stalls = |step, own: [f64; 2]| if own.contains(&step) { 210.0 } else { 10.0 };
    let noisy = steps(|step| [stalls(step, [13.0, 120.0]), stalls(step, [71.0, 187.0])]);
    assert_first(&noisy, Outliers, 0.8, "on a rank that differs each time");

    // Step n takes (n - 11) / 10 ms more than the middle one of the first 20.
    let growing = steps(|step| [10.0 + step / 10.0; 2]);
    assert_first(&growing, Growth, 189.0 * 190.0 / 2.0 / 1e4, "The steps grow longer");

    let drift = |step: f64| (step - 100.0).max(0.0) / 11.0;
    let drifting = steps(|step| [10.0 - drift(step), 10.0 + drift(step)]);
    assert_first(&drifting, Imbalance, 5.05 / 11.0, "The imbalance grows");
    let gain_s =
        drifting.job().report().elapsed_s - drifting.job().predict(&[Change::BalanceRanks]);
    assert!((gain_s - 5.05 / 11.0).abs() < 1e-6, "{gain_s}");

    let swapping = steps(|step| if step <= 100.0 { [15.0, 5.0] } else { [5.0, 15.0] });
    assert_first(
        &swapping,
        MovingImbalance,
        1.0,
        "rank 0 in steps 1-100, then rank 1 in steps 101-200",
    );

    let mut late = program();
    late.call(3000.0, "SetUp").repeat(100, |own, _| _ = own.call(10.0, "Sum"));
    assert_first(&late, StartUp, 3.0, "100 steps take 10.0 ms each");
}

#[test]
fn the_later_jobs_of_a_script_change_nothing_that_is_said_of_the_first() {
    let drift = |step: f64| (step - 100.0).max(0.0) / 11.0;
    for program in [
        steps(|_| [15.0, 5.0]),
        steps(|step| [if step % 25.0 == 0.0 { 300.0 } else { 10.0 }; 2]),
        steps(|step| [10.0 + step / 10.0; 2]),
        steps(|step| [10.0 - drift(step), 10.0 + drift(step)]),
        steps(|step| if step <= 100.0 { [15.0, 5.0] } else { [5.0, 15.0] }),
    ] {
        let later = [6.0, 6.2, 6.4].map(|at| script().at(at).in_later_job().work("plot", at + 0.1));
        let all = ranks(program.scripts().into_iter().chain(later));
        let diff = weft_analysis::diff::diff(&program.job().report(), &all.report(), false);
        assert!(!diff.is_scaled && diff.a.useful_s == diff.b.useful_s, "{diff:?}");
        assert!(diff.places.iter().chain(&diff.waits).all(|row| row.a_s == row.b_s), "{diff:?}");
        let [alone, together] = [program.job(), all].map(|job| {
            let (report, balanced) = (job.report(), job.predict(&[Change::BalanceRanks]));
            // The gain's share of the whole script follows.
            let told =
                report.findings.iter().map(|own| (own.text.split(" would").next(), own.gain_s));
            let (told, around) = (Vec::from_iter(told), report.around_loops());
            let tables = (path(&report), &report.loops, &report.places);
            format!("{told:?} {balanced} {around:?} {tables:?}")
        });
        assert_eq!(together, alone);
    }
}

#[test]
fn a_short_job_that_comes_first_is_not_the_main_one() {
    let report = |length_s: f64| {
        let main = (1..=50).fold(script().at(2.0).in_later_job(), |own, step| {
            let now = 2.0 + step as f64 * length_s / 50.0;
            own.work("solve", now).barrier(step - 1, now)
        });
        ranks([script().work("mesh", 1.0), main]).report()
    };
    let (long, alike) = (report(3.0), report(1.5));
    assert_eq!((long.start_s, long.elapsed_s, long.loops[0].steps), (2.0, 3.0, 50));
    assert_eq!((alike.start_s, alike.elapsed_s), (0.0, 1.0));
}

#[test]
fn noise_is_no_chain() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut noisy = program();
    noisy.repeat(50, |own, _| {
        own.call(0.1, "TimeStep");
        own.repeat(random.u64(20..40), |own, _| {
            _ = own.uneven([0.5 + random.f64(), 0.5 + random.f64()], "Dot")
        });
    });
    let report = noisy.job().report();
    assert!(report.efficiency.serialisation < 0.9);
    assert!(report.findings.iter().all(|own| own.kind != Serialisation), "{:?}", report.findings);
}

/// As a sparse solver packs many small pieces between its few large fronts.
#[test]
fn bursts_of_calls_between_long_computations_are_no_usual_steps() {
    let has_outliers = |usual_ms| {
        let mut all = program();
        all.repeat(600, |own, step| {
            own.call(if [50, 280, 425].contains(&step) { 2000.0 } else { usual_ms }, "Pack");
        });
        all.job().report().findings.iter().any(|own| own.kind == Outliers)
    };
    assert_eq!([0.005, 0.5].map(has_outliers), [false, true]);
}

/// Each step forks a new thread for 1 ms of work, and every tenth for 21 ms.
#[test]
fn slow_steps_of_threads_that_follow_one_another_are_cut_to_a_usual_one() {
    let (mut main, mut threads) = (script(), Vec::new());
    for step in 1..=100 {
        let (start, length) = (main.now + 0.001, if step % 10 == 5 { 0.021 } else { 0.001 });
        let end = start + length;
        main = main.at(start).fork(step).member(step, 0, 2).end_member(end).leave(end);
        let thread = script().brief().at(start).member(step, 1, 2).work("solve", end);
        threads.push(thread.end_member(end));
    }
    let job = hybrid([Vec::from_iter([main].into_iter().chain(threads))]);
    assert_eq!(job.report().loops[0].steps, 100);
    let predicted_s = job.predict(&[Change::EvenSteps { like: None }]);
    assert!((predicted_s - 0.2).abs() < 1e-6, "{predicted_s}");
}

/// As Meep's: five exchanges in a step, all at the same sites, and completed as the messages arrive.
#[test]
fn bursts_of_posts_are_no_steps() {
    let rank = |me: i32, exchanges: [[u32; 2]; 5]| {
        let (mut random, mut own) = (fastrand::Rng::with_seed(me as u64), script());
        let after = |own: Script, seconds: f64| {
            let now = own.now;
            own.at(now + seconds)
        };
        for (nth, [receives, sends]) in exchanges.into_iter().cycle().take(5 * 200).enumerate() {
            own = own.at((nth + 1) as f64 * 1e-3 + random.f64() * 1e-4);
            // The first step has nothing for its last exchange yet.
            let mut all = Vec::from_iter((0..receives + sends).filter(|_| nth != 4));
            for &id in &all {
                own = match id < receives {
                    true => after(own, 1e-7).irecv(1 - me, 0, id),
                    false => after(own, 1e-7).isend(1 - me, 0, 8, id),
                };
            }
            while !all.is_empty() {
                own = after(own, 1e-6).wait("MPI_Waitsome", &all);
                for id in all.split_off(random.usize(..all.len())) {
                    own = if id < receives { own.arrived(id, 1 - me, 0) } else { own.complete(id) };
                }
                own = after(own, 1e-6).event(Event::Leave);
            }
        }
        own
    };
    let exchanges = [[5, 5], [5, 0], [5, 0], [5, 0], [0, 4]];
    let job = ranks([rank(0, exchanges), rank(1, exchanges.map(|[a, b]| [b, a]))]);
    let main = job.report().loops.remove(0);
    assert_eq!((main.steps, main.only_rank), (200, None));
}

/// As LAMMPS does: one message after another to each neighbour, forward and in reverse. A step that
/// rebuilds the lists has other calls in place of the forward ones, and an empty message is left out.
#[test]
fn exchanges_of_one_message_at_a_time_keep_their_steps() {
    let after = |own: Script, seconds: f64| {
        let now = own.now;
        own.at(now + seconds)
    };
    let swap = |own: Script, part: &str| {
        let posted = after(own, 1e-7).begin_receive(&format!("MPI_Irecv{part}"), 0, 0).request(0);
        let sent = after(posted, 1e-7).begin_send(&format!("MPI_Send{part}"), 0, 0, 8);
        let waiting = after(sent, 1e-7).event(Event::Leave).wait(&format!("MPI_Wait{part}"), &[0]);
        after(waiting.arrived(0, 0, 0), 1e-7).event(Event::Leave)
    };
    for (neighbours, rebuilds, empty_until) in [(4, 5, 0), (4, 10, 60), (2, 20, 360), (6, 5, 200)] {
        let own = (1..=600).fold(script(), |own, step: u64| {
            let part = if step.is_multiple_of(rebuilds) { "Borders" } else { "Forward" };
            let filled = neighbours - u32::from(step <= empty_until);
            let begun = (0..filled).fold(after(own, 1e-5), |own, _| swap(own, part));
            (0..neighbours).fold(after(begun, 1e-3), |own, _| swap(own, "Reverse"))
        });
        assert_eq!(ranks([own]).report().loops[0].steps, 600, "{neighbours}, {rebuilds}");
    }
}

#[test]
fn the_signals_of_a_pool_are_no_steps() {
    let signals = |own: Script| {
        let start = own.now;
        (1..=20).map(|job| start + f64::from(job) * 0.1).fold(own, |own, now| {
            own.at(now).enter("pthread_cond_signal", Role::Management).leave(now + 1e-6)
        })
    };
    let steps =
        |threads: Vec<Script>| hybrid([threads]).report().loops.first().map(|own| own.steps);
    assert_eq!(steps(vec![signals(script())]), Some(20));
    assert_eq!(steps(vec![signals(script().at(3.0))]), None);
    assert_eq!(steps(vec![script(), signals(script().work("serve", 0.1))]), None);
    let python = script().enter("GIL wait", Role::LockWait).leave(0.01);
    assert_eq!(steps(vec![signals(python)]), None);
}

#[test]
fn a_call_that_is_most_of_the_start_up_is_told_once() {
    let kinds = |asleep_s: f64| {
        let begun = script().enter("nanosleep", Role::Sleep).leave(asleep_s).at(3.0);
        let own = (0..100).fold(begun, |own, step| {
            let now = own.now + 0.01;
            own.at(now).barrier(step, now)
        });
        let kinds = ranks([own]).report().findings.into_iter().map(|own| own.kind);
        Vec::from_iter(kinds.filter(|kind| matches!(kind, Blocked | StartUp)))
    };
    assert_eq!(kinds(2.8), [Blocked]);
    assert_eq!(kinds(1.0), [Blocked, StartUp]);
}

#[test]
fn a_halo_exchange_has_its_steps_with_any_number_of_neighbours() {
    for (steps, dimensions) in
        [7, 12, 50, 100, 250].into_iter().flat_map(|n| [(n, 1), (n, 2), (n, 3)])
    {
        let job = Job(tempfile::tempdir().unwrap());
        let stencil =
            weft_synthetic::Job { ranks: 8, steps, dimensions, ..weft_synthetic::Job::RING };
        stencil.write(job.0.path()).unwrap();
        assert_eq!(job.report().loops[0].steps, steps, "{dimensions} dimensions");
    }
}
