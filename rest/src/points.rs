//! Named values, each found in the reply to one request and written by another.

use indexmap::IndexMap;
use reqwest::Method;
use serde::Deserialize;
use sylvite_common::{Map, Value, map};
use sylvite_device::{DeviceError, Profile, Result, flag};

use crate::pointer;
use crate::profile::{Options, Request, section, within};
use crate::session::Session;
use crate::session::walk::Walk;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Point {
    read: Option<Request>,
    /// Its place in the reply.
    #[serde(default)]
    value: String,
    /// Makes a map of these places, or one for each item of a list.
    fields: Option<IndexMap<String, String>>,
    /// Null, and not an error, where the device lacks it.
    #[serde(default)]
    optional: bool,
    /// With `{value}`.
    write: Option<Request>,
    r#type: Option<Type>,
    min: Option<f64>,
    max: Option<f64>,
    #[serde(default)]
    choices: Vec<Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Text,
    Int,
    Float,
    Bool,
}

/// Null takes away a point of the profile that is extended.
fn all(profile: &Profile) -> Result<IndexMap<String, Point>> {
    let written: IndexMap<String, Option<Point>> = section("points", &profile.points)?;
    Ok(written.into_iter().filter_map(|(name, point)| Some((name, point?))).collect())
}

pub fn check(profile: &Profile, options: &Options) -> Result<()> {
    all(profile)?.iter().try_for_each(|(name, point)| within(&format!("points.{name}"), point.check(options)))
}

fn named<'p>(points: &'p IndexMap<String, Point>, name: &str) -> Result<&'p Point> {
    points.get(name).ok_or_else(|| {
        let names: Vec<&str> = points.keys().map(String::as_str).collect();
        let has = if names.is_empty() { "none".into() } else { names.join(", ") };
        DeviceError::invalid(format!("there is no point `{name}`; the profile has: {has}"))
    })
}

pub async fn read(session: &mut Session, names: &[String]) -> Result<Map> {
    let (points, vars) = (all(&session.api.context.profile)?, session.api.vars.clone());
    let readable = points.iter().filter(|(_, point)| point.read.is_some()).map(|(name, _)| name);
    let names: Vec<&String> = if names.is_empty() { readable.collect() } else { names.iter().collect() };
    if names.is_empty() {
        return Err(DeviceError::unsupported("read points: its profile has none"));
    }
    let (mut walk, mut values) = (Walk::new(session), Map::new());
    for name in names {
        let point = named(&points, name)?;
        let request = point.read.as_ref().ok_or_else(|| DeviceError::invalid(format!("{name} can only be written")))?;
        let value = match walk.request(request, &Map::new()).await {
            Err(DeviceError::Refused { .. } | DeviceError::Unsupported(_)) if point.optional => Ok(Value::Null),
            document => document.and_then(|it| point.value_in(&it, &vars)),
        };
        values.insert(name.into(), value.map_err(|error| about(error, &format!("cannot read {name}: "), ""))?);
    }
    Ok(values)
}

pub async fn write(session: &mut Session, values: &Map) -> Result<()> {
    let (points, mut writes, mut done) = (all(&session.api.context.profile)?, Vec::new(), String::new());
    for (name, value) in values {
        let (name, point) = (name.py_str(), named(&points, &name.py_str())?);
        let wrong = |why: &dyn std::fmt::Display| DeviceError::invalid(format!("cannot write {name}: {why}"));
        let request = point.write.as_ref().ok_or_else(|| wrong(&"it is read-only"))?;
        let args = map! { "value" => point.checked(value.exposed()).map_err(|why| wrong(&why))? };
        session.url(request.target()?.1, &args).map_err(|why| wrong(&why))?;
        writes.push((name, request, args));
    }
    for (name, request, args) in writes {
        let written = Walk::new(session).request(request, &args).await;
        written.map_err(|error| about(error, &format!("cannot write {name}: "), &done))?;
        done += &format!("; {name} was written");
    }
    Ok(())
}

fn about(error: DeviceError, before: &str, after: &str) -> DeviceError {
    let why = format!("{before}{error}{after}");
    if matches!(error, DeviceError::Broken(_)) { DeviceError::Broken(why) } else { DeviceError::Invalid(why) }
}

impl Point {
    fn check(&self, options: &Options) -> Result<()> {
        within("read", self.read.iter().try_for_each(|it| it.check(&options.placeholders(""))))?;
        within("write", self.write.iter().try_for_each(|it| it.check(&options.placeholders("value"))))?;
        let is_number = matches!(self.r#type, Some(Type::Int | Type::Float));
        Err(DeviceError::invalid(match &self.write {
            None if self.read.is_none() => "it needs `read` or `write`",
            None if self.r#type.is_some() || !self.choices.is_empty() => "`type` and `choices` are for `write`",
            Some(write) if write.target()?.0 == Method::GET => "a `write` cannot be a `get`, which may be repeated",
            _ if !is_number && self.min.or(self.max).is_some() => "`min` and `max` are for the types int and float",
            _ => return Ok(()),
        }))
    }

    fn value_in(&self, document: &Value, vars: &Map) -> Result<Value> {
        if !self.optional
            && !pointer::is_plural(&self.value)
            && pointer::select(document, &self.value, vars)?.is_empty()
        {
            return Err(DeviceError::invalid(format!("the reply has nothing at {}", self.value)));
        }
        let found = pointer::value(document, &self.value, vars)?;
        let Some(fields) = &self.fields else { return Ok(found) };
        let row = |item: &Value| {
            let field = |(name, place): (&String, &String)| Ok((name.into(), pointer::value(item, place, vars)?));
            fields.iter().map(field).collect::<Result<Map>>().map(Value::from)
        };
        match &found {
            Value::Null => Ok(found),
            Value::List(items) => items.iter().map(row).collect::<Result<_>>().map(Value::List),
            one => row(one),
        }
    }

    /// The value as the device is sent it.
    fn checked(&self, value: Value) -> Result<Value, String> {
        let text = value.py_str();
        if !self.choices.is_empty() {
            // On a command line, YAML has made flags of `On` and `Off`.
            let means = |it: &&Value| {
                it.py_str().eq_ignore_ascii_case(&text)
                    || value.as_bool().is_some_and(|on| flag(&it.py_str()) == Some(on))
            };
            let all = || self.choices.iter().map(Value::py_str).collect::<Vec<_>>().join(", ");
            return self.choices.iter().find(means).cloned().ok_or_else(|| format!("expected one of {}", all()));
        }
        let number = || match text.parse().ok().filter(|it: &f64| it.is_finite()) {
            None => Err("expected a number".to_owned()),
            Some(number) => match (self.min, self.max) {
                (Some(min), _) if number < min => Err(format!("the least is {min}")),
                (_, Some(max)) if number > max => Err(format!("the most is {max}")),
                _ => Ok(number),
            },
        };
        match self.r#type {
            None => Ok(value),
            Some(Type::Text) if matches!(value, Value::Str(_) | Value::Int(_)) => Ok(text.into()),
            Some(Type::Text) => Err("expected text, so put it in quotes".into()),
            Some(Type::Bool) => flag(&text).map(Value::from).ok_or("expected True or False".into()),
            Some(Type::Float) => number().map(Value::from),
            Some(Type::Int) => number().and(text.parse().map(Value::Int).map_err(|_| "expected a whole number".into())),
        }
    }
}
