use std::fs;
use std::path::Path;
use std::time::Duration;

use super::*;

/// A config folder. `$` stands for its path, in the files and in what is read back.
struct Dir(tempfile::TempDir);

impl Dir {
    fn with(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = dir.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text.replace('$', dir.path().to_str().unwrap())).unwrap();
        }
        Self(dir)
    }

    fn master(&self) -> Result<Loaded<MasterConfig>, ConfigError> {
        MasterConfig::load(self.0.path())
    }

    fn minion(&self) -> Result<Loaded<MinionConfig>, ConfigError> {
        MinionConfig::load(self.0.path(), || "Web1.Example.com".into())
    }

    fn syndic(&self) -> Result<Loaded<SyndicConfig>, ConfigError> {
        SyndicConfig::load(self.0.path(), || "east".into())
    }

    fn short(&self, path: &Path) -> String {
        path.to_str().unwrap().replace(self.0.path().to_str().unwrap(), "$")
    }

    /// The errors, or if there are none the warnings.
    fn said<T>(&self, loaded: Result<Loaded<T>, ConfigError>) -> Vec<String> {
        let (kind, problems) = loaded.map_or_else(|error| ("error", error.problems), |ok| ("warning", ok.warnings));
        let prefix = format!("{}/", self.0.path().display());
        problems.iter().map(|problem| format!("{kind} {problem}").replace(&prefix, "")).collect()
    }
}

fn master(text: &str) -> MasterConfig {
    Dir::with(&[("master", text)]).master().unwrap().config
}

fn minion(text: &str) -> MinionConfig {
    Dir::with(&[("minion", &format!("root_dir: $\n{text}"))]).minion().unwrap().config
}

/// Expects one message that starts as given, or none for an empty start.
#[track_caller]
fn check(file: &str, text: &str, start: &str) {
    let dir = Dir::with(&[(file, &format!("{text}\nroot_dir: $"))]);
    let said = if file == "master" { dir.said(dir.master()) } else { dir.said(dir.minion()) };
    assert_eq!(said.len(), usize::from(!start.is_empty()), "{text}: {said:?}");
    assert!(said.concat().starts_with(start), "{text}: {said:?}");
}

#[test]
fn a_missing_file_gives_salts_defaults() {
    let Loaded { config, warnings } = Dir::with(&[]).master().unwrap();
    assert_eq!(warnings, []);
    assert_eq!((config.interface.to_string().as_str(), config.link_port), ("0.0.0.0", 4507));
    assert_eq!(config.node.pki_dir, Path::new("/etc/salt/pki/master"));
    assert_eq!((config.timeout.as_secs(), config.keep_jobs), (5, Some(Duration::from_secs(86_400))));
    let Upstream { host, port, heartbeat, .. } = minion("master:\nmaster_port: ~").upstream;
    assert_eq!((host.as_str(), port, heartbeat.as_secs()), ("salt", 4507, 10));
}

#[test]
fn includes_merge_with_each_other_and_replace_the_main_file() {
    let dir = Dir::with(&[
        ("minion", "id: a\ngrains: {main: 1}\nmaster: main\ninclude: [extra/*, gone]"),
        ("minion.d/20.conf", "grains: {roles: [db, web], n: 2}\nmaster: twenty"),
        ("minion.d/10.conf", "grains: {roles: [web], n: 1}\nid: b"),
        ("minion.d/.hidden.conf", "grains: {hidden: 1}"),
        ("minion.d/30.conf.bak", "id: backup"),
        ("extra/one", "master: one\ninclude: ../deeper"),
        ("deeper", "master: deeper"),
    ]);
    let config = dir.minion().unwrap().config;
    assert_eq!(crate::Value::from(config.grains).py_repr(), "{'roles': ['web', 'db'], 'n': 2}");
    assert_eq!((config.id.as_str(), config.upstream.host.as_str()), ("b", "deeper"));
    assert_eq!(dir.said(dir.minion()), ["warning minion:4: `include`: no file matches gone"]);
}

#[test]
fn every_problem_is_reported_with_its_file_and_line() {
    let dir = Dir::with(&[
        ("master", "ret_port: 1\nkeysize: 1024\nnodegroups:\n  ok: a*\n  bad: a* and\n"),
        ("master.d/a.conf", "\nret_port: many"),
        ("master.d/b.conf", "timeout: 1\ntimeout: 2"),
        ("master.d/c.conf", "include: c.conf"),
        ("master.d/d.conf", "timeout:5"),
    ]);
    let expected = [
        "error master:2: `keysize`: expected one of 2048, 3072, 4096, 8192, found 1024",
        "error master:5: `nodegroups.bad`: bad target at `and`: something to match must follow",
        "error master.d/a.conf:2: `ret_port`: expected a port from 1 to 65535, found 'many'",
        "error master.d/b.conf:2: the key 'timeout' is already set on line 1 (column 1)",
        "error master.d/c.conf: this file includes itself",
        "error master.d/d.conf:1: expected lines of `option: value`, with the space",
    ];
    assert_eq!(dir.said(dir.master()), expected);
}

