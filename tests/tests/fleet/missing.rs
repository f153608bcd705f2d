//! Every minion that gives no return is named, with the reason.

use crate::support::*;

/// Longer than any test lasts, so a command that ends did not wait for it.
const FOR_EVER: &str = "timeout: 3600\n";

fn missing(why: &str) -> String {
    format!("Minion did not return. [{why}]")
}

/// The returns of a ping of the whole estate, in which only these minions are missing.
fn ping_without(ids: &[&str], why: &str) -> Value {
    let mut returns = each(&Estate::IDS, true);
    ids.iter().for_each(|id| returns[id] = missing(why).into());
    returns
}

#[test]
fn what_is_known_to_be_down_is_named_without_waiting() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, west, hub, web2 } = Estate::start(&fleet, FOR_EVER);
    for (node, daemon, ids, why) in [
        (&hub, "salt-minion", &["hub"][..], "Not connected"),
        (&web2, "salt-minion", &["web2"], "Not connected"),
        (&edge, "salt-syndic", &["web2"], "Not connected: syndic edge is down"),
        (&east, "salt-syndic", &["web1", "web2"], "Not connected: syndic east is down"),
        (&west, "salt-master", &["db1"], "Not connected: syndic west is down"),
    ] {
        node.kill(daemon);
        wait_eq(|| top.json("salt '*' test.ping").exits(1).data(), ping_without(ids, why));
        assert_eq!(top.data("salt-run manage.down"), json!(ids));
        node.start(daemon);
        wait_eq(|| top.json("salt '*' test.ping").data(), each(&Estate::IDS, true));
        top.run("salt '*' test.ping").ok();
    }
}

#[test]
fn what_is_frozen_is_named_when_the_time_is_up() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, hub, web2, .. } = Estate::start(&fleet, "");
    for (node, daemon, ids, why) in [
        (&hub, "salt-minion", &["hub"][..], "No response: the job may have run"),
        (&web2, "salt-minion", &["web2"], "No response: the job may have run"),
        (&edge, "salt-master", &["web2"], "No response from syndic edge: the job may have run"),
        (&east, "salt-syndic", &["web1", "web2"], "No response from syndic east: the job may have run"),
    ] {
        node.daemon(daemon).freeze();
        assert_eq!(top.json("salt -t 3 '*' test.ping").exits(1).data(), ping_without(ids, why));
        node.daemon(daemon).signal(Signal::SIGCONT);
        top.wait_for_minions(&Estate::IDS);
    }
}

#[test]
fn heartbeats_find_a_frozen_syndic_and_end_the_wait() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", &format!("{ABOVE_SYNDICS}{FOR_EVER}")), Gate::new(&fleet));
    let east = fleet.syndic("east", &top, QUICK_HEARTBEAT);
    fleet.minion("web1", &east, "");
    top.wait_for_minions(&["web1"]);
    let mut job = top.spawn(&format!("salt '*' {} --out=json", gate.call()));
    gate.wait_for(1);
    east.daemon("salt-master").freeze();
    let lost = missing("Connection to syndic east lost: the job may have run");
    assert_eq!(job.wait().exits(1).data(), json!({"web1": lost}));
    let down = missing("Not connected: syndic east is down");
    assert_eq!(top.json("salt '*' test.ping").exits(1).data(), json!({"web1": down}));
}

#[test]
fn what_dies_during_a_job_is_named_as_lost() {
    let fleet = Fleet::sylvite();
    let (Estate { top, west, web2, .. }, gate) = (Estate::start(&fleet, FOR_EVER), Gate::new(&fleet));
    let mut job = top.spawn(&format!("salt '*' {} --out=json", gate.call()));
    gate.wait_for(4);
    web2.kill("salt-minion");
    west.kill("salt-syndic");
    gate.open();
    let expected = json!({
        "hub": Gate::OUTPUT,
        "web1": Gate::OUTPUT,
        "web2": missing("Connection lost: the job may have run"),
        "db1": missing("Connection to syndic west lost: the job may have run"),
    });
    assert_eq!(job.wait().fails(1, "ERROR: Minions returned with non-zero exit code").data(), expected);
}

#[test]
fn a_job_that_has_started_is_waited_for_past_the_timeout() {
    let fleet = Fleet::sylvite();
    let Estate { top, .. } = Estate::start(&fleet, "");
    assert_eq!(top.data("salt -t 3 '*' test.sleep 4"), each(&Estate::IDS, true));
    assert!(top.jobs_of("saltutil.find_job").is_empty());
}

#[test]
fn a_restarted_master_still_knows_whom_it_cannot_reach() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, hub, .. } = Estate::start(&fleet, FOR_EVER);
    // A job with effects is sent only when all before it is on the disk.
    top.run("salt '*' cmd.run /bin/true").ok();
    east.stop("salt-syndic");
    hub.stop("salt-minion");
    for end in [Node::kill, Node::stop] {
        end(&top, "salt-master");
        top.start("salt-master");
        let expected = each(&["web1", "web2"], missing("Not connected: syndic east is down"));
        assert_eq!(top.json("salt -G role:web test.ping").exits(1).data(), expected);
        assert_eq!(top.json("salt -G role:hub test.ping").exits(1).data(), json!({"hub": NOT_CONNECTED}));
        assert_eq!(top.data("salt --behind edge --preview-target"), json!(["web2"]));
    }
}
