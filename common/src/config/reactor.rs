//! The `reactor` option: which files are rendered for which events.

use std::sync::Arc;
use std::time::Duration;

use super::options::Options;
use super::parse::{self, SECONDS};
use crate::glob::Glob;
use crate::{Map, Value, yaml};

#[derive(Clone, Debug)]
pub struct ReactorConfig {
    pub rules: Vec<Arc<ReactorRule>>,
    /// How many runners and callers one rule may have running.
    pub workers: usize,
    /// How many events may wait for one rule.
    pub backlog: usize,
    /// How long a chain of reactions may be, each set off by the one before.
    pub max_depth: u8,
}

/// One file under one pattern.
#[derive(Debug)]
pub struct ReactorRule {
    pub tags: Glob,
    /// A `salt://` URL, or a path that may be a glob.
    pub file: String,
    /// It waits until a tag has been quiet for this long, and takes the last event.
    pub debounce: Option<Duration>,
    /// For the events of each minion.
    pub rate: Option<Rate>,
    pub total_rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: u32,
    pub per: Duration,
}

impl ReactorConfig {
    pub(super) fn read(options: &mut Options) -> Self {
        let count = |value: &Value| parse::integer(value, 1..=1_000_000);
        let engine = engine(options);
        let mut setting = |name: &str| {
            let of_engine = engine.get(name).map(count).transpose();
            let of_engine = of_engine.map_err(|why| options.error(&["engines"], format!("{name}: {why}"))).ok();
            of_engine.flatten().or(options.get(&format!("reactor_{name}"), count))
        };
        Self {
            workers: setting("worker_threads").unwrap_or(10),
            backlog: setting("worker_hwm").unwrap_or(10_000),
            max_depth: options.get("reactor_max_depth", |it| parse::integer(it, 1..=100)).unwrap_or(8),
            rules: options.get_if_on("reactor", rules).unwrap_or_default(),
        }
    }
}

/// Salt's minion needs the engine for its reactor. Here the option is enough, and no other engine exists.
fn engine(options: &mut Options) -> Map {
    let listed = options.get_if_on("engines", |it| Ok(it.as_list().unwrap_or(std::slice::from_ref(it)).to_vec()));
    let named = |item: Value| item.as_map().cloned().unwrap_or_else(|| [(item, Value::Null)].into());
    let mut settings = Map::new();
    for (name, value) in listed.into_iter().flatten().flat_map(named) {
        match name.py_str().as_str() {
            "reactor" => settings = value.into_map().unwrap_or_default(),
            other => options.warn(&["engines"], format!("the engine {other} is not supported, and does not run")),
        }
    }
    settings
}

/// A list, or the path of a file that holds one.
fn rules(value: &Value) -> Result<Vec<Arc<ReactorRule>>, String> {
    let from_file = value.as_str().map(yaml::read_file).transpose().map_err(|error| error.to_string())?;
    let value = from_file.as_ref().unwrap_or(value);
    let what = "a list of `- TAG: [FILE, ...]`";
    let mut rules = Vec::new();
    for item in value.as_list().ok_or_else(|| parse::expected(what, value))? {
        let only_pair = item.as_map().filter(|it| it.len() == 1).and_then(Map::first);
        let (tag, files) = only_pair.ok_or_else(|| parse::expected(format_args!("{what}, with one tag each"), item))?;
        rules.extend(ReactorRule::read_all(&tag.py_str(), files)?);
    }
    Ok(rules)
}

impl ReactorRule {
    /// `files` is one file or a list. Each is a name, or a map from the name to its limits.
    pub fn read_all(tag: &str, files: &Value) -> Result<Vec<Arc<Self>>, String> {
        let files = files.as_list().unwrap_or(std::slice::from_ref(files));
        files.iter().map(|it| Self::read(tag, it).map(Arc::new).map_err(|why| format!("under {tag}: {why}"))).collect()
    }

    fn read(tag: &str, item: &Value) -> Result<Self, String> {
        let (file, limits) =
            item.as_map().filter(|it| it.len() == 1).and_then(Map::first).unwrap_or((item, &Value::Null));
        let (tags, file) = (Glob::new(tag), parse::text(file)?);
        let mut rule = Self { tags, file, debounce: None, rate: None, total_rate: None };
        if *limits == Value::Null {
            return Ok(rule);
        }
        for (name, value) in limits.as_map().ok_or_else(|| parse::expected("a map of limits", limits))? {
            match name.py_str().as_str() {
                "debounce" => rule.debounce = Some(SECONDS.within(value, 0.001..=86_400.0)?),
                "rate" => rule.rate = Some(Rate::read(value)?),
                "total_rate" => rule.total_rate = Some(Rate::read(value)?),
                other => return Err(format!("unknown key '{other}'; expected `debounce`, `rate` or `total_rate`")),
            }
        }
        Ok(rule)
    }
}

impl Rate {
    fn read(value: &Value) -> Result<Self, String> {
        let read = || {
            let (count, span) = value.as_str()?.split_once('/')?;
            let (times, unit) = span.trim().split_at(span.trim().find(|it: char| !it.is_ascii_digit())?);
            let units = [("s", "second", 1), ("m", "minute", 60), ("h", "hour", 3600), ("d", "day", 86_400)];
            let (.., seconds) = units.into_iter().find(|it| unit == it.0 || unit == it.1)?;
            let times: u16 = if times.is_empty() { 1 } else { times.parse().ok()? };
            let (count, per) = (count.trim().parse().ok()?, Duration::from_secs(seconds * u64::from(times)));
            (count > 0 && times > 0).then_some(Self { count, per })
        };
        read().ok_or_else(|| parse::expected("a rate such as 10/s, 5/m, 100/h or 3/10m", value))
    }
}
