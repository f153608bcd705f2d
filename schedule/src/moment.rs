//! A time as people write it. What it leaves out of the date makes it come again.

use jiff::civil::{Date, Time, Weekday};
use jiff::fmt::strtime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{Span, Timestamp};
use sylvite_common::Value;

/// Of `once`, and of the times that functions take and give.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    day: Day,
    time: Time,
    /// Without one, it is in the host's zone.
    offset: Option<Offset>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    Every,
    Weekly(Weekday),
    Yearly { month: i8, day: i8 },
    Once(Date),
}

/// From `start` until just before `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub start: Moment,
    pub end: Moment,
}

/// The words of a time that have been read so far.
#[derive(Default)]
struct Parts {
    weekday: Option<Weekday>,
    month: Option<i8>,
    /// The day and the year, and the month unless it has a name.
    numbers: Vec<i16>,
    time: Option<Time>,
    offset: Option<Offset>,
}

impl Moment {
    pub fn parse(value: &Value) -> Result<Self, String> {
        let hint = "write it like '5:00pm', 'Monday 17:00' or '2030-01-31 17:00', in quotes";
        let read = value.as_str().filter(|text| text.len() <= 100).and_then(|text| Parts::read(text)?.finish());
        read.ok_or_else(|| format!("{} is not a time: {hint}", value.py_repr()))
    }

    pub fn parse_as(value: &Value, format: &str) -> Result<Self, String> {
        let read = || {
            let parts = strtime::parse(format, value.py_str().trim())?;
            let time = parts.hour().map_or(Ok(Time::midnight()), |_| parts.to_time())?;
            Ok(Self { day: Day::Once(parts.to_date()?), time, offset: parts.offset() })
        };
        read().map_err(|why: jiff::Error| format!("{} does not fit the format '{format}': {why}", value.py_repr()))
    }

    /// Its time on the day of `now`, or in the week that starts then, or in that year.
    pub fn around(&self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let zone = self.zone(zone);
        self.from(zone.to_datetime(now).date(), &zone)
    }

    pub fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let (zone, span) = (self.zone(zone), Span::new());
        // 29 February can be eight years away.
        let (step, tries) = match self.day {
            Day::Every => (span.days(1), 3),
            Day::Weekly(_) => (span.weeks(1), 3),
            Day::Yearly { .. } => (span.years(1), 10),
            Day::Once(_) => (span, 1),
        };
        let days = zone.to_datetime(after).date().series(step).take(tries);
        days.filter_map(|today| self.from(today, &zone)).find(|time| *time > after)
    }

    fn zone(&self, local: &TimeZone) -> TimeZone {
        self.offset.map_or_else(|| local.clone(), TimeZone::fixed)
    }

    /// A time that summer time leaves out comes when the gap ends, and one that it repeats comes the first time.
    fn from(&self, today: Date, zone: &TimeZone) -> Option<Timestamp> {
        let date = match self.day {
            Day::Every => today,
            Day::Weekly(weekday) => today.yesterday().ok()?.nth_weekday(1, weekday).ok()?,
            Day::Yearly { month, day } => Date::new(today.year(), month, day).ok()?,
            Day::Once(date) => date,
        };
        let found = zone.to_ambiguous_timestamp(date.to_datetime(self.time));
        let (is_gap, earlier) = (matches!(found.offset(), AmbiguousOffset::Gap { .. }), found.earlier().ok()?);
        if is_gap { Some(zone.following(earlier).next()?.timestamp()) } else { Some(earlier) }
    }
}

impl Window {
    pub fn parse(value: &Value) -> Result<Self, String> {
        let edge = |name| Moment::parse(value.get(name).ok_or("it must be a map with `start` and `end`")?);
        let (start, end) = (edge("start")?, edge("end")?);
        match (start.day, end.day) {
            (Day::Once(from), Day::Once(to)) if (to, end.time) <= (from, start.time) => {
                Err("its `end` must come after its `start`".into())
            }
            _ if start == end => Err("its `start` and `end` are the same".into()),
            _ => Ok(Self { start, end }),
        }
    }

    /// Whether `now` is within it, and when that changes.
    pub fn at(&self, now: Timestamp, zone: &TimeZone) -> (bool, Option<Timestamp>) {
        match (self.start.next(now, zone), self.end.next(now, zone)) {
            (_, None) => (false, None),
            (Some(start), Some(end)) if start <= end => (false, Some(start)),
            (_, end) => (true, end),
        }
    }
}

impl Parts {
    fn read(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
        // The `T` of ISO 8601 stands between two digits.
        let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        let is_gap = |at: usize, c| c == ',' || (c == 't' && is_digit(at.wrapping_sub(1)) && is_digit(at + 1));
        let spaced: String = text.char_indices().map(|(at, c)| if is_gap(at, c) { ' ' } else { c }).collect();
        let (mut parts, mut words) = (Self::default(), spaced.split_whitespace().peekable());
        while let Some(word) = words.next() {
            let half = words.next_if(|next| ["am", "pm"].contains(next)).unwrap_or_default();
            parts.take(&format!("{word}{half}"))?;
        }
        Some(parts)
    }

