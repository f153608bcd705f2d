//! git's settings: the functions and states `config_*`.

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Planned, Report, Stage};

use super::command::{Git, Runner};
use crate::file::path::FilePath;
use crate::states::whole::{Plan, Whole, arguments, change, later};

pub const FUNCTIONS: &[Function] = functions![config_get, config_set, config_unset];

arguments!(Set(Key, Values, Runner));
arguments!(Unset(Key, Matching, Runner));

/// One file of settings.
struct Config {
    git: Git,
    scope: &'static str,
}

#[derive(FromArgs)]
struct Key {
    name: String,
    repo: Option<FilePath>,
    /// The user's own settings, in the place of a repository's.
    #[default(false)]
    global: bool,
    /// The older name of `global`.
    #[default(false)]
    is_global: bool,
}

#[derive(FromArgs)]
struct Values {
    value: Option<String>,
    /// Several values: a list, or text with commas between.
    multivar: Option<Value>,
}

/// The state's `name` is a regular expression for whole keys.
#[derive(FromArgs)]
struct Matching {
    value_regex: Option<String>,
    /// Without it, a key that has several values is an error.
    #[default(false)]
    all: bool,
}

/// Returns a setting's value, or None.
#[function("git.config_get", example = "salt '*' git.config_get user.name global=True", read_only)]
fn config_get(
    place: &Place,
    key: String,
    cwd: Option<FilePath>,
    #[flatten(user)] runner: Runner,
    #[named]
    #[default(false)]
    global: bool,
    /// Returns a list of all its values.
    #[named]
    #[default(false)]
    all: bool,
) -> Result<Option<Value>> {
    let values = Config::new(place, &runner, cwd, global)?.get(&key)?;
    Ok(values.map(|mut values| if all { values.into() } else { values.pop().into() }))
}

/// Sets a setting, and returns its values.
#[function("git.config_set", example = "salt '*' git.config_set user.name Ann cwd=/srv/app")]
fn config_set(
    place: &Place,
    key: String,
    #[flatten(value, multivar)] values: Values,
    cwd: Option<FilePath>,
    #[flatten(user)] runner: Runner,
    #[named]
    #[default(false)]
    global: bool,
    /// Keeps the values that it has.
    #[named]
    #[default(false)]
    add: bool,
) -> Result<Option<Vec<String>>> {
    let config = Config::new(place, &runner, cwd, global)?;
    config.set(&key, &values.all()?, add).and_then(|()| config.get(&key))
}

/// Removes a setting, and returns True.
#[function("git.config_unset", example = "salt '*' git.config_unset user.name cwd=/srv/app")]
fn config_unset(
    place: &Place,
    key: String,
    #[flatten(value_regex)] matching: Matching,
    cwd: Option<FilePath>,
    #[flatten(user)] runner: Runner,
    #[named]
    #[default(false)]
    global: bool,
) -> Result<bool> {
    Config::new(place, &runner, cwd, global)?.unset(&key, &matching).map(|()| true)
}

impl Config {
    fn new(place: &Place, runner: &Runner, repo: Option<FilePath>, is_global: bool) -> Result<Self> {
        match (is_global, repo) {
            (true, _) => Ok(Self { git: runner.git(place), scope: "--global" }),
            (false, Some(repo)) => Ok(Self { git: runner.git(place).at(&repo), scope: "--local" }),
            (false, None) => {
                Err("Non-global config options require the 'repo' argument to be set, or 'cwd' for a function".into())
            }
        }
    }

