use std::fs::File;

use sylvite_transport::link::Token;

use super::*;
use crate::dark::{dials, master_to_be, start_dark, start_relay};

/// A host whose config says only where its files are.
fn new_host(fleet: &Fleet, name: &str) -> Rc<Node> {
    let node = fleet.node(name);
    node.write("conf/minion", format!("root_dir: {:?}\n", node.root));
    node
}

fn create(master: &Node, words: &str) -> (String, String) {
    let made = master.data(&format!("sylvite enroll create -c $CONF {words}"));
    ["id", "token"].map(|name| made[name].as_str().unwrap().to_owned()).into()
}

fn join(host: &Node, token: &str, words: &str) -> Run {
    host.run(&format!("sylvite enroll join -c $CONF {token} {words}"))
}

#[test]
fn one_command_joins_a_new_host_through_a_relay() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let (_relay, master) = (start_relay(&hub, &finger, ""), start_dark(&top, &(dials(&hub) + BY_HAND)));
    master.wait_for("has a line");
    let events = Events::of(&top);
    let shown = top.run("sylvite enroll create -c $CONF web1").ok().out;
    let (id, token) = (shown.split(' ').nth(1).unwrap(), shown.split_whitespace().last().unwrap());
    assert!(top.run("sylvite enroll list -c $CONF").ok().out.contains(&format!("{id}  0 of 1")));
    let secret = Token::decode(token).unwrap().voucher.digest();
    assert!(top.read(&format!("var/cache/salt/master/sylvite/enrolment/{id}")).contains(&secret));

    let host = new_host(&fleet, "host");
    let pasted =
        File::open(host.write("pasted", format!("\u{feff}{}\r\n {} \r\n", &token[..40], &token[40..]))).unwrap();
    let joined = host.run_with("sylvite enroll join -c $CONF -", |command| _ = command.stdin(pasted)).ok();
    assert!(joined.out.contains("has accepted web1") && joined.out.contains("salt-minion"), "{joined}");
    assert!(host.read("conf/minion.d/enrolment.conf").contains(&finger));
    join(&host, token, "").ok();
    host.start("salt-minion");
    top.wait_for_minions(&["web1"]);

    let expected = json!([{"act": "accept", "id": "web1", "by": format!("enrolment token {id}")}]);
    assert_eq!(heard(&events, "salt/key", &["act", "id", "by"]), expected);
    assert!(events.wait_for("salt/key")["from"].as_str().unwrap().contains("by the relay"));
    assert!(!format!("{:?}{}", events.until_now(), master.err()).contains(token));
    assert_eq!(top.data("sylvite enroll list -c $CONF"), json!({}));
}

#[test]
fn a_token_holds_only_within_its_bounds() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{BY_HAND}{ABOVE_SYNDICS}syndics: {{web-east: ['*']}}"));
    let (events, [host, second]) = (Events::of(&top), ["host", "second"].map(|name| new_host(&fleet, name)));
    let (id, token) = create(&top, "'web*' --uses 2");
    for waiting in ["web1", "web-no"] {
        fleet.minion(waiting, &top, "");
    }
    wait_eq(|| top.keys("minions_pre"), json!(["web-no", "web1"]));
    top.run("salt-key -y -r web-no").ok();

    let mut forged = Token::decode(&token).unwrap();
    forged.voucher.secret = vec![0; 24].into();
    join(&host, &forged.encode().unwrap(), "--id web1").fails(1, "no such token");
    join(&host, &token[..token.len() - 4], "--id web1").fails(64, "cut short");
    join(&host, &token, "--id db1").fails(1, "not for this id");
    join(&host, &token, "--id web-no").fails(1, "rejected");
    join(&host, &token, "--id web-east").fails(1, "a token for that id alone");
    assert!(!host.has("conf/minion.d/enrolment.conf") && !host.has(&format!("{OWN}/minion_master.pub")));

    // Another's key was waiting under this id.
    join(&host, &token, "--id web1").ok();
    assert_eq!(top.read(&format!("{PKI}/minions/web1")), host.read(&format!("{OWN}/minion.pub")));
    join(&second, &token, "--id web1").fails(1, "another key");
    top.stop("salt-master");
    top.start("salt-master");
    join(&second, &token, "--id web2").ok();
    let config = second.read("conf/minion.d/enrolment.conf");
    join(&second, &token, "--id web3").fails(1, "used up");
    assert_eq!(second.read("conf/minion.d/enrolment.conf"), config);

    let (_, brief) = create(&top, "'*' --expires 1s");
    // While it lasts, it is refused for another reason.
    wait_until("a token to expire", || join(&second, &brief, "--id web1").exits(1).err.contains("has expired"));
    assert_eq!(top.data("sylvite enroll list -c $CONF"), json!({}));
    let (revoked, token) = create(&top, "'*'");
    top.run(&format!("sylvite enroll revoke -c $CONF {revoked}")).ok();
    top.run(&format!("sylvite enroll revoke -c $CONF {revoked}")).fails(1, "there is no token");
    join(&second, &token, "--id db1").fails(1, "no such token");
    assert_eq!(top.keys("minions"), json!(["web1", "web2"]));

    let refused = json!({"act": "enroll", "id": "web1", "token_id": id, "reason": "the secret is wrong"});
    assert_eq!(pick(&events.wait_for("sylvite/enroll/refused"), &["act", "id", "token_id", "reason"]), refused);
    for (words, why) in [("x --uses 0", "'uses'"), ("x --expires 400d", "'expires'"), ("a/b", "'pattern'")] {
        top.run(&format!("sylvite enroll create -c $CONF {words}")).fails(1, why);
    }
}

#[test]
fn the_secret_goes_to_no_master_but_the_pinned_one() {
    let fleet = Fleet::sylvite();
    let (top, other, host) = (fleet.master("top", BY_HAND), fleet.master("other", ""), new_host(&fleet, "host"));
    let ((_, token), events) = (create(&top, "web1"), Events::of(&other));
    let elsewhere = format!("--master 127.0.0.1:{}", other.ports().link);
    join(&host, &token, &elsewhere).fails(1, "not the configured");
    host.write("conf/minion.d/later.conf", "master_finger: ''");
    join(&host, &token, &elsewhere).fails(1, "would not take `master_finger`");
    assert_eq!((events.count("sylvite/enroll/refused"), other.keys("minions")), (0, json!([])));
}

#[test]
fn keys_that_no_command_changed_are_in_the_events() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "autoreject_file: /reject");
    std::fs::set_permissions(top.write("reject", "db*\n"), std::os::unix::fs::PermissionsExt::from_mode(0o600))
        .unwrap();
    let events = Events::of(&top);
    for (id, code) in [("web1", 0), ("db1", 1)] {
        let host = fleet.node(id);
        fleet.configure_minion(&host, &top, "");
        host.run("salt-call test.ping").exits(code);
    }
    std::fs::remove_file(top.root.join(PKI).join("minions/web1")).unwrap();
    let expected = json!([
        {"act": "accept", "id": "web1", "by": "auto_accept"},
        {"act": "reject", "id": "db1", "by": "autoreject_file"},
        {"act": "delete", "id": "web1", "by": "a change in pki_dir"},
    ]);
    wait_eq(|| heard(&events, "salt/key", &["act", "id", "by"]), expected);
}
