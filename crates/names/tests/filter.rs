//! Filter files, against hand-worked answers.

use weft_names::filter::{CallPath, Filter, Treatment};

fn limits<const N: usize>(text: &str, rank: u32, names: [&str; N]) -> [Option<u64>; N] {
    let filter = Filter::parse(text, rank).unwrap();
    names.map(|name| filter.treatment(name.as_bytes(), b"Application").limit)
}

#[test]
fn the_most_specific_rule_holds_in_any_order() {
    let mut rules = ["exclude *", "include solve*", "exclude solve_tiny", "include a::operator[]"];
    for _ in 0..rules.len() {
        let names = ["main", "solve_all", "solve_tiny", "a::operator[]"];
        assert_eq!(limits(&rules.join("\n"), 0, names), [Some(0), None, Some(0), None]);
        rules.rotate_left(1);
    }
    assert_eq!(limits("include f\nexclude f", 0, ["f"]), [Some(0)]);
    assert_eq!(limits("exclude f*\ninclude f", 0, ["f", "ff", "g"]), [None, Some(0), None]);
    assert_eq!(limits("include f", 0, ["f", "g"]), [None, Some(0)]);
    assert_eq!(limits("# nothing", 0, ["f"]), [None]);
}

#[test]
fn files_are_read_as_people_save_them() {
    for end in ["\n", "\r\n", "\r"] {
        for rules in [
            [
                "# why",
                "",
                "  EXCLUDE\t\"a b\"  # because",
                "exclude {lambda#1}",
                "exclude operator--",
            ],
            ["# why", "", "a b ;\t{lambda#1}; -- 0  # because", "operator-- -- 0", "c---1"],
        ] {
            let text = format!("\u{feff}{}", rules.join(end));
            let names = ["a b", "{lambda#1}", "operator--", "c"];
            assert_eq!(limits(&text, 0, names), [Some(0), Some(0), Some(0), None], "{text:?}");
        }
    }
}

#[test]
fn vampirtrace_rules_hold_in_order_and_by_rank() {
    let text = "add;sub* -- 10\nsub2 -- 0\n@ 1, 3 - 5\nmul -- 0\n@ 4 -- off\n@ 0;1\n* -- 7";
    let names = ["add", "sub2", "mul", "div"];
    assert_eq!(limits(text, 0, names), [Some(10), Some(10), Some(7), Some(7)]);
    assert_eq!(limits(text, 3, names), [Some(10), Some(10), Some(0), None]);
    assert_eq!([3, 4].map(|rank| Filter::parse(text, rank).unwrap().is_off), [false, true]);

    let filter = Filter::parse("Phys* -- 2 g s:2-3 R\nmain;f -- 1 C", 0).unwrap();
    let expected =
        Treatment { limit: Some(2), depths: 2..=3, with_callees: true, is_wanted: false };
    assert_eq!(filter.treatment(b"f", b"Physics"), expected);
    assert_eq!(filter.treatment(b"Physics", b"Application"), Treatment::ALL);
    let names = vec!["main".into(), "f".into()];
    assert_eq!(filter.call_paths, [CallPath { names, limit: Some(1) }]);
}

#[test]
fn an_error_names_its_line_and_cause() {
    for (first, second, cause) in [
        ("include a", "drop b", "is no rule"),
        ("include a", "exclude", "pattern is missing"),
        ("a -- 1", "b", "has no limit"),
        ("a -- 1", "b -- many", "\"many\" is no limit"),
        ("a -- 1", "b -- -2", "\"-2\" is no limit"),
        ("a -- 1", "b -- 1 S:3-2", "is no flag"),
        ("a -- 1", "b;c -- 1 C G", "cannot be combined"),
        ("a -- 1", "b*;c -- 1 C", "cannot have globs"),
        ("a -- 1", "@ 3 - x", "no rank or range"),
        ("@ 9", "-- 1", "pattern is missing"),
        ("a -- 1", "@ 3 -- on", "cannot follow ranks"),
        ("a -- 1", &format!("{} -- 1", "b".repeat(4097)), "over 4096 bytes"),
        ("@ 9", &format!("{} -- 1", "b;".repeat(100_000)), "over 100000 patterns"),
        ("include a", &"é".repeat(9999), "is no rule"),
    ] {
        let error = Filter::parse(&format!("{first}\r\n\r\n{second}"), 0).unwrap_err();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
        assert!(error.len() < 300);
    }
}
