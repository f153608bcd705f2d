//! `sylvite migrate check`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sylvite_common::config::HashType;
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, map};
use sylvite_transport::keys::{KeyPair, fingerprint};

use crate::support::*;

const CHECK: &str = "sylvite migrate check -c $CONF";
const MASTER_PKI: &str = "etc/salt/pki/master";
const MINION_PKI: &str = "etc/salt/pki/minion";
const CACHE: &str = "var/cache/salt/master";

const KEY_OF_1024_BITS: &str = "-----BEGIN PUBLIC KEY-----
MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQDCuHJfFs64jJCO9wEi7neOCuCa
uyK75nQZ0jk+hlyGvRETrcvs642gKe6XZMr2AaMhs34Ia79WZz1OnkzEkyKxFaoE
KsyIVfS6cPtj8qgRVMr8UaemEoOejFUb4JNK69Zaz7oDtMKiIJ2aIyHCFuUG2WOw
TyKnRxdGHQz56Eiz8wIDAQAB
-----END PUBLIC KEY-----
";

/// The findings as `VERDICT FILE:LINE: message -> next`, with files relative to the node.
struct Findings(Vec<String>);

impl Findings {
    #[track_caller]
    fn of(node: &Node, code: i32) -> Self {
        let run = node.json(CHECK).exits(code);
        let (data, root) = (run.data(), format!("{}/", node.root.display()));
        assert_eq!(data["ready"], run.code == 0);
        let line = |it: &Value| {
            let [verdict, file, message, next] =
                ["verdict", "file", "message", "next"].map(|key| it[key].as_str().unwrap_or_default());
            assert_eq!(next.is_empty(), verdict == "works", "{it}");
            let line = it["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
            format!("{verdict} {}{line}: {message} -> {next}", file.trim_start_matches(&root))
        };
        Self(data["findings"].as_array().unwrap().iter().map(line).collect())
    }

    /// Exactly one finding starts so and holds the text.
    #[track_caller]
    fn has(&self, start: &str, text: &str) -> &Self {
        let matching = self.0.iter().filter(|it| it.starts_with(start) && it.contains(text));
        assert_eq!(matching.count(), 1, "`{start}` with `{text}` in:\n{}", self.0.join("\n"));
        self
    }

    #[track_caller]
    fn blockers(&self, number: usize) {
        assert_eq!(self.0.iter().filter(|it| it.starts_with("blocks")).count(), number, "{}", self.0.join("\n"));
    }
}

/// A master's config and key, with no daemon.
fn master(fleet: &Fleet, options: &str) -> Rc<Node> {
    let node = fleet.node("top");
    fleet.configure_master(&node, None, options);
    make_key(&node, MASTER_PKI, "master");
    node
}

/// Returns the public half.
fn make_key(node: &Node, dir: &str, name: &str) -> String {
    KeyPair::load_or_create(&node.root.join(dir), name, 2048).unwrap().public().pem()
}

fn accept(top: &Node, id: &str) {
    top.write(&format!("{MASTER_PKI}/minions/{id}"), top.read(&format!("{MASTER_PKI}/master.pub")));
}

fn grains(kernel: &str, version: &str) -> Map {
    map! { "kernel" => kernel, "saltversion" => version }
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        all.extend(if path.is_dir() { contents(&path) } else { BTreeMap::new() });
        all.insert(path.clone(), fs::read(path).unwrap_or_default());
    }
    all
}

