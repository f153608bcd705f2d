//! Keeps what a template prints from being read as YAML's syntax, for templates that are given a stranger's data.
//!
//! Each character that could mean something is printed as a stand-in from Unicode's private planes, and a list or a map
//! as a numbered token. Whoever parses the output can then tell the template's own text from what it was given, and
//! put the originals back inside the values.

use std::cell::RefCell;
use std::collections::HashMap;

use sylvite_common::{Map, Value};

use crate::error::{Result, fail};
use crate::object::{Dict, Object, Seq, Text};

/// Each is added to a character for its stand-in.
const GIVEN: u32 = 0xF_0000;
const QUOTED: u32 = 0x10_0000;
const TOKENS: std::ops::Range<u32> = 0x10_8000..0x10_F000;

#[derive(Default)]
pub struct Shield {
    /// What to print for texts that the template has made itself, by their address: an equal text may be a stranger's.
    known: RefCell<HashMap<*const u8, (Text, String)>>,
    nodes: RefCell<Vec<Node>>,
}

#[derive(Clone)]
struct Node {
    value: Value,
    text: String,
    /// The template has filled it, or a filter such as `json` has printed it, so the author expects more than a word there.
    is_meant: bool,
}

/// Where a character of a parsed value has come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    /// The template, or it is one that means nothing anywhere.
    Own,
    Given,
    /// The filter `quote`, which makes one word for a shell.
    Quoted,
}

impl Shield {
    /// Puts back the lists and maps: all of them, or only those that a filter such as `json` has printed.
    pub fn with_nodes(&self, value: Value, all: bool) -> Value {
        let nodes = self.nodes.borrow();
        let node = |text: &str| nodes.get(token_in(text).filter(|_| text.chars().count() == 1)?);
        match value {
            Value::List(items) => {
                match items.first().and_then(Value::as_str).and_then(node).filter(|_| items.len() == 1) {
                    Some(node) if all || node.is_meant => node.value.clone(),
                    _ => items.into_iter().map(|item| self.with_nodes(item, all)).collect(),
                }
            }
            Value::Map(map) => map
                .into_iter()
                .map(|(key, it)| (self.with_nodes(key, all), self.with_nodes(it, all)))
                .collect::<Map>()
                .into(),
            Value::Str(text) if all => self.spelled_out(text).into(),
            other => other,
        }
    }

    /// Within a longer text, a list or a map is text.
    fn spelled_out(&self, text: String) -> String {
        if token_in(&text).is_none() {
            return text;
        }
        let put =
            |text: String, (node, token): (&Node, u32)| text.replace(&bracketed(token), &covered(&node.text, GIVEN));
        self.nodes.borrow().iter().zip(TOKENS).fold(text, put)
    }

    /// Whether it is a list or a map that has not been put back.
    pub fn is_token(value: &Value) -> bool {
        matches!(value.as_list(), Some([Value::Str(text)]) if text.chars().count() == 1 && token_in(text).is_some())
    }

    /// With quotes around each token that stands outside a string, since JSON has no bare words.
    pub fn for_json(text: &str) -> String {
        let (mut out, mut is_quoted, mut is_escaped) = (String::new(), false, false);
        for it in text.chars() {
            if TOKENS.contains(&it.into()) && !is_quoted {
                out.extend(['"', it, '"'])
            } else {
                out.push(it)
            }
            is_quoted ^= it == '"' && !is_escaped;
            is_escaped = it == '\\' && !is_escaped;
        }
        out
    }

    pub fn characters(text: &str) -> impl Iterator<Item = (char, Provenance)> {
        text.chars().map(|it| match original(it) {
            Some(original) => (original, if u32::from(it) < QUOTED { Provenance::Given } else { Provenance::Quoted }),
            None => (it, Provenance::Own),
        })
    }

    pub fn uncovered(value: Value) -> Value {
        each_text(value, &|text| Self::characters(text).map(|it| it.0).collect())
    }

