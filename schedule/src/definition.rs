//! One entry of a schedule, checked.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sylvite_common::function::FromArg;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};

use crate::clock::{Now, shifted};
use crate::moment::{Moment, TIME_FORMAT, Window};
use crate::rhythm::{self, Rhythm};
use crate::timetable::GRACE;

/// The keys of a schedule that are not jobs, and hold for all of them.
pub const SETTINGS: [&str; 4] = ["enabled", "skip_function", "skip_during_range", "splay"];

/// The keys of an entry that `schedule.list` shows.
pub const KEYS: &str = "name function args kwargs seconds minutes hours days cron when once once_fmt splay range after \
    until skip_during_range run_after_skip_range maxrunning jid_include run_on_start enabled return_job metadata \
    returner return_config return_kwargs";

/// Salt writes the last three into the entries that it saves.
const UNLISTED: &str = "func fun dry_run run_explicit skip_explicit persist run saved";

const LACKING: [&str; 3] = ["returner", "return_config", "return_kwargs"];

const MAX_TIMES: usize = 1000;
const MAX_NAME: usize = 256;

#[derive(Clone)]
pub(crate) struct Definition {
    pub call: Call,
    pub rhythm: Rhythm,
    /// The rhythm as text. When it changes, the job is a new one.
    pub signature: String,
    pub splay: RangeInclusive<u32>,
    /// With whether it is inverted.
    pub range: Option<(Window, bool)>,
    pub skip_during: Option<Window>,
    pub runs_after_skip: bool,
    /// It runs in the place of a run that is skipped.
    pub skip_function: Option<String>,
    pub after: Option<Moment>,
    pub until: Option<Moment>,
    pub extra_times: Vec<Moment>,
    pub skipped_times: Vec<Moment>,
    pub max_running: Option<usize>,
    pub runs_on_start: bool,
    pub is_enabled: bool,
    pub is_dry: bool,
    pub is_reported: bool,
    pub metadata: Option<Map>,
}

/// What is wrong with an entry, if anything. `whens` gives names to times.
pub fn check(name: &str, entry: &Value, whens: &Map) -> Result<(), String> {
    Definition::parse(name, entry, &Map::new(), whens).map(drop)
}

impl Definition {
    pub fn parse(name: &str, entry: &Value, settings: &Map, whens: &Map) -> Result<Self, String> {
        if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) || SETTINGS.contains(&name) {
            return Err(format!("a name is a line of up to {MAX_NAME} bytes, and none of `{}`", SETTINGS.join("`, `")));
        }
        let entry = entry.as_map().ok_or("it must be a map with `function`")?;
        if let Some(key) = LACKING.iter().find(|key| entry.get(**key).is_some_and(Value::is_truthy)) {
            return Err(format!("`{key}` is not supported by Sylvite; see the master's `event_sinks`"));
        } else if entry.get("return_job") == Some(&"nocache".into()) {
            return Err("`return_job: nocache` is not supported by Sylvite".into());
        }
        let flag = |name, default| Ok::<_, String>(field(entry, name, bool::from_arg)?.unwrap_or(default));
        let inherited = |name| if entry.get(name).is_some_and(|it| *it != Value::Null) { entry } else { settings };
        let moment = |name| field(entry, name, |it| Moment::parse(&it));
        let times = |name| Ok::<_, String>(field(entry, name, |it| moments(it, explicit))?.unwrap_or_default());
        let skip_during = |it: Value| it.is_truthy().then(|| Window::parse(&it)).transpose();
        let max_running = field(entry, "maxrunning", usize::from_arg)?.unwrap_or(1).max(1);
        let (rhythm, signature) = Rhythm::parse(entry, whens)?;
        Ok(Self {
            call: call(entry)?,
            runs_on_start: flag("run_on_start", false)? && !signature.is_empty(),
            rhythm,
            signature,
            splay: field(inherited("splay"), "splay", rhythm::splay)?.unwrap_or(0..=0),
            range: field(entry, "range", range)?,
            skip_during: field(inherited("skip_during_range"), "skip_during_range", skip_during)?.flatten(),
            runs_after_skip: flag("run_after_skip_range", false)?,
            skip_function: field(settings, "skip_function", String::from_arg)?,
            after: moment("after")?,
            until: moment("until")?,
            extra_times: times("run_explicit")?,
            skipped_times: times("skip_explicit")?,
            max_running: flag("jid_include", true)?.then_some(max_running),
            is_enabled: flag("enabled", true)? && field(settings, "enabled", bool::from_arg)?.unwrap_or(true),
            is_dry: flag("dry_run", false)?,
            is_reported: flag("return_job", true)?,
            metadata: field(entry, "metadata", Map::from_arg)?,
        })
    }

    /// What is in a sound entry and has no effect, here as in Salt.
    pub fn warnings(&self, entry: &Value) -> Vec<String> {
        let known = || KEYS.split_whitespace().chain(UNLISTED.split_whitespace());
        let keys = entry.as_map().into_iter().flatten().map(|it| it.0.py_str());
        let unknown = keys.filter(|key| !key.starts_with('_') && known().all(|it| it != key));
        let idle = self.signature.is_empty().then(|| "it names no time, so only schedule.run_job starts it".into());
        unknown
            .map(|key| format!("{} is not a key of a job, and has no effect", Value::from(key).py_repr()))
            .chain(idle)
            .collect()
    }
}

