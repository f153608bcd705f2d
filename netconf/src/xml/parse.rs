//! Reads XML within limits. No entity is expanded but XML's own five.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::sync::Arc;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Element;

/// As data, each level may be a map and a list, and that has to fit in a job's return.
const MAX_DEPTH: usize = 48;
/// Elements and attributes together.
const MAX_NODES: usize = 2_000_000;
const MAX_ATTRIBUTES: usize = 1024;
/// A namespace is written out again wherever it is used.
const MAX_NAMESPACE: usize = 256;
/// As data, a leaf's name is written again for each of its attributes.
const MAX_NAME: usize = 256;

type Result<T> = std::result::Result<T, String>;

/// A document with one root.
pub(crate) fn parse(text: &str) -> Result<Element> {
    let roots = <[Element; 1]>::try_from(parse_all(text)?);
    roots.map(|[root]| root).map_err(|roots| format!("expected one element, got {}", roots.len()))
}

/// Any number of elements side by side.
pub(crate) fn parse_all(text: &str) -> Result<Vec<Element>> {
    let text = text.trim_start_matches('\u{feff}');
    let (mut reader, mut tree) = (Reader::from_str(text), Tree::default());
    reader.config_mut().expand_empty_elements = true;
    loop {
        let start = usize::try_from(reader.buffer_position()).unwrap_or(usize::MAX);
        let step = match reader.read_event() {
            Ok(Event::Eof) => match tree.open.last() {
                None => return Ok(tree.roots),
                Some((element, _)) => Err(format!("<{}> is not closed", element.name)),
            },
            Ok(event) => tree.handle(event),
            Err(error) => Err(explain(error)),
        };
        let line = || 1 + text.bytes().take(start).filter(|it| *it == b'\n').count();
        step.map_err(|why| format!("line {}: {}", line(), why.chars().take(200).collect::<String>()))?;
    }
}

#[derive(Default)]
struct Tree {
    roots: Vec<Element>,
    /// Each with the prefixes that it declares. The default namespace has the empty prefix.
    open: Vec<(Element, Vec<String>)>,
    scope: BTreeMap<String, Vec<Arc<str>>>,
    nodes: usize,
}

impl Tree {
    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Start(start) => self.start(&start),
            Event::End(_) => self.end(),
            Event::Text(text) => self.text(&text.xml10_content()),
            Event::CData(text) => self.text(&text.xml10_content()),
            Event::GeneralRef(name) => self.text(&reference(&name)?),
            Event::DocType(_) => Err("a DOCTYPE is not allowed".into()),
            _ => Ok(()),
        }
    }

    fn start(&mut self, start: &BytesStart) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(format!("elements are nested more than {MAX_DEPTH} deep"));
        }
        let (mut attributes, mut declared) = (Vec::new(), Vec::new());
        for attribute in start.attributes() {
            let attribute = attribute.map_err(explain)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(explain)?;
            match split(attribute.key.into_inner())? {
                _ if attributes.len() + declared.len() == MAX_ATTRIBUTES => {
                    return Err(format!("an element has more than {MAX_ATTRIBUTES} attributes"));
                }
                ("", "xmlns") => declared.push(self.declare("", &value)?),
                ("xmlns", prefix) => declared.push(self.declare(prefix, &value)?),
                _ => attributes.push((attribute.key.into_inner().to_owned(), value.into_owned())),
            }
        }
        for (name, _) in &attributes {
            self.namespace(split(name)?.0)?;
        }
        let (prefix, name) = split(start.name().into_inner())?;
        let element = Element { namespace: self.namespace(prefix)?, attributes, ..Element::new(name) };
        self.open.push((element, declared));
        Ok(())
    }

    fn declare(&mut self, prefix: &str, namespace: &str) -> Result<String> {
        if namespace.len() > MAX_NAMESPACE {
            return Err(format!("a namespace is longer than {MAX_NAMESPACE} bytes"));
        }
        self.scope.entry(prefix.into()).or_default().push(namespace.into());
        Ok(prefix.into())
    }

    fn namespace(&self, prefix: &str) -> Result<Arc<str>> {
        match self.scope.get(prefix).and_then(|all| all.last()) {
            Some(namespace) => Ok(namespace.clone()),
            None if matches!(prefix, "" | "xml") => Ok(Arc::default()),
            None => Err(format!("the prefix `{prefix}` is not declared")),
        }
    }

    fn text(&mut self, text: &str) -> Result<()> {
        match self.open.last_mut() {
            Some((element, _)) => element.text += text,
            None if text.trim().is_empty() => {}
            None => return Err("there is text outside any element".into()),
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let (mut element, declared) = self.open.pop().ok_or("an element is closed that was not opened")?;
        // Only a schema could tell a blank value from an empty container, but one that is laid out has a line break.
        if element.text.trim().is_empty() && (!element.is_leaf() || element.text.contains('\n')) {
            element.text = String::new();
        }
        let used = self.declarations_for(&element);
        element.attributes.extend(used);
        self.nodes += 1 + element.attributes.len();
        if self.nodes > MAX_NODES {
            return Err(format!("there are more than {MAX_NODES} elements and attributes"));
        }
        declared.iter().for_each(|prefix| _ = self.scope.get_mut(prefix).and_then(Vec::pop));
        self.open.last_mut().map_or(&mut self.roots, |(parent, _)| &mut parent.children).push(element);
        Ok(())
    }

    /// Identities and paths use prefixes in text, where only a schema could tell them from other words.
    fn declarations_for(&self, element: &Element) -> Vec<(String, String)> {
        let texts = element.attributes.iter().flat_map(|(name, value)| [name, value]).chain([&element.text]);
        let before_colons = texts.flat_map(|text| text.rsplit(':').skip(1));
        let words = before_colons.filter_map(|text| text.rsplit(|it| !is_in_name(it)).next());
        let bound =
            words.filter(|word| !word.is_empty()).filter_map(|word| Some((word, self.scope.get(word)?.last()?)));
        let mut used = BTreeSet::new();
        used.extend(bound);
        used.into_iter().map(|(prefix, namespace)| (format!("xmlns:{prefix}"), namespace.to_string())).collect()
    }
}

fn reference(name: &BytesRef) -> Result<String> {
    match name.resolve_char_ref().map_err(explain)? {
        Some(character) => Ok(character.into()),
        None => resolve_predefined_entity(name).map(str::to_owned).ok_or(format!("&{}; is not expanded", &**name)),
    }
}

/// The prefix, which may be empty, and the local name.
fn split(name: &str) -> Result<(&str, &str)> {
    if name.len() > MAX_NAME {
        return Err(format!("a name is longer than {MAX_NAME} bytes"));
    }
    let (prefix, local) = name.split_once(':').unwrap_or(("", name));
    let is_name = !local.is_empty() && prefix.chars().chain(local.chars()).all(is_in_name);
    if is_name { Ok((prefix, local)) } else { Err(format!("{name:?} is not a name")) }
}

pub(crate) fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '-' | '_' | '.')
}

/// quick-xml keeps the particulars in an error's sources.
fn explain(error: impl Error) -> String {
    let chain = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn elements_and_attributes() {
        at_limit(2_000_000, "more than 2000000 elements", |n| {
            let mut tree = Tree { nodes: n - 2, ..Tree::default() };
            tree.handle(Reader::from_str("<a b=''>").read_event().unwrap()).and_then(|()| tree.end())
        });
        at_limit(256, "longer than 256 bytes", |n| parse(&format!("<{}/>", "x".repeat(n))));
    }
}