    pub(crate) fn print(&self, value: &Object) -> Result<String> {
        match value {
            Object::Seq(..) | Object::Dict(_) => self.token(value, &value.printed()?, self.is_own(value)),
            _ => self.word(value),
        }
    }

    /// The value of what the template has written or printed. It is plain text to filters and functions.
    pub(crate) fn adopt(&self, printed: &Object) -> Object {
        let Some(twin) = printed.as_str() else { return printed.clone() };
        let plain: String = Self::characters(&self.spelled_out(twin.to_owned())).map(|it| it.0).collect();
        self.noted(printed.alike(&plain), twin.to_owned())
    }

    /// The same for data that has been read from what it printed.
    pub(crate) fn adopt_data(&self, read: &Object) -> Result<Object> {
        Ok(self.adopt_value(&self.with_nodes(read.to_value()?, true)))
    }

    fn adopt_value(&self, value: &Value) -> Object {
        match value {
            Value::List(items) => Seq::List.of(items.iter().map(|item| self.adopt_value(item))),
            Value::Map(map) => Object::Dict(Dict::new(
                map.iter().map(|(key, it)| (self.adopt_value(key), self.adopt_value(it))).collect(),
                true,
            )),
            other => self.adopt(&Object::from_value(other, true)),
        }
    }

    /// Texts that have been put together keep what each was.
    pub(crate) fn joined(&self, parts: &[Object], separator: &str, whole: Object) -> Result<Object> {
        let twin = parts.iter().map(|part| self.word(part)).collect::<Result<Vec<_>>>()?.join(separator);
        let is_same = whole.as_str().is_some_and(|text| self.adopt(&twin.as_str().into()).as_str() == Some(text));
        Ok(if is_same { self.noted(whole, twin) } else { whole })
    }

    /// Runs a filter, and sees to it that what it adds to its input keeps its meaning.
    pub(crate) fn filter(
        &self,
        name: &str,
        input: &Object,
        first: Option<&Object>,
        run: impl Fn(Object) -> Result<Object>,
    ) -> Result<Object> {
        let output = run(input.clone())?;
        let Some(text) = output.as_str() else { return Ok(output) };
        let twin = match (name, input) {
            ("safe", _) => text.to_owned(),
            ("quote", _) => covered(text, QUOTED),
            ("json" | "tojson" | "yaml_encode", Object::None | Object::Bool(_) | Object::Int(_) | Object::Float(_)) => {
                text.to_owned()
            }
            ("yaml_dquote" | "yaml_squote", _) => self.serialized(&input.text().map(Object::Str)?, text)?,
            ("json" | "tojson" | "yaml" | "yaml_encode", _) => self.serialized(input, text)?,
            ("indent" | "trim", _) if self.twin(input).is_some() => run(self.word(input)?.into())?.text()?.to_string(),
            ("join", Object::Seq(_, list)) => {
                let (parts, separator) = (list.items().clone(), first.map(|it| self.word(it)).transpose()?);
                return self.joined(&parts, &separator.unwrap_or_default(), output);
            }
            _ => return Ok(output),
        };
        Ok(self.noted(output, twin))
    }

    /// A plain text stays one between its quotes, so that it can be a key.
    fn serialized(&self, input: &Object, text: &str) -> Result<String> {
        match input.as_str().filter(|plain| text.get(1..text.len().saturating_sub(1)) == Some(plain)) {
            Some(_) => Ok(format!("{0}{1}{0}", &text[..1], self.inner(input))),
            None => self.token(input, text, true),
        }
    }

    fn word(&self, value: &Object) -> Result<String> {
        self.twin(value).map_or_else(|| Ok(covered(&value.printed()?, GIVEN)), Ok)
    }

    /// A text as it is within a list or a map, where no token can stand.
    fn inner(&self, text: &Object) -> String {
        self.twin(text).map_or_else(|| covered(text.as_str().unwrap_or_default(), GIVEN), |twin| self.spelled_out(twin))
    }

