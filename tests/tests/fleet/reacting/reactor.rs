use super::*;

const ECHO: &str = "go:\n  local.test.echo:\n    - tgt: {{ data.id }}\n    - args:\n      - text: {{ data.data.n }}\n";

/// The argument of each `test.echo` in the job cache, oldest first.
fn echoed(master: &Node) -> Vec<Value> {
    let jobs = master.data("salt-run jobs.list_jobs search_function=test.echo");
    keys_of(&jobs).iter().map(|jid| jobs[jid]["Arguments"][0]["text"].clone()).collect()
}

#[test]
fn each_kind_of_reaction_runs_and_records_its_cause() {
    let (fleet, kinds) = (
        Fleet::sylvite(),
        "\
job:\n  local.test.echo:\n    - tgt: db1\n    - args:\n      - text: {{ data.data.text }}\n\
runner:\n  runner.event.send:\n    - args:\n      - tag: app/from-runner\n\
key:\n  wheel.key.delete:\n    - match: hub\n\
here:\n  caller.file.touch:\n    - args: [$HERE/touched]\n",
    );
    let folder = fleet.node("rules");
    let Estate { top, web2, .. } = Estate::start(&fleet, &rules(&folder, &[("app/go", kinds)]));
    let (events, text) = (Events::of(&top), "a\n    - tgt: '*'\nmore:\n  local.test.ping:\n    - tgt: '*'");

    let shown = top.data("sylvite reactor test -c $CONF app/go id=web2 data='{text: hi}'");
    let job = json!({"fun": "local.test.echo", "tgt": "db1", "tgt_type": "glob", "kwarg": {"text": "hi"}, "minions": ["db1"]});
    assert_eq!(shown[0]["reactions"][0], json!({"job": job}));
    top.run("sylvite reactor test -c $CONF app/other").fails(1, "no pattern");
    assert!(top.run("sylvite reactor test -c $CONF app/go").exits(1).out.contains("line 5"));
    assert!(echoed(&top).is_empty() && !folder.has("touched"));

    web2.run_with("salt-call event.send app/go", |command| _ = command.arg(json!({"text": text}).to_string())).ok();
    events.wait_for("app/from-runner");
    wait_until("the caller", || folder.has("touched"));
    assert_eq!(pick(&events.wait_for("salt/key"), &["act", "id"]), json!({"act": "delete", "id": "hub"}));
    let jid = top.jobs_of("test.echo").remove(0);
    wait_eq(|| top.returns_of(&jid), json!({"db1": text}));
    let cause = top.data(&format!("salt-run jobs.list_job {jid}"))["Cause"].take();
    let expected = json!({"tag": "app/go", "id": "web2", "depth": 1, "_stamp": events.wait_for("app/go")["_stamp"]});
    assert_eq!(pick(&cause, &["tag", "id", "depth", "_stamp"]), expected);
}

#[test]
fn a_region_and_a_minion_react_while_cut_off() {
    let fleet = Fleet::sylvite();
    let (nowhere, own) = (fleet.node("nowhere"), fleet.node("own"));
    let east = fleet.syndic("east", &nowhere, &rules(&fleet.node("rules"), &[("app/*", ECHO)]));
    fleet.minion("web", &east, "");
    east.wait_for_minions(&["web"]);
    east.run("salt web event.send app/up n=7").ok();
    wait_eq(|| echoed(&east), [json!(7)]);

    let touch = "go:\n  caller.file.touch:\n    - args:\n      - name: $HERE/{{ data.name }}\n";
    let alone = fleet.minion("alone", &nowhere, &format!("master_type: disable\n{}", rules(&own, &[("app/*", touch)])));
    wait_until("its own reactor", || (alone.run("salt-call event.send app/up name=a").ok(), own.has("a")).1);
}

#[test]
fn limits_hold_and_a_broken_file_harms_only_itself() {
    let (fleet, again) = (Fleet::sylvite(), "go:\n  local.event.send:\n    - tgt: m1\n    - arg: [loop]\n");
    let gate = Gate::new(&fleet);
    let hangs = format!("{{% do salt.cmd.run('{}') %}}", gate.command());
    let files = [
        ("app/*", "go: {{ data.absent }}"),
        ("app/*", &hangs),
        ("app/bounce {debounce: 3600}", ECHO),
        ("app/limited {rate: 2/h}", ECHO),
        ("loop", again),
        ("salt/job/*/ret/m2", "go:\n  local.publish.publish:\n    - tgt: m1\n    - arg: [m2, test.true]\n"),
    ];
    let (top, [_]) = flat(
        &fleet,
        &format!("peer: {{m1: [test.true]}}\nreactor_max_depth: 3\n{}", rules(&fleet.node("rules"), &files)),
    );
    let events = Events::of(&top);
    top.run(&format!("salt m1 {}", burst("app/bounce", 10, 15))).ok();
    top.run(&format!("salt m1 {}", burst("app/limited", 0, 5))).ok();
    assert!(events.wait_for("sylvite/reactor/error")["reason"].as_str().unwrap().contains("absent"));
    assert!(events.wait_for("sylvite/reactor/dropped")["reason"].as_str().unwrap().contains("`rate`"));
    wait_eq(|| echoed(&top), [json!(0), json!(1)]);

    top.run("salt m1 event.send loop").ok();
    assert_eq!(events.wait_for("sylvite/reactor/loop")["tag"], "loop");
    assert_eq!(events.count("loop"), 4);

    fleet.minion("m2", &top, "");
    top.wait_for_minions(&["m2"]);
    let is_reported = |(tag, data): &(String, Value)| tag == "sylvite/reactor/loop" && data["id"] == "m2";
    wait_until("a loop through a peer", || events.until_now().iter().any(is_reported));
    gate.open();
}

#[test]
fn rules_can_be_added_and_deleted_while_it_runs() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    top.write("srv/salt/echo.sls", ECHO);
    let add = "salt-run reactor.add 'app/*' \"[{'salt://echo.sls': {debounce: 0.2}}]\"";
    assert_eq!((top.data(add)["status"].take(), top.data(add)["status"].take()), (json!(true), json!(false)));
    assert_eq!(top.data("salt-run reactor.list"), json!([{"app/*": ["salt://echo.sls"]}]));
    top.run(&format!("salt m1 {}", burst("app/n", 0, 5))).ok();
    wait_eq(|| echoed(&top).pop(), Some(json!(4)));
    top.write("srv/salt/echo.sls", "go:\n  runner.no.such:\n    - text: {{ data.text }}\n");
    top.write("event.json", r#"{"text": "\ud83d\ude00"}"#);
    let shown = top.json("sylvite reactor test -c $CONF app/n --data event.json").exits(1).data()[0].take();
    assert_eq!(shown["reactions"][0]["go"]["kwarg"]["text"], "\u{1f600}");
    assert_eq!(shown["errors"], json!(["'no.such' is not available."]));
    top.run("salt-run reactor.delete 'app/*'").ok();
    assert_eq!(top.data("salt-run reactor.list"), json!([]));
}
