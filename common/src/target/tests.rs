use super::*;
use crate::{Map, yaml};

const GRAINS: &str = "
os: Ubuntu
osfullname: Red Hat
num_cpus: 4
virtual: true
city: Orléans
motd: \"hi\\n\"
roles: [web, DB, 7, {tier: front}]
ipv4: [127.0.0.1, 10.1.2.3]
ipv6: ['::1', 'fe80::1%eth0']
site: {rack: {row: b, slots: [p, q]}, Owner: Ops, 1: one, 'x:y': z}
empty: {}
";

const GROUPS: &str = "
both: web* or db*
listed: [web1, db2]
commas: web1,db1
pattern: web[12]
words: [G@osfullname:Red Hat, and, db*]
nested: N@both and not N@listed
nobody: []
ping: N@pong
pong: a or N@ping
";

fn groups(text: &str) -> Nodegroups {
    let mut groups = Nodegroups::default();
    for (name, definition) in yaml::load(text).unwrap().as_map().unwrap() {
        groups.insert(&name.py_str(), definition).unwrap();
    }
    groups
}

/// Which of four minions with the same grains match, or the error. The `db` ones are behind two syndics.
fn matching(target: Target) -> String {
    let grains = yaml::load(GRAINS).unwrap();
    let syndics = ["east", "rack7"].map(|id| id.parse().unwrap());
    let subject = |id: &'static str| Subject {
        id,
        grains: grains.as_map().unwrap(),
        pillar: None,
        path: if id.starts_with("db") { &syndics } else { &[] },
    };
    match target.expand(&groups(GROUPS)).and_then(|target| target.compile()) {
        Ok(matcher) => {
            let ids = ["web1", "web2", "db1", "db2"].into_iter();
            ids.filter(|id| matcher.matches(&subject(id))).collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn check(expr: &str, expected: &str) {
    assert_eq!(matching(Target::Compound(expr.into())), expected, "{expr}");
}

#[track_caller]
fn check_words(prefix: &str, matching: &str, others: &str) {
    matching.split_whitespace().for_each(|word| check(&format!("{prefix}{word} and web1"), "web1"));
    others.split_whitespace().for_each(|word| check(&format!("{prefix}{word}"), ""));
}

#[test]
fn ids_match_by_glob_list_and_regex() {
    check("*1", "web1 db1");
    check("L@db2,web1,,other", "web1 db2");
    check("E@web|b1", "web1 web2");
    check(r"E@(?!web)\w+[[2]\Z", "db2");
    check("E@WEB", "");
    check("user@host", "");
}

#[test]
fn grains_match_through_maps_and_lists() {
    check_words("G@", "os:ubuntu os:U*U num_cpus:4 virtual:True city:ORLÉANS osfullname:Red?Hat", "OS:Ubuntu os:ubu");
    check_words("G@", "roles:db roles:7 roles:0:web roles:tier:front roles:tier ipv6:::1", "roles:1:web roles:front");
    check_words("G@", "site:* site:own* site:rack:row:B site:rack:slots:q site:1:one", "empty:* none:* site:ops");
    check_words("G@", "site:*:ops site:*:row:b *:ubuntu *:*:ops site:x:y", "site:*:nothing site:x:y:z");
    check_words("G|@", "site|x:y|z ipv6|::1", "site|x|y");
    check_words("P@", r"os:(?:deb|UBU) os:\S+$ num_cpus:[2-8] site:* motd:hi$", r"os:buntu num_cpus:\D");
}

#[test]
fn addresses_match_the_ip_grains() {
    let inside = "10.1.2.3 10.0.0.0/8 10.0.0.0/255.0.0.0 10.0.0.0/0.255.255.255 0:0::1 fe80::/10";
    check_words("S@", inside, "10.1.2.4 192.168.0.0/16 2001:db8::/32");
}

#[test]
fn operators_bind_as_in_python() {
    check("web1 or db* and *2", "web1 db2");
    check("( web1 or db* ) and *2", "db2");
    check("not web* and *1", "db1");
    check("not ( web* and *1 )", "web2 db1 db2");
    check("db1 or web* not *1", "web2 db1");
    check("not not\tweb1\n", "web1");
    check("B@east and not B@west and B@rack?", "db1 db2");
}

#[test]
fn nodegroups_expand_in_parentheses() {
    check("not N@both", "");
    check("N@both and *1", "web1 db1");
    check("N@listed", "web1 db2");
    check("N@commas", "web1 db1");
    check("N@pattern", "web1 web2");
    check("N@words", "db1 db2");
    check("N@nobody", "");
    assert_eq!(matching(Target::Nodegroup("nested".into())), "web2 db1");
    let expanded = Target::Nodegroup("nested".into()).expand(&groups(GROUPS)).unwrap();
    assert_eq!((expanded.tgt_type(), expanded.tgt()), ("compound", "( web* or db* ) and not ( L@web1,db2 )".into()));
}

#[test]
fn errors_point_at_the_word() {
    for (expr, expected) in [
        ("", "``: the expression is empty"),
        ("a and", "`and`: something to match must follow"),
        ("( or a )", "`or`: something to match must come before it"),
        ("G@os:Red Hat", "`Hat`: expected `and` or `or` here; write a space inside a value as `?`"),
        ("( a or b)", "`(`: it is never closed; a `)` needs a space before it"),
        ("not (a or b)", "`(a`: put spaces around parentheses"),
        ("a )", "`)`: it closes no `(`"),
        ("G@ os:x", "`G@`: a pattern must follow the `@`, with no space"),
        ("G@os", "`os`: expected a grain and a value, as in os:Debian"),
        ("R@%web", "`R@%web`: range matching is not supported"),
        ("S@10.1.2.3/8", "`10.1.2.3/8`: host bits are set; the network is 10.0.0.0/8"),
        ("S@\x1b[2J", "`\u{fffd}[2J`: expected an IP address, or a network such as 10.0.0.0/8"),
        ("N@bith", "`bith`: the master's config has no such nodegroup; did you mean `both`?"),
        ("N@ping", "`ping`: the nodegroup contains itself: ping -> pong -> ping"),
    ] {
        check(expr, &format!("bad target at {expected}"));
    }
    for expr in ["E@web(", "P@os:*buntu"] {
        assert!(matching(Target::Compound(expr.into())).contains("not a valid regular expression"), "{expr}");
    }
    assert!(Target::Grain { expr: "a:b".into(), delimiter: String::new() }.compile().is_err());
}

#[test]
fn size_and_nesting_are_bounded() {
    let refused = |expr: String, why| assert!(matching(Target::Compound(expr)).contains(why), "{why}");
    refused("( ".repeat(5000), "64 deep");
    refused("not ".repeat(5000), "64 deep");
    refused("a or ".repeat(6000), "10000 words");
    refused("x".repeat(70_000), "65536 bytes");
    refused(format!("G@{}", "a:".repeat(40)), "32 delimiters");
    refused("E@(a{1000}){1000}".into(), "regular expression");

    let doubling: String = (1..60).map(|n| format!("g{n}: N@g{0} or N@g{0}\n", n - 1)).collect();
    assert!(groups(&format!("g0: a*\n{doubling}")).check("g59").unwrap_err().to_string().contains("10000 words"));
}

#[test]
fn a_pattern_that_gives_up_does_not_match_under_not() {
    let matcher = Target::Compound(r"not E@(a*)*\1b".into()).compile().unwrap();
    let matches = |id| matcher.matches_id(id);
    assert!(matches("aa"));
    assert!(!matches(&"a".repeat(60)));
}

#[test]
fn lists_and_plain_names_give_their_ids() {
    let exact = |target: Target| target.compile().unwrap().exact_ids().map(|ids| ids.join(" "));
    let ids = ["b", "a", "b"].map(|id| id.parse().unwrap());
    assert_eq!(exact(Target::list_of(&ids)).unwrap(), "b a");
    assert_eq!(exact(Target::Glob("web1".into())).unwrap(), "web1");
    assert_eq!(exact(Target::Compound("( L@a,b )".into())).unwrap(), "a b");
    assert_eq!(exact(Target::Glob("web?".into())), None);
    assert_eq!(exact(Target::Compound("not L@a".into())), None);
}

#[test]
fn a_minion_whose_pillar_is_not_known_matches_if_it_could() {
    let (yes, no) = (crate::map! { "tier" => "gold" }, Map::new());
    for (expr, expected) in [
        ("I@tier:gold", [true, false, true]),
        ("J@tier:g.l", [true, false, true]),
        ("not I@tier:gold", [false, true, true]),
        ("db* and I@tier:gold", [false, false, false]),
        ("not ( web* or I@tier:gold )", [false, false, false]),
    ] {
        let matcher = Target::Compound(expr.into()).compile().unwrap();
        let matches = |pillar| matcher.matches(&Subject { id: "web1", grains: &no, pillar, path: &[] });
        assert_eq!([Some(&yes), Some(&no), None].map(matches), expected, "{expr}");
        assert!(matcher.needs_pillar() && matcher.reads_pillar(&"tier".into()) && !matcher.reads_grain(&"tier".into()));
    }
}