    fn take(&mut self, word: &str) -> Option<()> {
        let name = word.trim_end_matches('.');
        let among = |names: &[&str]| names.iter().position(|it| name.len() >= 3 && it.starts_with(name));
        if let Some(at) = among(&WEEKDAYS) {
            once(&mut self.weekday, Weekday::from_monday_zero_offset(at as i8).ok()?)
        } else if let Some(at) = among(&MONTHS) {
            once(&mut self.month, at as i8 + 1)
        } else if ["at", "on", "of"].contains(&word) {
            Some(())
        } else if let Some(offset) = offset(word) {
            once(&mut self.offset, offset)
        } else if word.contains(':') || word.ends_with("am") || word.ends_with("pm") {
            let (time, zone) = word.split_at(word.find(['+', '-', 'z']).unwrap_or(word.len()));
            once(&mut self.time, time_of_day(time)?)?;
            if zone.is_empty() { Some(()) } else { once(&mut self.offset, offset(zone)?) }
        } else if name.contains(['-', '/', '.']) {
            name.split(['-', '/', '.']).try_for_each(|part| self.take(part))
        } else {
            let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
            digits.parse().ok().map(|number| self.numbers.push(number))
        }
    }

    fn finish(mut self) -> Option<Moment> {
        let year = self.numbers.iter().position(|number| *number >= 1000).map(|at| self.numbers.remove(at));
        let small: Vec<i8> = self.numbers.iter().map(|number| i8::try_from(*number).ok()).collect::<Option<_>>()?;
        let date = match (self.month, &small[..]) {
            (None, []) => None,
            (Some(month), &[day]) | (None, &[month @ ..=12, day] | &[day, month]) => Some((month, day)),
            _ => return None,
        };
        let day = match (year, date, self.weekday) {
            (Some(year), Some((month, day)), _) => Day::Once(Date::new(year, month, day).ok()?),
            (None, Some((month, day)), _) => Date::new(2000, month, day).ok().map(|_| Day::Yearly { month, day })?,
            (None, None, Some(weekday)) => Day::Weekly(weekday),
            (None, None, None) if self.time.is_some() => Day::Every,
            _ => return None,
        };
        Some(Moment { day, time: self.time.unwrap_or(Time::midnight()), offset: self.offset })
    }
}

fn once<T>(place: &mut Option<T>, value: T) -> Option<()> {
    place.replace(value).is_none().then_some(())
}

/// Parts of a second are dropped.
fn time_of_day(word: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(end, hours)| Some((word.strip_suffix(end)?, hours)));
    let digits = half.map_or(word, |it| it.0);
    let whole = digits.split_once('.').filter(|it| it.0.matches(':').count() == 2).map_or(digits, |it| it.0);
    let numbers: Vec<i8> = whole.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hour, minute, second) = match numbers[..] {
        [hour] => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = half.map_or(Some(hour), |(_, hours)| (hour <= 12).then_some(hour % 12 + hours))?;
    Time::new(hour, minute, second, 0).ok()
}

fn offset(word: &str) -> Option<Offset> {
    if ["z", "utc", "gmt"].contains(&word) {
        return Some(Offset::UTC);
    }
    ["%z", "%:z", "%:::z"].iter().find_map(|format| strtime::parse(format, word).ok()?.offset())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Friday.
    const NOW: &str = "2030-01-04T12:00:00Z";

    #[test]
    fn each_spelling_gives_its_next_time() {
        for (text, expected) in [
            ("5:00pm", "2030-01-04T17:00"),
            ("5 P.M.", "2030-01-04T17:00"),
            ("12am", "2030-01-05T00:00"),
            ("12:30pm", "2030-01-04T12:30"),
            (" 9:05:00\r", "2030-01-05T09:05"),
            ("Monday 5:00pm", "2030-01-07T17:00"),
            ("1pm on fri", "2030-01-04T13:00"),
            ("Friday", "2030-01-11T00:00"),
            ("Thurs 8:00", "2030-01-10T08:00"),
            ("2030-02-03", "2030-02-03T00:00"),
            ("2030-02-03T04:05:00.123456", "2030-02-03T04:05"),
            ("2030-02-03T04:05:00Z", "2030-02-03T04:05"),
            ("2030-02-03 04:05:00-02:00", "2030-02-03T06:05"),
            ("2030/2/3 4:05 +0100", "2030-02-03T03:05"),
            ("02/03/2030 4pm", "2030-02-03T16:00"),
            ("23.02.2030", "2030-02-23T00:00"),
            ("3-Feb-2030 16:00 UTC", "2030-02-03T16:00"),
            ("Sunday, August 4th, 2030 at 4 pm", "2030-08-04T16:00"),
            ("Feb 29 1am", "2032-02-29T01:00"),
        ] {
            let next = Moment::parse(&text.into()).unwrap().next(NOW.parse().unwrap(), &TimeZone::UTC);
            assert_eq!(next, Some(format!("{expected}Z").parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        let all =
            ["", "soon", "25:00", "13pm", "5", "2030", "Feb 30", "5pm 6pm", "1/2/30", "5pm EST", "é:t1", "--", "."];
        for value in all.map(Value::from).into_iter().chain([1020.into()]) {
            assert!(Moment::parse(&value).unwrap_err().contains("is not a time"), "{value:?}");
        }
    }
}
