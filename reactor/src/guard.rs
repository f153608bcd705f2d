//! What a template was given stays a value: it adds no argument, no target and no command.
//!
//! The [`Shield`] has kept it out of YAML's syntax. These checks are for the languages that live inside the values.

use sylvite_common::Value;
use sylvite_common::job::Call;
use sylvite_jinja::{Provenance, Shield};

const IN_TARGETS: &str = "*?[](){},|^$\\";
const IN_SHELLS: &str = ";&|$`<>()'\"\\\n\r";
/// Outside quotes.
const IN_WORDS: &str = "*?[]{}~#!";

/// The items of a list that the template has written itself. Anything else counts as a list of one.
pub(crate) fn listed(value: Value, what: &str) -> Result<Vec<Value>, String> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::List(items) if items.iter().any(Shield::is_token) => Err(not_meant(what)),
        Value::List(items) => Ok(items),
        one => Ok(vec![one]),
    }
}

fn not_meant(what: &str) -> String {
    format!("a printed list or map stands for {what}; if it is meant to, print it with `| json`")
}

/// In a list of ids, only a comma means anything.
pub(crate) fn check_target(name: &str, tgt: &Value, is_list: bool) -> Result<(), String> {
    if Shield::is_token(tgt) {
        return Err(not_meant(&format!("`{name}`")));
    } else if let Some(items) = tgt.as_list() {
        return items.iter().try_for_each(|item| check_target(name, item, is_list));
    }
    let widens = |it: char| if is_list { it == ',' } else { it.is_whitespace() || IN_TARGETS.contains(it) };
    let text = tgt.as_str().unwrap_or_default();
    match Shield::characters(text).find(|(it, from)| *from != Provenance::Own && widens(*it)) {
        Some((it, _)) => {
            Err(format!("a printed value would put {it:?} into `{name}`; if it may, print it with `| safe`"))
        }
        None => Ok(()),
    }
}

/// A runner's first argument is as a rule a target, a key or an SLS file.
pub(crate) fn check_call(call: &Call, is_runner: bool) -> Result<(), String> {
    let chooses = is_runner && !["test.", "salt.cmd", "http.", "event."].iter().any(|it| call.fun.starts_with(it));
    let first =
        call.args.first().filter(|_| chooses || call.fun.starts_with("state.")).map(|it| ("the first argument", it));
    let named = ["tgt", "match", "mods"].into_iter().filter_map(|name| Some((name, call.kwargs.get(name)?)));
    first.into_iter().chain(named).try_for_each(|(name, value)| check_target(name, value, false))?;

    let as_written = Shield::uncovered(call.args.clone().into());
    if Call::from_salt("", as_written.as_list().unwrap_or_default()).args.len() < call.args.len() {
        return Err("a printed value in `arg` would be read as a named argument; give it by name".into());
    }

    let is_command = |it: &Value| it.as_str().is_some_and(|it| it.starts_with("cmd."));
    if call.fun.starts_with("cmd.") || call.args.iter().chain(call.kwargs.get("fun")).any(is_command) {
        let is_data = |name: &Value| matches!(name.as_str(), Some("stdin" | "env" | "cwd" | "context" | "pillar"));
        let named = call.kwargs.iter().filter(|it| !is_data(it.0)).map(|it| it.1);
        call.args.iter().chain(named).try_for_each(check_commands)?;
    }
    Ok(())
}

fn check_commands(value: &Value) -> Result<(), String> {
    match value {
        Value::Str(text) => check_command(text),
        Value::List(items) => items.iter().try_for_each(check_commands),
        Value::Map(map) => map.values().try_for_each(check_commands),
        _ => Ok(()),
    }
}

/// What `quote` has made is one word only outside the command's own quotes.
fn check_command(command: &str) -> Result<(), String> {
    let (mut quote, mut is_escaped) = (None, false);
    for (it, from) in Shield::characters(command) {
        let splits = quote.is_none() && (it.is_whitespace() || IN_WORDS.contains(it));
        match from {
            Provenance::Own if is_escaped => {}
            Provenance::Own if quote == Some(it) => quote = None,
            Provenance::Own => quote = quote.or("'\"`".contains(it).then_some(it)),
            Provenance::Quoted if quote.is_none() && !is_escaped => {}
            _ if splits || IN_SHELLS.contains(it) => {
                return Err(format!(
                    "a printed value would put {it:?} into a command; print it outside quotes with `| quote`"
                ));
            }
            _ => {}
        }
        is_escaped = from == Provenance::Own && it == '\\' && !is_escaped && quote != Some('\'');
    }
    Ok(())
}
