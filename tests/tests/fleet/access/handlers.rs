//! Every request to a master, with no credentials and with too few.

use std::collections::BTreeSet;
use std::time::Duration;

use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_transport::link::Terms;
use sylvite_transport::local::{Denial, Key, KeyAction, KeyState, Publish};

use super::*;

/// One of each kind.
fn requests(master: &Node) -> Vec<Request> {
    let (call, all) = (Call::new("key.list_all"), Target::Glob("*".into()));
    let pem = master.read("etc/salt/pki/master/minions/m1");
    let key = Key { state: KeyState::Accepted, id: "m1".parse().unwrap(), region: Vec::new(), pem };
    let publish = Publish::new(all.clone(), vec![Call::new("test.version")], Duration::from_secs(5));
    vec![
        Request::Publish(publish.clone()),
        Request::Resume { publish, jids: Vec::new(), left: vec!["m1".parse().unwrap()] },
        Request::Preview(all),
        Request::Run { call: Call::new("jobs.list_jobs"), timeout: None, sudo_user: Some("root".into()) },
        Request::Start { call: Call::new("jobs.list_jobs"), timeout: None, sudo_user: None },
        Request::Events { after: Some(0) },
        Request::Tree,
        Request::Doctor { id: "m1".parse().unwrap(), within: Duration::from_secs(5) },
        Request::View { name: "tree".into(), query: Vec::new() },
        Request::Trace { jid: "20260101000000000000".parse().unwrap(), within: Duration::from_secs(5) },
        Request::ListKeys,
        Request::ChangeKeys { action: KeyAction::Delete, keys: vec![key] },
        Request::ForgetLinks(vec!["*".into()]),
        Request::Uplink {
            terms: Terms {
                version: 1,
                heartbeat_ms: 1000,
                compress: false,
                history: false,
                store: None,
                metered: false,
            },
            masters: vec!["above".into()],
            place: 0,
        },
        Request::Leader,
        Request::Pause,
        Request::As(Pass { proof: Proof::Stranger, from: None }),
        Request::Login { lifetime: None },
        Request::WhoAmI,
        Request::Logout,
        Request::Wheel { call, wait: true },
        Request::Hook { path: "x".into(), data: Default::default() },
        Request::Refused { what: "x".into(), why: "y".into() },
    ]
}

fn name_of(request: &Request) -> String {
    format!("{request:?}").chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
}

#[test]
fn every_request_is_refused_without_credentials_and_with_too_few() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, &logins("weak: [nobody: [test.ping]]"));
    let requests = requests(&top);

    // The decoder names every kind that there is.
    let kinds = serde_json::from_str::<Request>("\"?\"").unwrap_err().to_string();
    let kinds: BTreeSet<_> = kinds.split('`').skip(3).step_by(2).map(|it| it.replace('_', "")).collect();
    assert_eq!(requests.iter().map(name_of).collect::<BTreeSet<_>>(), kinds);

    let wrong = |password: &str| Proof::Password {
        eauth: "sharedsecret".into(),
        username: "weak".into(),
        password: password.into(),
    };
    let proofs = [
        wrong(""),
        wrong("guess"),
        password_of("unlisted"),
        Proof::Token("0".repeat(64)),
        Proof::Bearer("a.b.c".into()),
    ];
    for (at, request) in requests.iter().enumerate() {
        for proof in &proofs {
            let reply = ask_from(&top, &format!("198.51.100.{at}"), proof.clone(), request);
            assert!(matches!(reply, Err(LocalError::NotAllowed(Denial::Unknown(_)))), "{request:?}: {reply:?}");
        }
    }
    let answered = |proof: Proof| -> Vec<String> {
        let is_answered = |request: &&Request| match ask(&top, proof.clone(), request) {
            Err(LocalError::NotAllowed(Denial::Forbidden(_))) => false,
            Ok(Reply::Minions(ids)) => ids.is_empty() || panic!("{ids:?}"),
            other => other.is_ok() || panic!("{request:?}: {other:?}"),
        };
        requests.iter().filter(is_answered).map(name_of).collect()
    };
    assert_eq!(answered(Proof::Stranger), ["hook", "refused"]);
    // What `preview` and `events` give is filtered instead.
    assert_eq!(answered(password_of("weak")), ["preview", "events", "login", "whoami", "hook", "refused"]);
    assert_eq!((top.keys("minions"), top.jobs_of("test.version").len()), (json!(["m1"]), 0));
}
