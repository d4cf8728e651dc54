//! The tables of `docs/format.md` come from those in the code. `UPDATE_DOCS=1` rewrites them.

use std::fmt::Write;
use std::fs;

use weft_format::KINDS;
use weft_format::definition::DEFINITIONS;
use weft_format::event::EVENTS;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/format.md");
const MARKER: &str = "<!-- The rest comes from the tables in crates/format. -->\n";

fn tables() -> Result<String, std::fmt::Error> {
    let mut text = String::from(
        "\n## Events\n\n| Opcode | Name | Timed | Fields | Meaning |\n|---|---|---|---|---|\n",
    );
    for event in EVENTS {
        let fields: Vec<_> =
            event.fields.iter().map(|(name, kind)| format!("`{name}: {kind}`")).collect();
        let (opcode, name, timed) =
            (event.opcode, event.name, if event.timed { "yes" } else { "" });
        writeln!(
            text,
            "| {opcode} | `{name}` | {timed} | {} |{} |",
            fields.join(", "),
            event.meaning
        )?;
    }
    text += "\n## Definitions\n\n| Kind | Field | Meaning |\n|---|---|---|\n";
    for definition in DEFINITIONS {
        writeln!(
            text,
            "| **{} {}** | |{} |",
            definition.number, definition.name, definition.meaning
        )?;
        for (name, kind, meaning) in definition.fields {
            writeln!(text, "| | `{name}: {kind}` |{meaning} |")?;
        }
    }
    text += "\n## Enumerations\n\n| Type | Values |\n|---|---|\n";
    for (name, values) in KINDS {
        let values: Vec<_> =
            values.iter().map(|(number, name)| format!("{number} `{name}`")).collect();
        writeln!(text, "| `{name}` | {} |", values.join(", "))?;
    }
    Ok(text)
}

#[test]
fn the_specification_matches_the_tables() {
    let page = fs::read_to_string(PATH).unwrap();
    let (prose, _) = page.split_once(MARKER).unwrap();
    let wanted = format!("{prose}{MARKER}{}", tables().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == wanted,
        "run 'UPDATE_DOCS=1 cargo test -p weft-format'"
    );
}
