//! `sylvite lint`.

use crate::support::*;

#[test]
fn it_compiles_for_given_grains_and_pillar_and_applies_nothing() {
    let fleet = Fleet::sylvite();
    let ci = fleet.node("ci");
    let made = ci.root.join("made");
    ci.write("salt/top.sls", "base:\n  'G@os:Plan9 and web*': [app]\n");
    let app = format!("{}:\n  file.managed:\n    - source: salt://app.conf\n    - template: jinja\n", made.display());
    ci.write("salt/app.sls", format!("\u{feff}{app}").replace('\n', "\r\n"));
    ci.write("salt/app.conf", "user = {{ pillar.user }}\nport = {{ pillar.port }}\n");
    ci.write("pillar/top.sls", "base: {'*': [all]}");
    ci.write("pillar/all.sls", "user: {{ grains.os }}");
    ci.write("grains.yaml", "os: Plan9\r\n");
    let line = "sylvite lint --file-root salt --pillar-root pillar --id web1 --grains grains.yaml";
    assert_eq!(ci.run(&format!("{line} --pillar '{{port: 1}}'")).ok().out, "1 state, 0 errors, 0 warnings\n");
    assert!(!made.exists());
    let undefined = ci.run(line).exits(1).out;
    assert!(undefined.contains("(app.sls, line 1): cannot render app.conf\n  --> line 2: port = "), "{undefined}");
    ci.run(&format!("{line} --no-sources")).ok();
    assert!(ci.run(&format!("{line} --id db1")).exits(1).out.contains("no top file gives this minion any state"));
    ci.write("pillar/all.sls", "a: 1\nb: [");
    assert!(ci.run(line).exits(1).out.contains("cannot render all.sls"));
    ci.run("sylvite lint --file-root nowhere").fails(64, "nowhere is not a folder");
    ci.run("sylvite lint --grains '{a'").fails(64, "--grains");
}

#[test]
fn with_no_top_file_it_names_the_mistake_in_each_file() {
    let fleet = Fleet::sylvite();
    let ci = fleet.node("ci");
    let cases = [
        (
            "argument",
            "\na:\n  cmd.run:\n    - runas_password: x",
            "'runas_password' of cmd.run is not supported by Sylvite (argument.sls, line 2)",
        ),
        ("bomb", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "cannot render bomb.sls"),
        ("cycle", "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [a]]}", "cycle.sls, line 2"),
        (
            "duplicate",
            "a: test.nop\n{% if true %}\na: test.nop\n{% endif %}",
            "cannot render duplicate.sls\n  --> line 3",
        ),
        ("include", "include:\n  - nowhere", "(include.sls, line 2)"),
        ("lost", "a: {test.nop: [require: [pkg: b]]}", "its require names no state: pkg: b (lost.sls, line 1)"),
        ("source", "/a: {file.managed: [source: salt://gone]}", "Source file salt://gone not found"),
        ("state", "a: file.manged", "there is no state file.manged (state.sls, line 1)"),
    ];
    cases.iter().for_each(|(name, text, _)| _ = ci.write(&format!("salt/{name}.sls"), text));
    ci.write("salt/sound.sls", "a: test.nop");
    let found = ci.run("sylvite lint --file-root salt --json").exits(1).data();
    let errors: Vec<_> = found["errors"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    assert_eq!(errors.len(), cases.len(), "{errors:#?}");
    for (error, (_, _, expected)) in errors.iter().zip(cases) {
        assert!(error.contains(expected), "{error}");
    }
    ci.run("sylvite lint --file-root salt --each 'sound*'").ok();
}
