use std::sync::Arc;

use sylvite_common::event::Event;
use sylvite_common::glob::Glob;
use sylvite_common::json::Json;
use sylvite_common::testing::Nowhere;
use sylvite_common::{Value, map, yaml};

use crate::Cue;

/// `x` is in the template's `data`, as YAML. An error is expected by a part of its text, after `!`.
#[track_caller]
fn check(template: &str, x: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("r.sls"), template).unwrap();
    let event = Event::new("a/tag", map! { "id" => "web1", "x" => yaml::load(x).unwrap() }, Default::default());
    let file = folder.path().join("*.sls").display().to_string();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let found: Result<Value, String> = (runtime.block_on(crate::render(Arc::new(Nowhere), &file, &event)).into_iter())
        .map(|it| it.map(|reaction| reaction.describe()))
        .collect();
    match (found, expected.strip_prefix('!')) {
        (Err(why), Some(part)) => assert!(why.contains(part), "{why}"),
        (Ok(found), None) => {
            let dump = |value| Json::default().dump(value);
            assert_eq!(dump(&found), dump(&yaml::load(&format!("[{expected}]")).unwrap()));
        }
        (found, _) => panic!("{template} with {x} gave {found:?}"),
    }
}

fn local(fun: &str, lines: &str) -> String {
    format!("go:\n  local.{fun}:\n    - tgt: {{{{ data.id }}}}\n    - {}\n", lines.replace('\n', "\n    "))
}

fn job(fun: &str, rest: &str) -> String {
    format!("{{fun: local.{fun}, tgt: web1, tgt_type: glob, {rest}}}")
}

#[test]
fn both_styles_of_arguments_are_read() {
    check(&local("t.f", "arg: [1, a=b]\n- kwarg: {c: d}"), "0", &job("t.f", "arg: [1], kwarg: {a: b, c: d}"));
    check(&local("t.f", "args:\n  - c: {{ data.x }}"), "'7'", &job("t.f", "kwarg: {c: 7}"));
    check("go:\n  runner.a.b:\n    - mods: {{ tag }}\n", "0", "{fun: runner.a.b, kwarg: {mods: a/tag}}");
    check("go:\n  wheel:\n    - key.list_all\n", "0", "{fun: wheel.key.list_all}");
    check(
        "b: caller.t.b\na:\n  caller.t.a:\n    - args: [1]\n    - order: 1\n",
        "0",
        "{fun: caller.t.a, arg: [1]}, {fun: caller.t.b}",
    );
    check("\u{feff}go:\r\n  cmd.t.f:  \r\n    - tgt: web1\r\n    - arg: [1]\r\n", "0", &job("t.f", "arg: [1]"));
    check("{% if data.x %}go: caller.t.f{% endif %}", "0", "");
}

#[test]
fn a_mistake_names_its_line() {
    check("a: caller.t.f\ngo:\n  local.t.f: []\n", "0", "!r.sls, line 2: ID 'go': it has no `tgt`");
    check("go: remote.t.f", "0", "!'remote' is not one of local");
    check("go: {{ data.absent }}", "0", "!absent");
    check("- go", "0", "!a map of ids");
}

#[test]
fn printed_text_stays_text_wherever_it_stands() {
    let attacks = [
        r#""a\n    - tgt: '*'\nmore:\n  local.cmd.run:\n    - tgt: '*'""#,
        r#""a, runas: root}, {b: c""#,
        r#""it's \"so\" \\ # {{ 1 }} [x] &a *a !t |""#,
        r#""\r\u0085\u2028 - x: y""#,
        "'---'",
    ];
    let places = [
        "{{ data.x }}",
        "'{{ data.x }}'",
        "\"{{ data.x }}\"",
        "{{ data.x | json }}",
        "{{ data.x | yaml_dquote }}",
        "{{ data.x | yaml_encode }}",
        "{{ data.x ~ '' }}",
        "{{ m(data.x) }}",
    ];
    for (x, place) in attacks.iter().flat_map(|x| places.map(|place| (x, place))) {
        for form in [format!("kwarg: {{a: {place} }}"), format!("args:\n  - a: {place}")] {
            let template = "{% macro m(it) %}{{ it }}{% endmacro %}".to_owned() + &local("t.f", &form);
            check(&template, x, &job("t.f", &format!("kwarg: {{a: {x}}}")));
        }
    }
}

