//! The fleets, and what is measured on each.

use std::rc::Rc;
use std::time::Duration;

use sylvite_tests::{Commands, Fleet, Node, Relay, Run, Traffic, retry};

use crate::Size;

pub const SWARM_SYNDICS: usize = 4;

/// The shortest waits under which Salt still gets every answer through two syndics.
const SHORT_WAITS: &str = "syndic_wait: 1\ngather_job_timeout: 1\ntimeout: 2\nsyndic_event_forward_timeout: 0.05\n";

/// Leaves a link with nothing but jobs to carry for an hour. Salt, which sends no heartbeats, ignores it.
const NO_HEARTBEATS: &str = "link_heartbeat: 3600\n";

/// For a fleet to make its keys and connect.
pub const START_UP: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Flat {
    pub ping_ms: f64,
    pub minion_mib: f64,
    pub master_mib: f64,
}

pub fn flat(commands: Commands, size: &Size) -> Flat {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", "");
    let (ids, minions) = start_minions(&fleet, &top, size);
    let ping_ms = ping_ms(&top, &ids, size);
    let minion_mib = median(minions.iter().map(|it| it.daemon("salt-minion").pss_mib()).collect());
    let master_mib = top.daemon("salt-master").pss_mib();
    Flat { ping_ms, minion_mib, master_mib }
}

pub fn tiers(commands: Commands, size: &Size) -> f64 {
    let (fleet, above_syndics) = (Fleet::of(commands), format!("order_masters: True\n{SHORT_WAITS}"));
    let top = fleet.master("top", &above_syndics);
    let region = fleet.syndic("region", &top, &above_syndics);
    let site = fleet.syndic("site", &region, SHORT_WAITS);
    ping_ms(&top, &start_minions(&fleet, &site, size).0, size)
}

/// A swarm for each syndic, so that no process needs an open file for more than its share of the agents.
pub fn swarm(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", "order_masters: True");
    let (mut ids, mut swarms) = (Vec::new(), Vec::new());
    for number in 0..SWARM_SYNDICS.min(size.agents.get()) {
        let (count, prefix) = ((size.agents.get() - number).div_ceil(SWARM_SYNDICS), format!("r{number}-"));
        let (region, host) = (fleet.syndic(&format!("r{number}"), &top, ""), fleet.node(&format!("swarm{number}")));
        fleet.configure_minion(&host, &region, "");
        swarms.push(host.spawn(&format!("sylvite swarm -c $CONF --count {count} --prefix {prefix}")));
        ids.extend((0..count).map(|agent| format!("{prefix}{agent}")));
    }
    ping_ms(&top, &ids, size)
}

/// The bytes for each job, both ways, on three links that do not lead to its target: to a minion of the top master, to
/// another syndic, and to the target's neighbour.
pub fn branches(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", &format!("order_masters: True\n{SHORT_WAITS}"));
    let east = fleet.syndic("east", &top, SHORT_WAITS);
    let links = [Relay::to(&top), Relay::to(&top), Relay::to(&east)];
    let west = fleet.syndic("west", &links[0], &format!("{SHORT_WAITS}{NO_HEARTBEATS}"));
    fleet.minion("direct", &links[1], NO_HEARTBEATS);
    fleet.minion("neighbour", &links[2], NO_HEARTBEATS);
    fleet.minion("far", &west, "");
    fleet.minion("target", &east, "");
    warm_up(&top, &["direct", "neighbour", "far", "target"].map(String::from), size);

    let bytes = || links.iter().map(Relay::traffic_when_quiet).map(|Traffic { down, up }| down + up).sum::<usize>();
    let before = bytes();
    median_ms(&top, "target", &["target".into()], size);
    (bytes() - before) as f64 / size.runs.get() as f64
}

pub fn start_minions(fleet: &Fleet, master: &Node, size: &Size) -> (Vec<String>, Vec<Rc<Node>>) {
    (0..size.minions.get()).map(|n| format!("m{n}")).map(|id| (id.clone(), fleet.minion(&id, master, ""))).unzip()
}

pub fn ping_ms(top: &Node, ids: &[String], size: &Size) -> f64 {
    warm_up(top, ids, size);
    median_ms(top, "*", ids, size)
}

pub fn warm_up(top: &Node, ids: &[String], size: &Size) {
    retry(START_UP, || ping(top, "*", ids).map_err(|run| format!("{} minions to answer {run}", ids.len())));
    std::thread::sleep(Duration::from_secs(size.settle));
}

/// Of the runs that were right, which must be most of them.
pub fn median_ms(top: &Node, target: &str, ids: &[String], size: &Size) -> f64 {
    let mut times = Vec::new();
    for _ in 0..size.runs.get() {
        match ping(top, target, ids) {
            Ok(elapsed) => times.push(elapsed.as_secs_f64() * 1e3),
            Err(run) => eprintln!("A run is left out, because answers are missing from {run}"),
        }
    }
    assert!(times.len() * 2 > size.runs.get(), "only {} of {} runs were right", times.len(), size.runs);
    median(times)
}

/// The exit code is no test of a right run: Salt counts a syndic below another as a minion that did not return.
pub fn ping(top: &Node, target: &str, ids: &[String]) -> Result<Duration, Run> {
    let run = top.json(&format!("salt {target} test.ping"));
    let answered = run.answered();
    if ids.iter().all(|id| answered.contains(id)) { Ok(run.elapsed) } else { Err(run) }
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    (figures[(figures.len() - 1) / 2] + figures[figures.len() / 2]) / 2.0
}
