//! The switches of a policy.

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::listing;
use crate::host::Tool;
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] = functions![list_sebool, getsebool, setsebool];
pub const STATES: &[StateFunction] = states![Of<Boolean>];

#[derive(Clone, Copy)]
pub struct Switch(pub bool);

#[derive(FromArgs)]
struct Boolean {
    name: Word,
    value: Switch,
    /// For after a restart too.
    #[default(false)]
    persist: bool,
}

impl Whole for Boolean {
    const NAMES: &[&str] = &["selinux.boolean"];
    const SUMMARY: &str = "Sees that a boolean of SELinux is on or off.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, value, persist } = self;
        let (now, word) = (getsebool(stage.place, name.to_string())?, value.word());
        let differs = |key: &&str| (persist || *key == "State") && now.get(key) != Some(&word.into());
        let changed = |key: &str| (key.into(), map! { "old" => now.get(key).cloned(), "new" => word }.into());
        let changes: Map = ["State", "Default"].into_iter().filter(differs).map(changed).collect();
        if changes.is_empty() {
            return right("Boolean is in the correct state");
        }
        change(format!("Boolean {name} is set to be changed to {word}"), move |place| {
            setsebool(place, name.clone(), value, persist)?;
            done(format!("Boolean {name} has been set to {word}"), changes)
        })
    }
}

/// Returns every boolean, with its state now and after a restart.
#[function("selinux.list_sebool", example = "salt '*' selinux.list_sebool", read_only)]
fn list_sebool(place: &Place) -> Result<Map> {
    let row = |line: &str| {
        let (name, rest) = line.split_once('(')?;
        let (states, description) = rest.split_once(')')?;
        let (state, default) = states.split_once(',')?;
        let about = map! { "State" => state.trim(), "Default" => default.trim(), "Description" => description.trim() };
        Some((name.trim().into(), about.into()))
    };
    Ok(listing(place, "semanage", &["boolean", "-l"])?.lines().filter_map(row).collect())
}

/// Returns the state of a boolean, or an empty map if there is none of that name.
#[function("selinux.getsebool", example = "salt '*' selinux.getsebool httpd_can_network_connect", read_only)]
fn getsebool(place: &Place, boolean: String) -> Result<Value> {
    Ok(list_sebool(place)?.shift_remove(&*boolean).unwrap_or(Map::new().into()))
}

/// Turns a boolean on or off.
#[function("selinux.setsebool", example = "salt '*' selinux.setsebool httpd_can_network_connect on persist=True")]
fn setsebool(place: &Place, boolean: Word, value: Switch, #[default(false)] persist: bool) -> Result<bool> {
    Tool::new("setsebool").flag("-P", persist).args([&boolean, value.word()]).run(place).map(|_| true)
}

impl Switch {
    fn word(self) -> &'static str {
        if self.0 { "on" } else { "off" }
    }
}

impl FromArg for Switch {
    fn from_arg(value: Value) -> Result<Self, String> {
        match &*value.py_str().to_lowercase() {
            "1" | "on" | "yes" | "true" | "enabled" => Ok(Self(true)),
            "0" | "off" | "no" | "false" | "disabled" => Ok(Self(false)),
            other => Err(format!("must be on or off, not '{other}'")),
        }
    }
}
