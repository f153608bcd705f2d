//! One table of rules and calls, for Sylvite and for Salt.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Refused,
    /// Salt allows it, and we do not.
    Stricter,
}

use Verdict::*;

/// A user's rules; then `@runner`, `@wheel` or a compound target, the functions, and each one's arguments in JSON.
#[rustfmt::skip]
pub const CASES: &[(&str, &str, &str, &str, Verdict)] = &[
    ("['.*']", "*", "test.ping", "[[]]", Allowed),
    ("['test.*']", "*", "test.ping", "[[]]", Allowed),
    ("['test.*']", "*", "grains.items", "[[]]", Refused),
    ("[test.ech]", "*", "test.echo", r#"[["x"]]"#, Allowed),
    ("['test.ech$']", "*", "test.echo", r#"[["x"]]"#, Refused),
    ("[ping]", "*", "test.ping", "[[]]", Refused),
    ("['*']", "*", "test.ping", "[[]]", Refused),
    ("['(grains|test)\\.(get|ping)$']", "*", "grains.get", r#"[["os"]]"#, Allowed),
    ("[grains.get]", "*", "saltutil.find_job", r#"[["20260101000000000000"]]"#, Allowed),
    // Targets
    ("['web*': [test.ping]]", "web*", "test.ping", "[[]]", Allowed),
    ("['web*': test.ping]", "web1", "test.ping", "[[]]", Allowed),
    ("['web*': [test.ping]]", "db1", "test.ping", "[[]]", Refused),
    ("['web*': [test.ping]]", "*", "test.ping", "[[]]", Refused),
    ("['web*': [test.ping]]", "G@role:web", "test.ping", "[[]]", Allowed),
    ("['web*': [test.ping]]", "L@web1,db1", "test.ping", "[[]]", Refused),
    ("['web*': [test.ping]]", "nobody", "test.ping", "[[]]", Allowed),
    ("['web*': [test.ping]]", "web1", "test.echo", r#"[["x"]]"#, Refused),
    ("['*': [test.ping]]", "*", "test.ping", "[[]]", Allowed),
    ("['G@role:web': [test.ping]]", "web*", "test.ping", "[[]]", Allowed),
    ("['G@role:web': [test.ping]]", "db1", "test.ping", "[[]]", Refused),
    ("['web* and not web2': [test.ping]]", "web1", "test.ping", "[[]]", Allowed),
    ("['web* and not web2': [test.ping]]", "web2", "test.ping", "[[]]", Refused),
    ("['E@db\\d or L@web2': [test.ping]]", "not web1", "test.ping", "[[]]", Allowed),
    ("['N@fronts': [test.ping]]", "web2", "test.ping", "[[]]", Allowed),
    ("['N@fronts': [test.ping]]", "db1", "test.ping", "[[]]", Refused),
    ("['web*': [test.ping], 'db*': [test.ping]]", "db1", "test.ping", "[[]]", Allowed),
    ("['web*': [test.ping], 'db*': [test.ping]]", "*", "test.ping", "[[]]", Refused),
    ("[{'web*': [test.ping], 'db*': [test.ping]}]", "db1", "test.ping", "[[]]", Refused),
    // Arguments
    ("['*': [test.arg: {args: ['a$', null, '\\d+$']}]]", "*", "test.arg", r#"[["a", "any", 12, "more"]]"#, Allowed),
    ("['*': [test.arg: {args: ['a$', null, '\\d+$']}]]", "*", "test.arg", r#"[["a", "any", "x"]]"#, Refused),
    ("['*': [test.arg: {args: ['a$', null]}]]", "*", "test.arg", r#"[["a"]]"#, Refused),
    ("['*': [test.arg: {args: [uptime]}]]", "*", "test.arg", r#"[["uptime; id"]]"#, Allowed),
    ("['*': [test.arg: [{args: [a]}, {args: [b]}]]]", "*", "test.arg", r#"[["b"]]"#, Allowed),
    ("['*': [test.arg: {args: ['True$']}]]", "*", "test.arg", "[[true]]", Allowed),
    ("['*': [test.arg: {kwargs: {k: 'v$'}}]]", "*", "test.arg", r#"[[{"k": "v", "z": 1, "__kwarg__": true}]]"#, Allowed),
    ("['*': [test.arg: {kwargs: {k: 'v$'}}]]", "*", "test.arg", r#"[[{"k": "w", "__kwarg__": true}]]"#, Refused),
    ("['*': [test.arg: {kwargs: {k: null}}]]", "*", "test.arg", "[[]]", Refused),
    ("['*': [test.arg: null]]", "*", "test.arg", "[[]]", Refused),
    ("[test.arg: {args: [a]}]", "*", "test.arg", r#"[["a"]]"#, Refused),
    ("['*': [test.arg: {args: ['.*safe$']}]]", "*", "test.arg", r#"[["x=safe", "harm"]]"#, Stricter),
    // Several functions
    ("[test.ping, 'web*': [test.echo]]", "web1", "test.ping,test.echo", r#"[[], ["x"]]"#, Allowed),
    ("[grains.get]", "*", "test.ping,test.echo", r#"[[], ["x"]]"#, Refused),
    ("[test.ping]", "*", "test.ping,test.echo", r#"[[], ["x"]]"#, Stricter),
    ("[grains.get]", "*", "saltutil.find_job,test.echo", r#"[["20260101000000000000"], ["x"]]"#, Stricter),
    ("[]", "*", "saltutil.find_job", r#"[["20260101000000000000"]]"#, Stricter),
    // The master's functions
    ("['.*']", "@runner", "test.arg", "[[]]", Refused),
    ("['*': ['.*']]", "@wheel", "key.list_all", "[[]]", Refused),
    ("['@runner']", "*", "test.ping", "[[]]", Refused),
    ("['@runner']", "@runner", "test.arg", "[[]]", Allowed),
    ("['@runners']", "@runner", "test.arg", "[[]]", Allowed),
    ("['@runner']", "@wheel", "key.list_all", "[[]]", Refused),
    ("['@wheel']", "@wheel", "key.list_all", "[[]]", Allowed),
    ("['@wheel']", "@runner", "test.arg", "[[]]", Refused),
    ("['@key']", "@wheel", "key.list_all", "[[]]", Allowed),
    ("['@jobs']", "@runner", "jobs.list_jobs", "[[]]", Allowed),
    ("['@jobs']", "@runner", "test.arg", "[[]]", Refused),
    ("['@*']", "@runner", "test.arg", "[[]]", Refused),
    ("['@test': [arg]]", "@runner", "test.arg", "[[]]", Allowed),
    ("['@test': [test.arg]]", "@runner", "test.arg", "[[]]", Refused),
    ("['@runner': [test.arg]]", "@runner", "test.arg", "[[]]", Allowed),
    ("['@runner': [arg]]", "@runner", "test.arg", "[[]]", Refused),
    ("['@runner': [test.arg: {args: ['a$']}]]", "@runner", "test.arg", r#"[["a"]]"#, Allowed),
    ("['@runner': [test.arg: {args: ['a$']}]]", "@runner", "test.arg", r#"[["b"]]"#, Refused),
    ("['@key': [finger: {kwargs: {match: 'web\\d$'}}]]", "@wheel", "key.finger", r#"[[{"match": "web1", "__kwarg__": true}]]"#, Allowed),
    ("['@key': [finger: {kwargs: {match: 'web\\d$'}}]]", "@wheel", "key.finger", r#"[[{"match": "db1", "__kwarg__": true}]]"#, Refused),
    ("['@key': [finger: {kwargs: {match: 'web.*'}}]]", "@wheel", "key.finger", r#"[[{"match": "web1,web2", "__kwarg__": true}]]"#, Allowed),
    ("['@key': [finger: {kwargs: {match: 'web.*'}}]]", "@wheel", "key.finger", r#"[[{"match": "web1,db1", "__kwarg__": true}]]"#, Stricter),
];

/// A master on which the user `uN` has the rules of case N, with the minions `web1`, `web2` and `db1`.
pub fn site(masters: &Fleet, minions: &Fleet) -> Rc<Node> {
    let users: Vec<_> = CASES.iter().enumerate().map(|(at, case)| format!("u{at}x: {}", case.0)).collect();
    let top = masters.master("top", &(logins(&users.join(", ")) + "nodegroups: {fronts: 'L@web1,web2'}"));
    for (id, role) in [("web1", "web"), ("web2", "web"), ("db1", "db")] {
        minions.minion(id, &top, &format!("grains: {{role: {role}}}"));
    }
    top.wait_for_minions(&["web1", "web2", "db1"]);
    top
}

/// Names each case in which `is_allowed` is not as expected.
#[track_caller]
pub fn check(is_allowed: &[bool], allowed: &[Verdict]) {
    assert_eq!(is_allowed.len(), CASES.len());
    let wrong: Vec<_> = CASES.iter().zip(is_allowed).filter(|(case, it)| allowed.contains(&case.4) != **it).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
