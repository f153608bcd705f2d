//! Jobs that nodes start by themselves. What depends on the clock is tested in the `schedule` crate.

use crate::support::*;

/// The return events of one scheduled job.
pub fn runs_of(events: &Events, name: &str) -> Vec<Value> {
    let is_return = |tag: &str| tag.starts_with("salt/job/") || tag == "__schedule_return";
    events
        .until_now()
        .into_iter()
        .filter(|(tag, data)| is_return(tag) && data["schedule"] == name)
        .map(|it| it.1)
        .collect()
}

#[track_caller]
pub fn first_run(events: &Events, name: &str) -> Value {
    retry(PATIENCE, || runs_of(events, name).into_iter().next().ok_or_else(|| format!("a run of {name}")))
}

fn call(node: &Node, line: &str) -> Value {
    node.json(&format!("salt-call --local {line}")).data()["local"].take()
}

#[test]
fn runs_without_a_master_reach_every_tier_once() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let (events, east) = (Events::of(&top), fleet.syndic("east", &top, ""));
    let (relay, tally) = (Relay::to(&east), fleet.node("tally"));
    let file = tally.write("runs", "");
    relay.cut();
    let schedule = format!(
        "scheduler_before_connect: True\nschedule:
  tick: {{function: cmd.run, args: ['echo x >> {}'], seconds: 1, metadata: {{team: a}}}}
  quiet: {{function: test.ping, seconds: 1, return_job: False}}
  bad: {{function: test.ping, seconds: 1, returner: mysql}}",
        file.display()
    );
    let minion = fleet.minion("m1", &relay, &schedule);
    wait_until("two runs", || tally.read("runs").lines().count() >= 2);
    assert_eq!(call(&minion, "schedule.disable")["result"], true);
    wait_eq(|| call(&minion, "saltutil.running"), json!([]));
    assert!(call(&minion, "schedule.job_status bad")["_error"].as_str().unwrap().contains("`returner`"));
    minion.stop("salt-minion");

    relay.heal();
    minion.start("salt-minion");
    let runs = tally.read("runs").lines().count();
    wait_eq(|| runs_of(&events, "tick").len(), runs);
    assert_eq!((top.jobs_of("cmd.run").len(), east.jobs_of("cmd.run")), (runs, top.jobs_of("cmd.run")));
    let first = first_run(&events, "tick");
    assert_eq!(top.returns_of(first["jid"].as_str().unwrap()), json!({"m1": ""}));
    assert_eq!((&first["metadata"]["team"], runs_of(&events, "quiet").len()), (&json!("a"), 0));
    assert_eq!(call(&minion, "schedule.is_enabled"), false);
}

#[test]
fn a_scheduled_job_is_a_job_like_any_other() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", "peer: {m1: [schedule.add]}"), Gate::new(&fleet));
    let held =
        format!("schedule: {{held: {{function: cmd.run, args: ['{}'], days: 9, run_on_start: True}}}}", gate.command());
    top.write("srv/pillar/top.sls", "base: {m1: [jobs]}");
    top.write("srv/pillar/jobs.sls", &held);
    let (events, minion) = (Events::of(&top), fleet.minion("m1", &top, ""));
    fleet.minion("m2", &top, "");
    gate.wait_for(1);
    let ask = |line: &str| top.json(&format!("salt m1 {line}")).data()["m1"].take();
    let running = ask("saltutil.running")[0].take();
    assert_eq!(running["schedule"], "held");
    assert!(ask("schedule.run_job held")["comment"].as_str().unwrap().contains("maxrunning"));
    assert!(ask("schedule.delete held")["comment"].as_str().unwrap().contains("from the pillar"));
    ask(&format!("saltutil.kill_job {}", running["jid"].as_str().unwrap()));
    assert_eq!(pick(&first_run(&events, "held"), &["jid", "retcode"]), json!({"jid": running["jid"], "retcode": 137}));

    top.wait_for_minions(&["m1", "m2"]);
    ask("schedule.add echo function=test.echo job_args='[hi]' days=3");
    assert_eq!(ask("schedule.copy echo m2")["minions"], json!(["m2"]));
    assert_eq!(top.data("salt m2 schedule.is_enabled echo")["m2"], ask("schedule.is_enabled echo"));

    // Neither a pillar that fails to render nor a restart loses a job's place.
    let next = || ["held", "echo"].map(|name| call(&minion, &format!("schedule.show_next_fire_time {name}")));
    let before = next();
    assert!(before.iter().all(|it| it["next_fire_time"].is_string()));
    top.write("srv/pillar/jobs.sls", "{{ broken");
    ask("saltutil.refresh_pillar");
    assert_eq!(next(), before);
    minion.kill("salt-minion");
    top.write("srv/pillar/jobs.sls", format!("{held}\nminion_blackout: True"));
    minion.start("salt-minion");
    wait_eq(next, before.clone());
    wait_eq(|| runs_of(&events, "held").len(), 2);
    assert!(runs_of(&events, "held")[1]["return"].as_str().unwrap().contains("blackout"));
    assert_eq!(gate.arrivals().len(), 1);
}

