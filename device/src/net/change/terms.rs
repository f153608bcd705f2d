//! When a commit is made, and on what terms it stays.

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use sylvite_common::Value;

use crate::{DeviceError, Result};

pub(super) const MAX_TIMER: Duration = Duration::from_secs(24 * 3600 - 1);
pub(super) const MAX_DELAY: Duration = Duration::from_secs(366 * 24 * 3600);

/// How a commit on trial ends.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub revert_in: Duration,
    /// The proxy confirms it itself, if it can log in again and the checks pass.
    pub confirms: bool,
    pub checks: Option<Value>,
    pub within: f64,
    pub saltenv: String,
}

/// Since the Unix epoch. No other clock outlasts a restart of the host.
pub(super) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// In the proxy's time zone, as Salt writes it.
pub(super) fn shown(time: Duration) -> String {
    let time = i64::try_from(time.as_secs()).ok().and_then(|it| Timestamp::from_second(it).ok()).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

pub(super) fn seconds(name: &str, seconds: f64) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero() && *it <= MAX_TIMER);
    time.ok_or_else(|| DeviceError::invalid(format!("`{name}` must be more than 0 seconds and less than a day")))
}

/// The wait from `from` that `VERB_in` or `VERB_at` asks for.
pub(super) fn wait(
    verb: &str,
    span: &Value,
    time: &Value,
    from: &ZonedDateTime,
    most: Duration,
) -> Result<Option<Duration>> {
    let (name, read, forms) = match (span.is_truthy(), time.is_truthy()) {
        (false, false) => return Ok(None),
        (true, true) => return Err(DeviceError::invalid(format!("give `{verb}_in` or `{verb}_at`, not both"))),
        (true, false) => ("in", duration(&span.py_str()), "like 5 (minutes), 30s, 2m, 1h or 5h30m"),
        (false, true) => ("at", until(&time.py_str(), from), "like 1430, 14h30, 2pm or 2:30pm, or future Unix seconds"),
    };
    let wrong = |why: &str| DeviceError::invalid(format!("`{verb}_{name}` must be {why}"));
    match read.filter(|it| !it.is_zero()).ok_or_else(|| wrong(forms))? {
        wait if wait > most => Err(wrong(&format!("less than {} hours away", most.as_secs().div_ceil(3600)))),
        wait => Ok(Some(wait)),
    }
}

fn duration(text: &str) -> Option<Duration> {
    let (text, mut total) = (text.trim().replacen(':', "h", 1), 0);
    let mut rest = text.as_str();
    for (unit, seconds) in [('h', 3600), ('m', 60), ('s', 1)] {
        if let Some((number, after)) = rest.split_once(unit) {
            (total, rest) = (total + u64::from(number.parse::<u32>().ok()?) * seconds, after);
        }
    }
    let minutes = if rest.is_empty() { 0 } else { rest.parse::<u32>().ok().filter(|_| !text.contains(['m', 's']))? };
    Some(Duration::from_secs(total + u64::from(minutes) * 60))
}

/// A time of day is the next such.
fn until(text: &str, from: &ZonedDateTime) -> Option<Duration> {
    if let Some(unix) = text.parse::<f64>().ok().filter(|it| *it > 2400.0) {
        return Duration::try_from_secs_f64(unix - from.timestamp().as_duration().as_secs_f64()).ok();
    }
    let text = if text.parse::<u16>().is_ok() { format!("{text:0>4}") } else { text.replace(' ', "") };
    let forms = ["%H%M", "%Hh%M", "%H:%M", "%I%p", "%I:%M%p"];
    let time = forms.iter().find_map(|form| jiff::civil::Time::strptime(form, &text).ok())?;
    let on = |date: jiff::civil::Date| date.to_datetime(time).to_zoned_datetime(from.time_zone().clone()).ok();
    let next = on(from.date()).filter(|it| it > from).or_else(|| on(from.date().tomorrow().ok()?))?;
    next.duration_since(from).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_and_times_are_read_in_each_of_salts_forms() {
        let noon = "2030-01-01T12:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let minutes = |span: &str, time: &str| {
            let wait = wait("revert", &span.into(), &time.into(), &noon, MAX_TIMER);
            wait.ok().flatten().map(|it| it.as_secs_f64() / 60.0)
        };
        for (span, expected) in [("5", 5.0), ("2m", 2.0), ("1h", 60.0), ("5h30m", 330.0), ("5h30", 330.0), ("30s", 0.5)]
        {
            assert_eq!(minutes(span, ""), Some(expected), "{span}");
        }
        for time in ["1430", "14h30", "2:30pm", "2:30 PM", "1893508200"] {
            assert_eq!(minutes("", time), Some(150.0), "{time}");
        }
        assert_eq!((minutes("", "2pm"), minutes("", "900")), (Some(120.0), Some(1260.0)));
        for (span, time) in
            [("-1", ""), ("0m", ""), ("25h", ""), ("1m5", ""), ("", "2460"), ("", "99999"), ("1", "2pm")]
        {
            assert_eq!(minutes(span, time), None, "{span} {time}");
        }
    }
}
