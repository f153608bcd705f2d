//! How a minion starts its schedule and its first states. The jobs themselves are checked one by one when they are used.

use std::path::{Path, PathBuf};

use super::options::Options;
use super::parse;
use crate::job::Call;
use crate::{Map, Value};

#[derive(Clone, Debug)]
pub struct ScheduleConfig {
    /// It holds [`Self::FILE`].
    pub dir: PathBuf,
    /// The file is for one id of several, and was not read with the config.
    pub is_apart: bool,
    pub before_connect: bool,
    pub startup: Option<Box<Call>>,
}

impl ScheduleConfig {
    pub const FILE: &str = "_schedule.conf";

    pub(super) fn read(options: &mut Options) -> Self {
        entries(options);
        let included = options.written.get("default_include").and_then(Value::as_str).unwrap_or("minion.d/*.conf");
        Self {
            dir: options.conf_dir.join(Path::new(included).parent().unwrap_or(Path::new(""))),
            is_apart: false,
            before_connect: options.flag("scheduler_before_connect", false),
            startup: startup(options).map(Box::new),
        }
    }

    /// For an id that shares its config with others.
    pub fn set_apart(&mut self, dir: &Path) {
        (self.dir, self.is_apart) = (dir.to_owned(), true);
    }
}

pub(super) fn entries(options: &mut Options) -> Map {
    let as_map =
        |value: &Value| value.as_map().map(drop).ok_or_else(|| parse::expected("a map of names to jobs", value));
    // As it was written, so that secrets stay marked.
    options
        .get_if_on("schedule", as_map)
        .and_then(|()| options.written["schedule"].as_map().cloned())
        .unwrap_or_default()
}

fn startup(options: &mut Options) -> Option<Call> {
    let kind = options.get_if_on("startup_states", |value| Ok(value.py_str()))?;
    let (fun, option) = match kind.as_str() {
        "sls" => ("state.sls", "sls_list"),
        "top" => ("state.top", "top_file"),
        other => {
            if !["highstate", "True"].contains(&other) {
                options.warn(&["startup_states"], "it is not `sls` or `top`, and so counts as `highstate`");
            }
            return Some(Call::new("state.highstate"));
        }
    };
    if !options.is_on(option) {
        options.error(&["startup_states"], format!("`{kind}` needs the option `{option}`"));
    }
    let read = |value: &Value| {
        if kind == "sls" { parse::texts(value).map(Value::from) } else { parse::text(value).map(Value::from) }
    };
    Some(Call { args: vec![options.get_if_on(option, read)?], ..Call::new(fun) })
}
