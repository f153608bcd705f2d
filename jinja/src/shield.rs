//! Keeps what a template prints from being read as YAML's syntax, for templates that are given a stranger's data.
//!
//! Each character that could mean something is printed as a stand-in from Unicode's private planes, and a list or a map
//! as a numbered token. Whoever parses the output can then tell the template's own text from what it was given, and
//! put the originals back inside the values.

use std::cell::RefCell;
use std::collections::HashMap;

use sylvite_common::{Map, Value};

use crate::error::{Result, fail};
use crate::object::{Object, Text};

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
    /// A filter such as `json` made it, so the author expects more than a word there.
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
                    Some(node) if all || node.is_meant => each_text(node.value.clone(), &|text| covered(text, GIVEN)),
                    _ => items.into_iter().map(|item| self.with_nodes(item, all)).collect(),
                }
            }
            Value::Map(map) => map
                .into_iter()
                .map(|(key, it)| (self.with_nodes(key, all), self.with_nodes(it, all)))
                .collect::<Map>()
                .into(),
            // Within a longer text, it is text.
            Value::Str(text) if token_in(&text).is_some() => {
                let put = |text: String, (node, token): (&Node, u32)| {
                    text.replace(&bracketed(token), &covered(&node.text, GIVEN))
                };
                nodes.iter().zip(TOKENS).fold(text, put).into()
            }
            other => other,
        }
    }

    /// Whether it stands for a list or a map that has not been put back.
    pub fn is_token(value: &Value) -> bool {
        value.as_str().and_then(token_in).is_some()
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
        let text = value.printed()?;
        match value {
            Object::Seq(..) | Object::Dict(_) => {
                self.token(Node { value: value.to_value()?, text: text.to_string(), is_meant: false })
            }
            Object::Int(_) | Object::Float(_) => Ok(text.to_string()),
            _ => Ok(self.twin(value).unwrap_or_else(|| covered(&text, GIVEN))),
        }
    }

    /// A constant of the template, or what one of its macros has printed.
    pub(crate) fn trust(&self, value: &Object) {
        if let Some(text) = value.as_str() {
            self.note(value, text.to_owned());
        }
    }

    /// Sees to it that what a filter has added to its input keeps its meaning.
    pub(crate) fn follow(
        &self,
        filter: &str,
        input: &Object,
        argument: Option<&Object>,
        output: Object,
    ) -> Result<Object> {
        let Some(text) = output.as_str() else { return Ok(output) };
        let node = |value| self.token(Node { value, text: text.to_owned(), is_meant: true });
        let twin = match filter {
            "safe" => Some(text.to_owned()),
            "quote" => Some(covered(text, QUOTED)),
            "json" | "tojson" | "yaml" | "yaml_dquote" | "yaml_squote" | "yaml_encode" => match input.to_value()? {
                Value::Str(plain) if text.get(1..text.len().saturating_sub(1)) == Some(&plain) => {
                    Some(format!("{0}{1}{0}", &text[..1], covered(&plain, GIVEN)))
                }
                Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) if filter != "yaml" => {
                    Some(text.to_owned())
                }
                value => Some(node(value)?),
            },
            "indent" | "trim" => match self.twin(input) {
                Some(twin) if input.as_str() == Some(&twin) => Some(text.to_owned()),
                Some(twin) if twin.chars().count() == 3 && token_in(&twin).is_some() => Some(twin),
                _ => None,
            },
            "join" => argument
                .and_then(|separator| self.joined(input, separator))
                .filter(|twin| Self::characters(twin).map(|it| it.0).eq(text.chars())),
            _ => None,
        };
        let Some(twin) = twin else { return Ok(output) };
        // It may be the very input, which must not come to be trusted elsewhere.
        let copy = output.alike(text);
        self.note(&copy, twin);
        Ok(copy)
    }

    fn joined(&self, items: &Object, separator: &Object) -> Option<String> {
        let Object::Seq(_, list) = items else { return None };
        let word = |item: &Object| self.twin(item).or_else(|| Some(covered(&item.text().ok()?, GIVEN)));
        Some(list.items().iter().map(word).collect::<Option<Vec<_>>>()?.join(&self.twin(separator)?))
    }

    fn twin(&self, value: &Object) -> Option<String> {
        self.known.borrow().get(&value.as_str()?.as_ptr()).map(|it| it.1.clone())
    }

    fn note(&self, value: &Object, twin: String) {
        if let Object::Str(text) | Object::Markup(text) = value {
            crate::limits::hold(twin.len());
            self.known.borrow_mut().insert(text.as_ptr(), (text.clone(), twin));
        }
    }

    fn token(&self, node: Node) -> Result<String> {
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
    char::from_u32(u32::from(stand_in) & 0xFFFF).filter(|it| u32::from(stand_in) >= GIVEN && has_meaning(*it))
}

/// Names, paths and numbers stay as they are, so that they are read as Salt reads them.
fn covered(text: &str, plane: u32) -> String {
    let is_marker = text.starts_with("__") || text.chars().all(|it| "-.".contains(it));
    let cover = |(at, it): (usize, char)| match original(it).unwrap_or(it) {
        it if TOKENS.contains(&it.into()) => char::REPLACEMENT_CHARACTER,
        it if "-_./+".contains(it) && !(is_marker && at == 0) => it,
        it if has_meaning(it) => char::from_u32(plane + u32::from(it)).unwrap_or(char::REPLACEMENT_CHARACTER),
        it => it,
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
