//! Jobs, events, states and reconnections for a long time, after which nothing should have grown.

use std::time::{Duration, Instant};

use sylvite_tests::{Commands, Fleet, Node, Process, Relay, retry};

use crate::Size;
use crate::cases::{START_UP, median, ping, warm_up};
use crate::strains::configured_swarm;
use crate::table::{Row, Target};

const AGENTS: usize = 100;
const ROUND: Duration = Duration::from_secs(5);

/// Every so many rounds, one link or the other is cut.
const CUT_EVERY: usize = 6;

/// A minion remembers this many jobs, and grows until it does.
const LEDGER: usize = 1023;

/// A growth by less than this share is noise.
const LEVEL: f64 = 1.1;

pub fn rows(commands: &Commands, size: &Size) -> Vec<Row> {
    let (fleet, keep) = (Fleet::of(commands.clone()), "keep_jobs_seconds: 120\ntimeout: 120\n");
    let top = fleet.master("top", &format!("order_masters: True\n{keep}"));
    let upper = Relay::to(&top);
    let region = fleet.syndic("region", &upper, keep);
    let lower = Relay::to(&*region);
    let (swarm, ids) = configured_swarm(&fleet, &region, &lower, AGENTS);
    warm_up(&top, &ids, size);
    (0..LEDGER).for_each(|_| _ = top.run("salt '*' event.send soak/fill").ok());

    let (began, mut samples) = (Instant::now(), Vec::new());
    while began.elapsed().as_secs() < 60 * size.minutes.get() {
        let (round, next) = (samples.len(), Instant::now() + ROUND);
        if round % CUT_EVERY == 0 {
            let link = if (round / CUT_EVERY).is_multiple_of(2) { &upper } else { &lower };
            link.cut();
            link.heal();
        }
        retry(START_UP, || ping(&top, "*", &ids).map_err(|run| format!("all to be back: {run}")));
        for job in ["'*' event.send soak/round", "'a?' cmd.run /bin/true", &format!("a{} state.apply", round % AGENTS)]
        {
            top.run(&format!("salt {job}")).ok();
        }
        let masters = [&top, &region].map(|it| it.daemon("salt-master"));
        let processes: [&Process; 3] = [&masters[0], &masters[1], &swarm];
        let files = |it: &Process| std::fs::read_dir(format!("/proc/{}/fd", it.pid())).unwrap().count() as f64;
        samples.push(
            [&processes.map(Process::private_mib)[..], &processes.map(files), &[&top, &region].map(|it| store_mib(it))]
                .concat(),
        );
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
    let names = [
        "The top's memory",
        "The region's",
        "The agents'",
        "The top's open files",
        "The region's",
        "The agents'",
        "The top's store",
        "The region's",
    ];
    let quarter = |at: usize, column: usize| {
        median(samples.chunks(samples.len().div_ceil(4)).nth(at).unwrap().iter().map(|it| it[column]).collect())
    };
    let row = |(column, name)| {
        let (unit, earlier) = (if (3..6).contains(&column) { "files" } else { "MiB" }, quarter(1, column));
        Row::own(
            format!("{name}, from {earlier:.1} in the second quarter"),
            unit,
            quarter(3, column),
            Target::AtMost((earlier * LEVEL).ceil()),
        )
    };
    names.into_iter().enumerate().map(row).collect()
}

fn store_mib(master: &Node) -> f64 {
    let size = |ending| {
        master.root.join(format!("var/cache/salt/master/sylvite/master.db{ending}")).metadata().map_or(0, |it| it.len())
    };
    (size("") + size("-wal")) as f64 / f64::from(1 << 20)
}
