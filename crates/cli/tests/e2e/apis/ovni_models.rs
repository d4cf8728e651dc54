//! ovni's models, on made-up events whose times are known.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use weft_read::ovni::catalogue::{Action, CATALOGUE};

use super::ovni_script::{Thread, import, replay, write_and_import};
use super::{outline, ovni_peers, problems, row, rows};
use crate::support::{Run, Sandbox, calls};

fn ns(seconds: &Value) -> u64 {
    (seconds.as_f64().unwrap() * 1e9).round() as u64
}

fn state_times(report: &Value) -> BTreeMap<String, u64> {
    let rows = rows(report, "regions").iter().filter(|row| row.get("state_s").is_some());
    rows.map(|row| (row["name"].as_str().unwrap().into(), ns(&row["state_s"]))).collect()
}

/// Threads that emit every event, and how long each state is then on top.
fn every_event() -> ([Thread; 2], BTreeMap<String, u64>) {
    let (mut main, mut times) = (Thread::new(100), BTreeMap::<String, u64>::new());
    main.event("OHx", &[0, -1, 0, 0], 10);
    let events: BTreeMap<_, _> =
        CATALOGUE.events.iter().map(|(mcv, entry)| (mcv.0, entry.action)).collect();
    let name = |mcv: &[u8; 3]| String::from_utf8(mcv.into()).unwrap();
    let mut closed = BTreeSet::new();
    for (length, (mcv, action)) in (1000..).zip(&events) {
        match *action {
            Action::Push(state) => {
                let pops = |&(mcv, action): &(_, &Action)| {
                    *action == Action::Pop(state) && closed.insert(mcv)
                };
                let (pop, _) = events.iter().find(pops).unwrap();
                main.events(&name(mcv), length).events(&name(pop), 1);
                *times.entry(CATALOGUE.states[state].name.clone()).or_default() += length;
            }
            Action::Ignore if mcv == b"OHC" => _ = main.event("OHC", &[1, 0, 0], 1),
            Action::Ignore if mcv == b"OCn" => _ = main.event("OCn", &[2], 1),
            Action::Ignore => _ = main.events(&name(mcv), 1),
            _ => {}
        }
    }
    main.events("VPr VPa VPp", 30).events("6Pr 6Pa 6Pp", 40).events("OF[ OF]", 5);
    main.event("OM[", &[7, 0, 1], 70).event("OM]", &[7, 0, 1], 1).event("OM=", &[9, 0, 2], 1);
    main.jumbo("VWC", &123i64.to_le_bytes());

    main.task_type("VYc", 1, "outer").task_type("VYc", 2, "parallel");
    main.event("VTc", &[1, 1], 1).event("VTC", &[2, 2], 1);
    main.event("VTx", &[1, 0], 100).event("VTp", &[1, 0], 5).event("VTx", &[2, 3], 200);
    main.event("VTe", &[2, 3], 5).event("VTr", &[1, 0], 300);
    // A cooling or warming thread shows its subsystem, but not its task.
    main.events("OHc", 11).events("OHp", 5000).events("OHw", 13).events("OHr", 400).event(
        "VTe",
        &[1, 0],
        1,
    );
    main.task_type("6Yc", 1, "six").event("6Tc", &[1, 1], 1).event("6Tx", &[1], 60);
    main.event("6Tp", &[1], 7).event("6Tr", &[1], 6).event("6Te", &[1], 1);
    main.task_type("POc", 1, "loop").task_type("POc", 2, "").event("PPc", &[1, 2], 1);
    main.event("PQx", &[1], 20).event("PPx", &[1], 90).event("PPe", &[1], 2).event("PQe", &[1], 1);

    let mut other = Thread::new(101);
    other.clock = main.clock;
    other.event("OHx", &[-1, -1, 0, 0], 100).events("OHe", 0);
    main.clock += 1;
    main.event("OAs", &[1], 1).event("OAr", &[0, 101], 1).events("OHe", 0);

    let running = main.clock - 1_000_000 - (11 + 5000 + 13) + 100;
    let worked_out = [
        ("nosv resting", 30),
        ("nosv absorbing noise", 30),
        ("nosv progressing", running - 60),
        ("nanos6 resting", 40),
        ("nanos6 absorbing noise", 40),
        ("nanos6 progressing", running - 80),
        ("phase: seven", 70),
        ("outer", 800),
        ("parallel", 200),
        ("nosv task body", 1034),
        ("six", 66),
        ("nanos6 task body", 73),
        ("loop", 22),
        ("(unlabeled task type 2)", 90),
    ];
    times.extend(worked_out.map(|(name, ns)| (name.into(), ns)));
    ([main, other], times)
}

