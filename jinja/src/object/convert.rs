//! Between objects and the values of the rest of Sylvite.

use sylvite_common::{Map, Value};

use super::{Dict, Object, Seq};
use crate::error::Result;
use crate::limits::{deeper, fits, spend};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyOrder {
    Kept,
    /// As Salt's YAML dumper has them: sorted, unless the dict is an ordered one.
    Yaml,
}

impl Object {
    /// A secret reads as its content.
    pub fn from_value(value: &Value, is_ordered: bool) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(bytes) => bytes[..].into(),
            Value::List(items) => Seq::List.of(items.iter().map(|item| Self::from_value(item, is_ordered))),
            Value::Map(map) => Self::from_map(map, is_ordered),
            Value::Secret(secret) => Self::from_value(secret.expose(), is_ordered),
        }
    }

    pub fn from_map(map: &Map, is_ordered: bool) -> Self {
        let entries = map.iter().map(|(key, item)| (Self::key_from(key), Self::from_value(item, is_ordered)));
        Self::Dict(Dict::new(entries.collect(), is_ordered))
    }

    /// No key may be something that can change.
    fn key_from(key: &Value) -> Self {
        match key {
            Value::List(items) => Seq::Tuple.of(items.iter().map(Self::key_from)),
            Value::Map(_) => key.exposed().py_repr().into(),
            Value::Secret(secret) => Self::key_from(secret.expose()),
            _ => Self::from_value(key, false),
        }
    }

    pub fn to_value(&self) -> Result<Value> {
        self.to_value_in(KeyOrder::Kept)
    }

    pub fn to_value_in(&self, order: KeyOrder) -> Result<Value> {
        let mut bytes = 0;
        self.convert(order, 0, &mut bytes).and_then(|value| spend(bytes / 64).map(|()| value))
    }

    fn convert(&self, order: KeyOrder, depth: usize, bytes: &mut usize) -> Result<Value> {
        *bytes += size_of::<Value>() + 4 * depth + self.bytes_held();
        fits(*bytes)?;
        let mut inner = |item: &Self| item.convert(order, deeper(depth)?, bytes);
        Ok(match self {
            Self::None => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Str(text) | Self::Markup(text) => Value::from(&**text),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Self::Seq(_, list) => Value::List(list.items().iter().map(inner).collect::<Result<_>>()?),
            Self::Dict(dict) => {
                let map: Map = dict.entries().iter().map(|(k, v)| Ok((inner(k)?, inner(v)?))).collect::<Result<_>>()?;
                if order == KeyOrder::Yaml && !dict.is_ordered { sorted(map) } else { map }.into()
            }
            Self::Undefined(_) | Self::Namespace(_) | Self::Thing(_) => return self.unfit("plain data"),
        })
    }

    /// Python's `copy.deepcopy`.
    pub fn deep_copy(&self) -> Result<Self> {
        self.copy_at(0)
    }

    fn copy_at(&self, depth: usize) -> Result<Self> {
        let inner = |item: &Self| item.copy_at(deeper(depth)?);
        Ok(match self {
            Self::Seq(kind, list) => kind.of(list.items().iter().map(inner).collect::<Result<Vec<_>>>()?),
            Self::Dict(dict) => {
                let entries =
                    dict.entries().iter().map(|(key, it)| Ok((key.clone(), inner(it)?))).collect::<Result<_>>();
                Self::Dict(Dict::new(entries?, dict.is_ordered))
            }
            _ => self.clone(),
        })
    }
}

fn sorted(mut map: Map) -> Map {
    let keys =
        Value::py_sorted(&map).map(|entries| entries.into_iter().map(|(key, _)| key.clone()).collect::<Vec<_>>());
    match keys {
        Some(keys) => keys.iter().filter_map(|key| map.swap_remove_entry(key)).collect(),
        None => map,
    }
}
