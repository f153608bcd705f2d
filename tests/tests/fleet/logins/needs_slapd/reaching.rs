//! TLS, and directories that do not answer.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::*;

const BOB: &[&str] = &["bob", "ops"];

#[test]
#[ignore = "needs slapd"]
fn no_password_goes_to_a_server_that_is_not_trusted() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let (trusted, unchecked) = (json!({"ca_bundle": slapd.node.root.join("ca.pem")}), json!({"no_verify": true}));
    let ways = [json!({"tls": true, "port": slapd.node.ports().link}), json!({"starttls": true})];
    for (number, way) in ways.iter().enumerate() {
        let door = |name: &str, more: &[&Value]| {
            slapd.door(&fleet, &format!("{name}{number}"), &[&[&direct(), way], more].concat())
        };
        door("trusted", &[&trusted]).admits("bob", "bob-pw", BOB);
        door("unchecked", &[&unchecked]).admits("bob", "bob-pw", BOB);
        door("unknown", &[]).refuses("alice", "alice-pw", "UnknownIssuer");
        door("misnamed", &[&trusted, &json!({"server": "localhost"})]).refuses(
            "alice",
            "alice-pw",
            "not valid for name",
        );
    }
    let log = slapd.server.err();
    let binds: Vec<_> = log.lines().filter(|line| line.contains("mech=SIMPLE")).collect();
    assert!(binds.len() == 4 && !binds.iter().any(|line| line.ends_with(" ssf=0")), "{binds:#?}");
    assert!(!log.contains("alice"));
}

#[test]
#[ignore = "needs slapd"]
fn a_directory_that_hangs_or_is_down_refuses_logins_and_delays_no_job() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let patient = slapd.door(&fleet, "patient", &[&two_step(), &json!({"timeout": 300})]);
    let hasty = slapd.door(&fleet, "hasty", &[&two_step(), &json!({"timeout": 0.2})]);
    fleet.minion("m1", &patient.master, "");
    patient.master.wait_for_minions(&["m1"]);

    slapd.server.freeze();
    let mut waiting = patient.master.spawn(&format!("{} m1 test.ping", patient.salt("bob", "bob-pw")));
    let to_slapd = format!(":{:04X} 01 ", slapd.port());
    wait_until("the login to reach slapd", || std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&to_slapd));
    assert_eq!(patient.master.json("salt m1 test.ping").ok().data(), json!({"m1": true}));
    hasty.refuses("bob", "bob-pw", "the directory gave no answer in 0.2 s");
    assert!(waiting.is_running());
    slapd.server.signal(Signal::SIGCONT);
    waiting.wait().ok();

    drop(slapd.server);
    patient.refuses("bob", "bob-pw", "Connection refused");
    assert_ne!(patient.master.run(&format!("{} m1 test.ping", patient.salt("bob", "bob-pw"))).code, 0);
}

#[test]
#[ignore = "needs slapd"]
fn the_next_server_is_tried_when_one_is_down_silent_or_garbled() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let [silent, garbled] = [(); 2].map(|()| TcpListener::bind(loopback(0)).unwrap());
    let addresses = [&silent, &garbled].map(|it| it.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in garbled.incoming().flatten() {
            // An empty sequence, where a message should be.
            _ = client.read(&mut [0; 256]).and_then(|_| client.write_all(&[0x30, 0]));
        }
    });
    let (down, good) = (loopback(slapd.node.ports().publish), loopback(slapd.port()));
    let uri = format!("ldap://{down} ldap://{},ldap://{} ldap://{good}", addresses[0], addresses[1]);
    let door = slapd.door(&fleet, "top", &[&direct(), &json!({"uri": uri, "timeout": 8})]);
    door.admits("bob", "bob-pw", BOB);
}
