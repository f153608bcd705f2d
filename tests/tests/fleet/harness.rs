//! The harness and the benchmark themselves.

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

#[test]
fn the_benchmark_prints_a_row_for_each_target() {
    let small = ["--no-salt", "--minions=2", "--agents=6", "--runs=3", "--settle=0"];
    let output = Command::new(env!("CARGO_BIN_EXE_bench")).args(small).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    let rows: Vec<Vec<_>> =
        table.lines().skip(4).map(|line| line.split('|').skip(1).map(str::trim).collect()).collect();
    let targets: Vec<_> = rows.iter().map(|row| row[4]).collect();
    let ratios = ["at least 100x", "at least 200x", "at most 3 ms", "at least 20x", "at least 15x"];
    assert_eq!(targets, [&ratios[..], &["at most 500 ms", "at most 0 B"]].concat());
    assert!(rows[3][1].strip_suffix(" MiB").is_some_and(|it| it.parse::<f64>().unwrap() > 0.0), "{table}");
    assert_eq!(rows[6][1..6], ["0.0 B", "-", "-", "at most 0 B", "met"]);
}
