//! The `wtmp` and `btmp` beacons: logins, logouts and failed logins.

use std::collections::BTreeMap;
use std::mem::offset_of;

use jiff::civil::Time;
use nix::libc::{DEAD_PROCESS, USER_PROCESS, utmpx};
use nix::unistd::Group;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Sensor};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};

use super::Named;
use super::inotify::absolute;
use super::tail::{Parser, Tail};

/// How many terminals' users are remembered for their logouts.
const MAX_TERMINALS: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Logins {
    file: Option<String>,
    users: Named<Option<Wish>>,
    groups: Named<Option<Wish>>,
    defaults: Wish,
    ut_type: Types,
    /// The user at each terminal. `btmp` has none, and its events have no `action`.
    #[serde(skip)]
    terminals: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wish {
    time_range: Option<Hours>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hours {
    start: Clock,
    end: Clock,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Clock(Time);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Types {
    login: Option<i16>,
    logout: Option<i16>,
}

pub fn wtmp(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Logins { terminals: Some(BTreeMap::new()), ..config.read()? }.follow("/var/log/wtmp")
}

pub fn btmp(config: &mut Config) -> Result<Box<dyn Sensor>> {
    config.read::<Logins>()?.follow("/var/log/btmp")
}

impl Logins {
    fn follow(self, usual: &str) -> Result<Box<dyn Sensor>> {
        let path = absolute(self.file.as_deref().unwrap_or(usual)).map_err(|why| format!("file: {why}"))?;
        Ok(Tail::boxed(path, self))
    }

    fn event(&mut self, record: &[u8]) -> Option<Map> {
        let text = |at: usize, most: usize| {
            Some(String::from_utf8_lossy(record.get(at..at + most)?.split(|byte| *byte == 0).next()?).into_owned())
        };
        let short = |at: usize| Some(i16::from_ne_bytes(*record.get(at..)?.first_chunk()?));
        let long = |at: usize| Some(i32::from_ne_bytes(*record.get(at..)?.first_chunk()?));
        let (kind, line) = (short(offset_of!(utmpx, ut_type))?, text(offset_of!(utmpx, ut_line), 32)?);
        let (mut user, mut action) = (text(offset_of!(utmpx, ut_user), 32)?, None);
        if let Some(terminals) = &mut self.terminals {
            if kind == self.ut_type.login.unwrap_or(USER_PROCESS) {
                _ = (terminals.len() >= MAX_TERMINALS).then(|| terminals.pop_first());
                terminals.insert(line.clone(), user.clone());
                action = Some("login");
            } else if kind == self.ut_type.logout.unwrap_or(DEAD_PROCESS) {
                (user, action) = (terminals.remove(&line).unwrap_or(user), Some("logout"));
            }
        }
        self.is_wanted(&user, jiff::ZonedDateTime::now().time()).then_some(())?;
        let mut event = map! {
            "type" => i32::from(kind),
            "PID" => long(offset_of!(utmpx, ut_pid))?,
            "line" => line,
            "inittab" => text(offset_of!(utmpx, ut_id), 4)?,
            "user" => user,
            "hostname" => text(offset_of!(utmpx, ut_host), 256)?,
            "exit_status" => i32::from(short(offset_of!(utmpx, ut_exit))?),
            "session" => long(offset_of!(utmpx, ut_session))?,
            "time" => long(offset_of!(utmpx, ut_tv))?.cast_unsigned(),
            "addr" => long(offset_of!(utmpx, ut_addr_v6))?,
        };
        event.extend(action.map(|it| ("action".into(), it.into())));
        Some(event)
    }

    fn is_wanted(&self, user: &str, now: Time) -> bool {
        let has =
            |group: &str| Group::from_name(group).ok().flatten().is_some_and(|it| it.mem.iter().any(|it| it == user));
        let wish = self.users.get(user).or_else(|| self.groups.iter().find(|it| has(it.0)).map(|it| it.1));
        let hours = wish.and_then(|it| it.as_ref()?.time_range.as_ref()).or(self.defaults.time_range.as_ref());
        let is_within = |Hours { start: Clock(start), end: Clock(end) }: &Hours| match start <= end {
            true => *start <= now && now <= *end,
            false => *start <= now || now <= *end,
        };
        (wish.is_some() || (self.users.is_empty() && self.groups.is_empty())) && hours.is_none_or(is_within)
    }
}

impl Parser for Logins {
    const STEP: u64 = size_of::<utmpx>() as u64;

    fn parse(&mut self, bytes: &[u8], found: &mut Found) -> usize {
        let records = bytes.chunks_exact(size_of::<utmpx>());
        let used = bytes.len() - records.remainder().len();
        found.events.extend(records.filter_map(|record| self.event(record)));
        used
    }
}

impl TryFrom<Value> for Clock {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = written.as_str().unwrap_or_default().to_lowercase().replace(' ', "");
        let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(end, hours)| Some((text.strip_suffix(end)?, hours)));
        let parts = half.map_or(&*text, |it| it.0).split(':').map(|it| it.parse().ok()).collect::<Option<Vec<i8>>>();
        let time =
            parts.filter(|it| it.len() <= 3 && (half.is_none() || (1..=12).contains(&it[0]))).and_then(|parts| {
                let part = |at: usize| parts.get(at).copied().unwrap_or(0);
                Time::new(half.map_or(part(0), |it| part(0) % 12 + it.1), part(1), part(2), 0).ok()
            });
        time.map(Self)
            .ok_or_else(|| format!("expected a time in quotes, as '8am' or '16:30', found {}", written.py_repr()))
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    fn record(kind: i16, terminal: usize, user: &str) -> Vec<u8> {
        let (mut record, line) = (vec![0; size_of::<utmpx>()], format!("pts/{terminal:04}"));
        let mut put = |at: usize, bytes: &[u8]| record[at..at + bytes.len()].copy_from_slice(bytes);
        put(offset_of!(utmpx, ut_type), &kind.to_ne_bytes());
        put(offset_of!(utmpx, ut_line), line.as_bytes());
        put(offset_of!(utmpx, ut_user), user.as_bytes());
        record
    }

    #[test]
    fn terminals() {
        up_to(4096, |n| {
            let mut logins = Logins { terminals: Some(BTreeMap::new()), ..Logins::default() };
            (0..n).for_each(|it| _ = logins.event(&record(USER_PROCESS, it, "me")));
            logins.event(&record(DEAD_PROCESS, 0, "")).unwrap()["user"].as_str() == Some("me")
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_reported_within_their_hours_or_else_the_default_ones() {
        let options = "{users: {ann: {time_range: {start: 10 PM, end: '6:30'}}, bob: }, defaults: {time_range: {start: 12am, end: 12pm}}}";
        let logins: Logins =
            Config::new("wtmp", &sylvite_common::yaml::load(options).unwrap()).unwrap().read().unwrap();
        let at = |hour| ["ann", "bob", "eve"].map(|user| logins.is_wanted(user, jiff::civil::time(hour, 0, 0, 0)));
        assert_eq!([at(23), at(6), at(7)], [[true, false, false], [true, true, false], [false, true, false]]);
        assert!(["13pm", "24:00", "", "1:2:3:4"].iter().all(|it| Clock::try_from(Value::from(*it)).is_err()));
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn records_of_logins() {
        let record = |kind: i16| [&kind.to_ne_bytes()[..], &[b'a'; size_of::<utmpx>() - 2]].concat();
        Fuzz::new([[record(USER_PROCESS), record(DEAD_PROCESS)].concat()]).cases(500).bytes(|bytes| {
            let (mut logins, mut found) =
                (Logins { terminals: Some(BTreeMap::new()), ..Logins::default() }, Found::default());
            assert_eq!(logins.parse(bytes, &mut found), found.events.len() * size_of::<utmpx>());
            found.events.len() > 1
        });
    }

    #[test]
    fn times_of_day() {
        Fuzz::new(["8 AM", "12:30pm", "16:30:05"]).text(|text| Clock::try_from(Value::from(text)).is_ok());
    }
}