/// The entry with one run left out, and perhaps one added. Exceptions that are over are dropped.
pub fn with_exception(mut entry: Map, skip: &str, add: Option<&str>, format: &str) -> Result<Map, String> {
    let Now { wall, zone, .. } = Now::read();
    for (key, time) in [("skip_explicit", Some(skip)), ("run_explicit", add)] {
        let Some(time) = time else { continue };
        let new = map! { "time" => time, "time_fmt" => format }.into();
        let mut all: Vec<Value> = field(&entry, key, Vec::from_arg)?.unwrap_or_default();
        all.retain(|old| *old != new && is_ahead(old, shifted(wall, -GRACE), &zone));
        explicit(&new)?;
        all.push(new);
        entry.insert(key.into(), all.into());
    }
    Ok(entry)
}

fn is_ahead(time: &Value, now: Timestamp, zone: &TimeZone) -> bool {
    explicit(time).is_ok_and(|it| it.next(now, zone).is_some())
}

/// `None` if it is absent or null.
pub(crate) fn field<T>(
    entry: &Map,
    name: &str,
    parse: impl FnOnce(Value) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let value = entry.get(name).filter(|it| **it != Value::Null).cloned();
    value.map(parse).transpose().map_err(|why| format!("`{name}`: {why}"))
}

pub(crate) fn moments(value: Value, parse: fn(&Value) -> Result<Moment, String>) -> Result<Vec<Moment>, String> {
    let all: Vec<Value> = Vec::from_arg(value)?;
    if all.len() > MAX_TIMES {
        Err(format!("it has more than {MAX_TIMES} times"))
    } else {
        all.iter().map(parse).collect()
    }
}

fn explicit(value: &Value) -> Result<Moment, String> {
    let format = value.get("time_fmt").and_then(Value::as_str).unwrap_or(TIME_FORMAT);
    Moment::parse_as(value.get("time").unwrap_or(value), format)
}

fn range(value: Value) -> Result<(Window, bool), String> {
    Ok((Window::parse(&value)?, bool::from_arg(value.get("invert").cloned().into())?))
}

fn call(entry: &Map) -> Result<Call, String> {
    let key = ["function", "func", "fun"].into_iter().find(|key| entry.contains_key(*key)).unwrap_or("function");
    Ok(Call {
        fun: field(entry, key, String::from_arg)?.ok_or("it has no `function`")?,
        args: field(entry, "args", Vec::from_arg)?.unwrap_or_default(),
        kwargs: field(entry, "kwargs", Map::from_arg)?.unwrap_or_default(),
    })
}
