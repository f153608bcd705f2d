//! Jobs that wait for minions which cannot be reached.

use super::*;

#[track_caller]
fn hold(master: &Node, line: &str) -> String {
    let run = master.json(&format!("salt --show-jid --deliver-within {line}")).ok();
    assert!(run.out.contains(HELD) && run.err.contains("The job is held for 1 minion"), "{run}");
    run.jid()
}

fn held(master: &Node) -> Value {
    master
        .data("salt-run jobs.held")
        .as_object()
        .unwrap()
        .iter()
        .map(|(jid, it)| (jid, it["Minions"].clone()))
        .collect()
}

#[test]
fn held_jobs_run_once_and_in_order_across_restarts_of_every_master() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    let (sensor, awake) = (fleet.minion("sensor", &east, ""), fleet.minion("awake", &top, ""));
    top.wait_for_minions(&["awake", "sensor"]);
    sensor.stop("salt-minion");
    wait_until_down(&top, "sensor");

    let first = hold(&top, &format!("1h '*' cmd.run 'sleep 0.3; echo 1 >> log' cwd={:?}", sensor.root));
    assert_eq!(
        (held(&top), held(&east)),
        (json!({&first: {"sensor": "waiting at east"}}), json!({&first: {"sensor": "waiting"}}))
    );
    std::fs::remove_file(sensor.root.join("log")).unwrap();
    east.kill("salt-master");
    wait_until_down(&top, "sensor");
    let second = hold(&top, &format!("1h sensor {}", append(&sensor, "2")));
    restart(&top, "salt-master");
    east.start("salt-master");
    wait_eq(|| keys_of(&held(&east)).len(), 2);

    // The region delivers them with nobody above it.
    top.kill("salt-master");
    restart(&east, "salt-master");
    sensor.start("salt-minion");
    wait_eq(|| held(&east), json!({}));
    top.start("salt-master");
    wait_eq(|| held(&top), json!({}));
    assert_eq!(
        (top.returns_of(&first), top.returns_of(&second)),
        (each(&["awake", "sensor"], ""), json!({"sensor": ""}))
    );
    top.wait_for_minions(&["sensor"]);
    assert_eq!((log_of(&sensor), log_of(&awake), missing(&top, &first)), ("1 2".into(), String::new(), Value::Null));
}

#[test]
fn a_held_job_that_is_cancelled_replaced_or_too_old_never_runs() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    let minions = [("near", fleet.minion("near", &top, "")), ("far", fleet.minion("far", &east, ""))];
    top.wait_for_minions(&["far", "near"]);
    for (id, node) in &minions {
        node.stop("salt-minion");
        wait_until_down(&top, id);
        let send = |flags: &str, line: &str| hold(&top, &format!("{flags} {id} {}", append(node, line)));
        let (expired, cancelled, replaced) =
            (send("2s", "expired"), send("1h", "cancelled"), send("1h --replace v", "old"));
        let kept = send("1h --replace v", "new");
        let verdict = top.data(&format!("salt-run jobs.cancel_held {cancelled}"));
        assert_eq!(verdict[id] == "cancelled", *id == "near", "{verdict}");
        for (jid, why) in [
            (expired, "'s time ran out"),
            (cancelled, " was cancelled or replaced"),
            (replaced, " was cancelled or replaced"),
        ] {
            wait_eq(
                || missing(&top, &jid),
                json!({*id: format!("Minion did not return. [Not delivered: the job{why}]")}),
            );
        }
        node.start("salt-minion");
        wait_eq(|| top.returns_of(&kept), json!({*id: ""}));
        assert_eq!((log_of(node), held(&top), held(&east)), ("new".into(), json!({}), json!({})));
    }
}

#[test]
fn a_job_that_went_into_a_dead_link_is_sent_again_and_one_that_has_started_is_not_run_again() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ""), Gate::new(&fleet));
    let link = Relay::to(&top);
    fleet.minion("sensor", &link, NO_HEARTBEAT);
    top.wait_for_minions(&["sensor"]);
    link.freeze();
    let jid = hold(&top, &format!("1h -t 1 sensor {}", gate.call()));
    for _ in 0..2 {
        link.cut();
        wait_until_down(&top, "sensor");
        link.heal();
        top.wait_for_minions(&["sensor"]);
        gate.wait_for(1);
    }
    gate.open();
    wait_eq(|| top.returns_of(&jid), json!({"sensor": Gate::OUTPUT}));
    assert_eq!((gate.arrivals().len(), held(&top)), (1, json!({})));
}

#[test]
fn a_held_job_follows_a_rotation_and_is_not_for_the_next_host_with_the_id() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    let minions = [("near", &top), ("far", &east), ("same", &top)].map(|(id, it)| (id, fleet.minion(id, it, "")));
    top.wait_for_minions(&["far", "near", "same"]);
    east.stop("salt-syndic");
    let jids = minions.each_ref().map(|(id, node)| {
        node.stop("salt-minion");
        wait_until_down(&top, id);
        hold(&top, &format!("1h {id} {}", append(node, "ran")))
    });
    let [(_, near), (_, far), (_, same)] = &minions;
    same.run("sylvite rotate minion -c $CONF").ok();
    top.stop("salt-master");
    for (master, id, node) in [(&top, "near", near), (&east, "far", far)] {
        master.run(&format!("salt-key -y -d {id}")).ok();
        std::fs::remove_dir_all(node.root.join("etc/salt/pki")).unwrap();
    }
    top.start("salt-master");
    minions.iter().for_each(|(_, node)| node.start("salt-minion"));
    east.wait_for_minions(&["far"]);
    east.start("salt-syndic");
    top.wait_for_minions(&["far", "near", "same"]);
    wait_eq(|| held(&top), json!({}));
    assert_eq!(minions.each_ref().map(|it| log_of(&it.1)), ["", "", "ran"]);
    let cancelled = "Minion did not return. [Not delivered: the job was cancelled or replaced]";
    assert_eq!([&missing(&top, &jids[0])["near"], &missing(&top, &jids[1])["far"]], [cancelled; 2]);
}

#[test]
fn what_cannot_be_held_is_refused() {
    let fleet = Fleet::sylvite();
    let (top, [m1]) = flat(&fleet, "");
    assert_eq!(top.data("salt --deliver-within 1.5m m1 test.ping"), json!({"m1": true}));
    top.run("salt --deliver-within soon m1 test.ping").fails(64, "such as 90s");
    top.run("salt --deliver-within 31d m1 test.ping").fails(1, "at most 30 days");
    top.run("salt --deliver-within 1h -b 1 m1 test.ping").fails(64, "cannot be used with");
    top.run("salt --replace x m1 test.ping").fails(64, "--deliver-within");
    m1.stop("salt-minion");
    (0..100).for_each(|_| drop(top.run("salt --async --deliver-within 1h m1 test.ping").ok()));
    top.run("salt --deliver-within 1h m1 test.ping").fails(1, "100 jobs are held for m1");
    top.run("salt-key -y -d m1").ok();
    assert_eq!(held(&top), json!({}));
}
