//! State runs as a whole: through tiers, one at a time, followed and summed up.

use crate::support::*;

#[test]
fn a_run_through_tiers_is_grouped_by_what_changed() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, west, .. } = Estate::start(&fleet, "");
    let sls = "always: test.nop\n{% if grains.id.startswith('web') %}\nconf:\n  test.succeed_with_changes:\n    \
               - name: {{ grains.id }}\n{% elif grains.id == 'db1' %}\ndisk: test.fail_without_changes\n{% endif %}";
    for master in [&top, &east, &edge, &west] {
        master.write("srv/salt/top.sls", "base: {'*': [app]}");
        master.write("srv/salt/app.sls", sls);
    }
    let groups = top.json("salt '*' state.apply --group").exits(1).data();
    let groups: Vec<_> = groups.as_array().unwrap().iter().map(|it| json!([it["minions"], it["return"]])).collect();
    let expected = [
        json!([["web1", "web2"], {"Changed": ["test.succeed_with_changes: conf"]}]),
        json!([["hub"], "No changes"]),
        json!([["db1"], {"Failed": ["test.fail_without_changes: disk"]}]),
    ];
    assert_eq!(groups, expected);
    for flag in ["", "--static"] {
        let shown = top.run(&format!("salt web2 state.apply --state-output=terse {flag}")).ok().out;
        assert!(shown.contains("Result: Changed") && shown.contains("Succeeded: 2 (changed=1)"), "{shown}");
    }
}

#[test]
fn one_run_goes_at_a_time_and_is_followed_state_by_state() {
    let fleet = Fleet::sylvite();
    let (top, [minion]) = flat(&fleet, "");
    let gate = Gate::new(&fleet);
    top.write(
        "srv/salt/slow.sls",
        format!("first: test.nop\nsecond:\n  cmd.run:\n    - name: {}\n", json!(gate.command())),
    );
    top.write("srv/salt/quick.sls", "only: test.nop");
    let mut slow = top.spawn("salt m1 state.apply slow --follow");
    slow.wait_for("first");
    assert!(!slow.out().contains("second"));
    for (node, command) in [(&top, "salt m1"), (&minion, "salt-call")] {
        let refused = node.run(&format!("{command} state.apply quick")).exits(1).out;
        assert!(refused.contains("The function \"state.apply\" is running as PID"), "{refused}");
    }
    top.run("salt m1 state.apply quick concurrent=True").ok();
    let mut queued = top.spawn("salt m1 state.apply quick queue=True");
    wait_eq(|| top.data("salt m1 saltutil.running")["m1"].as_array().unwrap().len(), 2);
    gate.open();
    assert!(slow.wait().ok().out.contains("Succeeded: 2 (changed=1)"));
    assert!(queued.wait().ok().out.contains("Succeeded: 1"));
}

#[test]
fn nothing_is_applied_from_a_tree_or_a_pillar_that_does_not_compile() {
    let fleet = Fleet::sylvite();
    let solo = fleet.lone_minion("solo", "");
    solo.write("srv/salt/first.sls", format!("touch {}/ran: cmd.run", solo.root.display()));
    let line = "salt-call --local --retcode-passthrough state.apply first,second";
    for (text, expected) in [
        ("a: test.nop\n\nb: {{ nope }}", "cannot render second.sls\n  --> line 3: b: {{ nope }}"),
        (
            "a: {test.nop: [require: [b]]}\nb: {test.nop: [onchanges: [c]]}\nc: {test.nop: [require: [a]]}",
            "second.sls, line 3",
        ),
        ("{{ salt['state.show_sls']('second') }}", "SLS second does not render to a dictionary"),
        ("a:\n  test.nop: 5", "(second.sls, line 1)"),
        ("extend: {nobody: {test.nop: []}}", "Cannot extend ID 'nobody'"),
    ] {
        solo.write("srv/salt/second.sls", text);
        let shown = solo.run(line).exits(1).out;
        assert!(shown.contains("Data failed to compile:") && shown.contains(expected), "{shown}");
    }
    solo.write("srv/salt/second.sls", "");
    solo.write("srv/pillar/top.sls", "base: {'*': [gone]}");
    assert!(solo.run(line).exits(5).out.contains("Pillar failed to render"));
    assert!(!solo.has("ran"));
    solo.run(&format!("{line} force=True")).ok();
    assert!(solo.has("ran"));
}

