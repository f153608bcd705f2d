//! From a write to its reaction, and a stream of events through a syndic.

use std::io::{BufRead, BufReader};
use std::thread::sleep;
use std::time::{Duration, Instant};

use sylvite_tests::{Commands, Fleet, Node, retry};

use crate::Size;
use crate::cases::{START_UP, median, start_minions, warm_up};

/// Each sends its share of the events, which is within the default `minion_event_rate`.
const TALKERS: usize = 5;
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Stream {
    pub per_second: f64,
    pub lost: f64,
    /// Of both masters, from the end of the first third to the end.
    pub growth_mib: f64,
    pub slowest_ping_ms: f64,
}

/// With `regions`, the watcher and the minion that acts are behind two syndics, and the top master reacts.
pub fn reaction_ms(commands: Commands, regions: bool, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let files = fleet.node("files");
    let (watched, effect) = (files.write("watched", ""), files.root.join("effect"));
    let sls =
        files.write("react.sls", format!("go:\n  local.file.touch:\n    - tgt: actor\n    - arg: [{effect:?}]\n"));
    let top =
        fleet.master("top", &format!("order_masters: {regions}\nreactor: [{{'salt/beacon/*/inotify/*': [{sls:?}]}}]"));
    let [east, west] = ["east", "west"].map(|name| if regions { fleet.syndic(name, &top, "") } else { top.clone() });
    fleet.minion(
        "watcher",
        &east,
        &format!("beacons: {{inotify: [{{files: {{{watched:?}: {{mask: [close_write]}}}}}}]}}"),
    );
    fleet.minion("actor", &west, "");
    warm_up(&top, &["watcher".into(), "actor".into()], size);
    let time = |run: usize| {
        // Salt looks once a second, so the writes are spread over that second.
        sleep(Duration::from_millis(200 + (run * 1000 / size.runs.get()) as u64));
        let start = Instant::now();
        std::fs::write(&watched, "changed").unwrap();
        while std::fs::remove_file(&effect).is_err() {
            assert!(start.elapsed() < START_UP, "nothing came of a write");
            sleep(Duration::from_micros(100));
        }
        start.elapsed().as_secs_f64() * 1e3
    };
    median((0..size.runs.get()).map(time).collect())
}

/// Ten times a second, a job has the minions send their next events, and one of them is pinged. A sink at the top
/// writes what arrives there.
pub fn stream(commands: Commands, size: &Size) -> Stream {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", "order_masters: True\nevent_sinks: {all: {file: /events, whitelist: app/n}}");
    let region = fleet.syndic("region", &top, "");
    let (ids, _) = start_minions(&fleet, &region, &Size { minions: TALKERS.try_into().unwrap(), ..*size });
    warm_up(&top, &ids, size);
    let (ticks, each) = (10 * size.seconds.get(), size.events.get().div_ceil(10 * TALKERS));
    let memory = || [&top, &region].map(|it| it.daemon("salt-master").private_mib()).iter().sum::<f64>();
    let (start, mut early, mut slowest) = (Instant::now(), 0.0, Duration::ZERO);
    for tick in 0..ticks {
        sleep((start + TICK * tick as u32).saturating_duration_since(Instant::now()));
        let (from, to) = (tick * each, (tick + 1) * each);
        let sends =
            format!("{{% for n in range({from}, {to}) %}}{{% do salt.event.send('app/n', n=n) %}}{{% endfor %}}");
        region.run(&format!("salt --async '*' slsutil.renderer default_renderer=jinja \"string={sends}\"")).ok();
        slowest = slowest.max(top.run(&format!("salt {} test.ping", ids[tick % TALKERS])).ok().elapsed);
        if tick == ticks / 3 {
            early = memory();
        }
    }
    let (growth_mib, sent) = (memory() - early, ticks * each * TALKERS);
    retry(START_UP, || {
        (region.json("salt-run jobs.active").ok().data().as_object().is_some_and(|it| it.is_empty()))
            .then_some(())
            .ok_or("the senders".into())
    });
    top.run("salt '*' test.ping").ok();
    let elapsed = start.elapsed().max(TICK * ticks as u32);
    sleep(Duration::from_secs(1));
    let lost = (sent - distinct(&top)) as f64;
    Stream {
        per_second: sent as f64 / elapsed.as_secs_f64(),
        lost,
        growth_mib,
        slowest_ping_ms: slowest.as_secs_f64() * 1e3,
    }
}

fn distinct(top: &Node) -> usize {
    let (lines, mut seen) = (
        BufReader::new(std::fs::File::open(top.root.join("events")).unwrap()).lines(),
        std::collections::HashSet::new(),
    );
    for event in lines.map(|line| serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap()) {
        let key = (event["data"]["id"].to_string(), event["data"]["data"]["n"].as_u64());
        assert!(seen.insert(key), "{event} has come twice");
    }
    seen.len()
}
