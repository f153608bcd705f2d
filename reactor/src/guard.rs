//! What a template was given stays a value: it adds no argument, no target and no command.
//!
//! The [`Shield`] has kept it out of YAML's syntax. These checks are for the languages that live inside the values.

use sylvite_common::Value;
use sylvite_common::job::Call;
use sylvite_jinja::{Provenance, Shield};

/// The only punctuation that means nothing to a shell, wherever it stands.
const PLAIN_IN_SHELLS: &str = "-_./+:,=@%";
/// These are plain between quotes too.
const PLAIN_IN_QUOTES: &str = " *?[]{}~#!^";
/// After one of these, quotes no longer say how a shell reads what follows.
const BEYOND_QUOTES: [&str; 6] = ["<<", "$(", "${", "$'", "`", "#"];

/// The items of a list that the template has written itself. Anything else counts as a list of one.
pub(crate) fn listed(value: Value, what: &str) -> Result<Vec<Value>, String> {
    match value {
        _ if Shield::is_token(&value) => Err(not_meant(what)),
        Value::Null => Ok(Vec::new()),
        Value::List(items) => Ok(items),
        one => Ok(vec![one]),
    }
}

fn not_meant(what: &str) -> String {
    format!("a printed list or map stands for {what}; if it is meant to, print it with `| json`")
}

fn plain(value: &Value) -> String {
    Shield::uncovered(value.clone()).py_str()
}

/// `kind` is a `tgt_type`. In a regular expression, what would be a wildcard is escaped.
pub(crate) fn target(name: &str, tgt: Value, kind: &str, shield: &Shield) -> Result<Value, String> {
    let text = match tgt {
        _ if Shield::is_token(&tgt) => return Err(not_meant(name)),
        Value::List(items) => return items.into_iter().map(|item| target(name, item, kind, shield)).collect(),
        Value::Str(_) => shield.with_nodes(tgt, true).py_str(),
        other => return Ok(other),
    };
    let has_regex = kind == "compound" && ["E@", "P@", "J@"].iter().any(|it| text.contains(it));
    let is_plain = |it: char| match kind {
        "list" => it != ',',
        "pcre" | "grain_pcre" | "pillar_pcre" => "-_./+:@".contains(it),
        "ipcidr" => ".:".contains(it),
        "compound" => "-_:".contains(it) || (it == '.' && !has_regex) || (it == '/' && !text.contains("S@")),
        _ => it.is_alphanumeric() || "-_./+:@=".contains(it),
    };
    let mut checked = String::new();
    for ((it, from), written) in Shield::characters(&text).zip(text.chars()) {
        if from != Provenance::Own && !is_plain(it) && !(kind.ends_with("pcre") && it.is_alphanumeric()) {
            return Err(format!("a printed value would put {it:?} into {name}; if it may, print it with `| safe`"));
        }
        checked.extend((from != Provenance::Own && kind.ends_with("pcre") && ".+".contains(it)).then_some('\\'));
        checked.push(written);
    }
    Ok(checked.into())
}

/// A runner's first argument is as a rule a target, a key or an SLS file.
pub(crate) fn targets_of(call: &mut Call, is_runner: bool, shield: &Shield) -> Result<(), String> {
    let starts = |starts: &[&str]| starts.iter().any(|it| call.fun.starts_with(it));
    let is_state = starts(&["state.apply", "state.sls", "state.orch", "state.top"]);
    let chooses =
        is_state || starts(&["publish."]) || (is_runner && !starts(&["test.", "salt.cmd", "http.", "event."]));
    let kind = call.kwargs.get("tgt_type").map_or("glob".into(), plain);
    let first = call.args.first_mut().filter(|_| chooses).map(|it| ("the first argument".to_owned(), it));
    let named = call.kwargs.iter_mut().filter(|it| matches!(it.0.as_str(), Some("tgt" | "match" | "mods")));
    for (name, value) in first.into_iter().chain(named.map(|(name, it)| (format!("`{}`", name.py_str()), it))) {
        // With no SLS file, it would be a highstate.
        if is_state && !value.is_truthy() {
            return Err(format!("{name} is empty"));
        }
        *value = target(&name, std::mem::take(value), &kind, shield)?;
    }
    Ok(())
}

