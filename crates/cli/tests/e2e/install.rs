//! `weft install`. `scripts/try-packages` tries the packages that are made from it.

use std::fs;

use crate::support::{Run, Sandbox};

#[test]
fn an_installed_prefix_can_be_moved_and_unpacks_nothing() {
    let sandbox = Sandbox::new();
    sandbox.weft(&["install", "first"]).succeed();
    fs::rename(sandbox.path("first"), sandbox.path("moved")).unwrap();
    let manual = fs::read_to_string(sandbox.path("moved/share/man/man1/weft-run.1")).unwrap();
    assert!(manual.contains(r"\-\-counters"));

    let source = "#include <weft.h>\nint main(void) { weft_enter(weft_region(\"whole\")); }";
    fs::write(sandbox.path("app.c"), source).unwrap();
    let script = "
        eval $(modulecmd bash load $PWD/moved/share/modulefiles/weft/*)
        gcc app.c $(pkg-config --cflags --libs weft) -o app
        weft run --no-report -- ./app
        weft report
        . moved/share/bash-completion/completions/weft
        COMP_WORDS=(weft wha) COMP_CWORD=1 && _weft weft wha weft && echo completes $COMPREPLY";
    let mut shell = sandbox.command("bash");
    shell.env_remove("WEFT_HOME").env("XDG_DATA_HOME", sandbox.path("data"));
    let said = shell.args(["-ec", script]).succeed().stdout;
    assert!(said.contains("whole") && said.contains("completes whatif"), "{said}");
    assert!(!sandbox.path("data").exists());
}