#[test]
fn all_365_events_have_their_effect() {
    let (threads, expected) = every_event();
    let emitted: BTreeSet<_> =
        threads.iter().flat_map(|thread| &thread.events).map(|event| &event.1).collect();
    let of_model = |letter| emitted.iter().filter(|mcv| mcv.starts_with(letter)).count();
    assert_eq!(
        ['O', 'T', 'M', 'V', 'D', '6', 'P', 'K'].map(of_model),
        [18, 24, 98, 72, 16, 67, 68, 2]
    );
    assert_eq!((emitted.len(), CATALOGUE.events.len()), (365, 365));

    let sandbox = Sandbox::new();
    for trace in [write_and_import(&sandbox, "all", &threads), replay(&sandbox, &threads)] {
        let report = trace.report();
        assert_eq!((state_times(&report), problems(&trace)), (expected.clone(), vec![]));
        let outer = row(&report, "regions", "outer");
        assert_eq!(
            (&outer["kind"], &outer["calls"], ns(&outer["inclusive_s"])),
            (&json!("task"), &json!(1), 824)
        );
        let tasks: BTreeSet<_> =
            rows(&report, "tasks").iter().map(|row| row["function"].to_string()).collect();
        assert_eq!(tasks.len(), 4, "{tasks:?}");
        let last = |name| &row(&report, "counters", name)["last"];
        assert_eq!([last("cycles"), last("step")], [123, 9]);
        let moves: Vec<_> =
            outline(&trace).into_iter().filter(|line| line.starts_with("cpu")).collect();
        assert_eq!(moves, ["cpu 10", "cpu 11", "cpu -1", "cpu 10"]);
        ovni_peers::compare_with_emulator(&sandbox, &trace);
    }
}

#[test]
fn an_export_gives_back_the_bytes_that_were_imported() {
    let (sandbox, (mut threads, _)) = (Sandbox::new(), every_event());
    let events = threads.iter_mut().flat_map(|thread| &mut thread.events);
    events.for_each(|event| event.0 -= 1_000_000);
    write_and_import(&sandbox, "all", &threads);
    sandbox.weft(&["export", "all.imported", "--format", "ovni", "-o", "out"]).succeed();
    for thread in &threads {
        let read = |name| {
            fs::read(sandbox.path(format!("out/loom.node.0/proc.100/thread.{}/{name}", thread.tid)))
                .unwrap()
        };
        assert!(read("stream.obs") == thread.bytes());
        assert_eq!(
            serde_json::from_slice::<Value>(&read("stream.json")).unwrap(),
            thread.metadata("node.0")
        );
    }
}

/// Three models push and pop without regard to each other, while the thread is paused now and then.
#[test]
fn random_stacks_stay_well_nested_and_keep_their_times() {
    const STATES: [[(&str, &str); 2]; 3] = [
        [("TLi TLI", "tampi_library_interface"), ("TTw TTW", "tampi_wait_ticket")],
        [("VAp VAP", "nosv_pause"), ("VAs VAS", "nosv_submit")],
        [("DT[ DT]", "nodes taskwait"), ("DC[ DC]", "nodes create task")],
    ];
    let (sandbox, mut seed) = (Sandbox::new(), 1u64);
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    let (mut thread, mut depths) = (Thread::new(100), [0; 3]);
    let mut expected = BTreeMap::<&str, [u64; 3]>::new();
    thread.event("OHx", &[0], 1);
    // Enough for several chunks.
    for _ in 0..120_000 {
        let (model, length) = (random(3) as usize, random(300));
        let pushes = depths[model] == 0 || depths[model] < 5 && random(2) == 0;
        depths[model] -= usize::from(!pushes);
        let (mcvs, name) = STATES[model][depths[model] % 2];
        depths[model] += usize::from(pushes);
        thread.events(if pushes { &mcvs[..3] } else { &mcvs[4..] }, length);
        expected.entry(name).or_default()[0] += u64::from(pushes);
        for (states, &depth) in STATES.iter().zip(&depths).filter(|(_, depth)| **depth > 0) {
            states
                .iter()
                .take(depth)
                .for_each(|state| expected.entry(state.1).or_default()[1] += length);
            expected.entry(states[(depth - 1) % 2].1).or_default()[2] += length;
        }
        if random(50) == 0 {
            thread.events("OHp", 999).events("OHr", 0);
        }
    }
    thread.events("OHe", 0);
    let trace = write_and_import(&sandbox, "random", &[thread]);
    let report = trace.report();
    for (name, expected) in expected {
        let row = row(&report, "regions", name);
        assert_eq!(
            [calls(&report, name), ns(&row["inclusive_s"]), ns(&row["state_s"])],
            expected,
            "{name}"
        );
    }
    assert_eq!(problems(&trace), [""; 0]);
}

