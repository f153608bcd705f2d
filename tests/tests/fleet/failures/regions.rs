//! A region whose link above stays down.

use super::*;

/// Has the minion return this many times 400 kB that do not compress.
fn fill(region: &Node, jobs: usize) -> Vec<String> {
    let line = "salt --show-jid --out=quiet web1 cmd.run 'head -c 300000 /dev/urandom | base64 -w0'";
    (0..jobs).for_each(|_| drop(region.run(line).ok()));
    region.jobs_of("cmd.run")
}

#[test]
fn it_works_alone_and_a_new_job_passes_its_backlog() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let link = Relay::to(&top);
    let options =
        "reactor: [go: [salt://go.sls]]\nschedule: {tick: {function: salt.cmd, args: [test.ping], seconds: 1}}";
    let east = fleet.syndic("east", &link, &format!("{options}\n{NO_HEARTBEAT}"));
    let web1 = fleet.minion("web1", &east, "");
    east.write("srv/salt/go.sls", "go: {local.state.apply: [tgt: web1, arg: [log]]}");
    east.write("srv/salt/log.sls", format!("{}/log: {{file.managed: [contents: reacted]}}", web1.root.display()));
    top.wait_for_minions(&["web1"]);

    link.cut();
    east.run("salt web1 event.send go").ok();
    wait_eq(|| log_of(&web1), "reacted");
    Events::of(&east).wait_for("sylvite/schedule/due");
    let backlog = fill(&east, 40);
    link.slow_to(2 << 20);
    link.heal();
    top.wait_for_minions(&["web1"]);
    assert!(top.jobs_of("cmd.run").len() < backlog.len());
    link.slow_to(usize::MAX);
    wait_until("the backlog", || keys_of(&top.returns_of(&backlog[39])) == ["web1"]);
    assert_eq!((top.jobs_of("cmd.run"), top.jobs_of("state.apply").len()), (backlog, 1));
}

#[test]
fn its_spool_keeps_the_newest_up_to_its_limit_and_says_what_it_drops() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "keep_jobs_seconds: 1\nspool_size: 1");
    fleet.minion("web1", &east, "");
    top.wait_for_minions(&["web1"]);
    east.stop("salt-syndic");
    let (events, old) = (Events::of(&top), fill(&east, 1));
    fill(&east, 4);
    wait_eq(|| east.jobs_of("cmd.run").len(), 2);
    let kept = east.jobs_of("cmd.run");
    assert!(!kept.contains(&old[0]));
    // Its memory still has them all.
    east.stop("salt-master");
    ["salt-master", "salt-syndic"].iter().for_each(|daemon| east.start(daemon));
    assert_eq!(events.wait_for("syndic/east/sylvite/spool/full")["spool_size"], 1);
    wait_eq(|| top.jobs_of("cmd.run"), kept);
    wait_eq(|| east.jobs_of("cmd.run").len(), 0);
}
