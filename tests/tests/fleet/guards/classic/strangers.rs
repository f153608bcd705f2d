//! What can be had without a key, and what a path in a request can reach.

use std::path::{Path, PathBuf};

use sylvite_common::config::Transport;
use sylvite_common::{Map, Value as Load, map};
use sylvite_transport::classic::AesKey;

use super::peer::*;
use crate::support::*;

/// What the masters of Salt 3006 and 3008 offer to clients and to minions, and what they once offered by mistake.
const COMMANDS: &str = "ping publish get_token mk_token wheel runner _prep_auth_info _prep_jid _prep_pub _send_pub \
    _send_ssh_pub run_func destroy verify_minion _master_tops _master_opts _mine_get _mine _mine_delete _mine_flush \
    _register_resources _file_recv _pillar _minion_event _return _syndic_return minion_runner pub_ret minion_pub \
    minion_publish revoke_auth _serve_file _file_find _file_hash _file_hash_and_stat _file_list _file_list_emptydirs \
    _dir_list _symlink_list _file_envs";

fn clear(load: Map) -> Map {
    map! { "enc" => "clear", "load" => load, "version" => 3 }
}

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The kind of fault behind CVE-2020-11651.
#[test]
fn no_command_is_answered_before_authentication() {
    for transport in BOTH {
        let site = Site::start(transport, ABOVE_SYNDICS);
        let (mut member, events, wrong) = (site.join("m1"), Events::of(&site.top), AesKey::generate().unwrap());
        for command in COMMANDS.split(' ') {
            let mut load = map! { "cmd" => command, "id" => "m1", "nonce" => "n".repeat(32), "tag" => "unproven" };
            load.extend(map! { "fun" => "test.ping", "tgt" => "*", "jid" => JID, "user" => "root", "key" => "" });
            let sealed = Load::Bytes(wrong.seal(&load.clone().into(), "").unwrap());
            let as_member = with(clear(load.clone()), "id", "m1");
            let said_sealed = with(as_member.clone(), "enc", "aes");
            let old = with(as_member.clone(), "version", 2);
            for envelope in [load, as_member, old, said_sealed.clone(), with(said_sealed, "load", sealed)] {
                assert!(site.refuses(envelope.clone()), "{envelope:?}");
            }
        }
        member.ask(event("proven"));
        let tags: Vec<_> = events.until_now().into_iter().map(|it| it.0).filter(|it| !it.contains("/run/")).collect();
        assert_eq!(tags, ["proven"]);
    }
}

#[test]
fn a_key_that_waits_or_is_not_the_ids_own_is_given_no_secret() {
    let site = Site::start(Transport::Tcp, "auto_accept: False");
    let (own, other) = (site.new_key().public().pem(), site.new_key().public().pem());
    let is_granted = |pem: &str| {
        let reply = site.exchange(clear(map! { "cmd" => "_auth", "id" => "m1", "nonce" => "n", "pub" => pem }));
        let load = sylvite_common::value::unpack_salt(reply.get("load").unwrap().as_bytes().unwrap(), 99).unwrap();
        load.get("aes").or(load.get("session")).is_some()
    };
    assert!(!is_granted(&own));
    site.top.run("salt-key -y -a m1").ok();
    wait_until("the key to be let in", || is_granted(&own));
    assert!(!is_granted(&other));
}

/// The kind of fault behind CVE-2020-11652.
#[test]
fn no_id_jid_or_path_reads_or_writes_a_file() {
    let site = Site::start(Transport::Tcp, ABOVE_SYNDICS);
    let (mut member, pem) = (site.join("m1"), site.new_key().public().pem());
    let (secret, root) = (site.top.write("private.sls", "word: hunter2"), site.top.root.to_str().unwrap());
    site.top.write("srv/pillar/top.sls", "base: {'*': [open]}");
    site.top.write("srv/pillar/open.sls", "word: welcome");
    site.top.write("srv/salt/top.sls", "");
    let knock = |id: &str| clear(map! { "cmd" => "_auth", "id" => id, "nonce" => "n", "pub" => &pem });
    let reads = ["../../private.sls", "../../private", "../..", secret.to_str().unwrap(), root];
    let absolute = format!("{root}/planted");
    for path in reads.into_iter().chain(["../planted", "../../../planted", "a/../../planted", "planted\0", &absolute]) {
        assert!(site.refuses(knock(path)), "{path}");
        assert!(site.refuses(with(member.seal(event("x")), "id", path)), "{path}");
        for command in COMMANDS.split(' ') {
            let mut load =
                map! { "cmd" => command, "fun" => "test.echo", "loc" => 0, "data" => "x", "grains" => map! {} };
            load.extend(["path", "jid", "saltenv", "prefix", "token", "arg"].map(|name| (name.into(), path.into())));
            load.insert("return".into(), map! { path => map! { "return" => true } }.into());
            let reply = if command == "_pillar" {
                let pillar =
                    site.wait(member.channel.pillar(map! { "id" => path }.into(), Default::default())).unwrap();
                assert_eq!(pillar, map! { "word" => "welcome" });
                site.exchange(member.seal(load))
            } else {
                member.ask(load)
            };
            let reply = reply.py_repr();
            assert!(!reply.contains("hunter2") && !reply.contains("private"), "{command} {path}: {reply}");
        }
    }
    let is_planted = |file: &PathBuf| file.to_string_lossy().contains("planted");
    assert_eq!(files_below(site.top.root.parent().unwrap()).into_iter().find(is_planted), None);
    assert_eq!(site.top.read("private.sls"), "word: hunter2");
    assert!(!site.refuses(knock("sound")));
    assert_eq!(site.top.keys("minions"), json!(["m1", "sound"]));
}
