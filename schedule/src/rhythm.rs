//! When a job comes round.

use std::ops::RangeInclusive;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sylvite_common::function::FromArg;
use sylvite_common::{Map, Value};

use crate::definition::{field, moments};
use crate::moment::{Moment, TIME_FORMAT};

const UNITS: [(&str, i64); 4] = [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];
const MAX_INTERVAL: i64 = 36_500 * 86_400;
const MAX_SPLAY: u32 = 7 * 86_400;

#[derive(Clone)]
pub(crate) enum Rhythm {
    Every(SignedDuration),
    Cron(Box<Cron>),
    /// With none, the job runs only when it is asked for.
    At(Vec<Moment>),
}

impl Rhythm {
    /// With it comes a text that differs when the rhythm does. `whens` gives names to times.
    pub fn parse(entry: &Map, whens: &Map) -> Result<(Self, String), String> {
        let has = |name: &&str| entry.get(*name).is_some_and(|it| *it != Value::Null);
        let unit = UNITS.iter().map(|it| it.0).find(has);
        let kinds: Vec<_> = unit.into_iter().chain(["cron", "when", "once"].into_iter().filter(has)).collect();
        let named = |time: &Value| whens.get(time).unwrap_or(time).exposed();
        let (kind, written) = match kinds[..] {
            [] => return Ok((Self::At(Vec::new()), String::new())),
            [_] if unit.is_some() => return every(entry).map(|it| (Self::Every(it), format!("every {it}"))),
            ["when"] => ("when", Vec::from_arg(entry["when"].clone())?.iter().map(named).collect()),
            [kind] => (kind, entry[kind].exposed()),
            [one, other, ..] => return Err(format!("`{one}` and `{other}` cannot be used together")),
        };
        let format = field(entry, "once_fmt", String::from_arg)?;
        let rhythm = match kind {
            "cron" => cron(&written.py_str()).map(|it| Self::Cron(it.into())),
            "when" => moments(written.clone(), Moment::parse).map(Self::At),
            _ => Moment::parse_as(&written, format.as_deref().unwrap_or(TIME_FORMAT)).map(|it| Self::At(vec![it])),
        };
        Ok((rhythm.map_err(|why| format!("`{kind}`: {why}"))?, format!("{kind} {}", written.py_str())))
    }

    /// An interval has no time on the clock.
    pub fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Every(_) => None,
            Self::Cron(cron) => {
                let whole = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&whole, false).ok()?.timestamp())
            }
            Self::At(moments) => first_after(moments, after, zone),
        }
    }
}

pub(crate) fn first_after(moments: &[Moment], after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    moments.iter().filter_map(|moment| moment.next(after, zone)).min()
}

fn every(entry: &Map) -> Result<SignedDuration, String> {
    let of = |(name, unit): &(&str, i64)| Ok(i64::from(field(entry, name, u32::from_arg)?.unwrap_or(0)) * unit);
    match UNITS.iter().map(of).sum::<Result<i64, String>>()? {
        seconds @ 1..=MAX_INTERVAL => Ok(SignedDuration::from_secs(seconds)),
        _ => Err("its interval must be from one second to 100 years".into()),
    }
}

fn cron(text: &str) -> Result<Cron, String> {
    let mut fields: Vec<&str> = text.split_whitespace().collect();
    // Salt has the seconds as the sixth field.
    if let Some(six) = fields.get_mut(..6) {
        six.rotate_right(1);
    }
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let shown = Value::from(text).py_repr();
    let cron = parser.parse(&fields.join(" ")).map_err(|why| format!("{shown} is wrong: {why}"))?;
    let first = cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), true);
    first.map(|_| cron).map_err(|_| format!("{shown} names a day that never comes"))
}

/// The seconds that a run may be put off by.
pub(crate) fn splay(value: Value) -> Result<RangeInclusive<u32>, String> {
    let edge = |name| u32::from_arg(value.get(name).ok_or("as a map, it must have `start` and `end`")?.clone());
    let (start, end) = match &value {
        off if !off.is_truthy() => (0, 0),
        Value::Map(_) => (edge("start")?, edge("end")?),
        _ => (1, u32::from_arg(value.clone())?),
    };
    let is_sound = start <= end && end <= MAX_SPLAY;
    is_sound
        .then_some(start..=end)
        .ok_or_else(|| format!("it must end after it starts, and within {MAX_SPLAY} seconds"))
}