#[test]
fn with_no_minion_running_the_saved_file_is_changed() {
    let fleet = Fleet::sylvite();
    let node = &fleet.lone_minion("m1", "");
    let of_salt = "\u{feff}schedule:\r\n  __mine_interval: {function: mine.update, minutes: 60}\r\n  \
        old: {function: test.ping, hours: 1, name: old, run: true, splay: null}  \r\n";
    node.write("conf/minion.d/_schedule.conf", of_salt);
    let present = "state.single schedule.present new function=test.ping when=5pm";
    let changes = |line: &str| call(node, line).as_object().unwrap().values().next().unwrap()["changes"].clone();
    assert_eq!(
        [format!("{present} test=True"), present.into()].map(|it| changes(&it)),
        [0; 2].map(|_| json!({"new": "added"}))
    );
    assert_eq!(changes(present), json!({}));
    assert_eq!(keys_of(&call(node, "schedule.list show_all=True return_yaml=False offline=True")), ["new", "old"]);
    for (line, why) in [
        ("add x function=test.ping cron=never", "`cron`"),
        ("add x function=test.ping hours=1 returner=mysql", "returner"),
        ("add enabled function=test.ping hours=1", "a name is"),
        ("add x function=test.ping hours=1 persist=False", "no minion is running"),
        ("run_job old", "no minion is running"),
        ("skip_job old tomorrow", "does not fit"),
    ] {
        let run = node.run(&format!("salt-call --local --retcode-passthrough schedule.{line}")).exits(1);
        assert!(run.out.contains(why) || run.err.contains(why), "{run}");
    }
}

#[test]
fn startup_states_run_once_the_pillar_is_there() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    top.write("srv/pillar/top.sls", "base: {'*': [word]}");
    top.write("srv/pillar/word.sls", "word: hello");
    top.write("srv/salt/other.sls", "base: {'*': [one]}");
    top.write("srv/salt/one.sls", "{{ pillar.word }}: test.nop");
    fleet.minion("m1", &top, "startup_states: sls\nsls_list: [one]");
    fleet.minion("m2", &top, "startup_states: top\ntop_file: other.sls");
    for (id, function) in [("m1", "state.sls"), ("m2", "state.top")] {
        wait_eq(|| top.jobs_of(function).len(), 1);
        assert_eq!(keys_of(&top.returns_of(&top.jobs_of(function)[0])[id]), ["test_|-hello_|-hello_|-nop"]);
    }
    fleet
        .lone_minion("m3", "startup_states: sls")
        .run("salt-call --local test.ping")
        .fails(1, "needs the option `sls_list`");
}

#[test]
fn a_master_runs_runners_and_keeps_their_place() {
    let fleet = Fleet::sylvite();
    let schedule = "schedule:
  bad: {function: test.arg, cron: never}
  tick: {function: test.arg, args: [1], kwargs: {a: b}, seconds: 1}";
    let top = fleet.master("top", schedule);
    assert!(top.run("sylvite check-config -c $CONF").ok().out.contains("the job 'bad' will not run: `cron`"));
    for _ in 0..2 {
        let run = first_run(&Events::of(&top), "tick");
        assert_eq!(
            pick(&run, &["fun_args", "return"]),
            json!({"fun_args": [1, {"a": "b"}], "return": {"args": [1], "kwargs": {"a": "b"}}})
        );
        top.stop("salt-master");
        top.start("salt-master");
    }
}