#[test]
fn a_plain_region_is_ready_and_nothing_is_written() {
    let fleet = Fleet::sylvite();
    let node = master(&fleet, "syndic_master: above");
    node.write("conf/minion", format!("root_dir: {:?}\n", node.root));
    node.write("conf/proxy.d/a.conf", format!("root_dir: {:?}\n", node.root));
    fs::remove_file(node.root.join(MASTER_PKI).join("master.pub")).unwrap();
    let before = contents(&node.root);
    let out = node.run(CHECK).ok().out;
    assert!(out.contains("(master, minion, syndic, proxy): ") && out.ends_with("Nothing blocks the swap.\n"), "{out}");
    Findings::of(&node, 0)
        .has("works etc/salt/pki/master/master.pem", "used as it is")
        .has("differs etc/salt/pki/minion/minion.pem", "a new key is made")
        .has("differs etc/salt/pki/minion/syndic_master.pub", "the first master to answer")
        .has("differs", "this syndic tries the link at above:4507");
    assert_eq!(contents(&node.root), before);
}

#[test]
fn a_folder_with_no_config_and_a_wrong_line_are_errors() {
    let fleet = Fleet::sylvite();
    let node = fleet.node("empty");
    node.run(CHECK).fails(1, "cannot read");
    node.write("conf/roster", "");
    node.run(CHECK).fails(1, "has no master, minion or proxy config");
    node.run("sylvite migrate -c $CONF").fails(64, "ACTION");
    node.run(&format!("{CHECK} --out=xml")).fails(64, "no outputter `xml`");
}

#[test]
fn options_are_judged_by_what_is_lost() {
    let fleet = Fleet::sylvite();
    let top = master(&fleet, "auto_acept: True\nthorium_roots: [a]\ngitfs_remotes: []\nrenderer: yaml_jinja");
    Findings::of(&top, 0)
        .has("differs conf/master.d/options.conf:1", "did you mean `auto_accept`?")
        .has("missing conf/master.d/options.conf:2", "`thorium_roots`");
    top.set_options("master", "decrypt_pillar: [a]\nrenderer: mako|yaml\ntransport: ws");
    Findings::of(&top, 1).has("blocks conf/master.d/options.conf:1", "secrets still encrypted").blockers(3);
    top.set_options("master", "timeout: 1\neauth_acl_module: own");
    Findings::of(&top, 1)
        .has("blocks conf/master.d/options.conf:2", "`eauth_acl_module`")
        .has("blocks", "are not checked");
}

#[test]
fn a_masters_unusable_keys_are_named() {
    let fleet = Fleet::sylvite();
    let top = master(&fleet, "master_sign_pubkey: True");
    ["good", ".hidden", "red\x1b[31m"].iter().for_each(|id| accept(&top, id));
    for (name, text) in [("empty", ""), ("small", KEY_OF_1024_BITS), (".key_cache", "no key")] {
        top.write(&format!("{MASTER_PKI}/minions/{name}"), text);
    }
    top.write(&format!("{MASTER_PKI}/master_sign.pem"), "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n");
    fs::remove_file(top.root.join(MASTER_PKI).join("master.pem")).unwrap();
    Findings::of(&top, 1)
        .has("works", "1 accepted key can be used")
        .has("blocks etc/salt/pki/master/master.pem", "peers would refuse a new key")
        .has("blocks etc/salt/pki/master/master_sign.pem", "passphrase")
        .has("blocks etc/salt/pki/master/minions/empty", "no RSA public key")
        .has("blocks etc/salt/pki/master/minions/small", "2048 to 8192 bits")
        .has("blocks etc/salt/pki/master/minions/.hidden", "starts with a dot")
        .has("blocks etc/salt/pki/master/minions/red", "control character")
        .blockers(6);
    for out in ["", "--out=nested", "--out=txt", "--out=yaml"] {
        assert!(!top.run(&format!("{CHECK} {out}")).exits(1).out.contains('\x1b'), "{out}");
    }
    symlink("gone.pem", top.root.join(MASTER_PKI).join("master.pem")).unwrap();
    Findings::of(&top, 1).has("blocks etc/salt/pki/master/master.pem", "leads nowhere");
}