#[test]
fn paths_go_under_root_dir_once() {
    let text = "root_dir: $/\npki_dir: /keys\ncachedir: $/cache\nautosign_file: a/../sign\nlog_dir: /logs";
    let dir = Dir::with(&[("master", text)]);
    let MasterConfig { node, autosign_file, .. } = dir.master().unwrap().config;
    let paths = [node.pki_dir, node.cachedir, node.pidfile, node.log_file, autosign_file.unwrap()];
    let expected = ["$/keys", "$/cache", "$/var/run/salt-master.pid", "$/logs/master", "$/sign"];
    assert_eq!(paths.map(|path| dir.short(&path)), expected);
    let node = minion("id: m\nappend_minionid_config_dirs: [pki_dir, pidfile]").node;
    assert!(node.pki_dir.ends_with("pki/minion/m") && node.pidfile.ends_with("run/salt/m/salt-minion.pid"));
}

#[test]
fn the_id_follows_its_options() {
    for (text, expected) in [
        ("", "Web1.Example.com"),
        ("id: 42\nminion_id_lowercase: True", "42"),
        ("minion_id_lowercase: True", "web1.example.com"),
        ("minion_id_remove_domain: True", "Web1"),
        ("minion_id_remove_domain: COM", "Web1.Example"),
        ("minion_id_remove_domain: other.org", "Web1.Example.com"),
        ("id: a\nappend_domain: b.org", "a.b.org"),
        ("append_domain: Example.com", "Web1.Example.com"),
    ] {
        assert_eq!(minion(text).id.as_str(), expected, "{text}");
    }
    check("minion", "id: ../x", "error minion:1: `id`: \"../x\" is not a valid id");
}

#[test]
fn a_guessed_id_is_cached_only_on_request() {
    let dir = Dir::with(&[("minion", "root_dir: $")]);
    let file = dir.0.path().join("etc/salt/minion_id");
    let config = dir.minion().unwrap().config;
    assert!(!file.exists());
    config.cache_id().unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "Web1.Example.com");
    fs::write(&file, "\u{feff}old-name \r\n").unwrap();
    assert_eq!(dir.minion().unwrap().config.id.as_str(), "old-name");

    fs::write(dir.0.path().join("minion"), format!("root_dir: {}\nminion_id_caching: no", dir.0.path().display()))
        .unwrap();
    let config = dir.minion().unwrap().config;
    config.cache_id().unwrap();
    assert_eq!(config.id.as_str(), "Web1.Example.com");
    assert!(fs::read_to_string(&file).unwrap().contains("old-name"));
}

#[test]
fn the_master_has_many_spellings() {
    for (text, host, port) in [
        ("master: [m]\nmaster_port: '5000'", "m", 5001),
        ("master: m:6000\nmaster_port: 5000", "m", 6001),
        ("master: fd00::1", "fd00::1", 4507),
        ("master: '[::1]:6000'\nlink_port: 9", "::1", 9),
    ] {
        let upstream = minion(text).upstream;
        assert_eq!((upstream.host.as_str(), upstream.port), (host, port), "{text}");
    }
    check("minion", "master: [a, b, a]", "error minion:1: `master`: a is listed twice");
    check("master", "store: mysql://db/x", "error master:1: `store`: expected `sqlite`, or a URL");
    check("minion", "master: tcp://m:1", "error minion:1: `master`: expected a host name");
    check("minion", "master_port: 65535", "error minion:1: `master_port`: the link takes the next port");
    check("minion", "master_finger: ab:cd", "error minion:1: `master_finger`: expected a whole fingerprint");
}

#[test]
fn times_keep_salts_units() {
    let keep = |text| master(text).keep_jobs.map(|keep| keep.as_secs());
    assert_eq!(["keep_jobs: 2", "keep_jobs: 2\nkeep_jobs_seconds: 9"].map(keep), [Some(7200), Some(9)]);
    assert_eq!(keep("keep_jobs_seconds: 0"), None);
    assert_eq!(master("autosign_timeout: 2").autosign_timeout.as_secs(), 120);
    let config = minion("recon_default: 250\ngrains_refresh_every: 1\nlink_heartbeat: 0.5");
    let times = [config.upstream.recon_default, config.grains_refresh_every.unwrap(), config.upstream.heartbeat];
    assert_eq!(times.map(|time| time.as_millis()), [250, 60_000, 500]);
    check("master", "timeout: .inf", "error master:1: `timeout`: expected a number of seconds");
    check("minion", "link_heartbeat: 0", "error minion:1: `link_heartbeat`: expected a number of seconds from 0.1");
}

