//! The beacons that inotify wakes.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn inotify_follows_paths_through_replacements_and_moves() {
    let fleet = Fleet::sylvite();
    let options = "beacons:
      inotify:
        - files:
            $ROOT/etc/one: {mask: [modify]}
            $ROOT/late/deep/file: {mask: [modify]}
            $ROOT/tree/: {mask: [create, delete], recurse: True, auto_add: True, exclude: ['*.swp', {'/no$': {regex: True}}]}";
    let host = Watched::new(&fleet, options, |_, it| _ = ["etc/one", "tree/old/a"].map(|path| it.write(path, "")));
    let step = |script: &str, expected: &[&str]| {
        host.sh(script);
        assert_eq!(host.changes("inotify"), expected, "{script}");
    };
    step("echo a >> etc/one; echo b > etc/other", &["IN_MODIFY /etc/one"]);
    assert_eq!(host.first("inotify"), ("/etc/one".into(), json!({"path": "/etc/one", "change": "IN_MODIFY"})));
    step("mv etc/other etc/one", &["IN_IGNORED /etc/one"]);
    step("echo a >> etc/one", &["IN_MODIFY /etc/one"]);
    step("mv etc gone; echo a >> etc.txt", &["IN_IGNORED /etc/one"]);
    step("echo a >> gone/one", &[]);
    step("mkdir -p late/deep; echo a > late/deep/file", &["IN_MODIFY /late/deep/file"]);
    step("touch tree/x.swp tree/no; rm tree/old/a", &["IN_DELETE /tree/old/a"]);
    step("mkdir tree/new; touch tree/new/b", &["IN_CREATE|IN_ISDIR /tree/new", "IN_CREATE /tree/new/b"]);
    step("mv tree/new tree/old/moved", &[]);
    step("rm tree/old/moved/b", &["IN_DELETE /tree/old/moved/b"]);
    step("mv tree/old out; touch out/moved/c", &[]);

    let room: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    if room <= 65_536 {
        host.minion.daemon("salt-minion").freeze();
        for _ in 0..=room / 2 {
            fs::remove_file(host.minion.write("tree/flood.swp", "")).unwrap();
        }
        host.sh("mkdir tree/unseen");
        host.minion.daemon("salt-minion").signal(Signal::SIGCONT);
        assert!(host.changes("inotify").contains(&"IN_Q_OVERFLOW /tree".into()));
        assert!(host.problem_of("inotify").contains("max_queued_events"));
        step("touch tree/unseen/d", &["IN_CREATE /tree/unseen/d"]);
    }
}

#[test]
fn what_a_state_run_writes_is_never_reported() {
    let fleet = Fleet::sylvite();
    let beacon = "beacon_module: inotify, files: {$ROOT/etc: {mask: [create]}}";
    let options = format!("beacons: {{spared: {{{beacon}, disable_during_state_run: True}}, all: {{{beacon}}}}}");
    let (host, gate) = (Watched::new(&fleet, &options, |_, it| _ = it.write("etc/old", "")), Gate::new(&fleet));
    host.sh("touch etc/before");
    host.call("state.single file.touch $ROOT/etc/by_job");
    host.minion.run(&format!("salt-call state.single file.touch {}/etc/by_call", host.minion.root.display())).ok();
    // A run that dies does not leave the beacon deaf.
    let mut run = host.minion.spawn(&format!("salt-call state.single cmd.run \"{}\"", gate.command()));
    gate.wait_for(1);
    host.sh("touch etc/meanwhile");
    host.call("beacons.list");
    run.end_with(Signal::SIGKILL);
    host.sh("touch etc/after");
    assert_eq!(host.changes("spared"), ["IN_CREATE /etc/before", "IN_CREATE /etc/after"]);
    assert_eq!(host.changes("all").len(), 5);
    gate.open();
}

#[test]
fn a_log_is_followed_through_rotation_and_truncation() {
    let fleet = Fleet::sylvite();
    let options = r"beacons:
      log: [{file: $ROOT/app.log}, {tags: {bad: {regex: 'ERROR \w+'}}}, {disable_during_state_run: True}]
      slow: {beacon_module: inotify, files: {$ROOT/app.log: {mask: [modify]}}, coalesce: True, interval: 3600}";
    let host = Watched::new(&fleet, options, |_, it| _ = it.write("app.log", "ERROR old\n"));
    let step = |script: &str, expected: &[&str]| {
        host.sh(script);
        let mut lines: Vec<_> = host.news("log").iter().map(|it| it.1["raw"].as_str().unwrap().to_owned()).collect();
        lines.sort();
        assert_eq!(lines, expected, "{script}");
    };
    step(r"printf 'no ERROR here\nERROR one\r\nERROR tw' >> app.log", &["ERROR one"]);
    assert_eq!(host.first("log"), ("bad".into(), json!({"match": "yes", "raw": "ERROR one", "error": ""})));
    step(r"printf 'o \377\n' >> app.log", &["ERROR two \u{fffd}"]);
    step("mv app.log app.1; echo ERROR late >> app.1; echo ERROR new > app.log", &["ERROR late", "ERROR new"]);
    host.minion.daemon("salt-minion").freeze();
    host.sh("echo ERROR longer than before > app.log");
    host.minion.daemon("salt-minion").signal(Signal::SIGCONT);
    step("true", &["ERROR longer than before"]);
    host.call("state.single cmd.run 'yes ERROR by a state | head -n 200000 >> $ROOT/app.log'");
    host.sh("(head -c 3000000 /dev/zero; echo; echo ERROR after) >> app.log");
    wait_eq(
        || host.heard("log").into_iter().skip(5).map(|it| it.1["raw"].clone()).collect::<Vec<_>>(),
        ["ERROR after"],
    );
    assert_eq!(host.heard("slow").len(), 1, "the others wait for the interval");
}