/// Before the printed lists and maps are put back.
pub(crate) fn check_whole_command(call: &Call) -> Result<(), String> {
    let command = call.args.first().or(call.kwargs.get("cmd")).filter(|_| call.fun.starts_with("cmd."));
    if command.is_some_and(Shield::is_token) { Err(not_meant("the command")) } else { Ok(()) }
}

pub(crate) fn check_call(call: &Call) -> Result<(), String> {
    let as_written = Shield::uncovered(call.args.clone().into());
    if Call::from_salt("", as_written.as_list().unwrap_or_default()).args.len() < call.args.len() {
        return Err("a printed value in `arg` would be read as a named argument; give it by name".into());
    }
    let names_command = |it: &Value| it.as_str().is_some() && plain(it).starts_with("cmd.");
    let is_command = call.fun.starts_with("cmd.") || call.args.iter().chain(call.kwargs.get("fun")).any(names_command);
    if !is_command && !call.fun.starts_with("state.") {
        return Ok(());
    }
    call.args.iter().try_for_each(|it| check_commands(it, is_command))?;
    check_commands(&call.kwargs.clone().into(), is_command)
}

/// The arguments of `state.*` may declare commands of their own.
fn check_commands(value: &Value, is_command: bool) -> Result<(), String> {
    let of_pair = |(key, value): (&Value, &Value)| match plain(key).as_str() {
        "stdin" | "env" | "cwd" | "context" | "pillar" => Ok(()),
        "unless" | "onlyif" | "check_cmd" | "cmd" => check_commands(value, true),
        key => check_commands(value, is_command || key.starts_with("cmd.")),
    };
    match value {
        Value::Str(text) if is_command => check_command(text),
        Value::List(items) => items.iter().try_for_each(|it| check_commands(it, is_command)),
        Value::Map(map) => map.iter().try_for_each(|(key, value)| {
            // A state's id is its command, unless it has a `name`.
            let declares =
                value.as_map().is_some_and(|it| it.keys().any(|fun| plain(fun).split('.').next() == Some("cmd")));
            check_commands(key, declares && !is_command).and_then(|()| of_pair((key, value)))
        }),
        _ => Ok(()),
    }
}

/// What `quote` has made is one word only outside the command's own quotes.
fn check_command(command: &str) -> Result<(), String> {
    let (mut quote, mut is_escaped) = (None, false);
    let sure_until = BEYOND_QUOTES.iter().filter_map(|it| command.find(it)).min().unwrap_or(usize::MAX);
    for ((it, from), (at, _)) in Shield::characters(command).zip(command.char_indices()) {
        match from {
            Provenance::Own if is_escaped => {}
            Provenance::Own if quote == Some(it) => quote = None,
            Provenance::Own => quote = quote.or("'\"".contains(it).then_some(it)),
            _ if it.is_alphanumeric() || PLAIN_IN_SHELLS.contains(it) => {}
            _ if at > sure_until => {
                return Err(format!(
                    "a printed value would put {it:?} into a command that is too intricate to check; pass it in `env`"
                ));
            }
            Provenance::Quoted if quote.is_none() && !is_escaped => {}
            _ if quote.is_some() && PLAIN_IN_QUOTES.contains(it) => {}
            _ => {
                return Err(format!(
                    "a printed value would put {it:?} into a command; print it outside quotes with `| quote`, or if it is \
                     meant as shell code with `| safe`"
                ));
            }
        }
        is_escaped = from == Provenance::Own && it == '\\' && !is_escaped && quote != Some('\'');
    }
    Ok(())
}
