use super::*;

const ROTATE: &str = "sylvite rotate minion -c $CONF";

fn key_of(host: &Node) -> String {
    host.read(&format!("{OWN}/minion.pub"))
}

fn accepted(master: &Node, id: &str) -> String {
    master.read(&format!("{PKI}/minions/{id}"))
}

#[test]
fn a_key_is_replaced_under_a_running_minion_and_the_old_one_is_then_worthless() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let (web1, thief) = (fleet.minion("web1", &top, NO_SECOND_TRY), fleet.node("thief"));
    top.wait_for_minions(&["web1"]);
    fleet.configure_minion(&thief, &top, "id: web1");
    copy(&web1, &format!("{OWN}/minion.pem"), &thief, &format!("{OWN}/minion.pem"));
    let (first, events) = (key_of(&web1), Events::of(&top));

    let finger = top.data("salt web1 link.rotate_key")["web1"].take();
    assert_eq!(top.data("salt-key -f web1")["minions"]["web1"], finger);
    web1.run(ROTATE).ok();
    assert!(accepted(&top, "web1") == key_of(&web1) && key_of(&web1) != first);
    assert_eq!(top.data("salt web1 test.ping")["web1"], true);
    web1.run("salt-call test.ping").ok();
    let rotated = json!({"act": "rotate", "id": "web1", "by": "old key"});
    assert_eq!(heard(&events, "salt/key", &["act", "id", "by"]), json!([rotated, rotated]));

    thief.run("salt-call test.ping").fails(1, "another key");
    thief.run(ROTATE).fails(1, "this key is not accepted there");
    // The statements are public, and speak for no other key.
    let clone = fleet.minion("clone", &top, "");
    top.wait_for_minions(&["clone"]);
    copy(&web1, &format!("{OWN}/minion.succession"), &thief, &format!("{OWN}/minion.succession"));
    thief.run("salt-call test.ping").fails(1, "another key");
    clone.run(ROTATE).ok();
    clone.run("salt-call --id web1 test.ping").fails(1, "another key");
    let reasons = ["this key is not accepted there", "the accepted key has not handed over to this one"];
    assert_eq!(heard(&events, "sylvite/enroll/refused", &["reason"]), json!(reasons.map(|it| json!({"reason": it}))));
    assert_eq!(accepted(&top, "web1"), key_of(&web1));
}

#[test]
fn a_crash_at_any_step_leaves_a_key_that_works() {
    let fleet = Fleet::sylvite();
    let (top, [host]) = flat(&fleet, "");
    let (saved, private) = (fleet.node("saved"), format!("{OWN}/minion.pem"));
    host.stop("salt-minion");
    copy(&host, &private, &saved, "first.pem");
    copy(&top, &format!("{PKI}/minions/m1"), &saved, "first.pub");
    let master_forgets = || {
        top.stop("salt-master");
        copy(&saved, "first.pub", &top, &format!("{PKI}/minions/m1"));
        top.start("salt-master");
    };

    // The statement is written, and the key is not.
    host.run(ROTATE).ok();
    copy(&saved, "first.pem", &host, &private);
    master_forgets();
    host.run("salt-call test.ping").ok();
    assert_eq!(accepted(&top, "m1"), saved.read("first.pub"));

    // The key is written, twice over, and the master knows of neither.
    host.run(ROTATE).ok();
    host.run("salt-call link.rotate_key").ok();
    master_forgets();
    host.start("salt-minion");
    top.wait_for_minions(&["m1"]);
    assert_eq!((accepted(&top, "m1"), top.keys("minions_denied")), (key_of(&host), json!([])));
}

#[test]
fn both_masters_of_a_syndics_host_must_agree() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}minion_key_rotation: False"));
    let east = fleet.syndic("east", &top, "");
    fleet.configure_minion(&east, &east, "");
    east.start("salt-minion");
    top.wait_for_minions(&["east"]);
    let first = key_of(&east);
    east.run(ROTATE).fails(1, "`minion_key_rotation` is off");
    top.stop("salt-master");
    east.run(ROTATE).fails(1, "the key is unchanged");
    assert_eq!(key_of(&east), first);

    top.set_options("master", ABOVE_SYNDICS);
    top.start("salt-master");
    top.wait_for_minions(&["east"]);
    top.run("salt east link.rotate_key").ok();
    assert_ne!(key_of(&east), first);
    assert_eq!([accepted(&top, "east"), accepted(&east, "east")], [key_of(&east), key_of(&east)]);

    // Both daemons were started with the old key.
    east.stop("salt-master");
    east.start("salt-master");
    top.wait_for_minions(&["east"]);
}
