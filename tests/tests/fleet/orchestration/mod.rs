//! Orchestrations through tiers, and the runners and wheel functions that they call.

mod rollouts;

use nix::sys::signal::Signal;

use crate::support::*;

/// The options of a master that serves the files beside this one.
pub fn roots() -> String {
    let here = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet/orchestration");
    format!("id: boss\nfile_roots: {{base: ['{here}/tree']}}\npillar_roots: {{base: ['{here}/pillar']}}\n")
}

/// The result of the state with this id.
#[track_caller]
fn state(returned: &Value, id: &str) -> Value {
    let states = returned["data"]["boss"].as_object().unwrap_or_else(|| panic!("{returned} holds no states"));
    states.values().find(|it| it["__id__"] == id).unwrap_or_else(|| panic!("{id} is not in {returned}")).clone()
}

fn own_tree(top: &Node, name: &str, text: &str) {
    top.write(&format!("srv/salt/{name}.sls"), text);
}

#[test]
fn steps_reach_every_tier_and_name_who_was_silent() {
    let fleet = Fleet::sylvite();
    let estate = Estate::start(&fleet, "id: boss");
    let top = &estate.top;
    own_tree(&estate.edge, "app", "told: {test.succeed_with_changes: [{fire_event: True}]}");
    own_tree(
        top,
        "steps",
        "apply: {salt.state: [{tgt: web2}, {sls: app}]}
some: {salt.function: [{name: test.ping}, {tgt: '*'}, {subset: 2}]}
stops: {salt.function: [{name: test.retcode}, {tgt: '*'}, {batch: 1}, {failhard: True}]}",
    );
    own_tree(
        top,
        "silence",
        "lenient: {salt.function: [{name: test.ping}, {tgt: '*'}]}
strict: {salt.function: [{name: test.ping}, {tgt: '*'}, {expect_minions: True}]}
excused: {salt.function: [{name: test.ping}, {tgt: '*'}, {expect_minions: True}, {fail_minions: [db1]}]}
states: {salt.state: [{tgt: db1}, {sls: app}]}",
    );
    let events = Events::of(&estate.edge);
    let ran = top.json("salt-run state.orch steps").exits(1).data();
    let apply = state(&ran, "apply");
    assert_eq!(apply["comment"], "States ran successfully. Updating web2.");
    let told = events.wait_for(&format!("salt/state_result/{}/web2/told", apply["__jid__"].as_str().unwrap()));
    assert_eq!(told["data"]["ret"]["comment"], "Success!");
    assert_eq!(keys_of(&state(&ran, "some")["changes"]["ret"]).len(), 2);
    assert_eq!(keys_of(&state(&ran, "stops")["changes"]["ret"]), ["db1"]);

    own_tree(&estate.edge, "plain", "a: test.nop");
    top.run("salt web2 state.sls plain state_events=True").ok();
    wait_until("a state's progress", || events.until_now().iter().any(|(tag, _)| tag.ends_with("/prog/web2/0")));

    estate.west.stop("salt-syndic");
    wait_until("west to be down", || !top.json("salt db1 test.ping").answered().contains("db1"));
    let (ran, why) = (top.json("salt-run state.orch silence").exits(1).data(), "[Not connected: syndic west is down]");
    assert_eq!(["lenient", "strict", "excused"].map(|id| state(&ran, id)["result"].clone()), [true, false, true]);
    assert_eq!(state(&ran, "lenient")["warnings"], json!([format!("db1: Minion did not return. {why}")]));
    assert!(state(&ran, "states")["comment"].as_str().unwrap().ends_with(why), "{ran}");
    assert_eq!(top.data("salt-run cache.grains role:db grain")["db1"]["tags"], json!(["blue"]));
    top.run("salt-run cache.clear_all '*'").exits(1);
    top.run("salt '*' mine.send test.echo up").exits(1);
    assert_eq!(top.data("salt-run cache.clear_mine_func hub clear_mine_func_flag=test.echo"), true);
    wait_eq(|| top.data("salt-run mine.get '*' test.echo"), each(&["web1", "web2"], "up"));
    estate.hub.stop("salt-minion");
    wait_until("hub's grains to go", || {
        top.run("salt-run cache.clear_grains hub").ok();
        top.data("salt-run cache.grains hub") == json!({})
    });
    estate.hub.start("salt-minion");
    top.wait_for_minions(&["hub"]);
    let pools = top.data("salt-run survey.diff 'not db1' grains.get role");
    assert_eq!(
        pools[1],
        json!({"pool": ["hub"], "result": "hub", "diff": "--- web1\n+++ hub\n@@ -1 +1 @@\n-web\n+hub\n"})
    );
}

#[test]
fn several_run_at_once_and_one_ends_with_its_command() {
    let fleet = Fleet::sylvite();
    let ((top, _), gate) = (flat::<1>(&fleet, "id: boss"), Gate::new(&fleet));
    let hold = format!("hold: {{salt.function: [{{name: cmd.run}}, {{tgt: m1}}, {{arg: ['{}']}}]}}\n", gate.command());
    own_tree(&top, "held", &(hold + "mark: {file.touch: [{name: '{{ opts.root_dir }}/{{ pillar.mark }}'}]}"));
    own_tree(&top, "waits", "up: {salt.wait_for_event: [{name: 'app/*/up'}, {id_list: [a, b]}, {event_id: host}]}");
    own_tree(
        &top,
        "both",
        "both: {salt.parallel_runners: [{fire_event: ended}, {runners: {
          one: [{name: state.orch}, {kwarg: {mods: held, pillar: {mark: one}}}],
          two: [{name: state.orch}, {arg: [held, 'pillar={mark: two}']}]}}]}
