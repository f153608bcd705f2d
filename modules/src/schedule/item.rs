//! A job as functions and states are given it.

use sylvite_common::function::Unsupported;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;

#[derive(FromArgs)]
pub struct Item {
    pub function: Option<String>,
    job_args: Option<Vec<Value>>,
    job_kwargs: Option<Map>,
    seconds: Option<u32>,
    minutes: Option<u32>,
    hours: Option<u32>,
    days: Option<u32>,
    cron: Option<String>,
    /// A time such as `5:00pm` or `Monday 17:00`, or a list of them.
    when: Option<Value>,
    once: Option<String>,
    once_fmt: Option<String>,
    /// Seconds, or a map with `start` and `end`.
    splay: Option<Value>,
    /// A map with `start`, `end` and perhaps `invert`.
    range: Option<Map>,
    skip_during_range: Option<Map>,
    run_after_skip_range: Option<bool>,
    after: Option<String>,
    until: Option<String>,
    #[default(1)]
    maxrunning: u32,
    #[default(true)]
    jid_include: bool,
    run_on_start: Option<bool>,
    #[default(true)]
    enabled: bool,
    return_job: Option<Value>,
    metadata: Option<Map>,
    _returner: Unsupported,
    _return_config: Unsupported,
    _return_kwargs: Unsupported,
}

impl Item {
    /// The entry of a schedule, if it is sound. `whens` gives names to times.
    pub fn entry(self, name: &str, whens: &Map) -> Result<Map, String> {
        let mut entry = map! {
            "function" => self.function,
            "seconds" => self.seconds,
            "minutes" => self.minutes,
            "hours" => self.hours,
            "days" => self.days,
            "return_job" => self.return_job,
            "metadata" => self.metadata,
            "args" => self.job_args,
            "kwargs" => self.job_kwargs,
            "maxrunning" => self.maxrunning,
            "name" => name,
            "enabled" => self.enabled,
            "jid_include" => self.jid_include,
            "splay" => self.splay,
            "range" => self.range,
            "when" => self.when,
            "once" => self.once,
            "once_fmt" => self.once_fmt,
            "cron" => self.cron,
            "after" => self.after,
            "until" => self.until,
            "run_on_start" => self.run_on_start,
            "skip_during_range" => self.skip_during_range,
            "run_after_skip_range" => self.run_after_skip_range,
        };
        entry.retain(|_, value| *value != Value::Null);
        let checked = sylvite_schedule::check(name, &entry.clone().into(), whens);
        checked.map(|()| entry).map_err(|why| format!("Job {name} is wrong: {why}."))
    }
}

/// The arguments of `schedule.add` that give this entry.
pub fn arguments(entry: Map) -> Map {
    let renamed = |key: Value| match key.as_str() {
        Some(key @ ("args" | "kwargs")) => format!("job_{key}").into(),
        _ => key,
    };
    entry.into_iter().map(|(key, value)| (renamed(key), value)).collect()
}
