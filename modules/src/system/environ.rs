//! `environ.*`: the variables that a job's commands inherit.

use sylvite_common::capability::{Host, ThisJob};
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_state::{Stage, StateFunction, states};

use super::plan::{Of, Plan, Whole, done, right};
use crate::host::overlay::{self, Edits};
use crate::states::whole::{self, arguments};

pub const FUNCTIONS: &[Function] = functions![get, item, items, has_value, setval, setenv];
pub const STATES: &[StateFunction] = states![Of<Setenv>];

arguments!(Setenv(Variable, Manner));

#[derive(FromArgs)]
struct Variable {
    name: String,
    /// Text, False for none, or a map of such values in place of `name`.
    value: Value,
}

#[derive(FromArgs)]
struct Manner {
    /// False removes a variable, where otherwise it empties it.
    #[default(false)]
    false_unsets: bool,
    /// Treats every other variable as False.
    #[default(false)]
    clear_all: bool,
    /// For later jobs too, until the minion restarts.
    #[default(false)]
    update_minion: bool,
    /// For Windows.
    _permanent: Option<Value>,
}

impl Whole for Setenv {
    const NAMES: &[&str] = &["environ.setenv"];
    const SUMMARY: &str = "Sets variables for the commands of later states.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Self(Variable { name, value }, manner), job) = (self, stage.place.get::<dyn ThisJob>().ok());
        let edits = manner.edits(job, value.as_map().cloned().unwrap_or_else(|| map! { name => value }))?;
        let unmet = |now: Map| -> Map {
            shown(&edits).into_iter().filter(|(name, value)| now.get(name).unwrap_or(&Value::Null) != value).collect()
        };
        let mut changes = unmet(all(job));
        if manner.update_minion {
            changes.extend(unmet(all(None)));
        }
        if changes.is_empty() {
            return right("Environ values were already set with the correct values");
        }
        whole::change("Environ values will be changed".into(), changes, move |stage| {
            overlay::edit(stage.place.get::<dyn ThisJob>().ok(), &edits, manner.update_minion);
            done("Environ values were set", shown(&edits))
        })
    }
}

impl Manner {
    fn edits(&self, job: Option<&dyn ThisJob>, given: Map) -> Result<Edits> {
        let others = all(job).into_keys().filter(|_| self.clear_all).map(|name| (name, false.into()));
        let edit = |(name, value): (Value, Value)| {
            let (name, value) = (name.py_str(), value.exposed());
            match value {
                _ if name.is_empty() || name.contains(['=', '\0']) => {
                    Err(Error::Invocation(format!("'{}' cannot be the name of a variable", name.escape_debug())))
                }
                Value::Bool(false) => Ok((name, (!self.false_unsets).then(String::new))),
                Value::Str(_) | Value::Int(_) if !value.py_str().contains('\0') => Ok((name, Some(value.py_str()))),
                _ => Err(Error::Invocation(format!("The value of {name} must be text or False"))),
            }
        };
        others.chain(given).map(edit).collect()
    }
}

/// Returns a variable, or `default`.
#[function("environ.get", example = "salt '*' environ.get PATH", read_only)]
fn get(_host: &dyn Host, job: Option<&dyn ThisJob>, key: String, #[default("")] default: Value) -> Value {
    all(job).shift_remove(key.as_str()).unwrap_or(default)
}

/// Returns some variables, each with `default` if it is not set.
#[function("environ.item", example = "salt '*' environ.item '[PATH, HOME]'", read_only)]
fn item(_host: &dyn Host, job: Option<&dyn ThisJob>, keys: Vec<String>, #[default("")] default: Value) -> Map {
    let all = all(job);
    keys.iter().map(|key| (key.into(), all.get(key.as_str()).unwrap_or(&default).clone())).collect()
}

/// Returns all variables.
#[function("environ.items", example = "salt '*' environ.items", read_only)]
fn items(_host: &dyn Host, job: Option<&dyn ThisJob>) -> Map {
    all(job)
}

/// Returns whether a variable is set, and to `value` if that is given.
#[function("environ.has_value", example = "salt '*' environ.has_value http_proxy", read_only)]
fn has_value(_host: &dyn Host, job: Option<&dyn ThisJob>, key: String, value: Option<String>) -> bool {
    all(job).get(key.as_str()).is_some_and(|now| value.is_none_or(|it| now.as_str() == Some(&it)))
}

/// Sets a variable for the rest of this job, and returns its value.
#[function("environ.setval", example = "salt '*' environ.setval LC_ALL C")]
fn setval(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    key: String,
    val: Value,
    /// False removes the variable, where otherwise it empties it.
    #[default(false)]
    false_unsets: bool,
    /// For Windows.
    permanent: Option<Value>,
) -> Result<Option<Value>> {
    let manner = Manner { false_unsets, clear_all: false, update_minion: false, _permanent: permanent };
    Ok(setenv(host, job, map! { key => val }, manner)?.into_values().next())
}

/// Sets variables for the rest of this job, and returns them.
#[function("environ.setenv", example = "salt '*' environ.setenv '{LC_ALL: C}' update_minion=True")]
fn setenv(
    _host: &dyn Host,
    job: Option<&dyn ThisJob>,
    environ: Map,
    #[flatten(false_unsets, clear_all, update_minion, _permanent)] manner: Manner,
) -> Result<Map> {
    let edits = manner.edits(job, environ)?;
    overlay::edit(job, &edits, manner.update_minion);
    Ok(shown(&edits))
}

fn all(job: Option<&dyn ThisJob>) -> Map {
    let text = |it: std::ffi::OsString| Value::from(it.display().to_string());
    overlay::variables(job).into_iter().map(|(name, value)| (text(name), text(value))).collect()
}

fn shown(edits: &Edits) -> Map {
    edits.iter().map(|(name, value)| (name.into(), value.as_ref().into())).collect()
}
