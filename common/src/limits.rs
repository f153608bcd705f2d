//! Each limit of this crate, at its figure and one beyond.

use std::fs;

use crate::config::{MasterConfig, MinionConfig, Nodegroups};
use crate::event::Event;
use crate::history::{History, Order};
use crate::target::{Subject, Target};
use crate::testing::{at_limit, up_to};
use crate::{Jid, Map, MinionId, Packed, Value, map, yaml};

fn x(len: usize) -> String {
    "x".repeat(len)
}

fn each(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(between)
}

#[test]
fn names_values_and_events() {
    at_limit(255, "longer than 255", |n| x(n).parse::<MinionId>());
    at_limit(32, "not a valid job id", |n| format!("{:020}_{}", 1, x(n)).parse::<Jid>());
    at_limit(100, "more than 100 levels", |n| Packed::parse([vec![0x91; n], vec![0xc0]].concat().into()));
    let nested = |n| (0..n).fold(Value::Null, |inner, _| Value::List(vec![inner]));
    up_to(100, |n| Packed::new(&nested(n)).unpack() == nested(n));
    let event = |tag| Event { tag, data: Packed::new(&Value::Null), depth: 0, number: None };
    at_limit(1 << 20, "larger than 1 MiB", |n| event(x(n - 1)).check_size());
    at_limit(366 * 86_400, "to a year", |n| crate::beacon::seconds(n.into()));
    assert_eq!([0.01, 0.009].map(|it| crate::beacon::seconds(it.into()).is_ok()), [true, false]);
}

#[test]
fn targets() {
    let compound = |text: String| Target::Compound(text).check();
    let grain = |expr| Target::Grain { expr, delimiter: ":".into() }.check();
    at_limit(64 << 10, "longer than 65536", |n| Target::Glob(x(n)).check());
    at_limit(64 << 10, "longer than 65536", |n| Target::Pcre(x(n)).check());
    at_limit(1_000_000, "at most 1000000 ids", |n| Target::List((0..n).map(|it| it.to_string()).collect()).check());
    at_limit(4 << 10, "at most 4096 bytes", |n| grain(format!("a:{}", x(n - 2))));
    at_limit(32, "32 delimiters", |n| grain("a:".repeat(n) + "b"));
    at_limit(10_000, "10000 words", |n| compound("not ".repeat(1 - n % 2) + &each(n.div_ceil(2), " or ", |_| x(1))));
    at_limit(8 << 20, "8 MiB", |n| compound(format!("L@{}", x(n - 2))));
    at_limit(64, "64 deep", |n| compound("( ".repeat(n) + "a" + &" )".repeat(n)));
    at_limit(64, "64 deep", |n| compound("not ".repeat(n) + "a"));
    at_limit(256, "256 regular expressions", |n| compound(each(n, " or ", |it| format!("E@a{it}"))));
    at_limit(64, "64 deep", |n| {
        let mut groups = Nodegroups::default();
        for at in 1..=n {
            groups.insert(&format!("g{at}"), &if at < n { format!("N@g{}", at + 1) } else { "a*".into() }.into())?;
        }
        groups.check("g1")
    });
}

#[test]
fn files_of_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sized = |n: usize| file.as_file().set_len(n as u64).map(|()| file.path()).unwrap();
    at_limit(16 << 20, "larger than 16 MiB", |n| crate::files::read_text(sized(n)));
    // The size is checked before the encoding, which spares the parser 16 MiB.
    fs::write(file.path(), [0xff]).unwrap();
    up_to(16 << 20, |n| yaml::read_document(sized(n)).is_err_and(|it| it.message.contains("not UTF-8")));
    at_limit(100, "100 deep", |n| yaml::load(&("[".repeat(n) + &"]".repeat(n))));
}

/// Loads a config folder with these files. A master's, unless the first is named otherwise.
fn load(files: impl IntoIterator<Item = (String, String)>) -> Result<(), String> {
    let dir = tempfile::tempdir().unwrap();
    files.into_iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    let loaded = match fs::read_to_string(dir.path().join("minion")) {
        Ok(_) => MinionConfig::load(dir.path(), || "m1".into()).map(drop),
        Err(_) => MasterConfig::load(dir.path()).map(drop),
    };
    loaded.map_err(|error| error.problems.iter().map(ToString::to_string).collect())
}

#[test]
fn includes_of_a_config() {
    let name = |at: usize| if at == 0 { "master".into() } else { format!("f{at}") };
    at_limit(16, "16 deep", |n| {
        load((0..=n).map(|at| (name(at), if at < n { format!("include: f{}", at + 1) } else { "a: 1".into() })))
    });
    at_limit(10_000, "10000 files", |n| {
        load((0..n).map(|at| (name(at), if at == 0 { "include: f*" } else { "{}" }.into())))
    });
}