#[test]
fn a_minions_copy_of_its_masters_key_must_fit_master_finger() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("m1", "");
    let [own, masters] = ["minion", "minion_master"].map(|name| make_key(&node, MINION_PKI, name));
    let cached = format!("{MINION_PKI}/minion_master.pub");
    node.set_options("minion", &format!("master_finger: '{}'", fingerprint(&masters, HashType::Md5)));
    Findings::of(&node, 0).has(&format!("works {cached}"), "known by this key");
    node.write(&cached, own);
    Findings::of(&node, 1).has(&format!("blocks {cached}"), "is not the configured one").blockers(1);
    node.write(&cached, [0xff, 0xfe]);
    node.set_options("minion", "verify_master_pubkey_sign: True");
    Findings::of(&node, 1)
        .has(&format!("blocks {cached}"), "no RSA public key")
        .has("blocks etc/salt/pki/minion/master_sign.pub", "not there");
}

#[test]
fn each_proxy_with_keys_or_config_of_its_own_is_checked() {
    let fleet = Fleet::sylvite();
    let node = fleet.node("host");
    node.write("conf/proxy", format!("root_dir: {:?}\nappend_minionid_config_dirs: [pki_dir]\n", node.root));
    node.write("conf/proxy.d/sw1/own.conf", "proxy: {proxytype: esxi}");
    node.write("etc/salt/pki/proxy/sw2/minion.pem", "damaged");
    Findings::of(&node, 1)
        .has("blocks", "no driver for the proxytype `esxi`")
        .has("blocks etc/salt/pki/proxy/sw2/minion.pem", "not a PEM private key")
        .blockers(2);
}

#[test]
fn pillar_files_block_only_if_a_minion_can_get_them() {
    let fleet = Fleet::sylvite();
    let top = master(&fleet, "");
    top.write("srv/pillar/top.sls", "base:\n  '*': [common, 'apps.*']\n");
    top.write("srv/pillar/common/init.sls", "\u{feff}include: [.users]\r\nproxy:\r\n  proxytype: esxi\r\n");
    top.write("srv/pillar/old.sls", "#!mako\n");
    symlink(".", top.root.join("srv/pillar/common/again")).unwrap();
    Findings::of(&top, 0)
        .has("works", "2 pillar files")
        .has("missing srv/pillar/old.sls:1", "`mako`")
        .has("missing srv/pillar/common/init.sls:3", "`esxi`");
    top.write("srv/pillar/common/users.sls", "a: {{ grains.id }}\nb: {{ salt['no.such']() }}\n");
    top.write("srv/pillar/apps/db.sls", "a: 1\ninclude: b\n");
    Findings::of(&top, 1)
        .has("blocks srv/pillar/common/users.sls:2", "`no.such`")
        .has("blocks srv/pillar/apps/db.sls:2", "`include`")
        .blockers(2);
    top.write("srv/pillar/top.sls", "base:\n  'R@range': [common]\n");
    Findings::of(&top, 1).has("blocks srv/pillar/top.sls:2", "").blockers(1);
}

#[test]
fn a_state_tree_is_held_against_the_functions_that_there_are() {
    let fleet = Fleet::sylvite();
    let top = master(&fleet, "");
    top.set_options("master", &format!("file_roots: {{base: ['{}/formulas/*']}}", top.root.display()));
    let sls = "{% set v = salt['grains.get']('os') %}\nweb.conf:\n  nosuch.managed:\n    - a: {{ salt.no.such() }}\n  cmd.run: []\n";
    top.write("formulas/a/web/init.sls", sls);
    top.write("formulas/a/web/files/conf.j2", "\n{{ salt['no.such']() }} {{ salt['net.arp']() }}\n");
    top.write("formulas/a/web/files/blob", [0xff, 0, 0xfe]);
    top.write("formulas/b/other.sls", "#!nosuch|yaml\n");
    top.write("formulas/b/_nosuch/own.py", "");
    Findings::of(&top, 1)
        .has("works", "2 execution functions in use: grains.get, net.arp")
        .has("blocks formulas/a/web/init.sls:3", "the state `nosuch.managed`")
        .has("works", "1 state in use: cmd.run")
        .has("", "formulas/a/web/files/conf.j2:2: the execution function `no.such`, used in 2 places")
        .has("", "formulas/b/other.sls:1: the renderer `nosuch`")
        .has("blocks formulas/b/_nosuch/own.py", "would not be loaded");
}

