//! Wall clocks that jump a year, by libfaketime.

use super::*;

/// Starts the daemon again, with a wall clock that is off by what the node's file `clock` says.
pub(super) fn with_clock(node: &Node, daemon: &str) -> Process {
    let library =
        std::process::Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().unwrap();
    let library = String::from_utf8(library.stdout).unwrap();
    node.spawn_with(daemon, |it| {
        it.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", node.root.join("clock"));
        it.envs([
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("FAKETIME_FORCE_MONOTONIC_FIX", "0"),
            ("NO_FAKE_STAT", "1"),
        ]);
    })
}

pub(super) fn set_clock(node: &Node, offset: &str) {
    std::fs::rename(node.write("clock.new", offset), node.root.join("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_of_a_year_either_way_loses_no_return_and_no_held_job() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", &format!("{ABOVE_SYNDICS}keep_jobs_seconds: 600")), Gate::new(&fleet));
    let east = fleet.syndic("east", &top, "keep_jobs_seconds: 600");
    let (web1, sensor) = (fleet.minion("web1", &east, ""), fleet.minion("sensor", &east, ""));
    top.wait_for_minions(&["sensor", "web1"]);
    sensor.stop("salt-minion");
    let year = |master: &Node| master.run("salt --async web1 test.ping").ok().jid()[..4].parse::<i32>().unwrap();
    let this_year = year(&top);
    let running = gate.hold(&top, "web1", 1);
    let held = top.run(&format!("salt --async --deliver-within 1h sensor {}", append(&sensor, "ran"))).ok().jid();

    [&top, &east].iter().for_each(|node| node.kill("salt-master"));
    let (mut masters, mut local) = (Vec::new(), Vec::new());
    for (offset, years) in [("+1y", 1), ("-1y", -1), ("+1y", 1)] {
        masters.clear();
        for node in [&east, &top] {
            set_clock(node, offset);
            masters.push(with_clock(node, "salt-master"));
            masters.last().unwrap().wait_for("is ready");
            node.wait_for_minions(&["web1"]);
        }
        assert_eq!(year(&top), this_year + years);
        local.push(east.run("salt --show-jid web1 test.echo here").ok().jid());
        east.run("salt --async web1 test.ping").ok();
    }
    [&top, &east].iter().for_each(|node| set_clock(node, "-1y"));
    gate.open();
    sensor.start("salt-minion");
    wait_eq(
        || (top.returns_of(&running), top.returns_of(&held)),
        (json!({"web1": Gate::OUTPUT}), json!({"sensor": ""})),
    );
    local.iter().for_each(|jid| wait_eq(|| top.returns_of(jid), json!({"web1": "here"})));

    web1.stop("salt-minion");
    set_clock(&web1, "+1y");
    let _minion = with_clock(&web1, "salt-minion");
    top.wait_for_minions(&["web1"]);
    set_clock(&web1, "-1y");
    top.run(&format!("salt web1 {}", append(&sensor, "again"))).ok();
    assert_eq!((log_of(&sensor), gate.arrivals().len()), ("ran again".into(), 1));
}
