//! Host keys, passwords, sudo, jump hosts, and hosts that do not answer.

use std::net::TcpListener;

use serde_json::json;
use sylvite_tests::peers::Netconfd;
use sylvite_tests::{Above, loopback};

use super::Lab;

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn a_new_host_key_needs_a_flag_and_a_changed_one_stops_that_host() {
    let lab = Lab::new("a: {}\nb: {ssh_options: [HostKeyAlias=b]}");
    let known = lab.sshd.node.read("known_hosts");
    let refused = lab.value("b test.ping", 20);
    let advice = refused["stdout"].as_str().unwrap();
    assert!(advice.contains("run salt-ssh with the -i flag") && advice.contains("SHA256:"), "{refused:#}");
    assert_eq!(refused["retcode"], 254);
    lab.run("b --no-host-keys -r true").ok();
    assert_eq!(lab.sshd.node.read("known_hosts"), known);
    lab.run("b -i -r true").ok();
    lab.run("b -r true").ok();

    for kind in ["ed25519", "ecdsa"] {
        Netconfd::keygen(&lab.desk, &["-t", kind, "-N", "", "-f", kind]);
        lab.sshd.node.write("known_hosts", format!("{known}b {}", lab.desk.read(&format!("{kind}.pub"))));
        let data = lab.run(&format!("'*' -i -r 'echo ran >> /tmp/{kind}'")).exits(20).data();
        let said = data["b"]["stderr"].as_str().unwrap();
        assert!(said.starts_with("The host key has changed") && said.contains("known_hosts:2"), "{said}");
        assert_eq!((&data["a"]["retcode"], &*lab.sshd.node.read(&format!("root/tmp/{kind}"))), (&json!(0), "ran\n"));
    }
    lab.fails("b -i test.ping", "The host key has changed");
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn passwords_and_passphrases_log_in_and_a_key_can_be_deployed() {
    let lab = Lab::new("cy: {user: cy}\nown: {user: cy, passwd: 'sdb://env/WORD'}");
    let options = lab.desk.read("conf/master.d/options.conf");
    let without_key: Vec<_> = options.lines().filter(|line| !line.starts_with("ssh_priv")).collect();
    lab.desk.set_options("master", &(without_key.join("\n") + "\nenv: {driver: env}"));
    lab.fails("cy -r id", "Permission denied");
    lab.fails("cy --passwd wrong -r id", "Permission denied");
    lab.desk.run_with("salt-ssh own -r id", |it| _ = it.env("WORD", "cy-secret")).ok();

    let typed = lab.desk.write("typed", "cy-secret\n");
    for _ in 0..2 {
        let stdin = std::fs::File::open(&typed).unwrap();
        lab.desk.run_with("salt-ssh cy --askpass --key-deploy -r id", |it| _ = it.stdin(stdin)).ok();
    }
    let key = lab.desk.read("etc/salt/pki/master/ssh/salt-ssh.rsa.pub");
    assert_eq!(lab.sshd.node.read("root/home/cy/.ssh/authorized_keys"), key);
    assert_eq!(lab.value("cy -r whoami", 0)["stdout"], "cy\n");

    Netconfd::keygen(&lab.desk, &["-t", "ed25519", "-a", "1", "-N", "open up", "-f", "locked"]);
    lab.sshd.node.write("root/home/cy/.ssh/authorized_keys", lab.desk.read("locked.pub"));
    lab.fails("cy --priv locked -r id", "salt-ssh has no answer to: Enter passphrase for key");
    lab.run("cy --priv locked --priv-passwd 'open up' -r id").ok();
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn sudo_works_under_noisy_csh_and_fish() {
    let lab = Lab::new(
        "ann: {user: ann}\nwrong: {user: ann, sudo: True, passwd: wrong}\n\
         as_cy: {user: ann, sudo: True, sudo_user: cy, passwd: ann-secret, tty: True}\n\
         bob: {user: bob, sudo: True}\nbob_tty: {user: bob, sudo: True, tty: True}",
    );
    lab.sshd.node.write("root/home/ann/.cshrc", "echo Welcome; echo -n no end; set echo\n");
    lab.sshd.node.write("root/home/bob/.config/fish/config.fish", "echo Welcome; echo noise >&2\n");
    lab.fails("ann --sudo test.ping", "Sudo password is required but not provided");
    lab.fails("wrong test.ping", "sudo did not accept the password");
    assert_eq!(lab.value("ann --sudo --passwd ann-secret cmd.run whoami", 0), "root");
    assert_eq!(lab.value("as_cy cmd.run whoami", 0), "cy");
    lab.fails("bob test.ping", "you must have a tty to run sudo");
    assert_eq!(lab.value("bob_tty cmd.run whoami", 0), "root");
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn the_ssh_config_gives_the_way_and_a_jump_host_gets_no_password() {
    let lab = Lab::new("inner: {host: inner, port: null}");
    let (base, port, key) = (lab.desk.read("ssh_config"), lab.sshd.port, lab.sshd.file("user_key"));
    let hosts = format!("{base}HostName 127.0.0.1\nPort {port}\nUser cy\nHost inner\nProxyJump gate\nHost gate\n");
    lab.desk.write("ssh_config", format!("{hosts}IdentityFile {key:?}\n"));
    assert_eq!(lab.value("inner cmd.run whoami", 0), "cy");
    assert_eq!(lab.sshd.logins(), 2);

    lab.desk.write("ssh_config", format!("{hosts}PubkeyAuthentication no\nNumberOfPasswordPrompts 1\n"));
    lab.fails("inner --passwd cy-secret test.ping", "salt-ssh has no answer to: cy@127.0.0.1's password:");
    assert_eq!(lab.sshd.logins(), 2);
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn hosts_that_do_not_answer_delay_no_other() {
    let lab = Lab::new("");
    let (silent, closed) = (TcpListener::bind(loopback(0)).unwrap(), lab.desk.ports().ret);
    let port = silent.local_addr().unwrap().port();
    lab.desk.write("conf/roster", format!("a: {{port: {port}, timeout: 3600}}\nb: {{port: {closed}}}\nc: {{}}"));
    let mut running = lab.desk.spawn("salt-ssh '*' test.ping --max-procs 1 --out=json");
    running.wait_for("\"c\": true");
    drop(silent);
    let data = running.wait().exits(20).data();
    assert_eq!(data["b"], format!("ssh: connect to host 127.0.0.1 port {closed}: Connection refused\n"));
    assert_eq!(data["a"]["retcode"], 255, "{data}");
}
