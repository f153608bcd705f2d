//! Functions that need a daemon around them, and `salt-call`.

use crate::support::*;

#[test]
fn a_command_gets_its_options_from_the_command_line() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    for (call, code, expected) in [
        ("cmd.run 'pwd; echo $A; cat' cwd=/ env='{A: b}' stdin=typed", 0, json!("/\nb\ntyped")),
        ("cmd.run 'echo a | tr a b' python_shell=False", 0, json!("a | tr a b")),
        ("cmd.shell 'echo a | tr a b'", 0, json!("b")),
        ("cmd.run_stdout 'echo a; echo b >&2'", 0, json!("a")),
        ("cmd.run_stderr 'echo a; echo b >&2'", 0, json!("b")),
        ("cmd.retcode 'exit 3'", 1, json!(3)),
    ] {
        assert_eq!(top.json(&format!("salt m1 {call}")).exits(code).data(), json!({"m1": expected}), "{call}");
    }
    let all = top.json("salt m1 cmd.run_all 'echo $$; echo b >&2; exit 3'").exits(1).data()["m1"].take();
    assert_eq!(all, json!({"pid": all["pid"], "stdout": all["pid"].to_string(), "stderr": "b", "retcode": 3}));
}

#[test]
fn ending_a_job_ends_its_whole_process_group_and_no_other() {
    let fleet = Fleet::sylvite();
    let (Estate { top, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    let spared = gate.hold(&top, "web2", 1);
    for function in ["kill_job", "term_job"] {
        let before = gate.arrivals().len();
        let jid = top.run(&format!("salt --async web2 cmd.run '{0} & {0}; wait'", gate.command())).ok().jid();
        gate.wait_for(before + 2);
        let found = top.data(&format!("salt web2 saltutil.find_job {jid}"))["web2"].take();
        assert_eq!(pick(&found, &["jid", "fun", "tgt"]), json!({"jid": jid, "fun": "cmd.run", "tgt": "web2"}));

        top.run(&format!("salt web2 saltutil.{function} {jid}")).ok();
        wait_until("the job's processes to end", || !gate.arrivals()[before..].iter().any(|pid| is_running(*pid)));
        wait_eq(|| keys_of(&top.returns_of(&jid)), ["web2"]);
        assert_eq!(top.data(&format!("salt-run jobs.exit_success {jid}")), json!({"web2": false}));
        assert_eq!(top.data(&format!("salt web2 saltutil.find_job {jid}")), json!({"web2": {}}));
    }
    assert_eq!(top.data("salt web2 saltutil.running")["web2"][0]["jid"], spared);
    gate.open();
    wait_eq(|| top.returns_of(&spared), json!({"web2": Gate::OUTPUT}));
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let fleet = Fleet::sylvite();
    let ((top, [_]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let run = top.json(&format!("salt m1 cmd.run '{0} & {0}; wait' timeout=2", gate.command())).exits(1);
    assert!(run.data()["m1"].as_str().is_some_and(|it| it.contains("Timed out after 2 seconds")), "{run}");
    wait_eq(|| gate.arrivals().into_iter().map(is_running).collect::<Vec<_>>(), [false, false]);
}

#[test]
fn a_local_call_needs_no_master_and_no_key() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("solo", "grains: {role: lone}");
    assert_eq!(node.run("salt-call --local test.ping").ok().out, "local:\n    True\n");
    assert_eq!(
        node.data("salt-call --local --id other grains.item id role"),
        json!({"local": {"id": "other", "role": "lone"}})
    );
    assert_eq!(node.data("salt-call --local -g")["local"]["id"], "solo");
    node.run("salt-call --local grains.setval kept 1").ok();
    assert_eq!(node.data("salt-call --local grains.get kept"), json!({"local": 1}));
    node.run("salt-call --local cmd.run 'exit 3'").exits(1);
    node.run("salt-call --local cmd.run 'exit 3' --retcode-passthrough").exits(3);
    node.run("salt-call --local no.such").fails(255, "'no.such' is not available.");
    assert!(!node.has("etc/salt/pki/minion/minion.pem"));

    node.run("salt-call test.ping").fails(1, &format!("127.0.0.1:{}", node.ports().link));
    node.set_options("minion", "file_client: local");
    assert_eq!(node.data("salt-call test.ping"), json!({"local": true}));
}

#[test]
fn every_function_is_documented_with_an_example() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("solo", "file_client: local");
    let [names, docs, specs] = ["list_functions", "doc", "argspec"].map(|it| node.data(&format!("salt-call sys.{it}")));
    assert_eq!(json!(keys_of(&docs["local"])), names["local"]);
    assert_eq!(json!(keys_of(&specs["local"])), names["local"]);
    for (name, doc) in docs["local"].as_object().unwrap() {
        assert!(doc.as_str().is_some_and(|it| it.contains("CLI Example:")), "{name}: {doc}");
    }
}

#[test]
fn a_call_is_recorded_by_the_master_and_leaves_the_daemon_linked() {
    let fleet = Fleet::sylvite();
    let ((top, [minion]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let mut job = top.spawn(&format!("salt m1 {} --out=json", gate.call()));
    gate.wait_for(1);
    assert_eq!(minion.data("salt-call saltutil.running")["local"][0]["fun"], "cmd.run");
    assert_eq!(minion.data("salt-call test.echo mine"), json!({"local": "mine"}));
    assert_eq!(top.returns_of(&top.jobs_of("test.echo")[0]), json!({"m1": "mine"}));
    minion.run("salt-call grains.setval colour red").ok();
    wait_eq(|| top.json("salt -G colour:red test.ping").data(), json!({"m1": true}));
    gate.open();
    assert_eq!(job.wait().ok().data(), json!({"m1": Gate::OUTPUT}));
}

#[test]
fn a_call_does_not_run_until_its_key_is_accepted() {
    let fleet = Fleet::sylvite();
    let (top, node) = (fleet.master("top", "auto_accept: False"), fleet.node("m1"));
    fleet.configure_minion(&node, &top, "");
    node.run("salt-call grains.setval ran yes").fails(1, "salt-key -a m1");
    assert!(!node.has("conf/grains"));
    top.run("salt-key -y -a m1").ok();
    assert_eq!(node.data("salt-call grains.setval ran yes"), json!({"local": {"ran": true}}));
}
