//! Rollouts, through tiers and through a master's death.

use super::*;

fn status(top: &Node, id: &str) -> Value {
    top.data(&format!("salt-run rollout.status {id} minions=True"))
}

/// Each wave's minions, with a bar between waves.
fn waves(status: &Value) -> String {
    let ids = |wave: &Value| {
        wave["minions"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    status["waves"].as_array().unwrap().iter().map(ids).collect::<Vec<_>>().join(" | ")
}

#[test]
fn a_failed_check_halts_it_before_the_next_region() {
    let fleet = Fleet::sylvite();
    let top = Estate::start(&fleet, "").top;
    let events = Events::of(&top);
    top.write(
        "tag.yaml",
        "\u{feff}name: tag\r
tgt: '*'\r
fun: grains.setval\r
arg: [release, 2]\r
waves: [{tgt: hub, hold: True}, region]\r
check: {fun: grains.get, arg: [site:rack, b0], expect: {matches: ^b}, attempts: 2, interval: 0}\r
",
    );
    assert_eq!(waves(&top.data("sylvite rollout plan -c $CONF tag.yaml")), "hub | web1 web2 | db1");
    let mut watching = top.spawn("sylvite rollout start -c $CONF tag.yaml");
    watching.wait_for("held after wave 1");
    let id = top.run("sylvite rollout resume -c $CONF tag --detach").ok().jid();
    let shown = watching.wait().exits(1).out;
    assert!(shown.contains("web2: check: expected a match for '^b', got 'c1'\nStatus: halted"), "{shown}");
    let released = || top.data("salt '*' grains.get release");
    assert_eq!(released(), json!({"hub": 2, "web1": 2, "web2": 2, "db1": ""}));
    assert_eq!(top.jobs_of(&format!("grains.get search_metadata='{{rollout: \"{id}\"}}'")).len(), 3);

    top.run(&format!("sylvite rollout resume -c $CONF {id}")).ok();
    assert_eq!(released()["db1"], 2);
    assert_eq!(
        pick(&status(&top, &id), &["status", "passed", "failed"]),
        json!({"status": "done", "passed": 3, "failed": 1})
    );
    let (all, start) = (events.until_now(), format!("sylvite/rollout/{id}/"));
    let heard: Vec<_> = all.iter().filter_map(|(tag, _)| tag.strip_prefix(&start)).collect();
    let expected = "started wave/1/sent wave/1/done paused resumed wave/2/sent wave/2/done halted resumed wave/3/sent wave/3/done done";
    assert_eq!(heard.join(" "), expected);

    top.run("sylvite rollout pause -c $CONF tag").fails(1, "its status is done");
    top.write("bad.yaml", "tgt: '*'\nfun: test.ping\nwaves:\n  - 1\n  - tgt: nobody\n");
    top.run("sylvite rollout start -c $CONF bad.yaml").fails(1, "bad.yaml:5: waves.1.tgt: it matches none");
    top.run("sylvite rollout start -c $CONF bad.yaml waves=0").fails(1, "error: waves.0.size: a wave cannot be empty");
    let elsewhere = "check='{fun: grains.get, arg: [role], tgt: db1, expect: web}'";
    let halted =
        top.json(&format!("salt-run rollout.start tgt='web*' fun=test.ping {elsewhere} wait=True")).exits(1).data();
    assert_eq!(halted["waves"][0]["failures"], json!({"web1": "check: on db1: expected 'web', got 'db'"}));
    assert_eq!(top.data("sylvite rollout list -c $CONF").as_array().map(Vec::len), Some(2));
}

#[test]
fn it_outlives_its_terminal_and_its_master_and_runs_once_on_each_minion() {
    let fleet = Fleet::sylvite();
    let ((top, _minions), gate) = (flat::<3>(&fleet, ""), Gate::new(&fleet));
    let mut terminal = top
        .spawn(&format!("sylvite rollout start -c $CONF name=r tgt='*' waves=1 fun=cmd.run arg='{}'", gate.command()));
    gate.wait_for(1);
    terminal.end_with(Signal::SIGHUP);
    let mut watching = top.spawn("sylvite rollout watch -c $CONF r");
    watching.wait_for("applying");
    top.run("salt-run rollout.pause r").ok();
    top.kill("salt-master");
    gate.open();
    top.start("salt-master");
    watching.wait_for("Wave 1 of 3, 1 minion: 1 passed");
    assert_eq!((gate.arrivals().len(), status(&top, "r")["status"].as_str()), (1, Some("paused")));

    top.kill("salt-master");
    top.start("salt-master");
    top.run("salt-run rollout.resume r").ok();
    let ran = watching.wait();
    let end = status(&top, "r");
    assert_eq!((gate.arrivals().len(), &end["passed"], ran.code), (3, &json!(3), 0), "{end}");
    assert_eq!(top.jobs_of("cmd.run").len(), 3);
}

#[test]
fn a_job_that_runs_on_is_waited_for_and_a_minion_that_is_gone_is_not() {
    let fleet = Fleet::sylvite();
    let ((top, minions), gate) = (flat::<3>(&fleet, ""), Gate::new(&fleet));
    let start = |name: &str, more: &str| {
        top.run(&format!("salt-run rollout.start name={name} fun=cmd.run arg='{}' grace=1 {more}", gate.command())).ok()
    };
    start("slow", "tgt=m1 job_timeout=0.1");
    start("aborted", "tgt='m[12]' waves=1");
    start("lost", "tgt='m[23]' waves=2 max_failures=1");
    gate.wait_for(4);
    top.run("sylvite rollout abort -c $CONF aborted").ok();
    let slow = top.json("salt-run rollout.watch slow").exits(1).data();
    assert_eq!(slow["waves"][0]["failures"]["m1"], "No return within 100ms: the job may still be running");
    minions[2].kill("salt-minion");
    top.stop("salt-master");
    top.start("salt-master");
    wait_until("m2 to be asked about its job", || {
        top.jobs_of("saltutil.find_job").iter().any(|jid| top.returns_of(jid)["m2"]["fun"] == "cmd.run")
    });
    gate.open();
    let lost = top.data("salt-run rollout.watch lost");
    assert!(lost["waves"][0]["failures"]["m3"].as_str().unwrap().ends_with("the job may have run"), "{lost}");
    assert_eq!((&lost["passed"], gate.arrivals().len()), (&json!(1), 4));
    assert_eq!(status(&top, "aborted")["waves"][0]["phase"], "abandoned");

    let skipping = top.data("salt-run rollout.start tgt='*' fun=test.ping skip_offline=True wait=True");
    assert_eq!((&skipping["status"], &skipping["waves"][1]["offline"]), (&json!("done"), &json!(["m3"])));
}
