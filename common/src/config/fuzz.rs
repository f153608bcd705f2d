use std::path::Path;

use sylvite_fuzz::{Fuzz, Rng, pick};

use crate::config::{MasterConfig, MinionConfig, ProxyConfig, RelayConfig, Role, RosterEntry, SyndicConfig, names};
use crate::yaml;

const MASTER: [&str; 6] = [
    "interface: '[::1]'\nret_port: 4506\nkeep_jobs: 0.5\ntimeout: 9\nnodegroups: {a: 'web* or L@b'}\nsyndics: {e: [e-*]}\n",
    "file_roots: {base: [/srv/a]}\nfileserver_backend: [roots, gitfs]\ngitfs_remotes:\n- https://u:p@git.example/a.git:\n  \
     - root: salt\n  - saltenv: [{dev: [{ref: b}]}]\next_pillar:\n- git: [main https://git.example/p.git]\n- file_tree: {root_dir: /a}\n",
    "publisher_acl: {ann: [test.*, {'web*': [cmd.run]}]}\nexternal_auth: {pam: {'ops%': ['@runner']}}\npeer: {'.*': [test.ping]}\n",
    "reactor:\n- 'salt/minion/*/start': [/srv/a.sls]\nschedule: {a: {function: jobs.active, seconds: 5}}\n",
    "rest_cherrypy: {port: 8000, disable_ssl: true}\nstore: postgresql://u:p@db.example:5432/a\n",
    "syndic_master: top.example\nsyndic_master_port: 4506\nauth.ldap.binddn: 'uid={{ username }},dc=a'\n",
];
const MINION: [&str; 2] = [
    "master: [a.example, '[::1]:6000']\nmaster_port: '5000'\nrecon_default: 250\ngrains: {roles: [web]}\nappend_domain: b.org\n",
    "master: m.example:1\nproxy_host: p.example\nproxy_port: 3128\nbeacons: {load: [{interval: 5}]}\nmine_interval: 1\n",
];
const VALUES: [&str; 28] = [
    "0",
    "1",
    "-1",
    "65535",
    "65536",
    "4294967295",
    "18446744073709551615",
    "1.0e+300",
    "0.000001",
    ".nan",
    "True",
    "False",
    "''",
    "a",
    "é",
    "/a/../é",
    "'*'",
    "'a:é'",
    "'[é'",
    "https://é:é@a.example:0/é",
    "[]",
    "[a, 1]",
    "[[]]",
    "[{a: [{b: 1}]}]",
    "{}",
    "{a: ~}",
    "{a: {é: [1]}}",
    "{1: [a]}",
];

/// A few of a daemon's options, with values that are at an edge or of another type
fn options(role: Role) -> impl Fn(&mut Rng) -> String {
    let names: Vec<_> = names::HONOURED.of(role).collect();
    let needed = if role == Role::Relay { finger() } else { String::new() };
    move |rng| {
        (0..rng.u8(1..4))
            .fold(needed.clone(), |text, _| format!("{text}{}: {}\n", pick(rng, &names), pick(rng, &VALUES)))
    }
}

fn finger() -> String {
    format!("master_finger: {}\n", ["ab"; 32].join(":"))
}

fn check(role: Role, seeds: &[&str], load: fn(&Path) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    Fuzz::new(seeds).grammar(options(role)).mebibytes(64).cases(150).text(move |text| {
        // It would read files outside the folder.
        if text.contains("include") {
            return false;
        }
        std::fs::write(folder.path().join(role.name()), format!("root_dir: {}\n{text}", folder.path().display()))
            .unwrap();
        load(folder.path())
    });
}

#[test]
fn a_masters_file() {
    check(Role::Master, &MASTER, |dir| {
        MasterConfig::load(dir).is_ok() | SyndicConfig::load(dir, || "e".into()).is_ok()
    });
}

#[test]
fn a_minions_file() {
    check(Role::Minion, &MINION, |dir| MinionConfig::load(dir, || "web1".into()).is_ok());
}

#[test]
fn a_proxys_file() {
    check(Role::Proxy, &MINION, |dir| ProxyConfig::load(dir, &"sw1".parse().unwrap()).is_ok());
}

#[test]
fn a_relays_file() {
    check(Role::Relay, &[&finger()], |dir| RelayConfig::load(dir).is_ok());
}

#[test]
fn a_host_in_a_roster() {
    let seed = "host: a.example\nuser: ann\nport: 22\npasswd: x\nsudo: True\ntimeout: 5\nthin_dir: /tmp/a\ncmd_umask: 22\n\
        ssh_options: [A=b]\nminion_opts: {a: 1}\n";
    Fuzz::new([seed]).cases(500).text(|text| {
        let (fields, mut entry) = (yaml::load(text).ok().and_then(|it| it.into_map()), RosterEntry::default());
        fields.is_some_and(|fields| fields.iter().all(|(name, value)| entry.set(&name.py_str(), value).is_ok()))
    });
}
