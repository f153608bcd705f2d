//! Python's values. Lists and dicts are shared by all who hold them, and can change.

mod arithmetic;
mod compare;
mod containers;
mod convert;
mod format;
mod missing;
mod print;
mod spec;

use std::rc::Rc;

pub use containers::{Dict, Entries, Held, List, Text};
pub use convert::KeyOrder;
pub use format::format_method;
pub use missing::{Missing, What, did_you_mean};
pub use print::{double_quoted, escape_html};

use crate::error::{Result, fail};
use crate::eval::Thing;
use crate::limits;

#[derive(Clone, Default)]
pub enum Object {
    Undefined(Rc<Missing>),
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    /// Text that is marked as safe in HTML, as what `json` and `yaml` give is.
    Markup(Text),
    Bytes(Held<[u8]>),
    Seq(Seq, Rc<List>),
    Dict(Rc<Dict>),
    Namespace(Rc<Dict>),
    Thing(Rc<Thing>),
}

/// The kinds of collection that are kept as a row of items. Only a list changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seq {
    List,
    Tuple,
    Set,
    Keys,
    Values,
    Items,
    Range,
    /// What `map` and `select` give, which is true even when it is empty.
    Generator,
}

impl Seq {
    pub fn of(self, items: impl IntoIterator<Item = impl Into<Object>>) -> Object {
        Object::Seq(self, Rc::new(List::new(items.into_iter().map(Into::into).collect())))
    }
}

/// Python's `str.isspace`.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

impl Object {
    /// The name that Python has for its type.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "Undefined",
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) | Self::Markup(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Seq(Seq::List, _) => "list",
            Self::Seq(Seq::Tuple, _) => "tuple",
            Self::Seq(Seq::Set, _) => "set",
            Self::Seq(Seq::Keys, _) => "dict_keys",
            Self::Seq(Seq::Values, _) => "dict_values",
            Self::Seq(Seq::Items, _) => "dict_items",
            Self::Seq(Seq::Range, _) => "range",
            Self::Seq(Seq::Generator, _) => "generator",
            Self::Dict(_) => "dict",
            Self::Namespace(_) => "namespace",
            Self::Thing(thing) => thing.kind(),
        }
    }

    /// The error for a value of the wrong kind. An undefined one says what is missing.
    pub fn unfit<T>(&self, expected: &str) -> Result<T> {
        self.defined()?;
        fail!("expected {expected}, found {}", self.kind())
    }

    pub fn defined(&self) -> Result<&Self> {
        if let Self::Undefined(missing) = self { Err(missing.message().into()) } else { Ok(self) }
    }

    /// As `defined`, but lets pass the undefined value that stands for nothing.
    fn usable(&self) -> Result<&Self> {
        if matches!(self, Self::Undefined(missing) if missing.is_quiet) { Ok(self) } else { self.defined() }
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_))
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) | Self::Markup(text) = self { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { self.as_int().map(|it| it as f64) }
    }

    pub fn as_list(&self) -> Option<&Rc<List>> {
        if let Self::Seq(Seq::List, list) = self { Some(list) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Rc<Dict>> {
        if let Self::Dict(dict) = self { Some(dict) } else { None }
    }

    pub fn str(&self) -> Result<&str> {
        self.as_str().map_or_else(|| self.unfit("a string"), Ok)
    }

    /// Bytes, or those of a string.
    pub fn bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { self.str().map(str::as_bytes) }
    }

    pub fn int(&self) -> Result<i128> {
        self.as_int().map_or_else(|| self.unfit("a whole number"), Ok)
    }

    pub fn float(&self) -> Result<f64> {
        self.as_float().map_or_else(|| self.unfit("a number"), Ok)
    }

    pub fn list(&self) -> Result<&Rc<List>> {
        self.as_list().map_or_else(|| self.unfit("a list"), Ok)
    }

    pub fn dict(&self) -> Result<&Rc<Dict>> {
        self.as_dict().map_or_else(|| self.unfit("a dict"), Ok)
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(match self.usable()? {
            Self::Undefined(_) | Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::Seq(Seq::Generator, _) | Self::Namespace(_) | Self::Thing(_) => true,
            Self::Bytes(_) | Self::Seq(..) | Self::Dict(_) => self.length()? > 0,
        })
    }

    pub fn length(&self) -> Result<usize> {
        match self.usable()? {
            Self::Undefined(_) => Ok(0),
            Self::Str(text) | Self::Markup(text) => Ok(text.chars().count()),
            Self::Bytes(bytes) => Ok(bytes.len()),
            Self::Seq(_, list) => Ok(list.items().len()),
            Self::Dict(dict) => Ok(dict.entries().len()),
            _ => self.unfit("something with a length"),
        }
    }

    pub fn is_iterable(&self) -> bool {
        matches!(self, Self::Str(_) | Self::Markup(_) | Self::Bytes(_) | Self::Seq(..) | Self::Dict(_))
    }

    /// What a loop over it would see.
    pub fn items(&self) -> Result<Vec<Self>> {
        if !self.is_iterable() && !self.usable()?.is_undefined() {
            return self.unfit("something to loop over");
        }
        let length = self.length()?;
        limits::fits(length.saturating_mul(size_of::<Self>()))?;
        limits::spend(length / 4)?;
        Ok(match self {
            Self::Str(text) | Self::Markup(text) => text.chars().map(Self::from).collect(),
            Self::Bytes(bytes) => bytes.iter().map(|byte| Self::Int(i128::from(*byte))).collect(),
            Self::Seq(_, list) => list.items().clone(),
            Self::Dict(dict) => dict.entries().keys().cloned().collect(),
            _ => Vec::new(),
        })
    }

    /// Its items, which must be so many.
    pub fn unpack(&self, count: usize) -> Result<Vec<Self>> {
        let items = self.items()?;
        if items.len() != count {
            fail!("expected {count} values to unpack, found {}", items.len());
        }
        Ok(items)
    }

    /// The steps that reading all of a text counts as.
    pub fn cost(&self) -> usize {
        self.bytes_held() / 32
    }

    fn bytes_held(&self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { self.as_str().map_or(0, str::len) }
    }

    /// Other text, marked safe if this is.
    pub fn alike(&self, text: &str) -> Self {
        if matches!(self, Self::Markup(_)) { Self::Markup(text.into()) } else { text.into() }
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Seq::Tuple.of([first.into(), second.into()])
    }
}

macro_rules! object_from {
    ($($source:ty => |$it:ident| $object:expr),* $(,)?) => {$(
        impl From<$source> for Object {
            fn from($it: $source) -> Self {
                $object
            }
        }
    )*};
}

object_from! {
    () => |_it| Self::None,
    bool => |it| Self::Bool(it),
    i128 => |it| Self::Int(it),
    usize => |it| Self::Int(it as i128),
    f64 => |it| Self::Float(it),
    char => |it| Self::from(&*it.encode_utf8(&mut [0; 4])),
    &str => |it| Self::Str(it.into()),
    String => |it| Self::Str(it.as_str().into()),
    Text => |it| Self::Str(it),
    &[u8] => |it| Self::Bytes(it.into()),
    &Object => |it| it.clone(),
    Entries => |it| Self::Dict(Dict::new(it, false)),
    Thing => |it| Self::Thing(Rc::new(it)),
}

impl<T: Into<Object>> From<Vec<T>> for Object {
    fn from(items: Vec<T>) -> Self {
        Seq::List.of(items)
    }
}

impl<T: Into<Object>> From<Option<T>> for Object {
    fn from(item: Option<T>) -> Self {
        item.map_or(Self::None, Into::into)
    }
}
