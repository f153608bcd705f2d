//! A master whose disk is full: a small file system in a mount namespace of its own.

use super::*;

#[test]
#[ignore = "needs a mount namespace"]
fn a_full_disk_refuses_jobs_acknowledges_nothing_and_recovers() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.node("top"), Gate::new(&fleet));
    let (Commands::Binary(binary), cache) = (Commands::sylvite(), top.root.join("var/cache")) else { unreachable!() };
    let script = format!(
        "#!/bin/sh\nexec unshare -m sh -c 'mount -t tmpfs -o size=8m none {cache:?} && exec {binary:?} salt-master \"$@\"' - \"$@\""
    );
    top.write_program("bin/salt-master", script);
    std::fs::create_dir_all(&cache).unwrap();
    let metrics = crate::monitoring::Port::claim();
    fleet.configure_master(&top, None, &metrics.option());
    let usual = top.install(Commands::Folder(top.root.join("bin")));
    fleet.start(&top, "salt-master", "master");
    top.install(usual);
    let m1 = fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    let jid = gate.hold(&top, "m1", 1);

    let ballast = format!("/proc/{}/root{}/ballast", top.daemon("salt-master").pid(), cache.display());
    std::fs::write(&ballast, vec![1; 9 << 20]).unwrap_err();
    top.run(&format!("salt --async m1 test.echo {}", "x".repeat(100_000))).fails(1, "disk is full");
    top.run(&format!("salt m1 {}", append(&m1, "refused")))
        .fails(1, "the master takes no jobs now, because the store cannot write");
    doctor::finds(&top, "m1", &["master: store"]);
    metrics.says("failing", "the store cannot write");
    metrics.has_some(r#"sylvite_store_commits_total{result="failed"}"#);
    gate.open();
    let spooled = format!("var/cache/salt/minion/sylvite/spool/{jid}");
    wait_until("the minion to keep its return", || m1.has(&spooled));

    std::fs::remove_file(&ballast).unwrap();
    wait_until("the return to be acknowledged", || !m1.has(&spooled));
    top.run(&format!("salt m1 {}", append(&m1, "ran"))).ok();
    metrics.says("ok", "");
    assert_eq!((top.returns_of(&jid), log_of(&m1)), (json!({"m1": Gate::OUTPUT}), "ran".into()));
}
