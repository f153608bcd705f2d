//! `salt-key`, and key folders that pass from one implementation to the other.

use super::*;

const PKI: &str = "etc/salt/pki";

#[test]
#[ignore = "needs Salt"]
fn salt_key_prints_as_salts_on_the_same_keys() {
    let (fleets, mut differences) = (both(), Differences::default());
    let tops = fleets.each_ref().map(|fleet| {
        let top = fleet.node("top");
        fleet.configure_master(&top, None, "");
        // Salt's command expects the folders that its master makes.
        ["run", "cache"].iter().for_each(|folder| _ = top.write(&format!("var/{folder}/salt/master/.keep"), ""));
        top.run("salt-key --gen-keys made --gen-keys-dir .").ok();
        top
    });
    let [salts, ours] = tops.each_ref().map(|top| top.read("made.pub"));
    let files =
        [("minions/a", &salts), ("minions_pre/b1", &ours), ("minions_pre/B2", &salts), ("minions_pre/c", &ours)];
    for (path, key) in files.into_iter().chain([("minions_rejected/d", &ours), ("minions_denied/a", &ours)]) {
        tops.iter().for_each(|top| _ = top.write(&format!("{PKI}/master/{path}"), key));
    }
    for flags in ["-L", "-F", "-p 'b*'", "-y -a 'b*'", "-y -r c", "-y -d d", "-y -a nobody", "-l acc --out=json"] {
        differences.compare_text(&tops, &format!("salt-key {flags}"));
    }
    differences.expect_none();
}

/// Runs a master and a minion on copies of an earlier pair's key folders, with no way to accept a new key.
fn take_over(fleet: &Fleet, commands: &Commands, name: &str, earlier: &[Rc<Node>; 2]) -> [Rc<Node>; 2] {
    let [top, minion] = ["top", "minion"].map(|role| fleet.node_of(&format!("{name}-{role}"), commands.clone()));
    for (new, old) in [&top, &minion].into_iter().zip(earlier) {
        std::fs::rename(old.root.join("etc"), new.root.join("etc")).unwrap();
    }
    fleet.configure_master(&top, None, &format!("{SMALL_MASTER}auto_accept: False"));
    let finger = top.data("salt-key -f master.pub")["local"]["master.pub"].take();
    fleet.configure_minion(&minion, &top, &format!("id: m1\nmaster_finger: {finger}"));
    top.start("salt-master");
    minion.start("salt-minion");
    top.wait_for_minions(&["m1"]);
    [top, minion]
}

#[track_caller]
fn check_handover(from: Commands, to: Commands) {
    let fleet = Fleet::of(from);
    let top = fleet.master("top", SMALL_MASTER);
    let minion = fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    let fingers = top.data("salt-key -F");
    minion.kill("salt-minion");
    top.kill("salt-master");
    let [top, _] = take_over(&fleet, &to, "next", &[top, minion]);
    assert_eq!(top.data("salt-key -F"), fingers);
}

#[test]
#[ignore = "needs Salt"]
fn sylvite_runs_on_the_keys_of_a_salt_fleet() {
    check_handover(Commands::salt(), Commands::sylvite());
}

#[test]
#[ignore = "needs Salt"]
fn salt_runs_on_the_keys_of_a_sylvite_fleet() {
    check_handover(Commands::sylvite(), Commands::salt());
}
