//! Functions, states, pillar and files.

use serde_json::json;
use sylvite_tests::{Signal, wait_until};

use super::Lab;

const MOTD: &str = "\
/etc/motd:
  file.managed:
    - source: salt://motd/text
    - template: jinja
    - mode: '0640'
echo changed:
  cmd.run:
    - onchanges: [{file: /etc/motd}]
";

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn a_state_is_applied_to_a_root_that_has_no_python() {
    let lab = Lab::new("web1: {grains: {rack: r7}, minion_opts: {colour: {driver: env}}}\ndb1: {}");
    assert_eq!(lab.shell("find / -xdev -iname '*python*'"), "");
    lab.desk.write("srv/pillar/top.sls", "base: {'web*': [web], 'db*': [db]}");
    lab.desk.write("srv/pillar/web.sls", "word: for {{ grains.id }} in {{ grains.rack }} on {{ grains.host }}");
    lab.desk.write("srv/pillar/db.sls", "password: hush");
    lab.desk.write("srv/salt/top.sls", "base: {'rack:r7': [{match: grain}, motd]}");
    lab.desk.write("srv/salt/motd/init.sls", MOTD);
    lab.desk.write("srv/salt/motd/text", "{{ pillar.word }}\n");
    lab.desk.write("srv/salt/_modules/own.py", "def name() -> str:\n    return 'mine'\n");
    let managed = "file_|-/etc/motd_|-/etc/motd_|-managed";

    assert_eq!(lab.value("web1 state.sls motd test=True", 0)[managed]["result"], json!(null));
    assert!(!lab.sshd.node.has("root/etc/motd"));
    let applied = lab.desk.run("salt-ssh web1 state.apply").ok();
    assert!(applied.out.contains("Succeeded: 2 (changed=2)"), "{applied}");
    assert_eq!(lab.shell("stat -c %a /etc/motd; cat /etc/motd"), "640\nfor web1 in r7 on bare\n");
    assert_eq!(lab.value("web1 state.highstate", 0)[managed]["changes"], json!({}));
    assert_eq!(lab.value("web1 config.get colour:driver", 0), "env");

    let both = lab.run("'*' pillar.items --static").ok().documents();
    assert_eq!(both, [json!({"web1": {"word": "for web1 in r7 on bare"}, "db1": {"password": "hush"}})]);
    // A target's word about itself does not change whose pillar it gets.
    lab.sshd.node.write("root/var/tmp/.sylvite-0/grains", "id: db1\n");
    assert_eq!(lab.value("web1 pillar.items", 0), json!({"word": "for web1 in r7 on bare"}));
    assert_eq!(lab.value("web1 cp.get_file_str salt://../pillar/db.sls", 0), false);
    assert_eq!(lab.shell("grep -rl hush /var/tmp/.sylvite-0/running_data; true"), "");
    lab.fails("web1 own.name", "Cannot start python3");
    lab.fails("web1 mine.get '*' test.ping", "salt-ssh has no mine");
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn large_files_go_both_ways_and_control_codes_stay_text() {
    let lab = Lab::new("a: {}");
    let mut content = vec![0; 3 << 20];
    fastrand::fill(&mut content);
    lab.desk.write("srv/salt/big", &content);
    assert_eq!(lab.value("a cp.get_file salt://big /tmp/big", 0), "/tmp/big");
    assert_eq!(lab.value("a cp.push /tmp/big", 0), true);
    assert!(std::fs::read(lab.desk.root.join("var/cache/salt/master/minions/a/files/tmp/big")).unwrap() == content);

    lab.sshd.node.write("root/tmp/codes", "\x1b]0;title\x07 and more");
    for words in ["file.read /tmp/codes", "-r 'cat /tmp/codes; cat /tmp/codes >&2'"] {
        let shown = lab.desk.run(&format!("salt-ssh a {words}")).ok();
        assert!(shown.out.contains("and more") && !shown.out.contains(['\x1b', '\x07']), "{shown}");
    }
    lab.fails("a -r 'head -c 20000000 /dev/urandom'", "The command printed over 16 MiB.");
    lab.fails("a -r 'head -c 20000000 /dev/urandom >&2'", "The command printed over 16 MiB.");
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn ctrl_c_ends_the_job_and_a_lost_connection_does_not() {
    let lab = Lab::new("a: {}");
    lab.shell("mkfifo /tmp/go");
    let start = |name: &str| {
        let command = format!("touch /tmp/{name}; read word < /tmp/go; touch /tmp/{name}-done");
        let running = lab.desk.spawn(&format!("salt-ssh a cmd.run '{command}'"));
        wait_until("a command to start", || lab.sshd.node.has(&format!("root/tmp/{name}")));
        running
    };
    let ended = start("first").end_with(Signal::SIGINT).exits(130);
    assert!(ended.out.contains("The job was ended by SIGINT"), "{ended}");

    start("second").end_with(Signal::SIGKILL);
    lab.shell("echo > /tmp/go");
    wait_until("the job to go on, and its agent to end", || {
        lab.sshd.node.has("root/tmp/second-done") && !lab.shell("ps").contains("agent-")
    });
    assert!(!lab.sshd.node.has("root/tmp/first-done"));
    lab.fails("a cmd.run 'kill -9 $PPID'", "The agent did not return, and its job may have run");
}
