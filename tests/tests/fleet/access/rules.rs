//! Rules on the master that a job is sent from.

use std::time::Duration;

use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_transport::local::Publish;

use super::cases::{self, CASES, Verdict};
use super::*;

#[test]
fn each_case_of_the_table_has_its_verdict() {
    let fleet = Fleet::sylvite();
    let top = cases::site(&fleet, &fleet);
    let is_allowed = |(at, (_, target, funs, args, _)): (usize, &(_, &str, &str, &str, _))| {
        let args: Vec<Vec<sylvite_common::Value>> = serde_json::from_str(args).unwrap();
        let mut calls: Vec<_> = funs.split(',').zip(args).map(|(fun, args)| Call { args, ..Call::new(fun) }).collect();
        let request = match *target {
            "@runner" => Request::Run { call: calls.remove(0), timeout: None, sudo_user: None },
            "@wheel" => Request::Wheel { call: calls.remove(0), wait: true },
            _ => Request::Publish(Publish::new(Target::Compound(target.to_string()), calls, Duration::from_secs(5))),
        };
        match ask(&top, password_of(&format!("u{at}x")), &request) {
            Err(LocalError::NotAllowed(_)) => false,
            other => other.is_ok() || panic!("{other:?}"),
        }
    };
    cases::check(&CASES.iter().enumerate().map(is_allowed).collect::<Vec<_>>(), &[Verdict::Allowed]);
}

#[test]
fn users_go_by_name_or_pattern_and_the_star_is_for_the_rest() {
    let fleet = Fleet::sylvite();
    let users = logins(r"j.doe: [test.ping], 'ops*': [test.echo], 'ci-\d+': [test.arg], '*': [test.true]");
    let (top, _) = flat::<1>(&fleet, &users);
    let allowed = |user: &str| {
        let calls = ["test.ping", "test.echo x", "test.arg", "test.true"];
        calls.map(|call| top.run(&format!("salt {} m1 {call}", login(user))).code == 0)
    };
    assert_eq!(allowed("j.doe"), [true, false, false, false]);
    assert_eq!(allowed("ops7"), [false, true, false, false]);
    assert_eq!(allowed("ci-12"), [false, false, true, false]);
    for other in ["jxdoe", "op", "ci-12x", "'.*'"] {
        assert_eq!(allowed(other), [false, false, false, true], "{other}");
    }
    for reserved in [&user(), "root", "sudo_alice", "peer:m1"] {
        top.run(&format!("salt {} m1 test.true", login(reserved))).fails(1, "Authentication error occurred");
    }
    top.stop("salt-master");
    top.set_options("master", &(users + "permissive_acl: True"));
    top.start("salt-master");
    top.wait_for_minions(&["m1"]);
    assert_eq!(allowed("j.doe"), [true, false, false, true]);
}

#[test]
fn rules_hold_through_tiers_and_explain_themselves() {
    let fleet = Fleet::sylvite();
    let users = logins("alice: ['G@role:web': ['test\\..*'], 'db1': [test.echo: {args: ['hi$']}], '@jobs']");
    let Estate { top, web2, .. } = Estate::start(&fleet, &users);
    let salt = |words: &str| top.json(&format!("salt {} {words}", login("alice")));
    assert_eq!(salt("'web*' test.ping").ok().data(), each(&["web1", "web2"], true));
    assert_eq!(salt("-b 1 'web*' test.ping").ok().answered().len(), 2);
    assert_eq!(salt("--preview-target '*'").ok().data(), json!(["db1", "web1", "web2"]));
    salt("'*' test.ping").fails(1, "no rule lets alice call the function test.ping on every minion of this target");
    salt("db1 test.echo bye").fails(1, "on every minion");
    salt("web2 cmd.run 'touch ran'")
        .fails(1, "Authorization error occurred: no rule lets alice call the function cmd.run");
    assert!(!web2.has("ran") && top.jobs_of("cmd.run").is_empty());

    let explain = |words: &str| top.run(&format!("sylvite access explain -c $CONF -a sharedsecret alice {words}"));
    let said = explain("db1 test.echo hi").ok().out;
    assert!(said.starts_with("Allowed\n  test.echo is allowed by {'db1': "), "{said}");
    assert!(said.contains("options.conf:3: external_auth.sharedsecret.alice"), "{said}");
    let said = explain("'*' test.echo bye").exits(1).out;
    assert!(said.contains("test.echo is not allowed on db1, hub by {'G@role:web'"), "{said}");
    assert!(said.contains("test.echo is not allowed with these arguments by {'db1'"), "{said}");
    assert!(explain("--runner jobs.active").ok().out.contains("allowed by '@jobs'"));
    assert!(explain("--wheel key.accept web9").exits(1).out.contains("key.accept is named by no rule"));
}

