//! Exports of real programs hold what their reports count.

use std::path::Path;

use serde_json::Value;

use super::*;

#[test]
fn a_hybrid_program_reads_back_with_the_totals_of_its_report() {
    let sandbox = Sandbox::new();
    let trace = hybrid(&sandbox, &[]);
    let report = trace.report();
    let [perfetto, otf2, paraver, parquet] = FORMATS.map(|format| {
        let totals = exported(&sandbox, &trace, format, &[]);
        assert_same_regions(&report, &totals, format);
        assert_same_messages(&report, &totals, format);
        totals
    });

    // Three ranks make ten rounds.
    assert_eq!(perfetto["dependences"], 30 * 4);
    for (record, count) in [
        ("MPI_ISEND", 30),
        ("MPI_ISEND_COMPLETE", 30),
        ("MPI_IRECV", 30),
        ("MPI_SEND", 30),
        ("NON_BLOCKING_COLLECTIVE_COMPLETE", 30),
        ("THREAD_FORK", 30),
        ("THREAD_TEAM_END", 30 * 2),
        ("THREAD_TASK_COMPLETE", 30 * 4),
        ("THREAD_RELEASE_LOCK", 30 * 4),
        ("RMA_WIN_CREATE", 3),
        ("RMA_PUT", 3),
        ("RMA_WIN_DESTROY", 3),
        ("IO_OPERATION_COMPLETE", 3),
    ] {
        assert_eq!(otf2["records"][record], count, "{record}");
    }
    assert_eq!(otf2["unmatched"], 0);
    for (number, label) in
        [("50000001:3", "MPI_Isend"), ("50000002:7", "MPI_Bcast"), ("50000004:65", "MPI_Put")]
    {
        assert_eq!(paraver["labels"][number], label);
    }
    assert_eq!(paraver["types"]["60000001"], 30 * 2);
    let waits = reported(&report, "waits", ["rank", "pattern"], "seconds");
    assert_eq!(found(&parquet, "waits", 2), waits);

    trace.weft(&["export", "--format", "parquet"]).arg("-o").arg(sandbox.path("tables")).succeed();
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/parquet.md");
    let output = read_back(&sandbox, "docs", &page).succeed().stdout;
    assert!(output.contains("step") && output.ends_with("5 examples ran\n"), "{output}");
}

#[test]
fn limits_cut_exports_as_they_cut_reports() {
    let sandbox = Sandbox::new();
    let trace = hybrid(&sandbox, &[]);
    let is_step = |e: &&Value| e["rank"] == 0 && e["event"] == "enter" && e["region"] == "step";
    let dump = trace.dump();
    let steps: Vec<_> =
        dump.iter().filter(is_step).map(|e| e["time_ns"].as_u64().unwrap()).collect();
    let [from, to] = [2, 7].map(|step| format!("{}ns", (steps[step] + steps[step + 1]) / 2));
    let limits = ["--from", &from, "--to", &to, "--ranks", "0,2"];
    let report = trace.weft(&["report", "--json"]).args(limits).succeed().stdout;
    let mut report: Value = serde_json::from_str(&report).unwrap();
    report["messages"].as_array_mut().unwrap().retain(|row| row["from"] != 1);
    for format in FORMATS {
        let totals = exported(&sandbox, &trace, format, &limits);
        assert_same_regions(&report, &totals, format);
        match format {
            "parquet" => assert_same_messages(&report, &totals, format),
            _ => assert!(found(&totals, "messages", 2).keys().eq(["0 2", "2 0"]), "{format}"),
        }
    }

    let again = import(&sandbox, &export(&sandbox, &trace, "otf2", &limits)).report();
    assert_eq!((&again["ranks"], &again["unmatched_messages"]), (&2.into(), &0.into()));
}

#[test]
fn a_killed_run_exports_with_its_regions_closed() {
    let sandbox = Sandbox::new();
    let trace = hybrid(&sandbox, &["die"]);
    let report = trace.report();
    assert_eq!(report["complete"], false);
    for format in FORMATS {
        assert_same_regions(&report, &exported(&sandbox, &trace, format, &[]), format);
    }
    let again = import(&sandbox, &export(&sandbox, &trace, "otf2", &[]));
    assert_eq!(again.report()["complete"], false);
}

#[test]
fn a_perfetto_export_is_the_same_on_any_number_of_cores() {
    let (sandbox, ring) = (Sandbox::new(), weft_synthetic::Job::RING);
    weft_synthetic::Job { ranks: 6, steps: 3_000, ..ring }.write(&sandbox.path("trace")).unwrap();
    let [alone, together] = ["1", "6"].map(|threads| {
        let mut export = sandbox.weft(&["export", "--format", "perfetto", "-o", threads, "trace"]);
        export.env("RAYON_NUM_THREADS", threads).succeed();
        std::fs::read(sandbox.path(threads).join("trace.pftrace")).unwrap()
    });
    assert!(alone.len() > 6 << 18 && alone == together, "{} bytes", alone.len());
}
