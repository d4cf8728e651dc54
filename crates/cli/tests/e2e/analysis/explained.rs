//! What the report says of real programs agrees with itself, and with what they did.

use serde_json::Value;

use super::build;
use crate::support::{Mpi, Run, Sandbox};

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().unwrap().iter()
}

#[test]
fn a_finding_and_its_whatif_give_the_same_percentage() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = build(&sandbox, &mpi, "phases", &[]);
    let trace = sandbox.record_mpi(&mpi, 2, &[&program, "1.8", "0.6", "0.1", "0.1"]).1;
    let report = trace.report();
    let finding = findings(&report).find(|own| own["whatif"][0].is_string()).unwrap();
    let words = finding["whatif"].as_array().unwrap().iter().filter_map(Value::as_str);
    let text = trace.weft(&["whatif"]).args(words).succeed().stdout;
    let gain = &text[text.find("saves ").unwrap() + "saves ".len()..=text.find('%').unwrap()];
    assert!(finding["text"].as_str().unwrap().contains(&format!("{gain})")), "{text}{finding}");
}
