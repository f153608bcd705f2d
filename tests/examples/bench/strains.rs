//! A slow link, a crowd that applies states, and one huge return.

use std::time::Duration;

use sylvite_tests::{Above, Commands, Fleet, Node, Process, Relay};

use crate::Size;
use crate::cases::{median, median_ms, start_minions, warm_up};
use crate::table::{Row, Target};

const ROUND_TRIP_MS: u64 = 150;
const BYTES_A_SECOND: usize = 1_000_000 / 8;
const STATES: usize = 50;

pub fn wide_area(commands: &Commands, size: &Size) -> [Row; 3] {
    let fleet = Fleet::of(commands.clone());
    let top = fleet.master("top", "order_masters: True");
    let link = Relay::to(&top);
    link.slow_to(BYTES_A_SECOND);
    link.delay_by(Duration::from_millis(ROUND_TRIP_MS / 2));
    let (ids, _) = start_minions(&fleet, &fleet.syndic("far", &link, ""), size);
    warm_up(&top, &ids, size);
    let effect = || top.json("salt m0 cmd.run /bin/true").ok().elapsed.as_secs_f64() * 1e3;
    let row = |what: String, time| Row::own(what, "ms", time, Target::AtMost(ROUND_TRIP_MS as f64 + 20.0));
    [
        row(format!("Ping over {ROUND_TRIP_MS} ms and 1 Mbit/s"), median_ms(&top, "m0", &ids[..1], size)),
        row(format!("Of {} minions", ids.len()), median_ms(&top, "*", &ids, size)),
        row("`cmd.run /bin/true` on one".into(), median((0..size.runs.get()).map(|_| effect()).collect())),
    ]
}

/// A tenth of `--agents`, each with a pillar of its own and the same files.
pub fn crowd(commands: &Commands, size: &Size) -> Row {
    let (fleet, count) = (Fleet::of(commands.clone()), size.agents.get().div_ceil(10));
    let top = fleet.master("top", "timeout: 120");
    let (_swarm, ids) = configured_swarm(&fleet, &top, &top, count);
    warm_up(&top, &ids, size);
    top.run("salt a0 state.apply").ok();
    let apply = || {
        let run = top.json("salt '*' state.apply").ok();
        assert_eq!(run.out.matches(r#""changes": {}"#).count(), count * STATES);
        run.elapsed.as_secs_f64()
    };
    let time = median((0..size.runs.get().min(3)).map(|_| apply()).collect());
    Row::own(format!("{count} agents fetch pillar and apply {STATES} states"), "s", time, Target::AtMost(10.0))
}

/// Agents `a0`, `a1` and so on, with a state tree and a pillar on their master.
pub fn configured_swarm(fleet: &Fleet, master: &Node, above: &impl Above, count: usize) -> (Process, Vec<String>) {
    let host = fleet.node("swarm");
    master.write("srv/pillar/top.sls", "base: {'*': [site]}");
    master.write("srv/pillar/site.sls", "site: east\nowner: {{ grains.id }}");
    master.write("srv/salt/top.sls", "base: {'*': [files]}");
    master.write("srv/salt/file.jinja", "site = {{ pillar.site }}\nnumber = {{ number }}\n");
    let state = "{file.managed: [source: salt://file.jinja, template: jinja, context: {number: {{ n }} }]}";
    let each = format!("{}/file{{{{ n }}}}: {state}", host.root.display());
    master.write("srv/salt/files.sls", format!("{{% for n in range({STATES}) %}}\n{each}\n{{% endfor %}}"));
    fleet.configure_minion(&host, above, "");
    let swarm = host.spawn(&format!("sylvite swarm -c $CONF --unlike --count {count} --prefix a"));
    (swarm, (0..count).map(|number| format!("a{number}")).collect())
}

/// Through a syndic, while a neighbour is pinged.
pub fn large_return(commands: &Commands, size: &Size) -> [Row; 3] {
    let (fleet, megabytes) = (Fleet::of(commands.clone()), size.megabytes.get());
    let top = fleet.master("top", "order_masters: True\ntimeout: 120");
    let region = fleet.syndic("region", &top, "");
    let [big, _] = ["big", "other"].map(|id| fleet.minion(id, &region, ""));
    warm_up(&top, &["big", "other"].map(String::from), size);
    let file = big.write(
        "text",
        std::iter::repeat_with(|| fastrand::alphanumeric() as u8).take(megabytes * 1_000_000).collect::<Vec<_>>(),
    );
    let masters = [&top, &region].map(|it| it.daemon("salt-master"));
    let (mut slowest, mut peaks) = (Duration::ZERO, Vec::new());
    for _ in 0..3 {
        let mut job = top.spawn(&format!("salt --out=json big cmd.run 'cat {}'", file.display()));
        // Some more after its end, while the disks take it.
        let mut more = 50;
        while more > 0 {
            slowest = slowest.max(top.json("salt other test.ping").ok().elapsed);
            std::thread::sleep(Duration::from_millis(20));
            more -= usize::from(!job.is_running());
        }
        assert!(job.wait().ok().out.len() > megabytes * 1_000_000);
        peaks.push(masters.iter().map(|it| it.peak_mib()).fold(0.0, f64::max));
    }
    [
        Row::own(
            format!("The slowest ping beside a return of {megabytes} MB"),
            "ms",
            slowest.as_secs_f64() * 1e3,
            Target::AtMost(100.0),
        ),
        Row::own("The peak of a master's memory", "MiB", peaks[0], Target::None),
        Row::own("After three such returns", "MiB", peaks[2], Target::None),
    ]
}
