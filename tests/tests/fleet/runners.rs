//! The job cache, `manage` and events.

use crate::support::*;

#[test]
fn the_job_cache_holds_each_job_and_outlives_the_master() {
    let fleet = Fleet::sylvite();
    let (top, [_, gone]) = flat(&fleet, "");
    gone.stop("salt-minion");
    top.wait_for_tree("/down", json!(["m2"]));
    let jid = top.run("salt --show-jid -E 'm.' cmd.run 'echo a; exit 3' cwd=/").exits(1).jid();
    top.stop("salt-master");
    top.run("salt-run jobs.list_jobs").fails(1, "is the daemon running");
    top.start("salt-master");

    let listed = top.data("salt-run jobs.list_jobs search_function='cmd.*'");
    let mut expected = json!({
        "Function": "cmd.run",
        "Arguments": ["echo a; exit 3", {"__kwarg__": true, "cwd": "/"}],
        "Target": "m.",
        "Target-type": "pcre",
        "User": user(),
        "StartTime": listed[&jid]["StartTime"],
    });
    assert_eq!(listed, json!({&jid: expected}));
    assert!(expected["StartTime"].as_str().is_some_and(|it| it.starts_with(&jid[..4]) && it.ends_with(&jid[14..])));
    expected["jid"] = json!(jid);
    expected["Minions"] = json!(["m1", "m2"]);
    expected["Result"] = json!({"m1": {"return": "a", "retcode": 3, "success": false}});
    expected["Missing"] = json!({"m2": NOT_CONNECTED});
    assert_eq!(top.data(&format!("salt-run jobs.list_job {jid}")), expected);
    assert_eq!(top.returns_of(&jid), json!({"m1": "a"}));
    assert_eq!(top.returns_of(&format!("{jid} missing=True")), json!({"m1": "a", "m2": "Minion did not return"}));
}

#[test]
fn jobs_expire_unless_they_are_still_running() {
    let fleet = Fleet::sylvite();
    let ((top, [_]), gate) = (flat(&fleet, "keep_jobs_seconds: 2"), Gate::new(&fleet));
    let running = gate.hold(&top, "m1", 1);
    let ended = top.run("salt --show-jid m1 test.echo a").ok().jid();
    wait_eq(|| top.jobs_of("'*'"), [running.as_str()]);
    assert_eq!(top.returns_of(&ended), json!({}));
    let events = Events::of(&top);
    gate.open();
    assert_eq!(events.wait_for(&format!("salt/job/{running}/ret/m1"))["return"], Gate::OUTPUT);
    wait_until("the last job to expire", || top.jobs_of("'*'").is_empty());
}

#[test]
fn manage_and_active_see_through_the_tiers() {
    let fleet = Fleet::sylvite();
    let (Estate { top, west, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    west.stop("salt-syndic");
    let up = ["hub", "web1", "web2"];
    assert_eq!(top.data("salt-run manage.status"), json!({"up": up, "down": ["db1"]}));
    assert_eq!(top.data("salt-run manage.up tgt=role:web tgt_type=grain"), json!(["web1", "web2"]));
    assert_eq!(top.data("salt-run manage.down"), json!(["db1"]));
    let version = top.data("salt hub test.version")["hub"].take();
    let versions =
        json!({"Master": version, "Up to date": each(&up, version.clone()), "Minion offline": {"db1": false}});
    assert_eq!(top.data("salt-run manage.versions"), versions);

    let jid = gate.hold(&top, "'web*'", 2);
    let active = top.data("salt-run jobs.active");
    assert_eq!(keys_of(&active), [jid.as_str()]);
    assert_eq!(pick(&active[&jid], &["Function", "Returned"]), json!({"Function": "cmd.run", "Returned": []}));
    assert_eq!(active[&jid]["Running"].as_array().unwrap().iter().flat_map(keys_of).collect::<Vec<_>>(), up[1..]);
    gate.open();
    wait_eq(|| top.data("salt-run jobs.active"), json!({}));
}

#[test]
fn a_wrong_runner_or_argument_is_named_and_fails() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    for (call, reason) in [
        ("no.such", "'no.such' is not available."),
        ("jobs.lookup_jid", "jid"),
        ("jobs.lookup_jid ../x", "../x"),
        ("manage.up tgt_type=magic", "magic"),
        ("state.event count=some", "count"),
    ] {
        let run = top.run(&format!("salt-run {call}")).exits(1);
        assert!(run.out.contains(reason) || run.err.contains(reason), "{run}");
    }
}

#[test]
fn the_top_hears_each_event_from_two_tiers_down_once() {
    let fleet = Fleet::sylvite();
    let Estate { top, edge, .. } = Estate::start(&fleet, "");
    let events = Events::of(&top);
    fleet.minion("new", &edge, "");
    assert_eq!(events.wait_for("salt/minion/new/start")["id"], "new");
    let jid = top.run("salt --show-jid new test.echo hello").ok().jid();

    let all = events.until_now();
    let of_new = all.iter().filter(|(tag, data)| data["id"] == "new" || tag.contains(&jid));
    let (new, ret) = (format!("salt/job/{jid}/new"), format!("salt/job/{jid}/ret/new"));
    let (key, auth) = ("syndic/east/syndic/edge/salt/key", "syndic/east/syndic/edge/salt/auth");
    let tags = [key, auth, "minion_start", "salt/minion/new/start", &jid, &new, &ret];
    assert_eq!(of_new.map(|(tag, _)| tag.as_str()).collect::<Vec<_>>(), tags);
    let expected = json!({"jid": jid, "fun": "test.echo", "arg": ["hello"], "tgt": "new", "minions": ["new"]});
    assert_eq!(pick(&events.wait_for(&new), &["jid", "fun", "arg", "tgt", "minions"]), expected);
    let expected = json!({"return": "hello", "retcode": 0, "success": true, "fun_args": ["hello"]});
    assert_eq!(pick(&events.wait_for(&ret), &["return", "retcode", "success", "fun_args"]), expected);
}

#[test]
fn state_event_filters_by_tag_and_ends_at_its_count() {
    let fleet = Fleet::sylvite();
    let (top, [_, _]) = flat(&fleet, "");
    let mut listener = top.spawn("salt-run state.event 'salt/job/*/ret/m2' count=2 -l info");
    listener.wait_for("Listening");
    let jids = [(); 3].map(|()| top.run("salt --show-jid '*' test.ping").ok().jid());
    let tags: Vec<_> =
        listener.wait().ok().out.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect();
    assert_eq!(tags, [0, 1].map(|index| format!("salt/job/{}/ret/m2", jids[index])));
}
