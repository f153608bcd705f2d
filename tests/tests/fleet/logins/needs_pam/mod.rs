//! Real accounts and the system's PAM, inside a mount namespace.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::*;

const WITHOUT_PAUSE: &str = "auth required pam_unix.so nullok nodelay\naccount required pam_unix.so\n";
const QUICK: &str = "auth.pam.service: quick\n";

/// The service `quick` checks local accounts with no pause after a failure, and starts with the lines `first`.
fn door(fleet: &Fleet, name: &str, first: &str, options: &str, prepare: impl FnOnce(&Node)) -> Door {
    let master = fleet.node(name);
    let Commands::Binary(binary) = Commands::sylvite() else { unreachable!() };
    symlink(binary, master.root.join("sylvite")).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fleet/logins/needs_pam/accounts.sh");
    symlink(script, master.root.join("salt-master")).unwrap();
    master.write("services/quick", first.replace("ROOT", master.root.to_str().unwrap()) + WITHOUT_PAUSE);
    let rules = "external_auth: {pam: {'*': [test.ping], 't-ops%': [test.echo]}}\n";
    fleet.configure_master(&master, None, &format!("{rules}{options}"));
    prepare(&master);
    let own = master.install(Commands::Folder(master.root.clone()));
    fleet.start(&master, "salt-master", "master");
    master.install(own);
    Door { master, eauth: "pam" }
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_login_service_decides_by_default() {
    let fleet = Fleet::sylvite();
    let door = door(&fleet, "top", "auth requisite pam_deny.so\n", "", |_| {});
    let mut wrong = door.master.spawn(&format!("{} m1 test.ping", door.salt("t-alice", "t-bob-pw")));
    fleet.minion("m1", &door.master, "");
    door.master.wait_for_minions(&["m1"]);

    let echo = |name| door.master.json(&format!("{} m1 test.echo hello", door.salt(name, &format!("{name}-pw"))));
    assert_eq!(echo("t-alice").ok().data(), json!({"m1": "hello"}));
    assert_ne!(echo("t-bob").code, 0);
    assert_ne!(wrong.wait().code, 0);
    assert!(door.log().contains("PAM refused the password") && !door.log().contains("-pw"));
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_account_must_be_good_and_not_roots() {
    let fleet = Fleet::sylvite();
    let door = door(&fleet, "top", "", QUICK, |_| {});
    door.admits("t-alice", "t-alice-pw", &["t-alice", "t-alice", "t-dba", "t-ops"]);
    door.admits("t-bob", "t-bob-pw", &["t-bob", "t-bob"]);
    door.refuses("t-bob", "t-alice-pw", "PAM refused the password");
    door.refuses("t-nobody", "t-nobody-pw", "PAM refused the password");
    door.refuses("t-locked", "t-locked-pw", "PAM refused the password");
    door.refuses("t-expired", "t-expired-pw", "PAM refused the account");
    door.refuses("t-toor", "t-toor-pw", "root cannot log in by PAM");
    // It has no password, and the service says `nullok`.
    door.refuses("t-open", "anything", "PAM refused the password");
    assert_eq!(door.who("t-open", ""), None);
    let maps = fs::read_to_string(format!("/proc/{}/maps", door.master.daemon("salt-master").pid())).unwrap();
    assert!(!maps.contains("libpam"));
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_master_that_is_not_root_must_be_able_to_read_shadow() {
    let (fleet, options) = (Fleet::sylvite(), format!("{QUICK}user: t-service\n"));
    let barred = door(&fleet, "barred", "", &options, |_| {});
    barred.refuses("t-bob", "t-bob-pw", "cannot read /etc/shadow");
    let allowed = door(&fleet, "allowed", "", &options, |node| _ = node.write("may-read-shadow", ""));
    allowed.admits("t-bob", "t-bob-pw", &["t-bob", "t-bob"]);
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_module_that_hangs_or_dies_costs_one_login() {
    let fleet = Fleet::sylvite();
    let module = "#!/bin/sh\ncase $PAM_USER in\n\
        t-hangs) echo $$ > $1/next; mv $1/next $1/hanging; exec tail -f /dev/null;;\n\
        t-dies) kill -KILL $PPID;;\nesac\n";
    let install = |node: &Node| _ = node.write_program("module", module);
    let start = |name, seconds| {
        let options = format!("{QUICK}auth.pam.timeout: {seconds}\n");
        door(&fleet, name, "auth required pam_exec.so ROOT/module ROOT\n", &options, install)
    };
    let hanging = |door: &Door| {
        wait_until("the module to hang", || door.master.has("hanging"));
        door.master.read("hanging").trim().parse::<i32>().unwrap()
    };

    let patient = start("patient", 300);
    fleet.minion("m1", &patient.master, "");
    let mut stuck = patient.master.spawn(&format!("{} m1 test.ping", patient.salt("t-hangs", "pw")));
    let module = hanging(&patient);
    patient.master.wait_for_minions(&["m1"]);
    patient.admits("t-bob", "t-bob-pw", &["t-bob", "t-bob"]);
    assert!(stuck.is_running());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(module), Signal::SIGKILL).unwrap();
    assert_ne!(stuck.wait().code, 0);
    patient.refuses("t-dies", "pw", "its process gave no answer");

    let hasty = start("hasty", 1);
    // A busy machine may not get as far as the module in that time.
    while !hasty.master.has("hanging") {
        hasty.refuses("t-hangs", "pw", "PAM gave no answer in 1 s");
    }
    let module = hanging(&hasty);
    wait_until("the module to be killed", || !is_running(module));
}
