//! XML as NETCONF uses it: elements that hold either text or other elements.

mod data;
mod parse;
mod write;

use std::sync::Arc;

pub(crate) use parse::{is_in_name, parse, parse_all};
pub(crate) use write::{escape, pretty};

/// It declares every prefix that it uses, in a name or in its text, so it can be moved to another document.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Element {
    /// Without a prefix.
    pub name: String,
    /// If empty, it is written in its parent's.
    pub namespace: Arc<str>,
    /// With their prefixes, and with `xmlns:PREFIX` among them.
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn leaf(name: &str, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::new(name) }
    }

    pub fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn with_attribute(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.retain(|(it, _)| it != name);
        self.attributes.push((name.into(), value.to_string()));
        self
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Whatever its prefix.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.plain_attributes().find(|(it, _)| *it == name).map(|(_, value)| value)
    }

    /// Without their prefixes, and without the declarations of those.
    fn plain_attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        let plain = self.attributes.iter().filter(|(name, _)| !name.starts_with("xmlns:"));
        plain.map(|(name, value)| (local(name), value.as_str()))
    }

    /// Whatever its namespace, since devices leave those out.
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn child_text(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.trim())
    }

    /// The first of that name at any depth.
    pub fn find(&self, name: &str) -> Option<&Self> {
        self.children.iter().find_map(|child| if child.name == name { Some(child) } else { child.find(name) })
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// Whether both are instances of one node of a schema.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_either_open = self.namespace.is_empty() || other.namespace.is_empty();
        self.name == other.name && (is_either_open || self.namespace == other.namespace)
    }

    /// Roughly its length in bytes.
    pub fn size(&self) -> usize {
        2 * self.name.len() + self.text.len() + self.children.iter().map(Self::size).sum::<usize>()
    }
}

/// A name, or an identity, without its prefix.
pub(crate) fn local(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}