#[test]
fn options_that_are_not_read_are_classified() {
    check("master", "syndic_wait: 1\nzmq_backlog: 5\nssl:\npublisher_acl_blacklist: {users: []}", "");
    check("minion", "disable_modules: []\nsudo_user: ''\nmodule_executors: [direct_call]", "");
    check("master", "hgfs_remotes: [x]", "warning master:1: `hgfs_remotes`: it is not supported");
    check("master", "minionfs_blacklist: [a]", "warning master:1: `minionfs_blacklist`: it has no effect");
    check("master", "auto_acept: 1", "warning master:1: `auto_acept`: unknown option; did you mean `auto_accept`?");
    check("minion", "order_masters: True", "warning minion:1: `order_masters`: it is a master option");
    check("minion", "mongo.host: db", "warning minion:1: `mongo.host`: unknown option");
    check("minion", "mysql.host: db\ndocker.url: unix:///run/d.sock", "");
    check("master", "nodegroups: [{g: R@a}]", "warning master:1: `nodegroups.g`: it cannot be used");
    check("master", "eauth_acl_module: own", "error master:1: `eauth_acl_module`: it restricts");
    check("minion", "sudo_user: deploy", "error minion:1: `sudo_user`: it restricts access");
    check("minion", "fips_mode: True", "error minion:1: `fips_mode`: it restricts");
    check(
        "minion",
        "link: off\ntransport: ws",
        "error minion:2: `transport`: `ws` is not supported, and `link` is off",
    );
    check("master", "link: sometimes", "error master:1: `link`: expected one of auto, required, off");
    check("master", "minimum_auth_version: 2", "warning master:1: `minimum_auth_version`: only version 3 is spoken");
    check("master", "auto_accept: 'True'", "error master:1: `auto_accept`: expected True or False, without quotes");
}

#[test]
fn syndics_have_scopes() {
    let syndics = master("syndics: {a: {minions: [a-*, x]}, b: [b-*], c: c-*}").syndics.unwrap();
    let allows = |syndic: &str, id: &str| syndics[syndic].allows(&id.parse().unwrap());
    assert!(allows("a", "x") && allows("b", "b-1") && allows("c", "c-1") && !allows("a", "b-1"));
    assert_eq!((master("").syndics, master("syndics:").syndics), (None, Some([].into())));
    check("master", "syndics:\n  a: {minion: x}", "error master:2: `syndics.a`: unknown key 'minion'");
    check("master", "syndics: {a: x}", "warning master:1: `syndics`: it has no effect without");
}

#[test]
fn a_syndic_draws_on_both_files() {
    let finger = ["AB"; 32].join(":");
    let master = format!("root_dir: $\nsyndic_master: top\nsyndic_master_port: 7000\nsyndic_finger: {finger}");
    let dir = Dir::with(&[("master", &master), ("minion", "root_dir: $\nmaster: [a, b]\nsudo_user: deploy")]);
    let SyndicConfig { node, upstream, id, .. } = dir.syndic().unwrap().config;
    assert_eq!((id.as_str(), upstream.host.as_str(), upstream.port), ("east", "top", 7001));
    assert_eq!((upstream.finger, upstream.heartbeat.as_secs()), (Some(finger.to_lowercase()), 5));
    assert_eq!(
        [node.pki_dir, node.sock_dir, node.pidfile, node.log_file].map(|path| dir.short(&path)),
        ["$/etc/salt/pki/minion", "$/var/run/salt/master", "$/var/run/salt-syndic.pid", "$/var/log/salt/syndic"]
    );
    assert!(dir.master().unwrap().config.is_region);

    let alone = Dir::with(&[("minion", "id: east")]);
    assert!(alone.said(alone.syndic()).concat().starts_with("error master: `syndic_master`: it is not set"));
}

#[test]
fn the_docs_name_every_option_that_is_honoured_silent_or_refused() {
    let pages = ["../docs", "../docs/hosts"].into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    let docs: String = pages.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    for names in [&names::HONOURED, &names::NEEDLESS, &names::RESTRICTING, &names::FUNCTION_LIMITS] {
        for name in names.of(Role::Master).chain(names.of(Role::Minion)) {
            assert!(docs.contains(&format!("`{name}`")), "{name}");
        }
    }
}
