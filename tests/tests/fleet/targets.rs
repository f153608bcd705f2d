//! Every matcher, through tiers.

use crate::support::*;

const NODEGROUPS: &str = "nodegroups: {fronts: 'G@role:web', pair: [hub, db1], nested: 'N@fronts and not web1'}";

const MATCHES: &[(&str, &[&str])] = &[
    ("'*'", &Estate::IDS),
    ("'web?'", &["web1", "web2"]),
    ("'*[!2b]'", &["db1", "web1"]),
    (r"-E '(db|web)1$'", &["db1", "web1"]),
    ("-E 'we'", &["web1", "web2"]),
    ("-E '(?!web)'", &["db1", "hub"]),
    ("-L web2,hub", &["hub", "web2"]),
    ("-G role:web", &["web1", "web2"]),
    ("-G role:W*", &["web1", "web2"]),
    ("-G site:rack:c*", &["web2"]),
    ("-G tags:blue", &["db1", "web1"]),
    ("-G kernel:Linux", &Estate::IDS),
    ("-G 'a:b|c' --delimiter '|'", &["db1"]),
    ("-P 'role:(db|hub)'", &["db1", "hub"]),
    ("-S 192.0.2.0/24", &["hub", "web1"]),
    ("-S 192.0.2.128/25", &["web1"]),
    ("-S 198.51.100.2", &["web2"]),
    ("-S 2001:db8::/32", &["db1"]),
    ("-N fronts", &["web1", "web2"]),
    ("-N pair", &["db1", "hub"]),
    ("-N nested", &["web2"]),
    ("--behind east", &["web1", "web2"]),
    ("--behind edge", &["web2"]),
    ("--behind '*st'", &["db1", "web1", "web2"]),
    ("-C 'web* and not G@tags:old'", &["web2"]),
    ("-C 'hub or db1 and web1'", &["hub"]),
    ("-C '( hub or db1 ) and P@role:d.'", &["db1"]),
    ("-C 'not B@*'", &["hub"]),
    ("-C 'B@east not B@edge or L@db1,other'", &["db1", "web1"]),
    ("-C 'S@192.0.2.0/24 and E@w or N@nested'", &["web1", "web2"]),
    ("-C 'G|@a:b|c'", &["db1"]),
];

#[test]
fn every_matcher_previews_and_reaches_the_same_minions_at_any_depth() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, .. } = Estate::start(&fleet, NODEGROUPS);
    for (target, ids) in MATCHES {
        assert_eq!(top.data(&format!("salt {target} --preview-target")), json!(ids), "{target}");
        assert_eq!(top.data(&format!("salt {target} test.ping")), each(ids, true), "{target}");
    }
    assert_eq!(east.data("salt '*' test.ping"), each(&["web1", "web2"], true));
}

#[test]
fn a_bad_or_empty_target_is_explained_and_sends_no_job() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    for (target, reason) in [
        ("-E '(m1'", "(m1"),
        ("-G role", "role"),
        ("-S 192.0.2.0/33", "192.0.2.0/33"),
        ("-N nowhere", "nowhere"),
        ("-C 'm1 and'", "and"),
        ("-C '( m1'", "("),
        ("-C 'm1 m2'", "m2"),
        ("-C 'R@web'", "range"),
    ] {
        assert_eq!(top.run(&format!("salt {target} test.true")).fails(1, reason).out, "", "{target}");
    }
    for target in ["nobody", "-G role:none", "--behind '*'"] {
        let run = top.run(&format!("salt {target} test.true")).fails(2, "ERROR: No return received");
        assert!(run.out.starts_with("No minions matched the target."), "{run}");
    }
    assert_eq!(top.data("salt m1 test.true --preview-target"), json!(["m1"]));
    assert!(top.jobs_of("test.true").is_empty());
}

#[test]
fn a_list_names_the_ids_that_nobody_knows() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    let expected = json!({"m1": true, "typo": "Minion did not return. [Not connected: no minion has this id]"});
    assert_eq!(top.json("salt -L m1,typo test.ping").exits(1).data(), expected);
}

#[test]
fn changed_grains_reach_the_top_and_hold_while_a_minion_is_down() {
    let fleet = Fleet::sylvite();
    let Estate { top, web2, .. } = Estate::start(&fleet, "");
    top.run("salt web2 grains.setval colour red").ok();
    assert_eq!(top.data("salt -G colour:red test.ping"), json!({"web2": true}));

    web2.write("conf/grains", "colour: green");
    top.run("salt web2 saltutil.refresh_grains").ok();
    assert_eq!(top.data("salt -G colour:green test.ping"), json!({"web2": true}));
    top.run("salt -G colour:red test.ping").exits(2);

    web2.stop("salt-minion");
    wait_eq(|| top.json("salt -G colour:green test.ping").exits(1).data(), json!({"web2": NOT_CONNECTED}));
}
