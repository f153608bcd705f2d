use super::*;

/// `expected` is the value as Python prints it, or the error.
#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(load(text).map_or_else(|error| error.to_string(), |value| value.py_repr()), expected, "{text:?}");
}

#[test]
fn plain_scalars_resolve_as_in_salt() {
    let typed = "yes=True OFF=False ~=None Null=None 16:10=970 -1:00:00=-3600 0644=644 -0644=-420 000=0 0x1F=31 \
        0b101=5 1_000=1000 +7=7 1.=1.0 .5=0.5 1.5e+3=1500.0 1:30.5=90.5 -.inf=-inf .NaN=nan 0_1.5=1.5";
    for (text, expected) in typed.split_whitespace().filter_map(|case| case.split_once('=')) {
        check(text, expected);
    }
    let strings = "y nO None 089 0o17 0X1F 1e3 1.5e3 -.5 +.nan 1:60 0:30 1:2:345 _1 1.2.3 2026-01-31 = é";
    for text in strings.split_whitespace().chain(["9".repeat(40).as_str()]) {
        assert_eq!(resolve_plain(text), text.into());
    }
}

#[test]
fn documents_load() {
    check("", "None");
    check("# only a comment\n", "None");
    check("\u{feff}---\r\nb: '1'  \r\na: [x, 2]\r\n3: |\r\n  p\r\n  q\r\n", r"{'b': '1', 'a': ['x', 2], 3: 'p\nq\n'}");
    check("a: |\n  no final newline", "{'a': 'no final newline'}");
    check("a: |\n  x\n# end", r"{'a': 'x\n'}");
    check("[!!str 1, !!int '2', !!float 3, !!bool yEs, !!binary aGk, ! '4']", "['1', 2, 3.0, True, b'hi', 4]");
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_maps_beat_later() {
    check("- &a {p: 1, q: 2}\n- {z: 0, <<: *a, p: 3}", "[{'p': 1, 'q': 2}, {'q': 2, 'z': 0, 'p': 3}]");
    check("<<: [{p: 1}, {p: 2, q: 2}]", "{'p': 1, 'q': 2}");
    check("'<<': 1", "{'<<': 1}");
}

#[test]
fn brackets_and_quotes_need_no_indentation() {
    check("a: [\n1,\n2\n]\nb: 3", "{'a': [1, 2], 'b': 3}");
    check("g:\n  - {a: 1,\n  b: 2}\n  - |\n    x\n", r"{'g': [{'a': 1, 'b': 2}, 'x\n']}");
    check("g:\r\n  a: 'it''s\r\n  y'\r\n  b: \"\\\"\r\nz\"", r#"{'g': {'a': "it's y", 'b': '" z'}}"#);
    check("a: [\n{b: 1, b: 2}]", "line 2, column 8: the key 'b' is already set on line 2");
}

#[test]
fn errors_say_where_and_why() {
    check("a: 1\nb: 2\na: 3", "line 3, column 1: the key 'a' is already set on line 1");
    check("a: 1\n---\nb: 2", "line 2, column 1: a second document starts here, and only one is allowed");
    check("a: {{ b }}", "line 1, column 5: a map cannot be a key; quote text that starts with `{{`");
    check("a: !vault x", "line 1, column 4: unknown tag; quote text that starts with `!`");
    check("a: !!int x", "line 1, column 4: this is not a valid !!int");
    check("<<: 1", "line 1, column 1: `<<` takes a map or a list of maps");
    check("&a [*a]", "line 1, column 5: this alias is inside the value that it names");
    check("a:\n\tb: 1", "line 2, column 2: a tab cannot indent; use spaces");
    for (text, cause) in [
        ("a: 1\nb: c: d", "quote a value that holds `: `"),
        ("a: 1\nb:2\nc: 3", "`key: value`"),
        ("a:\u{a0}1\nb: 2", "line 1 holds a no-break space"),
        ("a: *.example.com", "quote text that starts with `*`"),
        ("a: 'x\nb: 2", "never closed"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.message.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(load(&nested(100, "")).is_ok());
    check(&nested(101, ""), "line 1, column 101: lists and maps nest more than 100 deep");
    assert!(load(&"- ".repeat(100_000)).is_err());
    let through_alias = format!("- &a {}\n- {}", nested(60, ""), nested(60, "*a"));
    assert!(load(&through_alias).unwrap_err().message.contains("100 deep"));

    let levels = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1));
    let bomb = format!("- &a0 {}\n{}", "x".repeat(10_000), levels.collect::<String>());
    assert_eq!(load(&bomb).unwrap_err().message, "aliases expand to more than 64 MiB");
}

#[test]
fn every_kind_of_reading_again_draws_on_one_budget() {
    let lines = |count| format!("a:\n  b: [\n{}]", "1,\n".repeat(count));
    let signs = |count| format!("\nc: [{}]", "-,".repeat(count));
    assert!(load_word(&lines(8)).is_some() && load_word(&signs(8)).is_some());
    assert!(load(&(lines(16) + &signs(16))).is_ok() && load_word(&(lines(16) + &signs(16))).is_none());
}

#[test]
fn every_key_knows_its_line() {
    let document = Document::parse("# top\na:\n  b:\n    - x\n    - c: 1\n      7: 2\nd: 1\n").unwrap();
    for (path, line) in [("a", 2), ("a.b", 3), ("a.b.0", 4), ("a.b.1.7", 6), ("a.b.9", 3), ("d", 7)] {
        assert_eq!(document.line_of(&path.split('.').collect::<Vec<_>>()), line, "{path}");
    }
}

#[test]
fn file_errors_name_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("grains");
    assert!(read_file(&path).unwrap_err().is_not_found());
    std::fs::write(&path, b"a: 1\nb: caf\xe9\n").unwrap();
    let expected = format!("{}:2:7: this is not UTF-8 text; save the file as UTF-8", path.display());
    assert_eq!(read_file(&path).unwrap_err().to_string(), expected);
    std::fs::File::create(&path).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_eq!(read_file(&path).unwrap_err().message, "it is larger than 16 MiB");
}
