//! `__slot__:salt:FUNCTION(ARGUMENTS).PATH ~ TEXT`: an argument that a function gives just before the state runs.

use sylvite_common::job::Call;
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

const PREFIX: &str = "__slot__:";

/// `None` if there is no slot. Conditions fill their own, when their turn comes.
pub(super) fn fill(place: &Place, low: &Map) -> Result<Option<Map>, String> {
    let is_open = |name: &Value, value: &Value| has_slot(value) && !matches!(name.as_str(), Some("onlyif" | "unless"));
    if !low.iter().any(|(name, value)| is_open(name, value)) {
        return Ok(None);
    }
    let mut low = low.clone();
    low.iter_mut().filter(|(name, value)| is_open(name, value)).try_for_each(|(_, value)| fill_value(place, value))?;
    Ok(Some(low))
}

fn has_slot(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with(PREFIX),
        Value::List(items) => items.iter().any(has_slot),
        Value::Map(map) => map.values().any(has_slot),
        _ => false,
    }
}

fn fill_value(place: &Place, value: &mut Value) -> Result<(), String> {
    match value {
        Value::Str(text) if text.starts_with(PREFIX) => {
            *value = evaluate(place, text).map_err(|why| format!("Cannot fill the slot {text}: {why}"))?;
        }
        Value::List(items) => items.iter_mut().try_for_each(|item| fill_value(place, item))?,
        Value::Map(map) => map.values_mut().try_for_each(|item| fill_value(place, item))?,
        _ => {}
    }
    Ok(())
}

fn evaluate(place: &Place, slot: &str) -> Result<Value, String> {
    let (call, rest) = parse(slot).ok_or("it must have the form __slot__:salt:FUNCTION(ARGUMENTS)")?;
    let (path, more) = rest.split_once('~').map_or((rest, None), |(path, more)| (path, Some(unquoted(more))));
    let mut value = place.call(&call).map_err(|error| error.to_string())?.value;
    value.expose_keys();
    if let Some(path) = path.trim().strip_prefix('.') {
        value = traverse(&map! { "it" => value }, &format!("it.{path}"), ".").cloned().unwrap_or_default();
    }
    match (value, more) {
        (value, None) => Ok(value),
        (Value::Str(text), Some(more)) => Ok((text + more).into()),
        (Value::Secret(text), Some(more)) => Ok(Value::secret(text.expose().py_str() + more)),
        _ => Err("text can be added only to text".into()),
    }
}

/// The call, and what follows its closing parenthesis.
fn parse(slot: &str) -> Option<(Call, &str)> {
    let (fun, rest) = slot.strip_prefix(PREFIX)?.strip_prefix("salt:")?.split_once('(')?;
    let (mut call, mut depth, mut quote, mut start) = (Call::new(fun.trim()), 0, None, 0);
    for (at, c) in rest.char_indices() {
        match (quote, c) {
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth > 0 => depth -= 1,
            (None, ',' | ')') if depth == 0 => {
                add_argument(&mut call, rest[start..at].trim());
                start = at + 1;
                if c == ')' {
                    return Some((call, &rest[start..]));
                }
            }
            _ => {}
        }
    }
    None
}

fn add_argument(call: &mut Call, word: &str) {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    match word.split_once('=').filter(|(name, _)| is_name(name.trim())) {
        Some((name, value)) => _ = call.kwargs.insert(name.trim().into(), unquoted(value).into()),
        None if word.is_empty() => {}
        None => call.args.push(unquoted(word).into()),
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_parentheses_in_quotes_or_brackets_do_not_end_an_argument() {
        let (call, rest) = parse("__slot__:salt:test.arg(a b, 'c,)', [1, 2], k = \"v=1\").args.0 ~ /x").unwrap();
        assert_eq!(call.arg().py_repr(), "['a b', 'c,)', '[1, 2]', {'k': 'v=1', '__kwarg__': True}]");
        assert_eq!((call.fun.as_str(), rest), ("test.arg", ".args.0 ~ /x"));
        assert!(["__slot__:salt:f(a", "__slot__:other:f()", "__slot__:salt:f"].iter().all(|it| parse(it).is_none()));
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn slots() {
        Fuzz::new(["__slot__:salt:a.b(1, 'é,)', k=[2, {3}], n=\"x\").c ~ 'd'"]).text(|text| parse(text).is_some());
    }
}