#[test]
fn check_names_each_violation_with_thread_time_and_event() {
    type Case = (&'static str, fn(&mut Thread) -> &mut Thread);
    let cases: &[Case] = &[
        ("TLI leaves a state that the thread is not in", |t| t.events("TLI", 1)),
        ("TLI leaves a state that is not the innermost", |t| t.events("TLi TTw TLI", 1)),
        ("TLi enters the state that the thread is in", |t| t.events("TLi TLi", 1)),
        ("TLi needs a running thread", |t| t.events("OHc TLi", 1)),
        ("OHw cannot follow the thread's present state", |t| t.events("OHw", 1)),
        ("Xyz is no event of any model", |t| t.events("Xyz", 1)),
        ("VPp sets the state that is set", |t| t.events("VPp", 1)),
        ("VAp comes between KCO and KCI", |t| t.events("KCO VAp", 1)),
        ("OF] ends a flush that has not begun", |t| t.events("OF]", 1)),
        ("OAs has a payload of the wrong size", |t| t.event("OAs", &[0, 0], 1)),
        ("OAs names a CPU that ovni_add_cpu has not declared", |t| t.event("OAs", &[5], 1)),
        ("OAs puts a second running thread on a CPU", |t| t.event("OAs", &[1], 1)),
        ("OAr moves a thread that has not begun", |t| t.event("OAr", &[0, 555], 1)),
        ("OM= sets a mark that is a stack", |t| t.event("OM=", &[1, 0, 1], 1)),
        ("OM[ is of a mark type that no thread has declared", |t| t.event("OM[", &[1, 0, 9], 1)),
        ("VTc names a task type that has not been declared", |t| t.event("VTc", &[1, 4], 1)),
        ("VTx starts a task that has not been declared", |t| t.event("VTx", &[1, 0], 1)),
        ("VYc declares a task type again", |t| t.task_type("VYc", 1, "a").task_type("VYc", 1, "b")),
        ("VTx starts a task inside one that is not paused", |t| {
            t.task_type("VYc", 1, "a").event("VTc", &[1, 1], 1).event("VTc", &[2, 1], 1);
            t.event("VTx", &[1, 0], 1).event("VTx", &[2, 0], 1)
        }),
    ];
    let sandbox = Sandbox::new();
    for (number, (fault, add)) in cases.iter().enumerate() {
        let [mut bystander, mut culprit] = [100, 101].map(Thread::new);
        bystander.event("OHx", &[1], 9000).events("OHe", 0);
        add(culprit.event("OHx", &[0], 2000));
        let time = culprit.clock - 1 - 1_000_000;
        culprit.events("6W*", 0);
        let trace = write_and_import(&sandbox, &number.to_string(), &[bystander, culprit]);
        let [found, unended] = &problems(&trace)[..] else { panic!("{:?}", problems(&trace)) };
        assert!(
            found.starts_with(&format!("Rank 0, thread 1 (tid 101): the ovni event {fault}")),
            "{found}"
        );
        assert!(found.ends_with(&format!("(count 1, first at 0.{time:09} s).")), "{found}");
        assert!(unended.contains("the thread ends without OHe"), "{unended}");
        assert!(trace.report()["warnings"].to_string().contains(fault));
    }
}

#[test]
fn import_takes_offsets_unsorted_regions_and_crashed_read_only_traces() {
    let sandbox = Sandbox::new();
    let root = sandbox.path("crashed");
    let [mut near, mut far] = [100, 100].map(Thread::new);
    near.event("OHx", &[0], 100).events("TLi", 100).events("TLI OU[", 100);
    (near.clock, far.clock) = (1_000_120, 9_000_000_000);
    near.events("KCO KCI", 30).clock = 1_000_400;
    near.events("OU] OHe", 100);
    far.event("OHx", &[0], 100).events("TTw TQa TQA", 100);
    for (rank, thread, loom) in [(0, &near, "near.0"), (1, &far, "far.0")] {
        let mut metadata = thread.metadata(loom);
        (metadata["ovni"]["rank"], metadata["ovni"]["nranks"]) = (rank.into(), 2.into());
        metadata["ovni"]["finished"] = (1 - rank).into();
        let events = thread.write(&root, loom, &metadata).join("stream.obs");
        fs::write(&events, &thread.bytes()[..thread.bytes().len() - 5 * rank]).unwrap();
        fs::set_permissions(events, fs::Permissions::from_mode(0o444)).unwrap();
    }
    let offsets = "rank host median mean std\r\n0 near 0 0 0\r\n\r\n1 far -8998999950.7 0 0\r\n";
    fs::write(root.join("clock-offsets.txt"), offsets).unwrap();

    let trace = import(&sandbox, "crashed");
    let entered = trace.dump().into_iter().filter(|event| event["event"] == "enter");
    let entered: Value =
        entered.map(|event| json!([event["rank"], event["time_ns"], event["region"]])).collect();
    let expected = json!([
        [0, 100, "tampi_library_interface"],
        [0, 120, "descheduled"],
        [1, 150, "tampi_wait_ticket"],
        [1, 250, "tampi_add_queues"]
    ]);
    assert_eq!(entered, expected);
    let (report, problems) = (trace.report(), problems(&trace).join("\n"));
    assert_eq!(
        (ns(&row(&report, "regions", "descheduled")["state_s"]), &report["complete"]),
        (30, &json!(false))
    );
    assert!(
        problems.contains("stream.obs is cut off after 3 events")
            && !problems.contains("ovni event"),
        "{problems}"
    );

    fs::write(root.join("clock-offsets.txt"), "heading\n0 near 0 0 0\n1 far\n").unwrap();
    let refused = sandbox.weft(&["import", "crashed", "-o", "other"]).finish();
    assert!(refused.stderr.contains("clock-offsets.txt\" is damaged: line 3"), "{refused:?}");
    assert!(!sandbox.path("other").exists());
}
