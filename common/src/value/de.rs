//! Typed data from a [`Value`], with errors that a person can act on.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::Value;

/// Reads a `T`. Null passes for an empty list or map, as YAML's bare `key:` gives it, and an integer for a string.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, FromValueError> {
    T::deserialize(Reader::new(value))
}

/// Shows as `path.to.key: message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FromValueError {
    /// The keys and list indexes that lead to the fault, as [`crate::yaml::Document::line_of`] takes them.
    pub path: Vec<String>,
    pub message: String,
}

impl FromValueError {
    fn below(mut self, step: String) -> Self {
        self.path.insert(0, step);
        self
    }
}

impl fmt::Display for FromValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join(".").escape_debug())?;
        }
        f.write_str(&self.message)
    }
}

impl de::Error for FromValueError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { path: Vec::new(), message: message.to_string() }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {}, found {}", in_words(&expected.to_string()), found_in_words(found)))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("unknown value `{}`; {}", found.escape_debug(), advice(found, known)))
    }

    fn unknown_field(found: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("unknown key `{}`; {}", found.escape_debug(), advice(found, known)))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format_args!("the key `{name}` is missing"))
    }
}

/// The known name that a mistyped one most likely stands for.
pub fn nearest<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let found: String = found.chars().take(100).flat_map(char::to_lowercase).collect();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&found, &name.to_lowercase()), name));
    distances.min().filter(|(distance, _)| *distance <= (found.len() / 3).clamp(1, 4)).map(|(_, name)| name)
}

fn advice(found: &str, known: &[&str]) -> String {
    match nearest(found, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is allowed here".into(),
        None => format!("expected one of {}", known.join(", ")),
    }
}

/// Puts serde's Rust names as the author of a YAML file would.
fn in_words(expected: &str) -> &str {
    match expected {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "u128" | "usize" => "a whole number, 0 or more",
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "True or False",
        "a string" => "text",
        "a sequence" => "a list",
        "path string" => "a path",
        _ if expected.starts_with("struct ") => "a map",
        _ => expected,
    }
}

fn found_in_words(found: Unexpected<'_>) -> String {
    match found {
        Unexpected::Unit => "nothing".into(),
        Unexpected::Bool(flag) => Value::Bool(flag).py_repr(),
        Unexpected::Signed(number) => number.to_string(),
        Unexpected::Unsigned(number) => number.to_string(),
        Unexpected::Float(number) => format!("{number:?}"),
        Unexpected::Str(text) => Value::Str(text.chars().take(60).collect()).py_repr(),
        Unexpected::Seq => "a list".into(),
        Unexpected::Map => "a map".into(),
        other => other.to_string(),
    }
}

struct Reader<'a> {
    value: &'a Value,
    is_secret: bool,
}

impl<'a> Reader<'a> {
    fn new(value: &'a Value) -> Self {
        match value {
            Value::Secret(secret) => Self { is_secret: true, ..Self::new(secret.expose()) },
            _ => Self { value, is_secret: false },
        }
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = FromValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        let read = match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => match (u64::try_from(*number), i64::try_from(*number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(*number),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Str(text) => visitor.visit_str(text),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Map(map) => visitor.visit_map(Entries { rest: map.iter(), current: None }),
            Value::Secret(secret) => Reader::new(secret.expose()).deserialize_any(visitor),
        };
        // The usual message quotes the value.
        read.map_err(|error| if self.is_secret { de::Error::custom("this secret has the wrong form") } else { error })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if *self.value == Value::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.value {
            Value::Int(number) => visitor.visit_string(number.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        // Given a number, serde would pick the field at that position.
        visitor.visit_str(&self.value.py_str())
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.value {
            Value::Null => visitor.visit_seq(Items([].iter().enumerate())),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.value {
            Value::Null => visitor.visit_map(Entries { rest: Default::default(), current: None }),
            // serde would fill a struct from a list by position.
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Self::Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Self::Error> {
        match self.value {
            Value::Str(name) => visitor.visit_enum(StrDeserializer::new(name)),
            Value::Map(map) if map.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries { rest: map.iter(), current: None }))
            }
            _ => Err(de::Error::custom(format_args!("expected one of {}", names.join(", ")))),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit unit_struct tuple
        tuple_struct ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = FromValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Self::Error> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Reader::new(item)).map(Some).map_err(|error| error.below(index.to_string()))
    }
}

struct Entries<'a> {
    rest: indexmap::map::Iter<'a, Value, Value>,
    current: Option<(&'a Value, &'a Value)>,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = FromValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Self::Error> {
        self.current = self.rest.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        seed.deserialize(Reader::new(key)).map(Some).map_err(|error| error.below(key.py_str()))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Self::Error> {
        let (key, item) = self.current.take().ok_or_else(|| de::Error::custom("a value was read before its key"))?;
        seed.deserialize(Reader::new(item)).map_err(|error| error.below(key.py_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Node {
        name: String,
        port: Option<u16>,
        kind: Option<Kind>,
        below: Vec<Node>,
        extra: Value,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Kind {
        Master,
        Swarm(u32),
    }

    fn read(text: &str) -> Result<Node, String> {
        from_value(&crate::yaml::load(text).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_typed_data() {
        let node = read("{name: 7, kind: master, extra: {1: [x]}, below: [{kind: {swarm: 3}, below: ~}, ~]}").unwrap();
        assert_eq!((node.name.as_str(), node.kind), ("7", Some(Kind::Master)));
        assert_eq!(node.extra.py_repr(), "{1: ['x']}");
        assert_eq!(node.below, [Node { kind: Some(Kind::Swarm(3)), ..Node::default() }, Node::default()]);
    }

    #[test]
    fn errors_give_the_path_in_plain_words() {
        for (text, expected) in [
            ("below: [{}, {port: 70000}]", "below.1.port: expected a whole number from 0 to 65535, found 70000"),
            ("name: yes", "name: expected text, found True"),
            ("prot: 1", "prot: unknown key `prot`; did you mean `port`?"),
            ("kind: proxy", "kind: unknown value `proxy`; expected one of master, swarm"),
            ("below: [[a]]", "below.0: expected a map, found a list"),
        ] {
            assert_eq!(read(text).unwrap_err(), expected);
        }
        assert_eq!(from_value::<u16>(&Value::secret("hunter2")).unwrap_err().message, "this secret has the wrong form");
    }
}
