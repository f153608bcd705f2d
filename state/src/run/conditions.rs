//! `onlyif`, `unless` and `creates`.

use std::path::Path;

use sylvite_common::capability::is_proxied;
use sylvite_common::job::Call;
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

use super::slots;
use crate::compile::one_or_many;

/// A state's arguments that its conditions' commands are run with.
const COMMAND_OPTIONS: [&str; 8] =
    ["cwd", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"];

/// Returns the comment if the state is not to run.
pub(super) fn check(place: &Place, low: &Map, warnings: &mut Vec<String>) -> Result<Option<String>, String> {
    let (mut comments, mut is_skipped) = (Vec::new(), false);
    for (name, skips_if) in [("onlyif", false), ("unless", true)] {
        let (usable, others): (Vec<&Value>, Vec<&Value>) = (low.get(name).map(one_or_many).unwrap_or_default().iter())
            .partition(|it| matches!(it, Value::Str(_) | Value::Secret(_) | Value::Map(_)));
        warnings
            .extend(others.iter().map(|it| format!("{name}: {} is not a command, and has no effect", it.py_repr())));
        if !usable.is_empty() {
            let holds = all_hold(place, usable, low, name)?;
            comments.push(format!("{name} condition is {holds}"));
            is_skipped |= holds == skips_if;
        }
    }
    if let Some(creates) = low.get("creates").filter(|it| it.is_truthy()) {
        if is_proxied(&*place.capabilities) {
            return Err("Cannot check creates: a proxied device has no files on the proxy's host.".into());
        }
        let are_there = one_or_many(creates).iter().all(|path| Path::new(&path.exposed().py_str()).exists());
        comments.push(match creates {
            _ if !are_there => "Creates files not found".to_owned(),
            Value::List(_) => "All files in creates exist".to_owned(),
            path => format!("{} exists", path.py_str()),
        });
        is_skipped |= are_there;
    }
    Ok(is_skipped.then(|| comments.join("\n")))
}

pub(super) fn all_succeed(place: &Place, commands: &[Value]) -> Result<bool, String> {
    all_hold(place, commands.iter().collect(), &Map::new(), "check_cmd")
}

fn all_hold(place: &Place, conditions: Vec<&Value>, low: &Map, name: &str) -> Result<bool, String> {
    for condition in conditions {
        let holds = match condition.as_map() {
            Some(call) => function_holds(place, call).map_err(|why| format!("Cannot check {name}: {why}"))?,
            None if is_proxied(&*place.capabilities) => {
                return Err(format!("Cannot check {name}: a proxy runs no commands in a device's name. Give a `fun`."));
            }
            None if sylvite_common::function::is_disabled(&*place.capabilities, "cmd.retcode") => {
                return Err(format!("Cannot check {name}: 'cmd.retcode' is not available."));
            }
            // One that cannot be started, as for a user who is not there yet, keeps the state from running.
            None => command_succeeds(place, condition, low).unwrap_or_else(|why| {
                tracing::warn!("cannot run the command of {name}: {why}");
                name == "unless"
            }),
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

fn command_succeeds(place: &Place, command: &Value, low: &Map) -> Result<bool, String> {
    let left_out = low.get("cmd_opts_exclude").map(one_or_many).unwrap_or_default();
    let mut kwargs = map! { "python_shell" => true, "ignore_retcode" => true };
    for name in COMMAND_OPTIONS.into_iter().filter(|name| !left_out.contains(&(*name).into())) {
        kwargs.extend(low.get(name).filter(|value| **value != Value::Null).map(|value| (name.into(), value.clone())));
    }
    let reply = place.call(&Call { fun: "cmd.retcode".into(), args: vec![command.clone()], kwargs });
    Ok(reply.map_err(|error| error.to_string())?.value == 0.into())
}

fn function_holds(place: &Place, written: &Map) -> Result<bool, String> {
    let mut kwargs = slots::fill(place, written)?.unwrap_or_else(|| written.clone());
    let fun = kwargs.shift_remove("fun").ok_or("it names no `fun`")?.py_str();
    let (args, key) = (kwargs.shift_remove("args").unwrap_or_default(), kwargs.shift_remove("get_return"));
    let reply =
        place.call(&Call { fun, args: one_or_many(&args).to_vec(), kwargs }).map_err(|error| error.to_string())?;
    let value = match key {
        Some(key) => {
            reply.value.as_map().and_then(|map| traverse(map, &key.py_str(), ":")).cloned().unwrap_or_default()
        }
        None => reply.value,
    };
    Ok(reply.retcode == 0 && value.is_truthy())
}
