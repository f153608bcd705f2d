//! The audit trail.

use std::net::UdpSocket;

use super::*;

const DIR: &str = "var/cache/salt/master/sylvite/audit";
const FIRST: &str = "var/cache/salt/master/sylvite/audit/0000000000000001.jsonl";

fn verify(master: &Node, words: &str) -> Run {
    master.run(&format!("sylvite audit verify -c $CONF {words}"))
}

#[test]
fn it_says_who_did_what_from_where_with_what_outcome_and_no_secret() {
    let fleet = Fleet::sylvite();
    let (top, [_, m2]) = flat::<2>(&fleet, &logins("alice: ['test.*', shadow.gen_password, '@test']"));
    m2.stop("salt-minion");
    top.wait_for_tree("/down", json!(["m2"]));
    let salt = |words: &str| top.run(&format!("salt {} --show-jid {words}", login("alice")));
    let jid = salt("'*' test.arg one token=hidden-1 'pillar={a: hidden-2}' 'deep={db_password: hidden-3}'").jid();
    let failed = salt("m1 test.retcode 3").jid();
    salt("m1 shadow.gen_password hidden-4");
    salt("m1 cmd.run 'rm -r x' stdin=hidden-5").exits(1);
    top.run("salt -a sharedsecret --username alice --password hidden-6 m1 test.ping").exits(1);
    top.run(&format!("salt-run {} test.arg password=hidden-7", login("alice"))).ok();
    for line in [
        "salt-run salt.execute m1 test.arg 'arg=[password=hidden-8]' 'kwarg={pillar: {a: hidden-9}}'",
        "salt m1 test.arg 'text=username ops password hidden-14'",
        "salt m1 environ.setval DB_PASSWORD hidden-10",
        "salt m1 test.arg 'https://example.com/?a=1&token=hidden-11' community=hidden-12",
        &format!("salt-cp m1 {:?} {:?}", top.write("sent", "hidden-13"), top.root.join("copy")),
    ] {
        top.run(line).ok();
    }
    top.run("salt-key -y -d m2").ok();

    let (from, mask) = (format!("local:{}", user()), "**********");
    let of_job = trail(&top, &format!("--jid {jid}"));
    let arg = json!(["one", {"token": mask, "pillar": mask, "deep": {"db_password": mask}}]);
    assert_eq!(
        pick(&of_job[0], &["kind", "user", "from", "fun", "arg", "tgt", "minions"]),
        json!({"kind": "job", "user": "alice", "from": from, "fun": "test.arg", "arg": arg, "tgt": "*", "minions": 2})
    );
    assert_eq!(pick(&of_job[1], &["missing", "reason"]), json!({"missing": ["m2"], "reason": "Not connected"}));
    assert_eq!(of_job[2]["succeeded"], json!(["m1"]));
    assert_eq!(trail(&top, &format!("--jid {failed} --kind result"))[0]["failed"], json!(["m1"]));
    assert_eq!(trail(&top, "--kind login --user alice").len(), 5);
    let refusals: Vec<_> =
        trail(&top, "--kind refusal").iter().map(|it| pick(it, &["user", "from", "request", "fun"])).collect();
    let refusal = |request: &str, fun: Value| json!({"user": "alice", "from": from, "request": request, "fun": fun});
    assert_eq!(refusals, [refusal("job", json!("cmd.run")), refusal("login", Value::Null)]);
    let runner = trail(&top, "--kind runner --user alice").remove(0);
    assert_eq!(trail(&top, &format!("--kind result --jid {}", runner["jid"]))[0]["success"], true);
    let keys: Vec<_> = trail(&top, "--kind key").iter().map(|it| pick(it, &["act", "id", "user", "by"])).collect();
    assert!(keys.contains(&json!({"act": "accept", "id": "m1", "user": null, "by": "auto_accept"})), "{keys:?}");
    assert_eq!(keys[2..], [json!({"act": "delete", "id": "m2", "user": user(), "by": null})]);
    let text = top.read(FIRST);
    assert!(!text.contains("hidden-") && !text.contains(PASSWORD), "{text}");
    assert!(trail(&top, "--since 2999-01-01").is_empty());
}

