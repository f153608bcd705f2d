//! The harness itself.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Set in the copy of the test that is killed, to the file that it reports to.
const REPORT: &str = "SYLVITE_TEST_REPORT";

#[test]
fn a_test_that_is_killed_leaves_nothing_behind() {
    let fleet = Fleet::sylvite();
    if let Some(report) = std::env::var_os(REPORT) {
        let ((top, [minion]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
        gate.hold(&top, "m1", 1);
        minion.daemon("salt-minion").freeze();
        fleet.lone_minion("detached", "").run("salt-minion -d --pid-file ../detached.pid").ok();
        let detached: i32 = top.read("../detached.pid").parse().unwrap();
        let pids = [top.daemon("salt-master").pid(), minion.daemon("salt-minion").pid(), gate.arrivals()[0], detached];
        std::fs::write(report, json!([fleet.root, pids]).to_string()).unwrap();
        return nix::sys::signal::raise(Signal::SIGKILL).unwrap();
    }
    let (report, name) = (fleet.root.join("report"), "harness::a_test_that_is_killed_leaves_nothing_behind");
    let copy = Command::new(std::env::current_exe().unwrap()).args(["--exact", name]).env(REPORT, &report).output();
    let told = std::fs::read(&report).unwrap_or_else(|_| panic!("the copy failed: {copy:?}"));
    let (root, pids): (String, [i32; 4]) = serde_json::from_slice(&told).unwrap();
    wait_eq(|| (Path::new(&root).exists(), pids.map(is_running)), (false, [false; 4]));
}
