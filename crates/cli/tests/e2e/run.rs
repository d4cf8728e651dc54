//! `weft run` around a command.

use crate::support::{Run, Sandbox};

#[test]
fn output_and_exit_status_are_the_programs() {
    let sandbox = Sandbox::new();
    let output = sandbox.weft(&["run", "--", "sh", "-c", "echo out; exit 3"]).finish();
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(3), "out\n"));
}
