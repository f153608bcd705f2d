//! Other accounts of the master's host.

use std::os::unix::process::CommandExt;

use super::*;

const NOBODY: u32 = 65534;
const DAEMON: u32 = 1;

#[test]
#[ignore = "needs root"]
fn the_kernel_says_who_asks_and_publisher_acl_what_they_may() {
    let fleet = Fleet::sylvite();
    let (top, _) = flat::<1>(&fleet, &(logins("alice: [test.true]") + "publisher_acl: {nobody: [m1: [test.ping]]}"));
    // Other accounts may have no way to the folder that it was built in.
    let Commands::Binary(binary) = Commands::sylvite() else { unreachable!() };
    top.install(Commands::Binary(top.copy_program(&binary, "sylvite")));
    let home = top.root.join("home");
    std::fs::create_dir(&home).and_then(|()| std::os::unix::fs::chown(&home, Some(DAEMON), None)).unwrap();
    let run =
        |uid, line: &str| top.run_with(line, |it| _ = it.uid(uid).gid(uid).env("HOME", &home).env("SUDO_USER", "root"));

    run(NOBODY, "salt m1 test.ping").ok();
    run(NOBODY, "salt m1 test.true").fails(1, "no rule lets nobody");
    for line in ["salt-run jobs.list_jobs", "salt-key -L", "sylvite tree -c $CONF", "sylvite access tokens -c $CONF"] {
        run(NOBODY, line).fails(1, "Authorization error occurred");
        run(DAEMON, line).fails(1, "`publisher_acl` has no rule for daemon");
    }
    run(NOBODY, "sylvite audit show -c $CONF").fails(1, "Permission denied");
    run(DAEMON, &format!("salt {} -T m1 test.true", login("alice"))).ok();
    run(DAEMON, "salt m1 test.true").ok();
    // Only the API knows which webhooks need a signature.
    let hook = Request::Hook { path: "x".into(), data: Default::default() };
    let root = top.root.clone();
    let as_nobody = move || {
        // SAFETY: a system call with no pointers. It changes this thread alone, where libc's wrapper changes all.
        #[allow(unsafe_code)]
        let changed = unsafe { nix::libc::syscall(nix::libc::SYS_setuid, NOBODY) };
        assert_eq!(changed, 0);
        ask_at(&root, "192.0.2.1", password_of("alice"), &hook).unwrap_err().to_string()
    };
    let refusal = std::thread::spawn(as_nobody).join().unwrap();
    assert!(refusal.contains("only the API may fire a webhook"), "{refusal}");
    let jobs: Vec<_> = trail(&top, "--kind job").iter().map(|it| pick(it, &["user", "eauth", "from"])).collect();
    assert!(jobs.contains(&json!({"user": "nobody", "eauth": "local", "from": "local:nobody"})), "{jobs:?}");
    assert_eq!(jobs.last(), Some(&json!({"user": "alice", "eauth": "sharedsecret", "from": "local:daemon"})));
}