#[test]
fn secrets_reach_the_file_and_neither_the_output_nor_the_job_cache() {
    let fleet = Fleet::sylvite();
    let vault = fleet.node("safe").write("secrets.yaml", "db: {password: hunter2-new}");
    let (top, [minion]) = flat(&fleet, &format!("safe: {{driver: yaml, files: [{}]}}", vault.display()));
    top.write("srv/pillar/top.sls", "base: {'*': [db]}");
    top.write("srv/pillar/db.sls", "dsn: app:{{ salt['sdb.get']('sdb://safe/db:password') }}@db");
    let conf = minion.write("db.conf", "dsn = app:hunter2-old@db\n");
    let sls = format!(
        "{}:\n  file.managed:\n    - contents: dsn = {{{{ pillar.dsn }}}}\nsay:\n  cmd.run:\n    - name: echo {{{{ pillar.dsn }}}}\n\
         quiet:\n  cmd.run:\n    - name: echo hunter2-plain\n    - no_log: True\n",
        conf.display()
    );
    top.write("srv/salt/db.sls", sls);
    let shown = top.run("salt m1 state.apply db --follow").ok().out;
    assert!(shown.contains("+dsn = **********") && !shown.contains("hunter2"), "{shown}");
    assert_eq!(minion.read("db.conf"), "dsn = app:hunter2-new@db\n");
    let asked = top.json("salt m1 pillar.items --show-jid --static").ok();
    assert!(asked.out.contains("app:hunter2-new@db"));
    top.run("salt m1 state.show_sls db").ok();
    let jids = keys_of(&top.data("salt-run jobs.list_jobs search_function='[state.*, pillar.*]'"));
    let kept: String = jids.iter().map(|jid| top.data(&format!("salt-run jobs.list_job {jid}")).to_string()).collect();
    assert!(jids.len() == 3 && kept.contains("+dsn = ***"), "{kept}");
    assert!(!kept.contains("hunter2-new") && !kept.contains("hunter2-old"), "{kept}");
}

#[test]
fn a_run_that_is_killed_while_it_renders_gives_up_its_turn() {
    let fleet = Fleet::sylvite();
    let (top, [minion]) = flat(&fleet, "");
    let endless = "{% do salt.log.error('begun') %}{% for a in range(99999) %}{% for b in range(200) %}{% endfor %}{% endfor %}\
                   {% do salt.log.error('rendered') %}";
    top.write("srv/salt/endless.sls", endless);
    top.write("srv/salt/quick.sls", "only: test.nop");
    let jid = top.run("salt m1 state.apply endless --async").ok().jid();
    minion.daemon("salt-minion").wait_for("begun");
    top.run(&format!("salt m1 saltutil.kill_job {jid}")).ok();
    top.run("salt m1 state.apply quick queue=True").ok();
    assert!(!minion.daemon("salt-minion").err().contains("rendered"));
}

#[test]
fn a_secret_from_a_slot_or_a_script_is_masked_and_none_is_logged() {
    let fleet = Fleet::sylvite();
    let solo = fleet.lone_minion("solo", "osenv: {driver: env}");
    solo.write("srv/salt/script", "echo {{ salt['sdb.get']('sdb://osenv/B') }}");
    let sls = "cat: {cmd.run: [stdin: '__slot__:salt:sdb.get(sdb://osenv/A)']}\n\
               salt://script: {cmd.script: [template: jinja]}\n\
               login: {cmd.run: [name: PW=hunter2-c false, no_log: True]}";
    solo.write("srv/salt/a.sls", sls);
    let run = solo.run_with("salt-call --local state.apply a", |it| _ = it.env("A", "hunter2-a").env("B", "hunter2-b"));
    assert!(run.out.contains("Succeeded: 2") && run.err.contains("'PW=' failed"), "{run}");
    assert!(!run.out.contains("hunter2") && !run.err.contains("hunter2"), "{run}");
}