#[test]
fn any_change_to_it_shows_and_a_crash_leaves_each_job_in_it_once() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, "");
    let jid = top.run("salt --show-jid m1 cmd.run 'echo marked'").ok().jid();
    top.kill("salt-master");
    top.write(FIRST, top.read(FIRST) + "{\"v\":1,\"n\":");
    top.start("salt-master");
    assert_eq!(trail(&top, &format!("--jid {jid} --kind job")).len(), 1);
    let head = verify(&top, "").ok().out.rsplit(' ').next().unwrap().trim().to_owned();
    top.stop("salt-master");

    let whole = top.read(FIRST);
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    let at = lines.iter().position(|line| line.contains("echo marked")).unwrap();
    let without = |range: std::ops::Range<usize>| [&lines[..range.start], &lines[range.end..]].concat().concat();
    for (text, expected) in [
        (whole.replace("echo marked", "echo harmless"), format!("0001.jsonl:{0}: record {0} has been changed", at + 1)),
        (without(at..at + 1), format!("the records from {0} to {0} are missing", at + 1)),
        (without(0..2), "the records from 1 to 2 are missing".into()),
        (without(at..lines.len()), format!("it ends with record {at}, and should reach")),
        (whole.replacen('\n', "\nnoise\n", 1), "0001.jsonl:2: it is not a record".into()),
    ] {
        top.write(FIRST, text);
        verify(&top, &format!("--head {head}")).fails(1, &expected);
    }
    top.write("copy", format!("\u{feff}{}", whole.replace('\n', " \r\n")));
    verify(&top, &format!("copy --head {head}")).ok();

    // A master knows where its trail ended.
    top.write(FIRST, without(at..lines.len()));
    top.start("salt-master");
    verify(&top, "").fails(1, &format!("the records from {} to {} are missing", at + 1, lines.len()));
}

#[test]
fn it_keeps_to_its_size_and_strangers_cannot_fill_it() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &(logins("alice: [test.ping]") + "audit: {max_size: 1}"));
    (0..300).for_each(|_| assert!(ask(&top, Proof::Token("guess".into()), &Request::WhoAmI).is_err()));
    let records = trail(&top, "--kind refusal,skipped");
    let skipped: u64 = records.iter().filter_map(|it| it["count"].as_u64()).sum();
    assert!(skipped >= 60 && records.iter().filter(|it| it["kind"] == "refusal").count() as u64 + skipped == 300);

    let long = |_| top.run(&format!("salt {} '*' test.ping,test.ping {1} , {1}", login("alice"), "é".repeat(9000)));
    fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    (0..40).map(long).for_each(drop);
    assert!(top.has(FIRST) && trail(&top, "--kind job --user alice").len() == 40);

    (0..36).for_each(|_| _ = top.run(&format!("salt-run --quiet test.arg {}", "x".repeat(100_000))).ok());
    assert!(!verify(&top, "").ok().out.contains("Records 1 to") && !top.has(FIRST));
    let sizes = std::fs::read_dir(top.root.join(DIR)).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < (1 << 20) + (80 << 10));
    assert!(trail(&top, "--kind runner").iter().any(|it| it["arg"]["bytes"] == 100_004));
}

#[test]
fn sinks_get_all_of_it_through_an_outage_and_a_restart() {
    let fleet = Fleet::sylvite();
    let syslog = UdpSocket::bind(loopback(0)).unwrap();
    syslog.set_read_timeout(Some(PATIENCE)).unwrap();
    let sinks = format!(
        "{{copy: {{file: /out/trail}}, siem: {{syslog: 'udp://{}', facility: authpriv}}}}",
        syslog.local_addr().unwrap()
    );
    let top = fleet.node("top");
    let obstacle = top.write("out", "a file where the folder should be");
    fleet.configure_master(&top, None, &format!("audit: {{sinks: {sinks}}}"));
    fleet.start(&top, "salt-master", "master");
    let mut message = [0; 8192];
    let length = syslog.recv(&mut message).unwrap();
    let message = String::from_utf8_lossy(&message[..length]);
    assert!(message.starts_with("<86>1 ") && message.ends_with(top.read(FIRST).lines().next().unwrap()), "{message}");
    top.run("salt-run test.arg before").ok();
    top.stop("salt-master");
    std::fs::remove_file(obstacle).unwrap();
    top.start("salt-master");
    let head = verify(&top, "").ok().out.rsplit(' ').next().unwrap().trim().to_owned();
    wait_until("the copy", || verify(&top, &format!("out/trail --head {head}")).code == 0);
    assert!(top.read("out/trail").contains("before"));
}

#[test]
fn while_it_cannot_be_written_only_root_is_served() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, &(logins("alice: [test.ping]") + "audit: {max_size: 1}"));
    let (dir, aside) = (top.root.join(DIR), top.root.join("aside"));
    std::fs::rename(&dir, &aside).unwrap();
    let ping = || top.run(&format!("salt {} m1 test.ping", login("alice")));
    wait_until("the next file to fail", || {
        top.run(&format!("salt-run --quiet test.arg {}", "x".repeat(100_000))).ok();
        ping().err.contains("cannot write its audit trail")
    });
    let jid = top.run("salt --show-jid m1 test.ping").ok().jid();
    std::fs::rename(&aside, &dir).unwrap();
    wait_until("alice to be served again", || ping().code == 0);
    assert_eq!(trail(&top, &format!("--kind job --jid {jid}")).len(), 1);
    verify(&top, "").ok();
}