    /// The words of `git config`. No key or value can be taken for an option.
    fn words<'a>(&self, action: &'a str, key: &'a str, last: Option<&'a str>) -> impl Iterator<Item = &'a str> {
        ["config", self.scope, "--null", action, "--", key].into_iter().chain(last)
    }

    fn get(&self, key: &str) -> Result<Option<Vec<String>>> {
        Ok(self
            .git
            .ask(self.words("--get-all", key, None))?
            .map(|all| all.split_terminator('\0').map(String::from).collect()))
    }

    fn set(&self, key: &str, values: &[String], adds: bool) -> Result<()> {
        for (at, value) in values.iter().enumerate() {
            self.git.run(self.words(if at == 0 && !adds { "--replace-all" } else { "--add" }, key, Some(value)))?;
        }
        Ok(())
    }

    fn unset(&self, key: &str, matching: &Matching) -> Result<()> {
        let action = if matching.all { "--unset-all" } else { "--unset" };
        let output = self.git.output(self.words(action, key, matching.value_regex.as_deref()))?;
        if output.code == 5 && output.stderr.is_empty() {
            return Err(format!("Key '{key}' does not exist").into());
        }
        output.success().map(drop)
    }

    /// Each key with its values.
    fn find(&self, keys: &str, values: Option<&str>) -> Result<Map> {
        let keys = format!("^{}$", keys.trim_start_matches('^').trim_end_matches('$'));
        let listed = self.git.ask(self.words("--get-regexp", &keys, values))?.unwrap_or_default();
        let pairs: Vec<_> = listed.split_terminator('\0').map(|it| it.split_once('\n').unwrap_or((it, ""))).collect();
        Ok(pairs
            .iter()
            .map(|(key, _)| ((*key).into(), pairs.iter().filter(|it| it.0 == *key).map(|it| it.1).collect()))
            .collect())
    }
}

impl Values {
    fn all(&self) -> Result<Vec<String>> {
        match (&self.value, &self.multivar) {
            (Some(value), None) => Ok(vec![value.clone()]),
            (None, Some(Value::Str(text))) => Ok(text.split(',').map(String::from).collect()),
            (None, Some(list)) if list.is_truthy() => {
                Ok(Vec::from_arg(list.clone()).map_err(|why| format!("Argument 'multivar' {why}"))?)
            }
            _ => Err("Only one of 'value' and 'multivar' is permitted, and one is needed".into()),
        }
    }
}

impl Key {
    fn config(&self, stage: &Stage, runner: &Runner) -> Result<Config> {
        Config::new(stage.place, runner, self.repo.clone(), self.global || self.is_global)
    }
}

impl Whole for Set {
    const NAMES: &[&str] = &["git.config_set", "git.config"];
    const SUMMARY: &str = "Keeps the value of one of git's settings, for a repository or a user.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(key, values, runner) = self;
        let (config, new, name) = (key.config(stage, &runner)?, values.all()?, key.name);
        let title = format!("{}'{name}'", if config.scope == "--global" { "Global key " } else { "" });
        let shown = if values.value.is_some() { format!("'{}'", new[0]) } else { Value::from(new.clone()).py_repr() };
        let old = match config.get(&name) {
            Err(why) => return later(format!("{title} would be set to {shown}"), why),
            Ok(old) if old.as_ref() == Some(&new) => {
                return Ok(Planned::right(format!("{title} is already set to {shown}")));
            }
            Ok(old) => old,
        };
        let (verb, both) =
            (if old.is_none() { "added as" } else { "set to" }, map! { "old" => old, "new" => new.clone() });
        change(format!("{title} would be {verb} {shown}"), both.clone(), move |_| {
            config.set(&name, &new, false)?;
            Ok(Report::done(format!("{title} was {verb} {shown}"), map! { name => both }))
        })
    }
}

impl Whole for Unset {
    const NAMES: &[&str] = &["git.config_unset"];
    const SUMMARY: &str = "Removes those of git's settings whose key matches a regular expression.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(key, matching, runner) = self;
        let config = key.config(stage, &runner)?;
        let found = match config.find(&key.name, matching.value_regex.as_deref()) {
            Err(why) => return later(format!("'{}' would be unset", key.name), why),
            Ok(found) if found.is_empty() => return Ok(Planned::right("No matching keys are set")),
            Ok(found) => found,
        };
        if let Some((key, _)) =
            found.iter().find(|(_, values)| !matching.all && values.as_list().is_some_and(|it| it.len() > 1))
        {
            return Err(format!(
                "Multivar(s) matched by the key expression (set 'all' to True to force removal): {}",
                key.py_str()
            )
            .into());
        }
        change(format!("{} key(s) would have value(s) unset", found.len()), found.clone(), move |_| {
            found.keys().try_for_each(|key| config.unset(&key.py_str(), &matching))?;
            Ok(Report::done("Value(s) successfully unset", found))
        })
    }
}
