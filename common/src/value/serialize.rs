//! [`Value`] for serde: plain data in a text format, and a [`Packed`] in a binary one.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{MASK, Map, Packed, Value};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Packed::new(self).serialize(serializer);
        }
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Str(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => items.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
            Self::Secret(_) => serializer.serialize_str(MASK),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(AnyValue)
        } else {
            super::bounded::unpack(&Packed::deserialize(deserializer)?).map_err(de::Error::custom)
        }
    }
}

struct AnyValue;

macro_rules! visit {
    ($($method:ident($source:ty) => $make:expr),* $(,)?) => {$(
        fn $method<E: de::Error>(self, source: $source) -> Result<Value, E> {
            Ok($make(source))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(bool) => Value::Bool,
        visit_i64(i64) => Value::from,
        visit_u64(u64) => Value::from,
        visit_i128(i128) => Value::Int,
        visit_f64(f64) => Value::Float,
        visit_str(&str) => Value::from,
        visit_bytes(&[u8]) => |bytes: &[u8]| Value::Bytes(bytes.to_vec()),
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        Map::deserialize(de::value::MapAccessDeserializer::new(entries)).map(Value::from)
    }
}
