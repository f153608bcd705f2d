//! The Jinja expressions in a profile. A device's reply is only ever their data.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use minijinja::value::{Value as Data, ValueKind};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use sylvite_common::value::MAX_DEPTH;
use sylvite_common::{Map, Value, lock};

use crate::Pattern;

/// The most steps that one expression may take.
const FUEL: u64 = 100_000;

const PATTERNS_KEPT: usize = 256;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Chainable);
    // The step that takes the last of it fails.
    jinja.set_fuel(Some(FUEL + 1));
    jinja.add_filter("many", |value: Data| Data::from(many(&value)));
    jinja.add_filter("items", items);
    jinja.add_filter("regex", regex);
    jinja.add_filter("seconds", |value: Data| seconds(&value.to_string()).map_or(Data::UNDEFINED, Data::from));
    jinja.add_filter("age", age);
    jinja
});

pub(crate) struct Expression(minijinja::Expression<'static, 'static>);

impl Expression {
    /// Anything but text is a constant.
    pub fn parse(written: &Value) -> Result<Self, String> {
        let source = written.as_str().map_or_else(|| written.py_repr(), str::to_owned);
        JINJA.compile_expression_owned(source).map(Self).map_err(explain)
    }

    pub fn eval(&self, scope: &Data) -> Result<Data, String> {
        self.0.eval(scope).map_err(explain)
    }
}

impl std::fmt::Debug for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Expression")
    }
}

fn explain(error: Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

pub(crate) fn to_data(value: &Value) -> Data {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => i64::try_from(*number).map_or_else(|_| (*number).into(), Data::from),
        Value::Float(number) => (*number).into(),
        Value::Str(text) => text.into(),
        Value::Bytes(bytes) => Data::from_bytes(bytes.clone()),
        Value::List(items) => items.iter().map(to_data).collect(),
        Value::Map(map) => Data::from_pairs(map.iter().map(|(key, item)| (to_data(key), to_data(item)))),
        Value::Secret(_) => to_data(&value.masked()),
    }
}

pub(crate) fn from_data(data: &Data, depth: usize) -> Value {
    let each = || data.try_iter().into_iter().flatten().filter(|_| depth < MAX_DEPTH);
    match data.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => data.is_true().into(),
        ValueKind::Number if data.is_integer() => i128::try_from(data.clone()).map_or(Value::Null, Value::Int),
        ValueKind::Number => f64::try_from(data.clone()).ok().into(),
        ValueKind::Seq | ValueKind::Iterable => each().map(|item| from_data(&item, depth + 1)).collect(),
        ValueKind::Map => {
            let entry = |key: Data| {
                (from_data(&key, depth + 1), from_data(&data.get_item(&key).unwrap_or_default(), depth + 1))
            };
            each().map(entry).collect::<Map>().into()
        }
        _ => data.to_string().into(),
    }
}

/// XML cannot say that one element is a list of one, so wherever a list is wanted, one thing or nothing will do.
pub(crate) fn many(value: &Data) -> Vec<Data> {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Vec::new(),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter().into_iter().flatten().collect(),
        _ => vec![value.clone()],
    }
}

/// A map's pairs as `{key, value}`; nothing for anything else.
fn items(map: Data) -> Data {
    let keys = map.try_iter().into_iter().flatten().filter(|_| map.kind() == ValueKind::Map);
    keys.map(|key| Data::from_pairs([("value", map.get_item(&key).unwrap_or_default()), ("key", key)])).collect()
}

/// The first group of the first match, or the whole match if there is no group.
fn regex(text: Data, pattern: &str) -> Result<Data, Error> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Pattern>>> = LazyLock::new(Mutex::default);
    let failed = |why: String| Error::new(ErrorKind::InvalidOperation, why);
    let mut compiled = lock(&COMPILED);
    if compiled.len() > PATTERNS_KEPT {
        compiled.clear();
    }
    let found = match compiled.get(pattern) {
        Some(found) => found.clone(),
        None => compiled.entry(pattern.to_owned()).or_insert(Pattern::new(pattern).map_err(failed)?).clone(),
    };
    drop(compiled);
    let text = if text.is_none() { String::new() } else { text.to_string() };
    let groups = found.regex().captures(&text).map_err(|why| failed(format!("{pattern}: {why}")))?;
    Ok(groups.and_then(|it| it.get(usize::from(it.len() > 1))).map_or(Data::UNDEFINED, |found| found.as_str().into()))
}

/// The seconds since a time in RFC 3339.
fn age(time: Data) -> Data {
    let time = time.as_str().and_then(|text| text.trim().parse::<jiff::Timestamp>().ok());
    time.map_or(Data::UNDEFINED, |time| jiff::Timestamp::now().duration_since(time).as_secs().into())
}

/// A span as devices print it: `1d02h03m`, `00:01:02`, `2w3d 04:05:06`, `3 days, 4 hours`.
fn seconds(text: &str) -> Option<f64> {
    let (mut total, mut rest) = (None, text.trim());
    while let Some(start) = rest.find(|it: char| it.is_ascii_digit()) {
        rest = &rest[start..];
        let (number, after) =
            rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != '.' && it != ':').unwrap_or(rest.len()));
        let amount = number.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        let unit = match after.trim_start().chars().next().filter(|_| !number.contains(':')) {
            Some('y') => 365.0 * 86_400.0,
            Some('w') => 7.0 * 86_400.0,
            Some('d') => 86_400.0,
            Some('h') => 3600.0,
            Some('m') => 60.0,
            _ => 1.0,
        };
        (total, rest) = (Some(total.unwrap_or(0.0) + amount * unit), after);
    }
    total
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn steps() {
        at_limit(100_000, "fuel", |n| {
            let source = "not ".repeat(n - 99_999) + &either(50_000);
            Expression::parse(&source.into())?.eval(&Data::UNDEFINED)
        });
    }

    #[test]
    fn backtracks() {
        let expression = Expression::parse(&"text | regex('^(?:(?=x)x)*?y')".into()).unwrap();
        at_limit(1_000_000, "backtracking", |n| expression.eval(&minijinja::context! { text => "x".repeat(n) + "y" }));
    }

    /// Each name and each operator is a step.
    fn either(names: usize) -> String {
        if names == 1 { "a".into() } else { format!("({} or {})", either(names / 2), either(names.div_ceil(2))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_as_devices_print_them() {
        for (text, expected) in [
            ("00:01:02", Some(62.0)),
            ("1d02h03m", Some(93_780.0)),
            ("1w0d 00:00:01", Some(604_801.0)),
            ("1 day, 2 hours and 3 minutes", Some(93_780.0)),
            ("2.5", Some(2.5)),
            ("never", None),
        ] {
            assert_eq!(seconds(text), expected, "{text}");
        }
    }
}
