//! A `salt` command that waits while its master restarts.

use super::*;

#[test]
fn a_command_carries_on_and_names_a_minion_whose_job_is_gone() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ABOVE_SYNDICS), Gate::new(&fleet));
    let (east, link) = (fleet.syndic("east", &top, ""), Relay::to(&top));
    let _minions =
        [fleet.minion("near", &top, ""), fleet.minion("far", &east, ""), fleet.minion("deaf", &link, NO_HEARTBEAT)];
    top.wait_for_minions(&["deaf", "far", "near"]);
    link.freeze();
    let mut command = top.spawn(&format!("salt --out=json '*' {}", gate.call()));
    gate.wait_for(2);
    top.kill("salt-master");
    link.cut();
    command.wait_for("The master has gone");
    top.start("salt-master");
    link.heal();
    top.wait_for_minions(&["deaf", "far", "near"]);
    top.stop("salt-master");
    gate.open();
    top.start("salt-master");

    let lost = "Minion did not return. [Connection lost: the job may have run]";
    assert_eq!(command.wait().exits(1).data(), json!({"near": Gate::OUTPUT, "far": Gate::OUTPUT, "deaf": lost}));
    assert_eq!(gate.arrivals().len(), 2);
}

#[test]
fn a_job_that_a_killed_master_never_sent_has_an_outcome() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let (link, log) = (Relay::to(&top), fleet.node("log"));
    fleet.minion("deaf", &link, NO_HEARTBEAT);
    top.wait_for_minions(&["deaf"]);
    link.freeze();
    let mut command = top.spawn(&format!("salt --out=json deaf {}", append(&log, "ran")));
    let jid = retry(PATIENCE, || top.jobs_of("cmd.run").pop().ok_or("the job".into()));
    top.run("salt --async deaf test.ping").ok();
    top.kill("salt-master");
    link.cut();
    top.start("salt-master");
    link.heal();
    let lost = json!({"deaf": "Minion did not return. [Connection lost: the job may have run]"});
    assert_eq!(
        (command.wait().exits(1).data(), missing(&top, &jid), log_of(&log)),
        (lost.clone(), lost, String::new())
    );
}

#[test]
fn a_batch_goes_on_and_runs_on_each_minion_once() {
    let fleet = Fleet::sylvite();
    let ((top, _minions), gate) = (flat::<4>(&fleet, ""), Gate::new(&fleet));
    let mut command = top.spawn(&format!("salt --static --out=json -b 2 '*' {}", gate.call()));
    gate.wait_for(2);
    restart(&top, "salt-master");
    top.wait_for_minions(&["m1", "m2", "m3", "m4"]);
    assert_eq!(gate.arrivals().len(), 2);
    gate.open();
    assert_eq!(command.wait().ok().data(), each(&["m1", "m2", "m3", "m4"], Gate::OUTPUT));
    assert_eq!(gate.arrivals().len(), 4);
}

#[test]
fn a_batch_that_is_between_waves_waits_for_its_minions_to_come_back() {
    let fleet = Fleet::sylvite();
    let (top, [_m1, m2]) = flat(&fleet, "");
    let gate = Gate::new(&fleet);
    let mut command = top.spawn(&format!("salt --static --out=json -b 1 '*' {}", gate.call()));
    gate.wait_for(1);
    m2.stop("salt-minion");
    restart(&top, "salt-master");
    gate.open();
    let jid = top.jobs_of("cmd.run").remove(0);
    wait_eq(|| top.returns_of(&jid), json!({"m1": Gate::OUTPUT}));
    m2.start("salt-minion");
    assert_eq!(command.wait().ok().data(), each(&["m1", "m2"], Gate::OUTPUT));
}
