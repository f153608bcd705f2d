//! Named values, each read by a command and a pattern, and written by a command.

use indexmap::IndexMap;
use serde::Deserialize;
use sylvite_common::{Map, Value, map};
use sylvite_device::{DeviceError, Pattern, Profile, Result, fill, flag};

use crate::request::word;
use crate::text::{brief, one_line, section};

pub struct Points(pub IndexMap<String, Point>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    pub read: Option<String>,
    /// Its first group is the value. Without it, the whole reply is.
    pattern: Option<Pattern>,
    /// With `{value}`.
    write: Option<String>,
    #[serde(default)]
    r#type: Type,
    /// The value is the device's number times this, plus `offset`.
    scale: Option<f64>,
    offset: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    /// What the device's words mean. Any other is read by `type`.
    #[serde(default)]
    values: Map,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[default]
    Text,
    Int,
    Float,
    Bool,
}

impl Points {
    pub fn of(profile: &Profile) -> Result<Self> {
        let points: IndexMap<String, Point> = section("points", &profile.points)?;
        for (name, point) in &points {
            point.check().map_err(|why| DeviceError::invalid(format!("points.{name}: {why}")))?;
        }
        Ok(Self(points))
    }

    pub fn get(&self, name: &str) -> Result<&Point> {
        self.0.get(name).ok_or_else(|| {
            let names: Vec<&str> = self.0.keys().map(String::as_str).collect();
            DeviceError::invalid(format!("there is no point `{name}`; the profile has: {}", names.join(", ")))
        })
    }
}

impl Point {
    fn check(&self) -> Result<()> {
        self.read.iter().chain(&self.write).try_for_each(|it| one_line(it).map(drop))?;
        let is_number = matches!(self.r#type, Type::Int | Type::Float);
        Err(DeviceError::invalid(match &self.write {
            None if self.read.is_none() => "it needs `read` or `write`",
            Some(write) if !write.contains("{value}") => "`write` needs {value}",
            _ if self.scale == Some(0.0) => "`scale` cannot be 0",
            _ if !is_number && self.scale.or(self.offset).or(self.min).or(self.max).is_some() => {
                "`scale`, `offset`, `min` and `max` are for the types int and float"
            }
            _ => return Ok(()),
        }))
    }

    pub fn value_in(&self, reply: &str) -> Result<Value, String> {
        let found = self.pattern.as_ref().map_or(Some(reply), |it| it.extract(reply));
        let text = found.ok_or_else(|| format!("its pattern is not in the reply {:?}", brief(reply)))?.trim();
        if let Some((_, meaning)) = self.values.iter().find(|(word, _)| word.py_str() == text) {
            return Ok(meaning.clone());
        }
        let (value, expected) = match self.r#type {
            Type::Text => (Some(text.into()), ""),
            Type::Bool => (flag(text).map(Value::from), "true or false"),
            Type::Int if self.scale.or(self.offset).is_none() => (text.parse().ok().map(Value::Int), "a whole number"),
            Type::Int => (text.parse::<i64>().ok().map(|it| self.scaled(it as f64)), "a whole number"),
            Type::Float => (number(text).map(|it| self.scaled(it)), "a number"),
        };
        value.ok_or_else(|| format!("{:?} is not {expected}", brief(text)))
    }

    fn scaled(&self, raw: f64) -> Value {
        let (scale, offset) = (self.scale.unwrap_or(1.0), self.offset.unwrap_or(0.0));
        let value = tidy(raw * scale + offset);
        let is_whole = self.r#type == Type::Int && scale.fract() == 0.0 && offset.fract() == 0.0;
        if is_whole { Value::Int(value as i128) } else { value.into() }
    }

    /// The command that writes the value.
    pub fn command(&self, value: &Value) -> Result<String, String> {
        let (write, value) = (self.write.as_ref().ok_or("it cannot be written")?, value.exposed());
        let text = value.py_str();
        let text = match (self.values.iter().find(|(_, meaning)| **meaning == value), self.r#type) {
            (Some((word, _)), _) => word.py_str(),
            (None, Type::Text) if !self.values.is_empty() => {
                let meanings: Vec<String> = self.values.values().map(Value::py_str).collect();
                return Err(format!("expected one of {}", meanings.join(", ")));
            }
            (None, Type::Text) => plain(&text, write)?,
            (None, Type::Bool) => u8::from(flag(&text).ok_or("expected True or False")?).to_string(),
            (None, Type::Int | Type::Float) => self.unscaled(number(&text).ok_or("expected a number")?)?,
        };
        let command = fill(write, &map! { "value" => text }, |it| Ok(it.to_owned()));
        command.and_then(|it| one_line(&it).map(str::to_owned)).map_err(|why| why.to_string())
    }

    fn unscaled(&self, value: f64) -> Result<String, String> {
        let raw = tidy((value - self.offset.unwrap_or(0.0)) / self.scale.unwrap_or(1.0));
        match (self.min, self.max) {
            (Some(min), _) if value < min => Err(format!("the least is {min}")),
            (_, Some(max)) if value > max => Err(format!("the most is {max}")),
            _ if raw.abs() >= 1e15 => Err("it is too large".into()),
            _ if self.r#type == Type::Int && raw.fract() != 0.0 => {
                Err(format!("it goes in steps of {}", self.scale.unwrap_or(1.0)))
            }
            _ => Ok(raw.to_string()),
        }
    }
}

/// Text that cannot end its place in the command: one word, or anything but a quote where it stands in quotes.
fn plain(text: &str, write: &str) -> Result<String, String> {
    match write.contains("\"{value}\"") {
        true if text.contains(['"', '\\']) => Err("it cannot hold a quote or a backslash".into()),
        true => Ok(text.to_owned()),
        false => word(text).map_err(|why| why.to_string()),
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Without the error that binary fractions add, so that 215 tenths are 21.5.
fn tidy(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}
