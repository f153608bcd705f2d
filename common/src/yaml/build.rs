//! Builds a [`Document`] from the parser's events.

use std::collections::HashMap;

use indexmap::IndexMap;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::{Budget, Document, Lines, YamlError, scalar};
use crate::value::MAX_DEPTH;
use crate::{Map, Value};

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    copied_bytes: usize,
    max_copied_bytes: usize,
    /// The line and column at which the text ends, if it ends in the middle of a line.
    open_end: Option<(usize, usize)>,
}

type Entries = IndexMap<Value, Document>;

pub(super) fn document(text: &str, budget: &mut Budget) -> Result<Document, YamlError> {
    let last_line = text.rsplit('\n').next().filter(|line| !line.trim().is_empty());
    let open_end = last_line.map(|line| (text.lines().count(), line.chars().count()));
    let (parser, max_copied_bytes) = (Parser::new_from_str(text), budget.copied_bytes);
    let mut builder = Builder { parser, anchors: HashMap::new(), copied_bytes: 0, max_copied_bytes, open_end };
    let document = builder.document();
    budget.spend(text.len(), builder.copied_bytes);
    document
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Document, YamlError> {
        let mut found = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(found.unwrap_or_else(|| leaf(Value::Null, 1))),
                (Event::DocumentStart(_), at) if found.is_some() => {
                    return Err(error(at, "a second document starts here, and only one is allowed"));
                }
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, at) => found = Some(self.node(event, at, 0)?),
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Marker), YamlError> {
        match self.parser.next_event() {
            // The parser ends such a block with a newline that the text does not have.
            Some(Ok((
                Event::Scalar(text, style @ (ScalarStyle::Literal | ScalarStyle::Folded), anchor, tag),
                span,
            ))) if self.open_end == Some((span.end.line(), span.end.col())) => {
                let text = text.strip_suffix('\n').unwrap_or(&text).to_owned();
                Ok((Event::Scalar(text.into(), style, anchor, tag), span.start))
            }
            Some(Ok((event, span))) => Ok((event, span.start)),
            Some(Err(cause)) => Err(error(*cause.marker(), cause.info())),
            None => Ok((Event::StreamEnd, Marker::default())),
        }
    }

    /// `depth` counts the lists and maps around this node.
    fn node(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<Document, YamlError> {
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let value = resolve(&text, style, tag.as_deref()).map_err(|why| error(at, why))?;
                (leaf(value, at.line()), anchor)
            }
            Event::Alias(anchor) => (leaf(self.alias(anchor, at, depth)?, at.line()), 0),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Event::SequenceStart(anchor, tag) => {
                check_tag(tag.as_deref(), &["seq", "omap", "pairs"], "a list").map_err(|why| error(at, why))?;
                (self.list(at, depth + 1)?, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                check_tag(tag.as_deref(), &["map", "omap"], "a map").map_err(|why| error(at, why))?;
                (self.map(at, depth + 1)?, anchor)
            }
            _ => return Err(error(at, "expected a value")),
        };
        if anchor != 0 {
            self.charge(measure(&node.value).0, at)?;
            self.anchors.insert(anchor, node.value.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Marker, depth: usize) -> Result<Value, YamlError> {
        let value =
            self.anchors.get(&anchor).ok_or_else(|| error(at, "this alias is inside the value that it names"))?;
        let (bytes, height) = measure(value);
        if depth + height > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let copy = value.clone();
        self.charge(bytes, at).map(|()| copy)
    }

    fn charge(&mut self, bytes: usize, at: Marker) -> Result<(), YamlError> {
        self.copied_bytes += bytes;
        if self.copied_bytes > self.max_copied_bytes {
            return Err(error(at, format!("aliases expand to more than {} MiB", self.max_copied_bytes >> 20)));
        }
        Ok(())
    }

    fn list(&mut self, start: Marker, depth: usize) -> Result<Document, YamlError> {
        let (mut items, mut below) = (Vec::new(), Vec::new());
        loop {
            let (event, at) = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(Document { value: Value::List(items), lines: Lines { line: start.line(), below } });
            }
            let item = self.node(event, at, depth)?;
            items.push(item.value);
            below.push(item.lines);
        }
    }

    fn map(&mut self, start: Marker, depth: usize) -> Result<Document, YamlError> {
        let (mut own, mut merged) = (Entries::new(), Entries::new());
        loop {
            let (event, at) = self.next()?;
            if event == Event::MappingEnd {
                break;
            }
            let merges = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let key = self.node(event, at, depth)?.value;
            check_key(&key, &own).map_err(|why| error(at, why))?;
            let (event, value_at) = self.next()?;
            let mut item = self.node(event, value_at, depth)?;
            item.lines.line = at.line();
            if merges {
                merge(&mut merged, item.value, at)?;
            } else {
                own.insert(key, item);
            }
        }
        let inherited: Vec<_> = merged.into_iter().filter(|(key, _)| !own.contains_key(key)).collect();
        let (map, below): (Map, _) =
            inherited.into_iter().chain(own).map(|(key, item)| ((key, item.value), item.lines)).unzip();
        Ok(Document { value: map.into(), lines: Lines { line: start.line(), below } })
    }
}

fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    match tag {
        Some(tag) if !is_bare(tag) => scalar::resolve_tagged(&standard_name(tag)?, text),
        Some(_) if text.is_empty() => Ok(text.into()),
        None if style != ScalarStyle::Plain => Ok(text.into()),
        _ => Ok(scalar::resolve_plain(text)),
    }
}

/// Whether the tag is a lone `!`, which names no type.
fn is_bare(tag: &Tag) -> bool {
    matches!((tag.handle.as_str(), tag.suffix.as_str()), ("", "!") | ("!", ""))
}

fn standard_name(tag: &Tag) -> Result<String, String> {
    let full = format!("{}{}", tag.handle, tag.suffix);
    let name = full.strip_prefix("tag:yaml.org,2002:").map(str::to_owned);
    // It is not quoted, since it is most often a password that starts with `!`.
    name.ok_or_else(|| "unknown tag; quote text that starts with `!`".to_owned())
}

fn check_tag(tag: Option<&Tag>, allowed: &[&str], what: &str) -> Result<(), String> {
    match tag.filter(|tag| !is_bare(tag)).map(standard_name).transpose()? {
        Some(name) if !allowed.contains(&name.as_str()) => {
            Err(format!("the tag !!{} cannot be used on {what}", name.escape_debug()))
        }
        _ => Ok(()),
    }
}

fn check_key(key: &Value, seen: &Entries) -> Result<(), String> {
    match (key, seen.get(key)) {
        (Value::Map(_), _) => Err("a map cannot be a key; quote text that starts with `{{`".into()),
        (Value::List(_), _) => Err("a list cannot be a key".into()),
        (_, Some(first)) => Err(format!("the key {} is already set on line {}", key.py_repr(), first.lines.line)),
        (_, None) => Ok(()),
    }
}

/// Takes in the value of a `<<` key. Of several maps, the first wins.
fn merge(merged: &mut Entries, source: Value, at: Marker) -> Result<(), YamlError> {
    let sources = if let Value::List(sources) = source { sources } else { vec![source] };
    for source in sources.into_iter().rev() {
        let Value::Map(map) = source else { return Err(error(at, "`<<` takes a map or a list of maps")) };
        merged.extend(map.into_iter().map(|(key, value)| (key, leaf(value, at.line()))));
    }
    Ok(())
}

/// The memory that a copy would take, roughly, and how deep it nests.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(bytes, height): (usize, usize), item| {
        let (item_bytes, item_height) = measure(item);
        (bytes + item_bytes, height.max(item_height + 1))
    };
    let own = size_of::<Value>();
    match value {
        Value::Str(text) => (own + text.len(), 0),
        Value::Bytes(bytes) => (own + bytes.len(), 0),
        Value::List(items) => items.iter().fold((own, 1), add),
        Value::Map(map) => map.keys().chain(map.values()).fold((own + size_of::<Map>(), 1), add),
        _ => (own, 0),
    }
}

fn leaf(value: Value, line: usize) -> Document {
    Document { value, lines: Lines { line, below: Vec::new() } }
}

fn too_deep(at: Marker) -> YamlError {
    error(at, format!("lists and maps nest more than {MAX_DEPTH} deep"))
}

fn error(at: Marker, message: impl Into<String>) -> YamlError {
    YamlError { line: at.line(), column: at.col() + 1, message: message.into() }
}