    fn data(&self, value: &Object) -> Result<Value> {
        Ok(match value {
            Object::Str(_) | Object::Markup(_) => self.inner(value).into(),
            Object::Seq(_, list) => Value::List(list.items().iter().map(|it| self.data(it)).collect::<Result<_>>()?),
            Object::Dict(dict) => dict
                .entries()
                .iter()
                .map(|(key, it)| Ok((self.data(key)?, self.data(it)?)))
                .collect::<Result<Map>>()?
                .into(),
            other => other.to_value()?,
        })
    }

    /// Whether it is a list or a map that the template has filled itself.
    fn is_own(&self, value: &Object) -> bool {
        match value {
            Object::Seq(_, list) => list.items().iter().any(|it| self.twin(it).is_some()),
            Object::Dict(dict) => dict.entries().keys().all(|key| self.twin(key).is_some()),
            _ => false,
        }
    }

    fn twin(&self, value: &Object) -> Option<String> {
        self.known.borrow().get(&value.as_str()?.as_ptr()).map(|it| it.1.clone())
    }

    /// A copy, since a filter may give back its very input, which must not come to be trusted elsewhere.
    fn noted(&self, value: Object, twin: String) -> Object {
        let copy = value.alike(value.as_str().unwrap_or_default());
        if let Object::Str(text) | Object::Markup(text) = &copy {
            crate::limits::hold(twin.len());
            self.known.borrow_mut().insert(text.as_ptr(), (text.clone(), twin));
        }
        copy
    }

    fn token(&self, value: &Object, text: &str, is_meant: bool) -> Result<String> {
        // It refuses what nests too deeply or holds itself.
        value.to_value()?;
        let node = Node { value: self.data(value)?, text: text.to_owned(), is_meant };
        let mut nodes = self.nodes.borrow_mut();
        let Some(token) = TOKENS.clone().nth(nodes.len()) else {
            fail!("it prints more than {} lists and maps", TOKENS.len())
        };
        crate::limits::hold(node.text.len());
        nodes.push(node);
        Ok(bracketed(token))
    }
}

/// YAML reads it as a list of one where a value can stand, and as text within quotes.
fn bracketed(token: u32) -> String {
    ['[', char::from_u32(token).unwrap_or_default(), ']'].iter().collect()
}

fn token_in(text: &str) -> Option<usize> {
    text.chars().map(u32::from).find(|it| TOKENS.contains(it)).map(|it| (it - TOKENS.start) as usize)
}

fn has_meaning(it: char) -> bool {
    (it <= '\u{a0}' && !it.is_ascii_alphanumeric())
        || matches!(it, '\u{2028}' | '\u{2029}' | '\u{feff}')
        || it.is_whitespace()
}

fn original(stand_in: char) -> Option<char> {
    let is_covered = |it: &char| u32::from(stand_in) >= GIVEN && (it.is_ascii() || has_meaning(*it));
    char::from_u32(u32::from(stand_in) & 0xFFFF).filter(is_covered)
}

/// Words and numbers stay as they are, so that they are read as Salt reads them. A stand-in that was in the text
/// already is nobody's, and must not turn into a character that a filter such as `quote` has never seen.
fn covered(text: &str, plane: u32) -> String {
    if text.parse::<f64>().is_ok() {
        return text.to_owned();
    }
    let is_marker = text.starts_with("__") || text.chars().all(|it| it == '-') || ["and", "not", "or"].contains(&text);
    let cover = |(at, it): (usize, char)| match it {
        _ if TOKENS.contains(&it.into()) || original(it).is_some() => char::REPLACEMENT_CHARACTER,
        _ if (is_marker && at == 0) || (has_meaning(it) && !"-_".contains(it)) => {
            char::from_u32(plane + u32::from(it)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        _ => it,
    };
    text.chars().enumerate().map(cover).collect()
}

fn each_text(value: Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => change(&text).into(),
        Value::List(items) => items.into_iter().map(|item| each_text(item, change)).collect(),
        Value::Map(map) => {
            map.into_iter().map(|(key, it)| (each_text(key, change), each_text(it, change))).collect::<Map>().into()
        }
        Value::Secret(secret) => Value::secret(each_text(secret.expose().clone(), change)),
        other => other,
    }
}
