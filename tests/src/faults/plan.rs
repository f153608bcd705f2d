//! Which faults come, in what order, and for how long.

use std::fmt;
use std::time::Duration;

/// The same plan gives the same faults on any implementation.
#[derive(Clone, Debug)]
pub struct Plan {
    pub jobs: usize,
    /// The time over which they are sent.
    pub span: Duration,
    /// Each has every kind of fault once.
    pub rounds: usize,
    pub seed: u64,
    /// How long a fault waits for a job to hit. The count at the end waits three times that for what is on its way.
    pub patience: Duration,
}

/// A hop is counted from the top: 0 is below the top master, and 2 is above a minion of the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillTop,
    KillRegion,
    KillSyndic,
    KillMinion,
    KillProxy,
    Cut(usize),
    Freeze(usize),
}

pub(super) struct Blow {
    pub fault: Fault,
    /// Which of the two regions, or of the three minions.
    pub which: usize,
    pub lasts: Duration,
}

impl Fault {
    pub fn all() -> Vec<Self> {
        let kills = [Self::KillTop, Self::KillRegion, Self::KillSyndic, Self::KillMinion, Self::KillProxy];
        kills.into_iter().chain((0..3).map(Self::Cut)).chain((0..3).map(Self::Freeze)).collect()
    }
}

impl Plan {
    pub(super) fn blows(&self) -> Vec<Blow> {
        let (mut random, mut blows) = (fastrand::Rng::with_seed(!self.seed), Vec::new());
        for round in 0..self.rounds {
            let mut faults = Fault::all();
            random.shuffle(&mut faults);
            for fault in faults {
                let which = random.usize(..if fault == Fault::KillMinion { 3 } else { 2 });
                let millis = match fault {
                    // Longer than three heartbeats, after which both ends give the link up.
                    Fault::Freeze(_) if round % 3 == 1 => 3300,
                    Fault::Freeze(_) => random.u64(200..1000),
                    _ => random.u64(50..300),
                };
                blows.push(Blow { fault, which, lasts: Duration::from_millis(millis) });
            }
        }
        blows
    }
}

impl Blow {
    /// The places in `MINIONS` of those that it parts from the top.
    pub fn behind(&self) -> &'static [usize] {
        const ALL: &[usize] = &[0, 1, 2, 3];
        match self.fault {
            Fault::KillTop => ALL,
            Fault::KillRegion | Fault::KillSyndic => &ALL[1 + self.which..],
            Fault::KillMinion => &ALL[self.which..=self.which],
            Fault::KillProxy => &ALL[3..],
            Fault::Cut(2) | Fault::Freeze(2) => &ALL[2..3],
            Fault::Cut(hop) | Fault::Freeze(hop) => &ALL[1 + hop..],
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HOPS: [&str; 3] = ["top to region", "region to site", "site to minion"];
        match *self {
            Self::KillTop => f.write_str("`kill -9` of the top master"),
            Self::KillRegion => f.write_str("`kill -9` of a regional master"),
            Self::KillSyndic => f.write_str("`kill -9` of a syndic"),
            Self::KillMinion => f.write_str("`kill -9` of a minion"),
            Self::KillProxy => f.write_str("`kill -9` of the proxy"),
            Self::Cut(hop) => write!(f, "Cut link, {}", HOPS[hop]),
            Self::Freeze(hop) => write!(f, "Frozen link, {}", HOPS[hop]),
        }
    }
}
