mod limits;

use std::path::Path;

use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{PrivateKey, PublicKey};
use sylvite_common::{Value, yaml};
use sylvite_device::{Result, Settings};

use crate::Target;
use crate::known_hosts::KnownHosts;

fn target(options: &str) -> Result<Target> {
    let Value::Map(proxy) = yaml::load(&format!("{{proxytype: ssh, {options}}}")).unwrap() else { panic!() };
    Target::from_settings(&mut Settings::new(&proxy)?, 22)
}

fn key(seed: u8) -> PublicKey {
    PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32])).public_key().clone()
}

/// Shows the first key as that of sw1.example.net.
fn show(file: &Path, options: &str) -> Result<()> {
    let target = target(&format!("host: SW1.example.net, username: u, password: p, known_hosts: {file:?}, {options}"))?;
    KnownHosts::new(&target.host).load()?.check(&key(1))
}

#[test]
fn a_wrong_option_is_named() {
    for (options, expected) in [
        ("username: u, password: p", "`host` is wrong: it is required"),
        ("host: 'a,*', username: u, password: p", "expected a host name"),
        ("host: 'a:830', username: u, password: p", "give the port as `port`"),
        ("host: a, username: u", "it or `key_file` is required"),
        ("host: a, username: u, password: p, port: 0", "`port`"),
        ("host: a, username: u, password: p, key_passphrase: q", "there is no `key_file`"),
        ("host: a, username: u, password: p, jump_host: b", "expected a map"),
        ("host: a, username: u, password: p, jump_host: {host: b}", "in `jump_host`, the proxy option `username`"),
        (
            "host: a, username: u, password: p, jump_host: [{host: b, username: u, password: p, prot: 1}]",
            "no option `prot`",
        ),
    ] {
        let why = target(options).unwrap_err().to_string();
        assert!(why.contains(expected), "{options}: {why}");
    }
    assert!(!format!("{:?}", target("host: '[::1]', username: u, password: hunter2").unwrap()).contains("hunter2"));
}

#[test]
fn known_hosts_reads_as_openssh_does() {
    let folder = tempfile::tempdir().unwrap();
    let (file, [own, other]) = (folder.path().join("hosts"), [1, 2].map(|seed| key(seed).to_openssh().unwrap()));
    for (text, options, expected) in [
        ("sw1.example.net OWN", "", ""),
        ("\u{feff}a,sw1.example.net\tOWN comment \r\n", "", ""),
        ("sw1.example.net OTHER\n*.example.n?t OWN", "", ""),
        ("[sw1.example.net]:830 OWN", "port: 830", ""),
        ("sw1.example.net OWN", "port: 830", "add the line `[sw1.example.net]:830 ssh-ed25519 AAAA"),
        ("#sw1.example.net OWN\n*.net,!sw1.* OWN\n@cert-authority * OWN\nsw1 OWN", "", "is not in"),
        ("\nsw1.example.net OTHER", "accept_new_host_key: true", "hosts:2. Someone may be"),
        ("sw1.example.net ssh-ed25519 damaged", "accept_new_host_key: true", "has changed"),
        ("sw1.example.net OWN\n@revoked * OWN", "", "is revoked at"),
    ] {
        std::fs::write(&file, text.replace("OWN", &own).replace("OTHER", &other)).unwrap();
        let why = show(&file, options).err().map(|why| why.to_string()).unwrap_or_default();
        assert!(why.contains(expected) && why.is_empty() == expected.is_empty(), "{text}: {why}");
        assert!(why.is_empty() || why.contains("ssh-ed25519 SHA256:"), "{why}");
    }
    assert!(show(folder.path(), "").unwrap_err().to_string().contains("cannot read"));
}

#[test]
fn a_new_key_is_recorded_once_on_a_line_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("hosts");
    std::fs::write(&file, "# unfinished").unwrap();
    ["accept_new_host_key: true", "accept_new_host_key: true", ""].iter().for_each(|it| show(&file, it).unwrap());
    let expected = format!("# unfinished\nsw1.example.net {}\n", key(1).to_openssh().unwrap());
    assert_eq!(std::fs::read_to_string(file).unwrap(), expected);
}
