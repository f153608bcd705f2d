//! A ping under one master, as its fleet grows tenfold at a time.

use sylvite_tests::{Commands, Fleet};

use crate::Size;
use crate::cases::ping_ms;

/// Beyond this many minion processes, only a swarm fits on one machine.
const MAX_PROCESSES: usize = 100;

/// Each size up to `most`, with the milliseconds of its ping.
pub fn pings(commands: Commands, most: usize, size: &Size) -> Vec<(usize, f64)> {
    let fleet = Fleet::of(commands);
    let (top, mut ids, mut swarms) = (fleet.master("top", "timeout: 60"), Vec::new(), Vec::new());
    let grow = |count: usize| {
        let (prefix, more) = (format!("m{count}-"), count - ids.len());
        ids.extend((0..more).map(|number| format!("{prefix}{number}")));
        if count <= MAX_PROCESSES {
            ids[count - more..].iter().for_each(|id| _ = fleet.minion(id, &top, ""));
        } else {
            let host = fleet.node(&format!("swarm{count}"));
            fleet.configure_minion(&host, &top, "");
            swarms.push(host.spawn(&format!("sylvite swarm -c $CONF --unlike --count {more} --prefix {prefix}")));
        }
        (count, ping_ms(&top, &ids, size))
    };
    (0..).map(|power| 10_usize.pow(power)).take_while(|count| *count <= most).map(grow).collect()
}

pub fn of_salt(commands: Commands, size: &Size) -> Vec<(usize, f64)> {
    pings(commands, MAX_PROCESSES.min(size.agents.get()), size)
}
