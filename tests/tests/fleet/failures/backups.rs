//! `sylvite backup` and `sylvite restore`, and a store that is damaged.

use super::*;

const DATABASE: &str = "var/cache/salt/master/sylvite/master.db";

#[test]
fn a_running_master_is_backed_up_and_put_back() {
    let fleet = Fleet::sylvite();
    let ((top, [_m1, m2]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let before = top.run("salt --show-jid m1 test.echo before").ok().jid();
    m2.stop("salt-minion");
    let held = top.run(&format!("salt --async --deliver-within 1h m2 {}", append(&m2, "ran"))).ok().jid();
    top.write("roll.yaml", format!("{{name: roll, tgt: m1, fun: cmd.run, arg: ['{}']}}", gate.command()));
    top.run("sylvite rollout start -c $CONF roll.yaml --detach").ok();
    gate.wait_for(1);
    top.run("sylvite backup -c $CONF copy.tgz").ok();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&top.root.join("copy.tgz").metadata().unwrap()) & 0o777, 0o600);

    top.run(&format!("salt-run jobs.cancel_held {held}")).ok();
    top.run("salt-key -y -d m2").ok();
    let after = top.run("salt --show-jid m1 test.echo after").ok().jid();
    top.run("sylvite restore -c $CONF copy.tgz").fails(64, "nothing was changed");
    assert_eq!(top.returns_of(&after), json!({"m1": "after"}));

    top.run("sylvite restore -c $CONF --yes copy.tgz").ok();
    assert_eq!((top.returns_of(&before), top.returns_of(&after)), (json!({"m1": "before"}), json!({})));
    assert_eq!(top.keys("minions"), json!(["m1", "m2"]));
    assert_eq!(top.data("salt-run rollout.status roll")["status"], "aborted");
    m2.start("salt-minion");
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!((log_of(&m2), gate.arrivals().len()), (String::new(), 1));
    top.run("sylvite audit verify -c $CONF").ok();

    // A new host, from nothing but its config and the file.
    top.kill("salt-master");
    ["etc", "var"].iter().for_each(|it| std::fs::remove_dir_all(top.root.join(it)).unwrap());
    top.run("sylvite restore -c $CONF --yes copy.tgz").ok();
    top.start("salt-master");
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!(top.returns_of(&before), json!({"m1": "before"}));
    top.run("sylvite audit verify -c $CONF").ok();
}

#[test]
fn a_restore_repeats_nothing_and_ends_what_a_region_held() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ABOVE_SYNDICS), Gate::new(&fleet));
    let east = fleet.syndic("east", &top, "");
    let [_m1, sensor] = ["m1", "sensor"].map(|id| fleet.minion(id, &east, ""));
    top.wait_for_minions(&["m1", "sensor"]);
    sensor.stop("salt-minion");
    let held = top.run("salt --async --deliver-within 1h sensor test.ping").ok().jid();
    wait_eq(|| keys_of(&east.data("salt-run jobs.held")).len(), 1);
    // A backup has what is committed, and `--async` waits for a commit.
    east.run("salt --async m1 test.ping").ok();
    let stub = "etc/salt/pki/master/minions_autosign/new";
    east.write(stub, "");
    east.run("sylvite backup -c $CONF copy").ok();

    std::fs::remove_file(east.root.join(stub)).unwrap();
    let mut batch = east.spawn(&format!("salt -b 1 m1 {}", gate.call()));
    gate.wait_for(1);
    east.run("sylvite restore -c $CONF --yes copy").ok();
    batch.wait().fails(1, "has no record of job");
    wait_eq(|| top.data("salt-run jobs.held"), json!({}));
    assert!(missing(&top, &held)["sensor"].as_str().unwrap().contains("may have run"));
    assert_eq!((gate.arrivals().len(), east.has(stub)), (1, false));
}

#[test]
fn a_backup_that_is_not_sound_changes_nothing() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, "");
    top.run("sylvite backup -c $CONF no/such/copy").fails(1, "cannot write no/such/copy");
    top.run("sylvite backup -c $CONF copy").ok();
    let mut whole = std::fs::read(top.root.join("copy")).unwrap();
    top.write("short", &whole[..whole.len() - 4]);
    let middle = whole.len() / 2;
    whole[middle] ^= 1;
    top.write("flipped", whole);
    top.write("text", "hello");
    let jid = top.run("salt --show-jid m1 test.ping").ok().jid();
    for name in ["short", "flipped", "text"] {
        top.run(&format!("sylvite restore -c $CONF --yes {name}")).fails(1, &format!("{name} is no sound backup"));
    }
    assert_eq!(top.returns_of(&jid), json!({"m1": true}));
}

#[test]
fn a_damaged_database_is_reported_and_set_aside_and_a_newer_one_is_left_alone() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, "");
    top.stop("salt-master");
    let whole = std::fs::read(top.root.join(DATABASE)).unwrap();

    let mut newer = whole.clone();
    newer[63] = 9;
    top.write(DATABASE, &newer);
    top.run("salt-master").fails(1, "format 9, from a newer release");
    top.run("sylvite backup -c $CONF copy").fails(1, "format 9, from a newer release");
    assert!(std::fs::read(top.root.join(DATABASE)).unwrap() == newer);

    let torn = [&whole[..4096], &vec![0xAB; whole.len() - 4096]].concat();
    for (ending, damaged) in [("damaged", torn), ("damaged-2", Vec::new())] {
        top.write(DATABASE, &damaged);
        top.start("salt-master");
        top.daemon("salt-master").wait_for(&format!("set aside as {}/{DATABASE}.{ending},", top.root.display()));
        top.wait_for_minions(&["m1"]);
        top.stop("salt-master");
        assert!(std::fs::read(top.root.join(format!("{DATABASE}.{ending}"))).unwrap() == damaged);
    }
}