#[test]
fn a_minion_is_judged_by_the_files_that_it_has_fetched_or_holds() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("m1", "");
    node.write("var/cache/salt/minion/files/base/a.sls", "a: {{ salt['from.cache']() }}\n");
    node.write("srv/salt/b.sls", "b: {{ salt['from.roots']() }}\n");
    Findings::of(&node, 1).has("", "`from.cache`");
    node.set_options("minion", "file_client: local");
    Findings::of(&node, 1).has("", "`from.roots`");
}

#[test]
fn cached_grains_of_both_layouts_tell_who_keeps_salt_and_who_is_too_old() {
    let fleet = Fleet::sylvite();
    let top = master(&fleet, "");
    let as_3006 = |id: &str, grains: Map| {
        accept(&top, id);
        top.write(&format!("{CACHE}/minions/{id}/data.p"), pack_salt(&map! { "grains" => grains }.into()));
    };
    let as_3008 = |id: &str, packed: &[u8]| {
        accept(&top, id);
        top.write(&format!("{CACHE}/grains/{id}.p"), packed);
    };
    as_3006("web", grains("Linux", "3006.12"));
    as_3006("switch", grains("proxy", "3007.4"));
    as_3006("win[1]'s", grains("Windows", "3006.29"));
    as_3008("mac", &pack_salt(&grains("Darwin", "3008.4").into()));
    as_3008("torn", b"\x82\xa6kern");
    top.write(&format!("{CACHE}/grains/deleted.p"), pack_salt(&grains("Linux", "3004").into()));
    let line = "classic_minions: ['mac', 'win[[]1]''s']";
    Findings::of(&top, 0)
        .has("works", "2 minions able to run Sylvite: switch, web")
        .has("differs", line)
        .has("differs", "release of Salt: torn");

    top.set_options("master", line);
    Findings::of(&top, 0).has("differs", "while on Salt: switch, web");
    top.set_options("master", "classic_minions: [mac]");
    as_3006("old", grains("Linux", "3007.3"));
    Findings::of(&top, 1).has("blocks", "shuts out: win[1]'s").has("blocks", "is not spoken: old").blockers(2);
}

/// The keys and the cache are as a running Salt master and its minion left them.
#[track_caller]
fn check_what_salt_wrote(salt: Commands) {
    let fleet = Fleet::of(salt);
    let top = fleet.master("top", "worker_threads: 1\ntimeout: 30");
    let minion = fleet.minion("m1", &top, "grains: {kernel: Windows}");
    top.wait_for_minions(&["m1"]);
    let checker = fleet.node_of("checker", Commands::sylvite());
    let of = |node: &Node| checker.run(&format!("sylvite migrate check -c {:?}", node.root.join("conf"))).ok().out;
    let (masters, minions) = (of(&top), of(&minion));
    assert!(
        masters.contains("master.pem: this key is used") && masters.contains("classic_minions: ['m1']"),
        "{masters}"
    );
    assert!(!masters.contains("no cached grains"), "{masters}");
    assert!(minions.contains("minion_master.pub: the master is known by this key"), "{minions}");
}

mod needs_salt {
    #[test]
    #[ignore = "needs Salt"]
    fn an_installation_of_3006_is_read() {
        super::check_what_salt_wrote(super::Commands::salt());
    }
}

mod needs_salt_3008 {
    #[test]
    #[ignore = "needs Salt 3008"]
    fn an_installation_of_3008_is_read() {
        super::check_what_salt_wrote(super::Commands::salt_3008());
    }
}
