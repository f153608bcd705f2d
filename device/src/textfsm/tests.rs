use sylvite_common::{Value, yaml};

use super::{Index, Template};

fn run(template: &str, text: &str) -> Result<Value, String> {
    Template::parse(template).and_then(|it| it.run(text)).map(Value::from).map_err(|error| error.to_string())
}

#[test]
fn options_and_actions_shape_the_rows() {
    let check = |values: &str, rules: &str, text: &str, expected: &str| {
        let template = format!("# About\n{values}\n\nStart\n{rules}\n");
        assert_eq!(run(&template, text), Ok(yaml::load(expected).unwrap()), "{template}");
        assert_eq!(run(&format!("\u{feff}{}", template.replace('\n', " \r\n")), text), run(&template, text));
    };
    let (a_b, both) = ("  ^a ${A}\n  ^b $B -> Record", "a x\nb p\nb q\n");
    check("Value A (\\w)\nValue B (\\w)", a_b, both, "[{a: x, b: p}, {a: '', b: q}]");
    check("Value Filldown A (\\w)\nValue B (\\w)", a_b, both, "[{a: x, b: p}, {a: x, b: q}, {a: x, b: ''}]");
    check("Value Filldown A (\\w)\nValue Required B (\\w)", a_b, both, "[{a: x, b: p}, {a: x, b: q}]");
    check("Value Fillup A (\\w)\nValue Required B (\\w)", a_b, "b p\nb q\na x", "[{a: x, b: p}, {a: x, b: q}]");
    check("Value List A (\\w)\nValue B (\\w)", a_b, "a x\na z\nb p\nb q", "[{a: [x, z], b: p}, {a: [], b: q}]");
    check("Value List A ((?P<k>\\w)=(?P<v>\\w))", "  ^${A}", "a=b", "[{a: [{k: a, v: b}]}]");
    check("Value A (\\w)", "  ^a -> Continue.Record\n  ^a ${A}$$", "a x\na zz\na q", "[{a: x}, {a: q}]");
    check("Value Filldown A (\\w)", "  ^a ${A}\n  ^- -> Clearall", "a x\n-", "[]");
    check("Value A (\\w)", "  ^a ${A} -> End", "a x", "[]");
    check("Value A (\\w)", "  ^a ${A} -> EOF", "a x\na z", "[{a: x}]");
    check("Value A (\\w)", "  ^a ${A}\n\nEOF", "a x", "[]");
    check("Value A (\\w)", "  ^go -> Other\n\nOther\n  ^(?!q)${A} -> Record Start", "x\ngo\nq\nz\np", "[{a: z}]");
    check("Value A (.+)", "  ^${A}(?<=[a-z])+", "ab!", "[{a: ab}]");
    check("Value A (\\w)", "  ^x|${A}! -> Record", " z!\rq!", "[{a: q}]");
}

#[test]
fn mistakes_name_their_line() {
    for (template, expected) in [
        ("Value A \\w\n\nStart\n", "line 1: expected `Value"),
        ("Value Sticky A (a)\n\nStart\n", "line 1: \"Sticky\" is not one of"),
        ("Value A (a)\nValue A (b)\n", "line 2: the value A is declared twice"),
        ("Value A (a)\n\nBegin\n", "line 1: there is no state `Start`"),
        ("Value A (a)\n\nStart\n^a\n", "line 4: a rule starts with"),
        ("Value A (a)\n\nStart\n  ^${B}\n", "line 4: `$B` names no value"),
        ("Value A (a)\n\nStart\n  ^(\n", "line 4: `^(?:^()` is not a valid"),
        ("Value A (a)\n\nStart\n  ^a -> Nowhere\n", "line 4: there is no state `Nowhere`"),
        ("Value A (a)\n\nStart\n  ^a -> Continue Start\n", "line 4: `Continue` cannot"),
        ("Value A (a)\n\nStart\n  ^a -> Error \"odd\"\n", "line 4: the rule rejects \"aaaa"),
        ("Value A (a)\n\nStart\n  ^(a|aa)+\\1(?=b)\n", "line 4: the rule backtracks too much"),
    ] {
        let error = run(template, &"a".repeat(60)).unwrap_err();
        assert!(error.starts_with(expected), "{template}: {error}");
    }
}

#[test]
fn an_index_picks_templates_and_joins_their_rows() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("index", "# Ours\nTemplate, Hostname, Platform, Command\n\nmtu:speed, .*, (box|crate), sh[[ow]] po[[rts]]\n");
    write("mtu", "Value Key PORT (\\w)\nValue MTU (\\w+)\n\nStart\n  ^$PORT mtu $MTU -> Record\n");
    write("speed", "Value PORT (\\w)\nValue SPEED (\\w+)\n\nStart\n  ^$PORT speed $SPEED -> Record\n");
    let index = Index::open(&folder.path().join("index")).unwrap();
    let run =
        |platform| index.run(&[("Platform", platform), ("Command", "sho por")], "a mtu big\nb mtu small\nb speed fast");
    let expected = yaml::load("[{port: a, mtu: big, speed: ''}, {port: b, mtu: small, speed: fast}]").unwrap();
    assert_eq!(Value::from(run("box").unwrap()), expected);
    assert!(run("other").unwrap_err().ends_with("no template for Platform \"other\" and Command \"sho por\""));
}
