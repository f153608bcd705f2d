use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::connect_tls;

use super::*;
use crate::dark::{dials, master_to_be, start_dark, start_relay};

fn rotate(master: &Node, words: &str) -> Run {
    master.run(&format!("sylvite rotate {words} -c $CONF"))
}

fn pin(host: &Node) -> String {
    host.read(&format!("{OWN}/minion_master.pub"))
}

/// What a release that follows no succession is shown.
fn shown_to_older(host: &Node, above: &Node) -> String {
    let key = KeyPair::load(&host.root.join(OWN).join("minion.pem")).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let socket = tokio::net::TcpStream::connect(loopback(above.ports().link)).await.unwrap();
        connect_tls(socket, &key).await.unwrap().1.finger()
    })
}

#[test]
fn those_who_were_away_for_two_rotations_come_back_and_a_retired_key_is_refused() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let (thief, options) = (fleet.node("thief"), dials(&hub) + ABOVE_SYNDICS);
    fleet.configure_master(&thief, None, "");
    copy(&top, &format!("{PKI}/master.pem"), &thief, &format!("{PKI}/master.pem"));
    let (relay, master) = (start_relay(&hub, &finger, ""), start_dark(&top, &options));
    master.wait_for("has a line");
    let pinned = format!("master_finger: '{finger}'\n");
    let (steady, away) = (fleet.minion("steady", &hub, NO_SECOND_TRY), fleet.minion("away", &hub, &pinned));
    let east = fleet.syndic("east", &hub, &format!("syndic_finger: '{finger}'"));
    fleet.minion("web1", &east, "");
    top.wait_for_minions(&["steady", "away", "web1"]);
    let (events, token) = (Events::of(&top), top.data("sylvite enroll create -c $CONF late")["token"].take());
    away.stop("salt-minion");
    east.stop("salt-syndic");

    rotate(&top, "retire").fails(1, "no rotation is under way");
    rotate(&top, "master").ok();
    rotate(&top, "master").fails(1, "retire its old key first");
    assert_eq!(top.data("sylvite rotate status -c $CONF")["old"], finger);
    assert_eq!(shown_to_older(&steady, &hub), finger);
    top.run("salt steady link.follow_master").ok();
    let next = top.read(&format!("{PKI}/master_next.pub"));
    assert_eq!(pin(&steady), next);
    wait_eq(|| hub.read("etc/salt/pki/relay/relay_master.pub"), next);
    for step in ["retire", "master", "retire"] {
        rotate(&top, step).ok();
    }
    assert_eq!(top.data("salt steady test.ping")["steady"], true);
    let acts = ["rotate_master", "retire_master", "rotate_master", "retire_master"].map(|act| json!({"act": act}));
    assert_eq!(heard(&events, "salt/key", &["act"]), json!(acts));
    assert!(!top.has(&format!("{PKI}/master_next.pem")));

    drop((relay, master));
    let (_relay, _master) = (start_relay(&hub, &finger, ""), start_dark(&top, &options));
    away.start("salt-minion");
    east.start("salt-syndic");
    top.wait_for_minions(&["away", "web1"]);
    fleet.lone_minion("late", "").run(&format!("sylvite enroll join -c $CONF {token}")).ok();
    let newest = top.read(&format!("{PKI}/master.pub"));
    assert_eq!([pin(&away), east.read(&format!("{OWN}/syndic_master.pub"))], [newest.clone(), newest]);

    // The first key is still the one in their config, and it can sign for a key of the thief's.
    thief.set_options("master", &dials(&hub));
    thief.start("salt-master");
    thief.daemon("salt-master").wait_for("this is not the master that it serves");
    fleet.configure_minion(&away, &thief, &pinned);
    away.run("salt-call test.ping").fails(1, "its key is not the one in");
    rotate(&thief, "master").ok();
    away.run("salt-call test.ping").fails(1, "its key is not the one in");
}

#[test]
fn the_old_key_serves_those_who_cannot_follow_until_it_is_retired() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "master_sign_pubkey: True");
    let signed = fleet.node("signed");
    fleet.configure_minion(&signed, &top, "always_verify_signature: True");
    copy(&top, &format!("{PKI}/master_sign.pub"), &signed, &format!("{OWN}/master_sign.pub"));
    fleet.start(&signed, "salt-minion", "minion");
    let classic = fleet.minion("classic", &top, "link: off");
    top.wait_for_minions(&["classic", "signed"]);
    let first = pin(&classic);

    // As after a crash between the new key and its statement.
    top.stop("salt-master");
    top.run(&format!("salt-key --gen-keys master_next --gen-keys-dir {PKI}")).ok();
    top.start("salt-master");
    top.wait_for_minions(&["classic", "signed"]);
    assert_eq!([pin(&classic), pin(&signed)], [first.clone(), top.read(&format!("{PKI}/master_next.pub"))]);
    // This is how `salt-call` stands beside a minion of Salt's.
    classic.set_options("minion", "");
    classic.run("salt-call test.ping").ok();
    assert_eq!(pin(&classic), first);

    rotate(&top, "retire").fails(1, "(1: classic)");
    rotate(&top, "retire --force").ok();
    classic.set_options("minion", "link: off");
    classic.run("salt-call test.ping").fails(1, "its key is not the one in");
    std::fs::remove_file(classic.root.join(OWN).join("minion_master.pub")).unwrap();
    classic.run("salt-call test.ping").ok();
}