#[test]
fn a_job_runs_only_on_the_minions_that_were_checked() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{}", logins("alice: [web1: [test.ping]]")));
    let relay = Relay::to(&top);
    let east = fleet.syndic("east", &relay, NO_HEARTBEAT);
    fleet.minion("web1", &east, "");
    top.wait_for_minions(&["web1"]);
    // The top master has not heard of web2 when it checks the job, and the region has when it gets it.
    relay.freeze();
    fleet.minion("web2", &east, "");
    east.wait_for_minions(&["web2"]);
    let mut job = top.spawn(&format!("salt {} -t 30 --out=json --static 'web*' test.ping", login("alice")));
    wait_until("the job to be sent", || !trail(&top, "--user alice --kind job").is_empty());
    relay.heal();
    assert_eq!(job.wait().ok().data(), json!({"web1": true}));
}

#[test]
fn a_rule_by_pillar_or_grain_covers_only_those_that_are_known_to_match() {
    let fleet = Fleet::sylvite();
    let users = logins("alice: ['I@team:red': [test.ping]], bob: ['not G@role:db': [test.ping]]");
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{users}"));
    let east = fleet.node("east");
    east.write("srv/pillar/top.sls", "base: {web1: [red]}");
    east.write("srv/pillar/red.sls", "team: red");
    fleet.configure_master(&east, Some(top.ports()), "");
    fleet.configure_minion(&east, &top, "");
    fleet.start(&east, "salt-master", "master");
    fleet.start(&east, "salt-syndic", "minion");
    let _minions = ["web1", "web2"].map(|id| fleet.minion(id, &east, ""));
    top.wait_for_minions(&["web1", "web2"]);
    let salt = |user: &str, words: &str| top.json(&format!("salt {} {words} test.ping", login(user)));
    assert_eq!(salt("alice", "-I team:red").ok().data(), json!({"web1": true}));
    salt("alice", "web2").fails(1, "on every minion");
    top.write("etc/salt/pki/master/minions/unseen", top.read("etc/salt/pki/master/master.pub"));
    wait_eq(|| top.data("salt --preview-target 'uns*'"), json!(["unseen"]));
    salt("bob", "web2").ok();
    salt("bob", "unseen").fails(1, "on every minion");
    east.stop("salt-syndic");
    salt("alice", "web2").fails(1, "on every minion");
}

#[test]
fn the_blacklist_holds_for_everyone_and_for_every_name_of_a_function() {
    let fleet = Fleet::sylvite();
    let barred = "publisher_acl_blacklist: {users: [mallory, 'sudo_e.*'], modules: [cmd, iptables.append]}";
    let (top, _) = flat::<1>(&fleet, &(logins("'*': ['.*']") + barred));
    top.run(&format!("salt {} m1 test.ping", login("alice"))).ok();
    top.run(&format!("salt {} m1 test.ping", login("mallory"))).fails(1, "bars the user mallory");
    top.run_with("salt m1 test.ping", |it| _ = it.env("SUDO_USER", "eve")).fails(1, "bars the user sudo_eve");
    for call in ["cmd.run true", "test.ping,cmd.run , true", "network.iptables_append"] {
        top.run(&format!("salt m1 {call}")).fails(1, "`publisher_acl_blacklist` bars");
    }
    assert!(top.run("salt-run salt.execute m1 cmd.run").exits(1).out.contains("bars cmd.run"));
}

#[test]
fn sudo_acl_gives_root_the_rules_of_who_became_root() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, "sudo_acl: True\npublisher_acl: {alice: [test.ping]}");
    let sudo = |user: &str, call: &str| top.run_with(&format!("salt m1 {call}"), |it| _ = it.env("SUDO_USER", user));
    sudo("alice", "test.ping").ok();
    sudo("alice", "test.true").fails(1, "no rule lets sudo_alice");
    sudo("bob", "test.ping").fails(1, "there is no rule for sudo_bob");
}