bad: {salt.parallel_runners: [{runners: {test.arg: , test.sleep: [{arg: [x]}]}}]}",
    );
    own_tree(&top, "again", "again: {salt.runner: [{name: state.orch}, {mods: again}]}");
    let events = Events::of(&top);
    let jid = top.run("salt-run --async state.orch held pillar='{mark: kept}'").ok().jid();
    let mut interrupted = top.spawn("salt-run state.orch held pillar='{mark: dropped}'");
    gate.wait_for(2);
    // A test run that was started in the background passes on that SIGINT is to be ignored.
    interrupted.end_with(Signal::SIGTERM);
    let is_its_end = |(tag, data): &(String, Value)| tag.ends_with("/ret") && data["fun"] == "runner.state.orch";
    wait_until("the interrupted one to end", || events.until_now().iter().any(is_its_end));

    let mut waiting = top.spawn("salt-run state.orch waits --out=json");
    wait_until("both events to be heard", || {
        top.run("salt-run event.send app/1/up '{host: [a, c]}'").ok();
        top.run("salt-run event.send app/2/up '{data: {host: b}}'").ok();
        !waiting.is_running()
    });
    assert_eq!(state(&waiting.wait().ok().data(), "up")["changes"]["minions_seen"].as_array().map(Vec::len), Some(2));

    let mut both = top.spawn("salt-run state.orch both --out=json");
    gate.wait_for(4);
    gate.open();
    let ran = both.wait().exits(1).data();
    assert_eq!(keys_of(&state(&ran, "both")["changes"]), ["one", "two"]);
    assert_eq!(state(&ran, "bad")["comment"], "Runner test.sleep failed.");
    assert!(events.until_now().iter().any(|(tag, data)| tag.ends_with("/boss/ended") && data["ret"]["result"] == true));
    assert_eq!(events.wait_for(&format!("salt/run/{jid}/ret"))["success"], true);
    assert_eq!(state(&top.returns_of(&jid)["boss"]["return"], "hold")["changes"]["ret"]["m1"], Gate::OUTPUT);
    assert!(top.has("kept") && !top.has("dropped"));
    assert!(top.run("salt-run state.orch again").exits(1).out.contains("more than 16 deep"));
    top.run("salt-run --async state.orc").fails(1, "'state.orc' is not available");
    assert!(top.run("salt m1 state.single salt.runner test.arg").out.contains("It runs only on a master"));

    own_tree(&top, "long", "then: {salt.runner: [{name: test.sleep}, {s_time: 999}]}");
    let jid = top.run("salt-run --async state.orch long").ok().jid();
    events.wait_for(&format!("salt/run/{jid}/args"));
    top.stop("salt-master");
    top.start("salt-master");
    let cut_short = state(&top.returns_of(&jid)["boss"]["return"], "then");
    assert!(cut_short["changes"]["return"].as_str().unwrap().contains("It was interrupted"), "{cut_short}");
}

#[test]
fn wheel_functions_reach_a_regions_keys_and_store_no_secret() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}id: boss"));
    let east = fleet.syndic("east", &top, "auto_accept: False");
    let (_web, events) = (fleet.minion("web1", &east, ""), Events::of(&top));
    let wheel = |line: &str| top.data(&format!("salt-run salt.cmd saltutil.wheel key.{line}"))["return"].take();
    wait_eq(|| wheel("list pre"), json!({"minions_pre": ["web1"]}));
    assert_eq!(wheel("finger 'web*'"), east.data("salt-key -f web1"));
    assert_eq!(wheel("accept_dict '{minions_pre: [web1]}'"), json!({"minions": ["web1"]}));
    top.wait_for_minions(&["web1"]);

    let pair = wheel("gen_accept seeded");
    let (private, seeded) = (pair["priv"].as_str().unwrap(), fleet.lone_minion("seeded", ""));
    assert_eq!(wheel("print seeded"), json!({"minions": {"seeded": pair["pub"]}}));
    assert_eq!(wheel("gen_accept seeded"), json!({}));
    fleet.configure_minion(&seeded, &top, "");
    seeded.write("etc/salt/pki/minion/minion.pem", private);
    seeded.start("salt-minion");
    top.wait_for_minions(&["seeded"]);

    // A pillar can ask a runner too, and a secret in a step's arguments reaches the minion alone.
    top.write("srv/pillar/top.sls", "base: {'*': [all]}");
    top.write("srv/pillar/all.sls", "asked: {{ salt['saltutil.runner']('test.arg', a=1).kwargs.a }}");
    assert_eq!(top.data("salt seeded pillar.items")["seeded"], json!({"asked": 1}));
    own_tree(
        &top,
        "seed",
        "{% set pair = salt['saltutil.wheel']('key.gen')['return'] %}
send: {salt.function: [{name: file.write}, {tgt: seeded}, {arg: ['{{ opts.root_dir }}/sent', {{ pair.priv | json }}]}]}",
    );
    top.run("salt-run state.orch seed").ok();
    let heard = format!("{:?}", events.until_now());
    assert!(heard.contains("wheel.key.gen_accept") && !heard.contains("PRIVATE"), "{heard}");
    top.stop("salt-master");
    let stored = std::fs::read(top.root.join("var/cache/salt/master/sylvite/master.db")).unwrap();
    assert!(top.read("sent").contains("PRIVATE KEY") && !String::from_utf8_lossy(&stored).contains("PRIVATE KEY"));
}
