//! The data that arguments, returns, grains and events are made of.

mod bounded;
mod de;
mod merging;
mod packed;
mod path;
mod python;
mod serialize;

use std::hash::{Hash, Hasher};

pub use bounded::bounded;
pub use de::{FromValueError, from_value, nearest};
pub use merging::Strategy;
pub use packed::{PackError, Packed, pack_salt, unpack_salt};
pub use path::traverse;
pub(crate) use path::{in_map, step_into};

/// How deep lists and maps may nest in anything that is read from a file or a peer.
pub const MAX_DEPTH: usize = 100;

/// What stands in for a secret wherever it would be stored.
pub const MASK: &str = "**********";

/// One piece of data, with the kinds that Salt's Python values have on the wire.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// MessagePack carries `i64::MIN..=u64::MAX`; a wider number travels as its digits, as in Salt.
    Int(i128),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Box<Map>),
    Secret(Secret),
}

/// Keeps the order of insertion. `map.get("name")` finds a string key, also one that is a secret.
pub type Map = indexmap::IndexMap<Value, Value>;

/// A value that is masked wherever it is stored or logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Box<Value>);

impl Secret {
    pub fn expose(&self) -> &Value {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

/// Builds a [`Map`]: `map! { "id" => "web1", "up" => true }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::Map::from([$(($crate::Value::from($key), $crate::Value::from($value))),*])
    };
}

impl Value {
    pub fn secret(value: impl Into<Value>) -> Self {
        Self::Secret(Secret(Box::new(value.into())))
    }

    /// A copy with [`MASK`] in place of every secret.
    pub fn masked(&self) -> Self {
        self.map_secrets(&|_| MASK.into())
    }

    /// A copy with every secret in the clear, for the caller who asked for it.
    pub fn exposed(&self) -> Self {
        self.map_secrets(&Self::exposed)
    }

    /// Unmarks the secrets that are keys, at any depth, for code that reads keys as names.
    pub fn expose_keys(&mut self) {
        match self {
            Self::List(items) => items.iter_mut().for_each(Self::expose_keys),
            Self::Map(map) => {
                if map.keys().any(|key| matches!(key, Self::Secret(_))) {
                    **map = map.drain(..).map(|(key, item)| (key.exposed(), item)).collect();
                }
                map.values_mut().for_each(Self::expose_keys);
            }
            _ => {}
        }
    }

    fn map_secrets(&self, replace: &dyn Fn(&Self) -> Self) -> Self {
        match self {
            Self::Secret(secret) => replace(secret.expose()),
            Self::List(items) => items.iter().map(|item| item.map_secrets(replace)).collect(),
            Self::Map(map) => {
                map.iter().map(|(k, v)| (k.map_secrets(replace), v.map_secrets(replace))).collect::<Map>().into()
            }
            plain => plain.clone(),
        }
    }

    /// The item under a string key, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// Bytes, or those of a text.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { self.as_str().map(str::as_bytes) }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn into_map(self) -> Option<Map> {
        if let Self::Map(map) = self { Some(*map) } else { None }
    }

    /// Whether Python would take this for true.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Secret(secret) => secret.expose().is_truthy(),
        }
    }
}

/// Merges maps key by key, at any depth. Anything else in `over` takes the place of what is there.
pub fn merge(base: &mut Map, over: Map) {
    Strategy::Recurse.merge(base, over, false);
}

/// A pillar with the credentials under its `proxy` key marked.
pub fn mark_proxy_credentials(mut pillar: Map) -> Map {
    if let Some(Value::Map(proxy)) = pillar.get_mut("proxy") {
        **proxy = mark_credentials(std::mem::take(proxy));
    }
    pillar
}

/// Marks as secrets, at any depth, the values whose names say that they are credentials, and URLs that hold one.
pub fn mark_credentials(options: Map) -> Map {
    const WORDS: [&str; 9] =
        ["password", "passwd", "passphrase", "secret", "token", "api_key", "api-key", "authorization", "cookie"];
    fn has_login(url: &str) -> bool {
        let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        authority.and_then(|authority| authority.rsplit_once('@')).is_some_and(|(login, _)| login.contains(':'))
    }
    fn mark(name: &str, value: Value) -> Value {
        let names_a_place = ["_file", "_url", "_path"].iter().any(|end| name.ends_with(end));
        let is_credential = name == "pass" || (WORDS.iter().any(|word| name.contains(word)) && !names_a_place);
        match value {
            Value::Map(map) => mark_credentials(*map).into(),
            Value::List(items) => items.into_iter().map(|item| mark(name, item)).collect(),
            Value::Str(_) | Value::Int(_) | Value::Float(_) if is_credential => Value::secret(value),
            Value::Str(ref text) if has_login(text) => Value::secret(value),
            plain => plain,
        }
    }
    options.into_iter().map(|(name, value)| (name.clone(), mark(&name.py_str().to_lowercase(), value))).collect()
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            // By bits, so that every value equals itself and can be a key.
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Secret(a), Self::Secret(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Float(number) => number.to_bits().hash(state),
            // Exactly as `str` hashes, which lets a map be searched by `&str`.
            Self::Str(text) => text.as_str().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::List(items) => items.hash(state),
            // Equal maps may differ in order, so the entries are summed.
            Self::Map(map) => map.iter().map(hash_alone).fold(0, u64::wrapping_add).hash(state),
            Self::Secret(secret) => secret.expose().hash(state),
        }
    }
}

fn hash_alone(item: impl Hash) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}

impl indexmap::Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        if let Value::Secret(secret) = key { self.equivalent(secret.expose()) } else { key.as_str() == Some(self) }
    }
}

macro_rules! value_from {
    ($($source:ty => |$it:ident| $value:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from($it: $source) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    () => |_it| Self::Null,
    bool => |it| Self::Bool(it),
    i32 => |it| Self::Int(it.into()),
    u32 => |it| Self::Int(it.into()),
    i64 => |it| Self::Int(it.into()),
    u64 => |it| Self::Int(it.into()),
    usize => |it| Self::Int(it as i128),
    f64 => |it| Self::Float(it),
    &str => |it| Self::Str(it.to_owned()),
    &String => |it| Self::Str(it.clone()),
    String => |it| Self::Str(it),
    Map => |it| Self::Map(Box::new(it)),
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(item: Option<T>) -> Self {
        item.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_known_by_their_name_or_by_a_password_in_a_url() {
        for (name, text, is_secret) in [
            ("Password", "x", true),
            ("Cookie", "id=1", true),
            ("password_file", "/etc/x", false),
            ("http_proxy", "http://ann:p@ss@squid:3128/", true),
            ("http_proxy", "http://squid:3128/a:b@c", false),
            ("url", "ssh://ann@box:22", false),
        ] {
            let marked = mark_credentials(Map::from_iter([(name.into(), text.into())]));
            assert_eq!(matches!(marked[0], Value::Secret(_)), is_secret, "{name}: {text}");
        }
    }
}