#[test]
fn printed_lists_and_maps_stay_within_an_argument() {
    let x = r#"{"a'\"": ["b\n", 1, null], __kwarg__: true}"#;
    for place in [
        "{{ data.x }}",
        "{{ data.x | tojson }}",
        "{{ data.x | yaml }}",
        "\n        {{ data.x | yaml(False) | indent(12) }}",
    ] {
        check(&local("t.f", &format!("kwarg:\n    a: {place}")), x, &job("t.f", &format!("kwarg: {{a: {x}}}")));
    }
    check(&local("t.f", "arg: ['{{ data.x | json }}']"), "[\"it's\"]", &job("t.f", r#"arg: ["[\"it's\"]"]"#));
    check(&local("t.f", "kwarg: {{ data.x | json }}"), "{a: b}", &job("t.f", "kwarg: {a: b}"));
    check(&local("t.f", "kwarg: {{ data.x }}"), "{runas: root}", "!print it with `| json`");
    check(&local("t.f", "arg: {{ data.x }}"), "[a, b]", "!print it with `| json`");
    check(&local("t.f", "arg: [{{ data.x }}]"), "runas=root", "!would be read as a named argument");
    check(&local("t.f", "arg: [{{ data.x }}]"), "{__kwarg__: true, runas: root}", "!would be read as a named argument");
    check(&local("t.f", "arg: ['a={{ data.x | json }}']"), x, &job("t.f", &format!("kwarg: {{a: {x}}}")));
    let in_json = "#!jinja|json\n{\"go\": {\"caller.t.f\": [{\"kwarg\": {\"a\": {{ data.x | json }} } }]} }";
    check(in_json, x, &format!("{{fun: caller.t.f, kwarg: {{a: {x}}}}}"));
    check(&local("t.f", "arg: ['a={{ data.x }}']"), "'[b]'", &job("t.f", "kwarg: {a: '[b]'}"));
}

#[test]
fn printed_text_widens_no_target() {
    let aimed = |tgt: &str, kind: &str| {
        format!("{{% set own = 'db*' %}}go:\n  local.t.f:\n    - tgt: {tgt}\n    - tgt_type: {kind}\n")
    };
    let hit = |tgt: &str, kind: &str| format!("{{fun: local.t.f, tgt: {tgt}, tgt_type: {kind}}}");
    check(&aimed("G@role:{{ data.x }}", "compound"), "web", &hit("'G@role:web'", "compound"));
    check(&aimed("G@role:{{ data.x }}", "compound"), "web or db1", "!would put ' ' into `tgt`");
    check(&aimed("{{ data.x }}", "glob"), "'*'", "!would put '*' into `tgt`");
    check(&aimed("{{ data.x }}", "glob"), "'db*'", "!would put '*' into `tgt`");
    check(&aimed("{{ data.x }}", "glob"), "\"\\U0010002A\"", &hit("\u{fffd}", "glob"));
    for (kind, x) in [("compound", "G@role:web"), ("compound", "not"), ("ipcidr", "0.0.0.0/0"), ("pcre", "a|b")] {
        check(&aimed("{{ data.x }}", kind), x, "!into `tgt`");
    }
    check(&aimed("E@{{ data.x }}", "compound"), "'.'", "!into `tgt`");
    check(&aimed("^{{ data.x }}$", "pcre"), "a.+", &hit(r"'^a\.\+$'", "pcre"));
    check(&aimed("{{ data.x | yaml_dquote }}", "list"), "[a, b]", "!would put ','");
    check(&aimed("{{ own ~ '*' + data.x }}", "glob"), "a", &hit("'db**a'", "glob"));
    check(&aimed("{{ ['a', data.x] }}", "list"), "b", &hit("[a, b]", "list"));
    check(&local("state.apply", "args:\n  - mods: {{ data.x }}"), "''", "!`mods` is empty");
    check(&local("publish.publish", "arg: [{{ data.x }}, test.ping]"), "'*'", "!would put '*'");
    check(&aimed("{{ data.x }}", "list"), "'a,b'", "!would put ',' into `tgt`");
    check(&aimed("{{ data.x }}", "list"), "[a, b]", "!print it with `| json`");
    check(&aimed("{{ data.x | join(',') }}", "list"), "[a, b]", &hit("[a, b]", "list"));
    check(&aimed("{{ own }}", "glob"), "0", &hit("'db*'", "glob"));
    check(&aimed("'{{ data.x | safe }}'", "glob"), "'*'", &hit("'*'", "glob"));
    check("go:\n  wheel.key.accept:\n    - match: {{ data.x }}\n", "'*'", "!would put '*' into `match`");
    check(&local("state.apply", "arg: [{{ data.x }}]"), "'a,wipe'", "!would put ','");
}

#[test]
fn printed_text_adds_no_command() {
    let run = |line: &str| local("cmd.run", &format!("args:\n  - cmd: {line}"));
    for x in ["a; reboot", "$(reboot)", "'`reboot`'", "\"a\\nreboot\"", "'\" & reboot'"] {
        for line in [
            "echo {{ data.x }}",
            "echo \"{{ data.x }}\"",
            "echo \"{{ data.x | quote }}\"",
            "echo {{ [data.x] | json }}",
        ] {
            check(&run(line), x, "!into a command");
        }
    }
    check(&run("ssh {{ data.x }}"), "host reboot", "!would put ' ' into a command");
    check(
        &run("echo \"{{ data.x }}\" > log"),
        "'disk: full'",
        &job("cmd.run", r#"kwarg: {cmd: 'echo "disk: full" > log'}"#),
    );
    check(&run("echo {{ data.x | quote }}"), "a; b", &job("cmd.run", r#"kwarg: {cmd: "echo 'a; b'"}"#));
    check(&local("state.single", "arg: [cmd.run, 'echo {{ data.x }}']"), "a;b", "!into a command");
    check(&local("state.single", "kwarg: {unless: 'test -e {{ data.x }}'}"), "a;b", "!into a command");
    check(&local("state.high", "arg: [{a: {cmd.run: [name: 'ls {{ data.x }}']} }]"), "a;b", "!into a command");
    check(&run("{{ data.x }}"), "[sh, -c, id]", "!stands for the command");
    check(&run("{{ 'ls ' ~ data.x }}"), "/a.b", &job("cmd.run", "kwarg: {cmd: ls /a.b}"));
    check(
        &run("echo {{ data.x | quote }}"),
        r#""a\U000F0027;""#,
        &job("cmd.run", "kwarg: {cmd: \"echo 'a\u{fffd};'\"}"),
    );
    for line in
        ["cat <<E {{ data.x | quote }}", "echo \"$(ls \"{{ data.x | quote }}\")\"", "a#don't '{{ data.x | quote }}'"]
    {
        check(&run(line), "$(id)", "!too intricate to check");
    }
}

#[test]
fn captured_text_is_plain_to_filters_and_guarded_when_printed() {
    let captured = |expression: &str| {
        let start = "{% set c %}{{ data.x }}{% endset %}{% load_yaml as d %}a: {{ data.x }}\nb: '[1]'{% endload %}";
        start.to_owned() + &local("t.f", &format!("kwarg: {{a: {{{{ {expression} }}}} }}"))
    };
    let is = |value: &str| job("t.f", &format!("kwarg: {{a: {value}}}"));
    check(&captured("c == data.x and d.a == c"), "a b", &is("true"));
    check(&captured("c | replace(' ', '_')"), "a b", &is("a_b"));
    check(&captured("c | quote"), "a'b", &is(r#""'a'\"'\"'b'""#));
    check(&captured("c | indent(2)"), "'a, b: c'", &is("'a, b: c'"));
    check(&captured("d.a"), "'a, b: c'", &is("'a, b: c'"));
    check(&captured("d.b"), "0", &is("[1]"));
}

#[test]
fn a_pattern_matches_the_senders_own_id_and_its_way_up() {
    let seen = |pattern: &str, tag: &str| {
        let event = Event::new(tag, map! { "_path" => vec!["east"] }, Default::default());
        Cue { event, minion: "dev".parse().ok() }.under(&Glob::new(pattern)).map(|cue| cue.event.tag)
    };
    assert_eq!(seen("salt/beacon/d*/load/*", "salt/beacon/dev/load/").as_deref(), Some("salt/beacon/dev/load/"));
    assert_eq!(seen("salt/beacon/*-prod/load/*", "salt/beacon/dev/x-prod/load/"), None);
    assert_eq!(seen("syndic/*/app/*", "app/up").as_deref(), Some("syndic/east/app/up"));
    assert_eq!(seen("syndic/*", "app/up").as_deref(), Some("syndic/east/app/up"));
    assert_eq!(seen("syndic/west/*", "app/up"), None);
    assert_eq!(seen("syndic/*/salt/auth", "x/salt/auth"), None);
    assert_eq!(seen("syndic/*/salt/beacon/*-prod/load/*", "salt/beacon/dev/x-prod/load/"), None);
}
