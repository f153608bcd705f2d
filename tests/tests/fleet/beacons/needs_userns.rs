//! The kernel's limits on inotify, made small in a user namespace of the minion's own.

use super::*;

const WATCHES: usize = 40;
const INSTANCES: usize = 6;

#[test]
#[ignore = "needs user namespaces"]
fn the_last_watch_and_the_last_queue_work_and_the_next_are_reported() {
    let fleet = Fleet::sylvite();
    let options = "beacons: {inotify: [{files: {$ROOT/tree: {mask: [create], recurse: True, auto_add: True}}}]}";
    let host = Watched::new(&fleet, options, |_, minion| {
        let Commands::Binary(binary) = minion.install(Commands::Folder(minion.root.join("bin"))) else {
            panic!("not Sylvite")
        };
        let limits = format!("echo {WATCHES} >max_inotify_watches; echo {INSTANCES} >max_inotify_instances");
        let inside = format!(r#"(cd /proc/sys/user; {limits}); exec "$0" salt-minion "$@""#);
        minion.write_program(
            "bin/salt-minion",
            format!("#!/bin/sh\nexec unshare -Ur sh -ec '{inside}' {binary:?} \"$@\"\n"),
        );
        fs::create_dir(minion.root.join("tree")).unwrap();
    });
    // The number of watches of each queue.
    let queues = || -> Vec<usize> {
        let files = fs::read_dir(format!("/proc/{}/fdinfo", host.minion.daemon("salt-minion").pid())).unwrap();
        let watches = |text: String| Some(text.matches("inotify wd:").count()).filter(|it| *it > 0);
        files.filter_map(|file| watches(fs::read_to_string(file.ok()?.path()).ok()?)).collect()
    };
    let is_untroubled = || host.tagged("salt/minion/m1/beacon/error").is_empty();

    let other =
        |n| host.call(&format!("beacons.add b{n} '[{{files: {{$ROOT/conf: {{}}}}}}, {{beacon_module: inotify}}]'"));
    for n in queues().len()..INSTANCES {
        assert_eq!(other(n)["result"], true);
        wait_until("another queue", || queues().len() == n + 1);
    }
    let room = WATCHES - queues().iter().sum::<usize>();
    (0..room).for_each(|n| fs::create_dir(host.minion.root.join(format!("tree/{n}"))).unwrap());
    assert_eq!(host.changes("inotify").len(), room);
    assert!(is_untroubled() && queues().iter().sum::<usize>() == WATCHES);

    host.sh("mkdir tree/beyond");
    assert!(host.problem_of("inotify").contains("max_user_watches"));
    other(INSTANCES);
    assert!(host.problem_of(&format!("b{INSTANCES}")).contains("max_user_instances"));
}
