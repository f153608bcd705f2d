//! People read only the jobs and events that they may.

use super::*;

#[test]
fn jobs_and_events_are_those_that_one_sent_or_could_have() {
    let fleet = Fleet::sylvite();
    let users = "alice: [m1: [test.echo, test.sleep], '@jobs', '@test'], bob: [m2: ['.*'], '@test'], eye: ['@jobs', '@state': [event]]";
    let (top, _minions) = flat::<2>(&fleet, &logins(users));
    let sent = |words: &str| top.run(&format!("salt --show-jid {words}")).ok().jid();
    let (both, other_function) = (sent("-L m1,m2 test.echo shared"), sent("'*' test.arg private"));
    let (of_bob, own) = (
        sent(&format!("{} m2 test.echo private", login("bob"))),
        sent(&format!("{} m1 test.echo own", login("alice"))),
    );
    let start =
        |user: &str, word: &str| top.run(&format!("salt-run {} --async test.arg {word}", login(user))).ok().jid();
    let (her_runner, his_runner) = (start("alice", "own"), start("bob", "private"));
    top.run("salt m1 event.send team/one").ok();
    top.run("salt m2 event.send team/private").ok();
    top.run("salt-run event.send top/private").ok();
    let sleeping = sent("--async '*' test.sleep 600");

    let run = |user: &str, words: &str| top.data(&format!("salt-run {} {words}", login(user)));
    assert_eq!(keys_of(&run("alice", "jobs.list_jobs")), [both.clone(), own, sleeping.clone()]);
    assert_eq!(run("alice", &format!("jobs.lookup_jid {both} missing=True")), json!({"m1": "shared"}));
    let listed = run("alice", &format!("jobs.list_job {both}"));
    assert_eq!(pick(&listed, &["Target", "Minions"]), json!({"Target": ["m1"], "Minions": ["m1"]}));
    for hidden in [&other_function, &of_bob, &his_runner] {
        for fun in ["lookup_jid", "list_job", "print_job", "exit_success"] {
            let said = run("alice", &format!("jobs.{fun} {hidden}")).to_string();
            assert!(!said.contains("private") && !said.contains("m2"), "{said}");
        }
        wait_until("a reader of all", || {
            run("eye", &format!("jobs.lookup_jid {hidden}")).to_string().contains("private")
        });
    }
    wait_until("her runner's return", || {
        run("alice", &format!("jobs.lookup_jid {her_runner}")).to_string().contains("own")
    });
    wait_eq(|| run("eye", "jobs.active")[&sleeping]["Running"].as_array().map(Vec::len), Some(2));
    assert_eq!(
        run("alice", "jobs.active")[&sleeping]["Running"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(keys_of)
            .collect::<Vec<_>>(),
        ["m1"]
    );

    let last = sent("m1 test.echo last");
    let heard = |user: &str| {
        let listener = top.spawn(&format!("salt-run {} state.event cursor=oldest", login(user)));
        listener.wait_for(&format!("salt/job/{last}/ret/m1"));
        listener.out()
    };
    let hers = heard("alice");
    for expected in [
        format!("salt/job/{both}/new"),
        format!("salt/job/{both}/ret/m1"),
        format!("salt/run/{her_runner}/ret"),
        "team/one".into(),
    ] {
        assert!(hers.contains(&expected), "{expected} in {hers}");
    }
    for hidden in ["private", "m2", "salt/auth", &format!("job/{other_function}"), &format!("job/{of_bob}")] {
        assert!(!hers.contains(hidden) && heard("eye").contains(hidden), "{hidden} in {hers}");
    }
}
