//! Keys, host keys, jump hosts and old algorithms.

use super::*;

#[track_caller]
fn connects(peer: &Netconfd, options: Value) {
    Client::new(peer, options).out("netconf.get_config");
}

#[track_caller]
fn is_refused(peer: &Netconfd, options: Value, reason: &str) {
    Client::new(peer, options).fails("netconf.get_config", json!({}), reason);
}

#[test]
#[ignore]
fn host_keys_are_checked() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let (node, name) = (&peer.node, format!("[127.0.0.1]:{}", peer.port));
    let listed = Netconfd::keygen(node, &["-l", "-f", "host_key.pub"]).out;
    let fingerprint = listed.split(' ').nth(1).unwrap();

    node.write("known_hosts", "");
    is_refused(&peer, json!({}), &format!("{fingerprint} is not in"));
    node.write("known_hosts", format!("{name} {}", node.read("user_key.pub")));
    is_refused(&peer, json!({"accept_new_host_key": true}), &format!("changed: it is now ssh-ed25519 {fingerprint}"));
    assert!(!peer.sshd.err().contains("authenticating user"));

    // The host would show another type of key if it were not asked for this one.
    node.write("known_hosts", format!("{name} {}", node.read("rsa_key.pub")));
    Netconfd::keygen(node, &["-H", "-f", "known_hosts"]);
    assert!(node.read("known_hosts").starts_with("|1|"));
    connects(&peer, json!({}));

    connects(&peer, json!({"known_hosts": node.root.join("new/hosts"), "accept_new_host_key": true}));
    Netconfd::keygen(node, &["-F", &name, "-f", "new/hosts"]);
}

#[test]
#[ignore]
fn keys_of_each_type_log_in() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let file = |name| peer.node.root.join(name);
    connects(&peer, json!({"key_file": file("rsa_key")}));
    Netconfd::keygen(&peer.node, &["-t", "ecdsa", "-a", "1", "-N", "open sesame", "-f", "locked"]);
    is_refused(&peer, json!({"key_file": file("locked")}), "set `key_passphrase`");
    is_refused(&peer, json!({"key_file": file("locked"), "key_passphrase": "shut"}), "`key_passphrase` is wrong");
    let unlocked = json!({"key_file": file("locked"), "key_passphrase": "open sesame"});
    is_refused(&peer, unlocked.clone(), "the server refused the key");
    peer.node.write("authorized_keys", peer.node.read("locked.pub"));
    connects(&peer, unlocked);
    is_refused(&peer, json!({"key_file": file("locked.pub")}), "not a private key");
    is_refused(&peer, json!({"key_file": null, "password": "x"}), "the server takes only publickey");
}

#[test]
#[ignore]
fn a_device_is_reached_through_jump_hosts() {
    let fleet = Fleet::sylvite();
    let [peer, gate] = ["r1", "gate"].map(|name| Netconfd::start(&fleet, name, &[], ""));
    let client = Client::new(&peer, json!({"jump_host": [gate.login(), gate.login()]}));
    client.out("netconf.lock");
    assert_eq!(gate.sshd.err().matches("Accepted publickey").count(), 2);
    drop(client.place);
    let other = Client::new(&peer, json!({"jump_host": gate.login()}));
    wait_until("the lock to go with its session", || other.call("netconf.lock", json!({}))["result"] == true);

    let mut stranger = gate.login();
    stranger["known_hosts"] = Value::Null;
    is_refused(&peer, json!({"jump_host": stranger}), "at the jump host 127.0.0.1: the host key");
    is_refused(&peer, json!({"jump_host": gate.login(), "port": peer.node.ports().publish}), "did not forward");
}

#[test]
#[ignore]
fn old_algorithms_need_the_option() {
    let fleet = Fleet::sylvite();
    for (name, config, what) in [
        ("kex", "KexAlgorithms diffie-hellman-group14-sha1", "key exchange algorithms (diffie-hellman-group14-sha1)"),
        (
            "cbc",
            "Ciphers aes128-cbc\nMACs hmac-sha1\nKexAlgorithms diffie-hellman-group1-sha1,curve25519-sha256",
            "cipher",
        ),
        ("rsa", "HostKeyAlgorithms ssh-rsa\nPubkeyAcceptedAlgorithms ssh-rsa,ssh-ed25519", "host key"),
    ] {
        let peer = Netconfd::start(&fleet, name, &[], config);
        let both =
            peer.node.read("known_hosts") + &format!("[127.0.0.1]:{} {}", peer.port, peer.node.read("rsa_key.pub"));
        peer.node.write("known_hosts", both);
        is_refused(&peer, json!({}), &format!("only old {what}"));
        is_refused(&peer, json!({}), "set `legacy_algorithms: true`");
        connects(&peer, json!({"legacy_algorithms": true}));
    }
}

#[test]
#[ignore]
fn a_frozen_device_times_out_and_its_late_reply_is_not_used() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let client = Client::new(&peer, json!({"timeout": 2}));
    let answers = |fun| client.call(fun, json!({}))["result"] == true;
    wait_until("the lock", || answers("netconf.lock"));
    peer.server.freeze();
    client.fails("netconf.get", json!({}), "did not answer within 2s");
    peer.server.signal(Signal::SIGCONT);
    wait_until("a new session to get the lock", || answers("netconf.lock"));
    assert_eq!(client.out("netconf.get_config")["netconf-state"], Value::Null);
}