#[test]
fn check_config_says_which_rules_grant_more_or_less_than_they_seem_to() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    let check = |rules: &str| {
        fleet.configure_master(&top, None, &format!("publisher_acl:\n  alice: {rules}\n"));
        let run = top.run("sylvite check-config -c $CONF");
        (run.code, run.out + &run.err)
    };
    for (rules, code, expected) in [
        ("[cmd.run]", 0, r"`cmd.run` also grants cmd.run_all, "),
        ("['net.*']", 0, r"`net\..*` would not"),
        ("['@key': [accept]]", 0, "`accept` also grants accept_dict"),
        ("['*': ['cmd.run$': {args: [uptime]}]]", 0, "the argument `uptime` may have anything after it"),
        ("['@runner']", 0, "includes the runner salt.cmd"),
        ("['G@role:web': [test.ping]]", 0, "goes by grains"),
        ("['@jbos']", 0, "names no built-in module"),
        ("['*': ['cmd.run$': {}]]", 0, "has an empty limit"),
        ("['*']", 0, "write `.*` for `*`"),
        ("[{a: [test.ping], b: [test.ping]}]", 0, "each key needs its own `-`"),
        ("['*': [cmd.run: {arg: [uptime]}]]", 1, "a limit has a list `args` or a map `kwargs`, and not this 'arg'"),
        ("['*': [cmd.run: {args: ['(']}]]", 1, "not a valid regular expression"),
    ] {
        let said = check(rules);
        assert!(said.0 == code && said.1.contains(expected), "{rules}: {said:?}");
        assert!(said.1.contains("options.conf:2: `publisher_acl.alice`: "), "{said:?}");
    }
    let said = check(r"[test.ping, 'cmd\.run$', 'pkg\..*', 'pkg.list_.*', '@jobs']");
    assert!(said.0 == 0 && !said.1.contains("publisher_acl"), "{said:?}");
}

#[test]
fn a_target_tells_nothing_of_another_teams_pillar_and_costs_little() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    top.write("srv/pillar/top.sls", "base: {'*': [all]}");
    top.write("srv/pillar/all.sls", "word: of-{{ grains.id }}");
    fleet.configure_master(&top, None, &logins("bob: [m1: [test.ping]]"));
    fleet.start(&top, "salt-master", "master");
    let _minions = ["m1", "m2"].map(|id| fleet.minion(id, &top, ""));
    wait_eq(|| top.json("salt -I 'word:of-*' test.ping").answered().len(), 2);
    let salt = |words: &str| top.json(&format!("salt {} {words}", login("bob")));
    assert_eq!(salt("-I 'word:of-*' test.ping").ok().data(), json!({"m1": true}));
    for call in ["test.ping", "saltutil.find_job 20260101000000000000", "--preview-target"] {
        let [hit, miss] = ["of-m2", "wrong"].map(|guess| salt(&format!("-I word:{guess} {call}")).exits(2));
        assert_eq!((hit.out, hit.err), (miss.out, miss.err));
    }
    let costly = ["E@a"; 9].join(" or ");
    salt(&format!("-C '{costly}' test.ping")).fails(1, "at most 8 regular expressions");
    salt(&format!("-C '{costly}' --preview-target")).fails(1, "at most 8 regular expressions");

    let jid = top.run("salt --async m2 test.sleep 600").ok().jid();
    wait_eq(|| top.data(&format!("salt m2 saltutil.find_job {jid}"))["m2"]["fun"].take(), json!("test.sleep"));
    assert!(!salt(&format!("m2 saltutil.find_job {jid}")).out.contains("test.sleep"));
    assert_eq!(salt("m2 saltutil.find_job 20260101000000000000").ok().data(), json!({"m2": {}}));
}

#[test]
fn a_rollout_sends_only_what_its_user_could() {
    let fleet = Fleet::sylvite();
    let (top, _minions) = flat::<2>(&fleet, &logins("bob: [m1: [test.ping], '@rollout']"));
    let start = |words: &str| top.run(&format!("sylvite rollout start -c $CONF {} {words}", login("bob")));
    start("tgt=m1 fun=test.ping").ok();
    for words in ["tgt=* fun=test.ping", "tgt=m1 fun=test.true", "tgt=m1 fun=test.ping check=test.true"] {
        start(words).fails(1, "no rule lets bob");
    }
    start("/etc/hostname").fails(1, "a file has to be in salt://");
}