#[test]
fn options() {
    let master = |text: String| load([("master".into(), text)]);
    let minion = |text: String| load([("minion".into(), format!("id: m1\n{text}"))]);
    at_limit(3650 * 86_400, "expected", |n| master(format!("keep_jobs_seconds: {n}")));
    let hosts = |n| each(n, ", ", |it| format!("h{it}.example"));
    at_limit(16, "at most 16 masters", |n| minion(format!("master: [{}]", hosts(n))));
    for option in ["dial_relays", "dial_syndics"] {
        at_limit(1024, "at most 1024", |n| master(format!("{option}: [{}]", hosts(n))));
    }
    for (name, password) in [(1, 0), (0, 1)] {
        let login = |n: usize| [name, password].map(|it| x(1.max(it * n)));
        let text =
            |[name, password]: [String; 2]| format!("link_proxy_username: {name}\nlink_proxy_password: {password}");
        at_limit(255, "255 bytes", |n| minion(format!("link_proxy: http://h.example:1\n{}", text(login(n)))));
    }
    let sinks = |n| each(n, ", ", |it| format!("s{it}: {{file: /s{it}}}"));
    at_limit(32, "at most 32", |n| master(format!("event_sinks: {{{}}}", sinks(n))));
    at_limit(8, "at most 8", |n| master(format!("audit: {{sinks: {{{}}}}}", sinks(n))));
    let ldap = "external_auth: {ldap: {me: ['test.*']}}\nauth.ldap.binddn: 'uid={{ username }},dc=a'\nauth.ldap";
    let servers = |n| each(n, " ", |it| format!("ldaps://h{it}.example"));
    at_limit(8, "up to 8", |n| master(format!("{ldap}.uri: {}", servers(n))));
    at_limit(300, "300", |n| master(format!("{ldap}.timeout: {n}")));
    assert_eq!([0.1, 0.09].map(|it| master(format!("{ldap}.timeout: {it}")).is_ok()), [true, false]);
}

#[test]
fn a_history() {
    let dir = tempfile::tempdir().unwrap();
    let of = |id: &str| History::of(dir.path(), &id.parse().unwrap());
    let save = |id, config: &str, label: &str| of(id).obey(Order::save(config, label, None));
    let has_first = |id| of(id).obey(Order::Labelled("1".into())).unwrap() != Value::Null;
    at_limit(200, "at most 200 bytes", |n| save("label", "a", &x(n)));
    at_limit(16 << 20, "larger than 16 MiB", |n| save("large", &x(n), "a"));
    let fill = |id, config: fn(usize) -> String| {
        let mut saved = 0;
        move |n| {
            (std::mem::replace(&mut saved, n) + 1..=n)
                .for_each(|it| _ = save(id, &config(it), &it.to_string()).unwrap());
            has_first(id)
        }
    };
    up_to(100, fill("versions", |it| it.to_string()));
    up_to(32, fill("labels", |_| x(1)));
}

#[test]
fn aliases() {
    let weighing = |bytes: usize| x(bytes - size_of::<Value>());
    at_limit(64 << 20, "more than 64 MiB", |n| {
        let (first, last) = (weighing(64 << 10), weighing(n - 1023 * (64 << 10)));
        yaml::load(&format!("- &a {first}\n{}- &b {last}\n", "- *a\n".repeat(1022)))
    });
    let argument = format!("[&a {}{}", weighing(1024), ", *a".repeat(127));
    let is_read = |len: usize| yaml::load_word(&format!("{argument:0$}]", len - 1)).is_some();
    assert_eq!([128 * 1024 / 64, 128 * 1024 / 64 - 1].map(is_read), [true, false]);
}

#[test]
fn the_work_for_a_target() {
    let matches = |target: String, id: &str, grains: Map| {
        Target::Compound(target).compile().unwrap().matches(&Subject { id, grains: &grains, pillar: None, path: &[] })
    };
    up_to(100_000, |n| matches("not G@a:b".into(), "m1", map! { "a" => vec![1; n] }));
    up_to(100_000, |n| matches("E@(?:(?=x)x)*?y".into(), &(x(n) + "y"), Map::new()));
    // A letter takes 32 bytes when compiled, and the whole a few hundred more.
    let fits = |bytes: usize| Target::Pcre(format!("x{{{}}}", bytes / 32)).compile().is_ok();
    assert_eq!([(4 << 20) - 1024, (4 << 20) + 1024].map(fits), [true, false]);
}

#[test]
fn the_contents_of_a_history() {
    up_to(64 << 20, |n| {
        let dir = tempfile::tempdir().unwrap();
        let history = History::of(dir.path(), &"m1".parse().unwrap());
        history.obey(Order::save("a", "1", None)).unwrap();
        let index = dir.path().join("sylvite/history/m1/index");
        let grown = fs::read_to_string(&index).unwrap().replace("\"size\":1,", &format!("\"size\":{},", n - 1));
        fs::write(index, grown).unwrap();
        history.obey(Order::save("b", "2", None)).unwrap();
        history.obey(Order::Labelled("1".into())).unwrap() != Value::Null
    });
}
