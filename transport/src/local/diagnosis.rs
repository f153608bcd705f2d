//! What `sylvite doctor` finds.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;

use super::KeyState;
use crate::link::Refusal;

/// Beyond this many seconds, a clock is far off.
const MAX_SKEW: u64 = 60;

/// What one master and those below it know of an id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// From the top down.
    pub findings: Vec<Finding>,
    /// Whether any of them has heard of the id.
    pub is_known: bool,
    /// If none has, ids that are spelled much like it.
    pub near: Vec<MinionId>,
    /// That of the node that answers.
    pub clock: WallClock,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The syndics on the way to the master that says this.
    pub region: Vec<MinionId>,
    pub grade: Grade,
    /// One word for programs, such as `key_waiting`.
    pub cause: String,
    pub text: String,
    /// What to do about it.
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Ok,
    Note,
    Problem,
}

/// Seconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WallClock(i64);

impl Finding {
    pub fn ok(cause: &str, text: impl ToString) -> Self {
        Self { region: Vec::new(), grade: Grade::Ok, cause: cause.into(), text: text.to_string(), next: None }
    }

    pub fn note(cause: &str, text: impl ToString) -> Self {
        Self { grade: Grade::Note, ..Self::ok(cause, text) }
    }

    pub fn problem(cause: &str, text: impl ToString, next: impl ToString) -> Self {
        Self { grade: Grade::Problem, next: Some(next.to_string()), ..Self::ok(cause, text) }
    }
}

impl WallClock {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs().cast_signed()))
    }

    /// Holds another host's reading against this host's clock, which said `asked` before that was taken.
    pub fn check(self, whose: &str, asked: Self) -> Option<Finding> {
        let (ahead, behind) = (self.0.saturating_sub(Self::now().0), asked.0.saturating_sub(self.0));
        let (seconds, way) = if ahead > behind { (ahead, "ahead of") } else { (behind, "behind") };
        let span = match u64::try_from(seconds).ok().filter(|it| *it > MAX_SKEW)? {
            seconds @ ..600 => format!("{seconds} seconds"),
            seconds @ ..36_000 => format!("{} minutes", (seconds + 30) / 60),
            seconds @ ..864_000 => format!("{} hours", (seconds + 1800) / 3600),
            seconds => format!("{} days", (seconds + 43_200) / 86_400),
        };
        let next = "set the wrong clock; jobs still arrive, but schedules, certificates and times in logs are off";
        Some(Finding::problem("clock", format!("the clock of {whose} is {span} {way} this host's"), next))
    }
}

/// The greetings that may answer a hello with `standing_as`. An older release answers its petition instead.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    Standing(Standing),
    Refused(Refusal),
    Granted,
}

/// What a master tells a host about the key that it has shown.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    /// `Denied` if the id has another key there, and `None` if it has none.
    pub key: Option<KeyState>,
    pub clock: WallClock,
    /// Whether the daemon has a session. This and the next are told only for an accepted key.
    pub is_connected: bool,
    /// Why the daemon is refused in its role.
    pub refusal: Option<String>,
}
