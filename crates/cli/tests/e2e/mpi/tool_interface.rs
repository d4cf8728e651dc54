//! MPI_T: `weft list mpit`, `--mpit` and `--mpit-set`.

use serde_json::Value;

use crate::support::{Mpi, Output, Run, Sandbox, Trace, calls};

const QUEUE: &str = "pml_ob1_unexpected_msgq_length";

/// An integer control variable that does no harm.
fn harmless_variable(mpi: &Mpi) -> &'static str {
    if mpi.is_open_mpi() { "pml_ob1_free_list_inc" } else { "MPIR_CVAR_BCAST_MIN_PROCS" }
}

fn record(sandbox: &Sandbox, mpi: &Mpi, options: &[&str], case: &[&str]) -> (Output, Trace) {
    eprintln!("{options:?} on {}", mpi.name);
    let program = sandbox.compile_mpi(mpi, "mpi/control.c", &[]);
    let mut command = sandbox.weft(&["run", "--no-report", "-o", "trace"]);
    command.args(options).args(["--", &mpi.launcher, "-n", "2", &program]).args(case);
    (command.envs(mpi.env.iter().cloned()).succeed(), Trace { path: sandbox.path("trace") })
}

fn list(mpi: &Mpi, arguments: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weft(&["list", "mpit", "--mpi", &mpi.cc]);
    command.args(arguments).envs(mpi.env.iter().cloned()).succeed().stdout
}

#[test]
fn lists_and_searches_the_variables() {
    for mpi in Mpi::all() {
        let name = harmless_variable(&mpi);
        let all: Value = serde_json::from_str(&list(&mpi, &["--json"])).unwrap();
        let controls = all["control_variables"].as_array().unwrap();
        let variable = controls.iter().find(|variable| variable["name"] == name).unwrap();
        assert_eq!((&variable["type"], variable["value"].is_i64()), (&"int32".into(), true));
        assert!(all["categories"].to_string().contains(name));
        let found = list(&mpi, &[&name.to_lowercase()]);
        assert!(
            found.contains(&format!("{name} = {}", variable["value"]))
                && found.lines().count() < 30,
            "{found}"
        );
    }
}

#[test]
fn every_variable_can_be_recorded_beside_the_programs_own_use() {
    for mpi in Mpi::all() {
        let (sandbox, name) = (Sandbox::new(), harmless_variable(&mpi));
        let options = ["--mpit", "*", "--mpit-set", &format!("{name}=37")];
        let (output, trace) = record(&sandbox, &mpi, &options, &["tool", name]);
        assert!(output.stdout.contains("value 37"), "{output:?}");
        let report = trace.report();
        let rows =
            report["regions"].as_array().unwrap().iter().filter_map(|row| row["name"].as_str());
        let own: std::collections::BTreeSet<_> =
            rows.filter(|name| name.starts_with("MPI_T_")).collect();
        assert!(own.len() == 8 && own.iter().all(|name| calls(&report, name) == 2), "{own:?}");
        assert_eq!((&report["unmatched_messages"], &report["complete"]), (&0.into(), &true.into()));
        let stored = weft_read::Trace::open(&trace.path).unwrap();
        let setting =
            stored.processes[0].settings.iter().find(|setting| setting.name == name).unwrap();
        assert_eq!((&setting.group[..], &setting.value[..]), ("mpi_t", "37"));
    }
}

#[test]
fn a_planted_backlog_shows_in_the_unexpected_queue() {
    for mpi in Mpi::all().iter().filter(|mpi| mpi.is_open_mpi()) {
        let sandbox = Sandbox::new();
        let (_, trace) =
            record(&sandbox, mpi, &["--mpit", &format!("*_MSGQ_length,{QUEUE}[]")], &["backlog"]);
        let report = trace.report();
        let most = |rank: u64, name: &str| {
            let mut rows = report["counters"].as_array().unwrap().iter();
            rows.find(|row| row["rank"] == rank && row["name"] == name).unwrap()["max"]
                .as_u64()
                .unwrap()
        };
        // The next collective's first message may have joined the queue.
        assert!(
            (500..=502).contains(&most(1, QUEUE)) && most(0, QUEUE) < 3,
            "{}",
            report["counters"]
        );
        assert_eq!(
            (most(1, &format!("{QUEUE}[0]")), most(1, &format!("{QUEUE}[1]"))),
            (most(1, QUEUE), 0)
        );
    }
}

#[test]
fn wrong_names_and_values_are_explained_and_the_run_goes_on() {
    for mpi in Mpi::all() {
        let (sandbox, name) = (Sandbox::new(), harmless_variable(&mpi));
        let (misspelt, mistyped) = (format!("{name}x=1"), format!("{name}=many"));
        let options = [
            "--mpit",
            "pml_ob1_unexpected_queue",
            "--mpit-set",
            &misspelt,
            "--mpit-set",
            &mistyped,
        ];
        let warnings =
            record(&sandbox, &mpi, &options, &["none"]).1.report()["warnings"].to_string();
        assert!(warnings.contains(&format!("Did you mean {name}")), "{warnings}");
        assert!(warnings.contains("'many' is not of its type"), "{warnings}");
        let hint = if mpi.is_open_mpi() { QUEUE } else { "no performance variable" };
        assert!(warnings.contains(hint), "{warnings}");
    }
}
