//! Arguments without their secrets, as far as a name can tell.

use sylvite_common::function::{Registry, split_named};
use sylvite_common::job::Call;
use sylvite_common::value::{MASK, mark_credentials};
use sylvite_common::{Map, Value, config_text, map};

/// Beside the names of credentials, those that commonly hold a secret or a whole file.
const PRIVATE: [&str; 9] =
    ["pillar", "stdin", "env", "contents", "private_key", "bindpw", "community", "psk", "passcode"];

/// Those that may hold the config of a device.
const CONFIGS: [&str; 3] = ["text", "template_source", "config"];

/// The arguments as Salt lists them, named ones last.
pub(super) fn masked(registry: &Registry, call: &Call) -> Value {
    let (mut args, mut kwargs) = call.split();
    let params = registry.get(&call.fun).map(|it| (it.signature)().positional).unwrap_or_default();
    if call.fun.starts_with("cp.recv") {
        hide_files(&mut args, &call.fun);
    }
    // As in `environ.setval DB_PASSWORD …`.
    let key = args.first().or(kwargs.get("key")).filter(|_| call.fun.contains(".set")).map(Value::py_str);
    if key.is_some_and(|key| is_private(&key)) {
        args.iter_mut().skip(1).for_each(|it| *it = MASK.into());
        kwargs.iter_mut().filter(|it| it.0.py_str().starts_with("val")).for_each(|it| *it.1 = MASK.into());
    }
    let names = params.iter().map(|it| it.name).chain(std::iter::repeat(""));
    let positional = args.into_iter().zip(names).map(|(value, name)| hide(name, value));
    positional.chain((!kwargs.is_empty()).then(|| hide("", kwargs.into()))).collect()
}

fn hide_files(args: &mut [Value], fun: &str) {
    match args {
        [_, chunk, ..] if fun == "cp.recv_chunked" => *chunk = MASK.into(),
        [Value::Map(files), ..] => files.values_mut().for_each(|it| *it = MASK.into()),
        _ => {}
    }
}

/// At any depth, since a call may carry the arguments of another.
fn hide(name: &str, value: Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value,
        _ if is_private(name) => MASK.into(),
        Value::Map(map) => {
            map.into_iter().map(|(key, it)| (key.masked(), hide(&key.py_str(), it))).collect::<Map>().into()
        }
        Value::List(items) => items.into_iter().map(|it| hide("", it)).collect(),
        Value::Str(text) if CONFIGS.contains(&name) => config_text::masked(&text).into(),
        Value::Str(text) => hide_in_text(text),
        other => other.masked(),
    }
}

fn hide_in_text(text: String) -> Value {
    if let Some((name, _)) = split_named(&text).filter(|it| is_private(it.0)) {
        return format!("{name}={MASK}").into();
    }
    let is_url = text.contains("://") && !text.contains(char::is_whitespace);
    let pair = |it: &str| match it.split_once('=') {
        Some((name, _)) if is_private(name) => format!("{name}={MASK}"),
        _ => it.to_owned(),
    };
    let text = match text.split_once('?').filter(|_| is_url) {
        Some((start, query)) => format!("{start}?{}", query.split('&').map(pair).collect::<Vec<_>>().join("&")),
        None => text,
    };
    mark_credentials(map! { "" => text }).pop().map_or(Value::Null, |it| it.1.masked())
}

fn is_private(name: &str) -> bool {
    let probe = Value::from("x");
    PRIVATE.contains(&name) || mark_credentials(map! { name => probe.clone() }).values().any(|it| it.masked() != probe)
}
