//! Where a job's time went, for `sylvite trace`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;
use sylvite_common::entry::Origin;
use sylvite_common::job::Silence;

/// How many minions a master names as its slowest, and as those of each branch.
pub const MAX_SLOWEST: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub functions: Vec<String>,
    pub user: String,
    pub origin: Origin,
    pub was_held: bool,
    pub is_running: bool,
    /// When the master stopped waiting, if it remembers. A timeout or a Salt syndic puts that after the last return.
    pub ended: Option<Duration>,
    /// Those that have not returned, by reason. They have none while they are still awaited.
    pub missing: Vec<(Option<Silence>, Vec<MinionId>)>,
    pub stage: Stage,
}

/// One master's part. Its times are on its own clock, and count from when it took the job up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    /// When it had chosen the minions and written the job to its journal.
    pub recorded: Duration,
    /// When it sent the job on. Only its memory has this and the next.
    pub sent: Option<Duration>,
    /// How long the last return then waited for its disk.
    pub commit: Option<Duration>,
    /// Of its own minions.
    pub own: Arrivals,
    /// Of minions that have left the fleet since, so that nobody knows which way they came.
    pub unplaced: Arrivals,
    pub legs: Vec<Leg>,
}

/// When the returns of some minions reached a master.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrivals {
    pub count: usize,
    pub first: Duration,
    pub median: Duration,
    /// The last first.
    pub slowest: Vec<Arrival>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub id: MinionId,
    pub at: Duration,
    /// The function's own time, by the minion's word and clock.
    pub ran: Option<Duration>,
}

/// A branch, as the master above it saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    pub syndic: MinionId,
    /// When it said that it had the job.
    pub confirmed: Option<Duration>,
    /// That of its link's last heartbeat.
    pub round_trip: Option<Duration>,
    pub returns: Arrivals,
    pub region: Result<Box<Stage>, Gap>,
}

/// Why a region's part is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    Down,
    SaltsWire,
    Older,
    Silent,
    NoRecord,
}

impl Stage {
    /// Its own minions and those behind each syndic.
    pub fn arrivals(&self) -> impl Iterator<Item = &Arrivals> {
        [&self.own, &self.unplaced].into_iter().chain(self.legs.iter().map(|leg| &leg.returns))
    }

    pub fn returned(&self) -> usize {
        self.arrivals().fold(0, |sum, it| sum.saturating_add(it.count))
    }

    pub fn last(&self) -> Option<Duration> {
        self.arrivals().filter_map(Arrivals::last).max()
    }
}

impl Arrivals {
    pub fn last(&self) -> Option<Duration> {
        self.slowest.first().map(|it| it.at)
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Down => "it is down",
            Self::SaltsWire => "it speaks Salt's wire",
            Self::Older => "it runs a release that cannot be asked",
            Self::Silent => "it did not answer in time",
            Self::NoRecord => "its journal does not have the job",
        })
    }
}
