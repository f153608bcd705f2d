//! Pillar from commands, git, Vault and `sdb`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::support::*;

#[test]
fn each_branch_of_a_repository_is_an_environment() {
    let fleet = Fleet::sylvite();
    let repository = fleet.node("repository");
    let commit = |text: &str| {
        repository.write("pillar/app.sls", text);
        ["add -A", "commit -qm change"].iter().for_each(|line| git(&repository, line));
    };
    git(&repository, "init -qb master");
    repository.write("pillar/top.sls", "{{ saltenv }}: {'*': [app]}");
    commit("stage: live");
    git(&repository, "checkout -qb dev");
    commit("stage: {{ saltenv }} for {{ grains.id }}");
    let url = format!("file://{}", repository.root.display());
    let options = format!("git_pillar_update_interval: 0\next_pillar:\n- git:\n  - __env__ {url}: [root: pillar]");
    let top = fleet.master("top", &options);
    let (live, _dev) = (fleet.minion("m1", &top, ""), fleet.minion("m2", &top, "pillarenv: dev"));
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!(top.data("salt '*' pillar.get stage"), json!({"m1": "live", "m2": "dev for m2"}));
    assert_eq!(live.data("salt-call pillar.get stage pillarenv=dev"), json!({"local": "dev for m1"}));
    assert_eq!(top.data("salt m1 pillar.items pillarenv=../../none"), json!({"m1": {}}));
    commit("stage: newer");
    assert_eq!(top.data("salt m2 pillar.items"), json!({"m2": {"stage": "newer"}}));

    let outside = top.write("outside.sls", "leak: true");
    std::os::unix::fs::symlink(outside, repository.root.join("pillar/link.sls")).unwrap();
    commit("include: [link]");
    let missing = "Specified SLS 'link' in environment 'dev' is not available on the salt master";
    assert_eq!(top.data("salt m2 pillar.items"), json!({"m2": {"_errors": [missing]}}));
}

#[test]
fn a_command_gets_only_an_id_that_is_one_word_and_its_failure_is_an_error() {
    let fleet = Fleet::sylvite();
    let solo = fleet.lone_minion("solo", "ext_pillar: [cmd_yaml: 'echo id: %s']");
    assert_eq!(solo.data("salt-call --local pillar.items"), json!({"local": {"id": "solo"}}));
    let failed =
        json!({"local": {"_errors": ["Failed to load ext_pillar cmd_yaml. Please see master log for details."]}});
    assert_eq!(solo.data("salt-call --local --id 'a;b' pillar.items"), failed);
    for command in ["no-such-command", "echo [", "echo text"] {
        solo.set_options("minion", &format!("ext_pillar: [cmd_yaml: '{command}']"));
        assert_eq!(solo.data("salt-call --local pillar.items"), failed, "{command}");
    }
    solo.set_options("minion", "\next_pillar: [mysql: {}]");
    let run = solo.run("sylvite check-config -c $CONF").ok();
    assert!(run.out.contains("options.conf:2: `ext_pillar`: `mysql` is not one of"), "{run}");
    let run = solo.json("salt-call --local pillar.items");
    assert!(run.out.contains("Failed to load ext_pillar mysql"), "{run}");
}

#[test]
fn a_config_takes_values_from_sdb() {
    let fleet = Fleet::sylvite();
    let solo = fleet.lone_minion("solo", "osenv: {driver: env}\noutput: sdb://osenv/OUT\napp: {key: sdb://osenv/KEY}");
    let run = solo.run_with("salt-call --local config.get app:key", |it| _ = it.env("OUT", "txt").env("KEY", "k1"));
    assert_eq!(run.ok().out, "local: k1\n");
    assert_eq!(solo.data("salt-call --local sdb.get sdb://unknown/a"), json!({"local": "sdb://unknown/a"}));
    solo.run("salt-call --local sdb.get sdb://unknown/a strict=True").fails(1, "a known profile");
}

/// Answers as Vault does, with version 2 at `kv/` and version 1 at `old/`. A token reads what its policies name.
fn vault() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
            let body = serde_json::from_reader(reader.take(header("content-length: ").parse().unwrap_or(0)));
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
            let (status, answer) = answer(path, header("x-vault-token: "), &body.unwrap_or_default());
            _ = write!(&stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{answer}");
        }
    });
    url
}

fn answer(path: &str, token: &str, body: &Value) -> (u16, Value) {
    let parts: Vec<_> = path.split('/').skip(2).collect();
    let issued = |token: String| (200, json!({"auth": {"client_token": token}}));
    match parts[..] {
        ["auth", "approle", "login"] if body == &json!({"role_id": "r", "secret_id": "s"}) => issued("master".into()),
        ["auth", "token", "create"] if token == "master" => issued(body["policies"].to_string()),
        ["sys", "internal", "ui", "mounts", "kv", ..] => {
            (200, json!({"data": {"path": "kv/", "options": {"version": "2"}}}))
        }
        ["sys", "internal", "ui", "mounts", "old", ..] => (200, json!({"data": {"path": "old/", "options": null}})),
        ["kv", "data", "minions", id] if token.contains(&format!("\"saltstack/minion/{id}\"")) => {
            (200, json!({"data": {"data": {"key": format!("key-of-{id}")}}}))
        }
        ["old", "roles", "web"] if token.contains("saltstack/minions") => (200, json!({"data": {"tls": "web-cert"}})),
        ["old", "roles", "sealed"] => (503, json!({"errors": ["Vault is sealed"]})),
        _ => (403, json!({"errors": ["permission denied"]})),
    }
}

#[test]
fn vault_is_read_with_a_token_for_that_minion_alone() {
    let fleet = Fleet::sylvite();
    let options = format!(
        "vault: {{url: '{}', auth: {{method: approle, role_id: r, secret_id: s}}}}\nsafe: {{driver: vault}}\n\
         ext_pillar:\n- vault: path=kv/minions/{{minion}}\n- vault: {{conf: 'path=old/roles/{{pillar[roles]}}', nesting_key: role}}",
        vault()
    );
    let (top, _minions) = flat::<1>(&fleet, &options);
    top.write("srv/pillar/top.sls", "base: {'*': [a]}");
    let read = |id: &str| format!("{id}: {{{{ salt['sdb.get']('sdb://safe/kv/minions/{id}/key') }}}}\n");
    top.write("srv/pillar/a.sls", format!("roles: [web, none]\n{}{}", read("m1"), read("m2")));
    let own = json!({"roles": ["web", "none"], "m1": "key-of-m1", "m2": "None", "key": "key-of-m1", "role": {"tls": "web-cert"}});
    assert_eq!(top.data("salt m1 pillar.items")["m1"], own);
    assert_eq!(top.data("salt m1 pillar.items pillar='{roles: [sealed]}'")["m1"]["role"], own["role"]);
    top.run("salt m1 saltutil.refresh_pillar").ok();
    let jid = top.run("salt m1 --async pillar.item key m1").ok().jid();
    wait_eq(
        || top.data(&format!("salt-run jobs.lookup_jid {jid}")),
        json!({"m1": {"key": "**********", "m1": "**********"}}),
    );

    top.write("srv/pillar/a.sls", "roles: [sealed]");
    let errors = json!(["Failed to load ext_pillar vault. Please see master log for details."]);
    assert_eq!(top.data("salt m1 pillar.items")["m1"]["_errors"], errors);
    top.daemon("salt-master").wait_for("Vault is sealed");
}
