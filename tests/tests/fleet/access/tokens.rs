//! Passwords and tokens on the command line.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use sylvite_transport::local::Denial;

use super::*;

const USERS: &str =
    "alice: [test.ping, '@manage', '@key': [list_all, accept: {kwargs: {match: 'web\\d$'}}]], bob: [test.ping]";

fn at_home(node: &Node, line: &str) -> Run {
    node.run_with(line, |it| _ = it.env("HOME", &node.root))
}

#[test]
fn a_token_stands_in_for_the_password_until_it_is_revoked_and_outlasts_a_crash() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, &logins(USERS));
    let typed = top.write("typed", format!("alice\r\n{PASSWORD}\r\n"));
    let typing =
        |it: &mut std::process::Command| _ = it.env("HOME", &top.root).stdin(std::fs::File::open(&typed).unwrap());
    top.run_with("salt -a sharedsecret -T m1 test.ping", typing).ok();
    let token = top.read("salt_token");
    assert_eq!(top.root.join("salt_token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    top.kill("salt-master");
    top.start("salt-master");
    top.wait_for_minions(&["m1"]);

    at_home(&top, "salt m1 test.ping").ok();
    at_home(&top, "salt m1 test.true").fails(1, "no rule lets alice");
    at_home(&top, "salt-run -a sharedsecret manage.up").ok();
    at_home(&top, "salt-run -a sharedsecret jobs.active").fails(1, "no rule lets alice call the runner jobs.active");
    at_home(&top, "salt-run jobs.active").ok();
    let listed = top.data("sylvite access tokens -c $CONF");
    let time = |name: &str| listed[0][name].as_str().unwrap()[11..13].parse::<i32>().unwrap();
    assert_eq!((&listed[0]["user"], (time("expire") - time("start")).rem_euclid(24)), (&json!("alice"), 12));
    let stored = std::process::Command::new("grep").args(["-rqF", &token]).arg(top.root.join("var")).status().unwrap();
    assert_eq!(stored.code(), Some(1));

    let mut listener =
        top.spawn_with("salt-run -l info -a sharedsecret state.event", |it| _ = it.env("HOME", &top.root));
    wait_until("the listener", || listener.err().contains("Listening"));
    assert_eq!(top.data("sylvite access revoke -c $CONF alice"), listed);
    listener.wait().fails(1, "the token has been revoked");
    top.kill("salt-master");
    top.start("salt-master");
    at_home(&top, "salt m1 test.ping").fails(1, "log in again with -a and -T, or remove");
    at_home(&top, "salt -a sharedsecret m1 test.ping").fails(1, "no username was given");

    at_home(&top, &format!("salt-run {} -T manage.up", login("alice"))).ok();
    at_home(&top, "sylvite access logout -c $CONF").ok();
    assert_eq!((top.has("salt_token"), top.data("sylvite access tokens -c $CONF")), (false, json!([])));
}

#[test]
fn a_token_expires_and_only_listed_users_choose_when() {
    let fleet = Fleet::sylvite();
    let top =
        fleet.master("top", &(logins(USERS) + "token_expire: 3600\ntoken_expire_user_override: {sharedsecret: [bob]}"));
    let [alice, bob] = ["alice", "bob"].map(|user| {
        match ask(&top, password_of(user), &Request::Login { lifetime: Some(Duration::from_millis(300)) }) {
            Ok(Reply::Session(session)) => session,
            other => panic!("{other:?}"),
        }
    });
    assert_eq!([&alice, &bob].map(|it| ((it.expire - it.start) * 10.0).round()), [36_000.0, 3.0]);
    top.write("salt_token", format!("\u{feff}{} \r\n", bob.token.unwrap()));
    wait_until("the token to expire", || {
        at_home(&top, "salt '*' test.ping").err.contains("has expired or is not valid")
    });
    let (token, renewal) = (Proof::Token(alice.token.unwrap()), Request::Login { lifetime: None });
    assert!(ask(&top, token.clone(), &Request::WhoAmI).is_ok());
    assert!(matches!(ask(&top, token, &renewal), Err(LocalError::NotAllowed(Denial::Forbidden(_)))));
}

#[test]
fn repeated_failures_are_slowed_for_their_source_alone() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &logins(USERS));
    let guess = || Proof::Password { eauth: "sharedsecret".into(), username: "alice".into(), password: "guess".into() };
    let is_slowed =
        |proof| matches!(ask(&top, proof, &Request::WhoAmI), Err(LocalError::NotAllowed(Denial::Slowed { .. })));
    assert!((0..5).all(|_| !is_slowed(guess())));
    wait_until("the right password to be put off too", || is_slowed(guess()) && is_slowed(password_of("alice")));
    assert!(ask_from(&top, "192.0.2.8", password_of("alice"), &Request::WhoAmI).is_ok());
    assert!(ask(&top, password_of("bob"), &Request::WhoAmI).is_ok());
}

#[test]
fn salt_key_changes_only_the_keys_that_the_rules_name() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &(logins(USERS) + "auto_accept: False"));
    let _minions = ["web1", "db1"].map(|id| fleet.minion(id, &top, ""));
    wait_eq(|| top.keys("minions_pre"), json!(["db1", "web1"]));
    let key = |user: &str, words: &str| top.run(&format!("salt-key {} -y {words}", login(user)));
    key("bob", "-L").fails(1, "no rule lets bob call the wheel function key.list_all");
    key("alice", "-A").fails(1, "key.accept with these arguments");
    key("alice", "-d web1").fails(1, "key.delete");
    assert_eq!(top.keys("minions"), json!([]));
    key("alice", "-a web1").ok();
    assert_eq!(top.keys("minions"), json!(["web1"]));
    let changes = trail(&top, "--kind key --user alice");
    assert_eq!(
        pick(&changes[0], &["act", "id", "eauth"]),
        json!({"act": "accept", "id": "web1", "eauth": "sharedsecret"})
    );
}
