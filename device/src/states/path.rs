//! The path of a YANG node, as in `ietf-interfaces:interfaces/interface[name=eth0]`, and how each protocol writes it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use sylvite_common::{Map, Value};

use super::compare::{items, lexical, local};

const BASE: &str = "urn:ietf:params:xml:ns:netconf:base:1.0";
const MAX_STEPS: usize = 48;
/// XML has an entry's keys first, and a template may have sorted them away.
const LIKELY_KEYS: [&str; 4] = ["name", "id", "index", "ip"];

pub(super) struct Path(Vec<Step>);

struct Step {
    /// With its module, where that changes.
    name: String,
    keys: Vec<(String, String)>,
}

/// The namespace of each module.
pub(super) struct Namespaces(pub BTreeMap<String, String>);

impl Path {
    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong = |why: &str| format!("`{text}` is not a path such as MODULE:interfaces/interface[name=eth0]: {why}");
        let (mut steps, mut rest) = (Vec::new(), text.trim().trim_start_matches('/'));
        while !rest.is_empty() || steps.is_empty() {
            let (name, mut keys);
            ((name, rest), keys) = (rest.split_at(rest.find(['/', '[']).unwrap_or(rest.len())), Vec::new());
            while let Some(inner) = rest.strip_prefix('[') {
                let (key, value) = inner.split_once('=').ok_or_else(|| wrong("a key has no value"))?;
                let quote = value.get(..1).filter(|it| ["'", "\""].contains(it)).unwrap_or_default();
                let end = value[quote.len()..]
                    .split_once(&format!("{quote}]"))
                    .ok_or_else(|| wrong("a `[` is not closed"))?;
                keys.push((check_name(key.trim()).map_err(|why| wrong(&why))?.to_owned(), end.0.to_owned()));
                rest = end.1;
            }
            steps.push(Step { name: check_name(name).map_err(|why| wrong(&why))?.into(), keys });
            rest =
                if rest.is_empty() { rest } else { rest.strip_prefix('/').ok_or_else(|| wrong("a `/` is missing"))? };
        }
        match &steps[..] {
            _ if steps.len() > MAX_STEPS => Err(wrong(&format!("it has more than {MAX_STEPS} steps"))),
            [first, ..] if !first.name.contains(':') => Err(wrong("its first step names no module")),
            _ => Ok(Self(steps)),
        }
    }

    pub fn modules(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| Some(step.name.split_once(':')?.0))
    }

    fn last(&self) -> &Step {
        &self.0[self.0.len() - 1]
    }

    /// The node's own name.
    pub fn name(&self) -> &str {
        local(&self.last().name)
    }

    /// The node's data, after the keys that the path gives it.
    pub fn with_keys(&self, data: Value) -> Result<Value, String> {
        let mut data = match data {
            Value::List(items) if items.iter().any(|it| *it != Value::Null) => {
                return Err("`data` cannot be a list: name one entry, or the container of them all".into());
            }
            data if self.last().keys.is_empty() => return Ok(data),
            Value::Null => Map::new(),
            data => data.into_map().ok_or("the `data` of a list's entry must be a map")?,
        };
        let mut all = Map::new();
        for (key, value) in &self.last().keys {
            // JSON has to tell a number from text, which `data` can do by naming the key again.
            let typed =
                || value.parse::<u32>().ok().filter(|it| it.to_string() == *value).map_or(value.into(), Value::from);
            let given = data.shift_remove(key.as_str()).unwrap_or_else(typed);
            if lexical(&given) != *value {
                return Err(format!("`data` gives the key `{key}` another value than the path does"));
            }
            all.insert(key.into(), given);
        }
        all.extend(data);
        Ok(all.into())
    }

    /// RESTCONF's path below the root, and the values of its placeholders.
    pub fn as_url(&self) -> (String, Map) {
        let (mut url, mut args) = ("data".to_owned(), Map::new());
        for step in &self.0 {
            url.extend(["/", &step.name]);
            for (at, (_, value)) in step.keys.iter().enumerate() {
                // A placeholder's name has only letters.
                let name = "k".repeat(args.len() + 1);
                url += &format!("{}{{{name}}}", if at == 0 { '=' } else { ',' });
                args.insert(name.into(), value.into());
            }
        }
        (url, args)
    }

    /// As RESTCONF sends the node.
    pub fn wrapped(&self, data: Value) -> Value {
        let name = format!("{}:{}", self.modules().next_back().unwrap_or_default(), self.name());
        Map::from([(name.into(), if self.last().keys.is_empty() { data } else { vec![data].into() })]).into()
    }

    /// The node in RESTCONF's answer, which has nothing else.
    pub fn unwrapped(&self, body: &Value) -> Option<Value> {
        let node = self.last().node(body)?;
        if self.last().keys.is_empty() { Some(node.clone()) } else { items(node).first().cloned() }
    }

    /// The node in a whole config.
    pub fn find<'a>(&self, config: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(config, |parent, step| step.within(parent))
    }

    /// The node within its ancestors. With no `data`, it is a filter.
    pub fn as_xml(
        &self,
        namespaces: &Namespaces,
        operation: Option<&str>,
        data: Option<&Value>,
    ) -> Result<String, String> {
        let mut xml = String::new();
        for (at, step) in self.0.iter().enumerate() {
            let keys: Map = step.keys.iter().map(|(key, value)| (key.into(), value.into())).collect();
            let (is_last, keys) = (at + 1 == self.0.len(), Value::from(keys));
            let operation =
                operation.filter(|_| is_last).map(|it| format!(" xmlns:nc=\"{BASE}\" nc:operation=\"{it}\""));
            namespaces.open(
                &mut xml,
                &step.name,
                data.filter(|_| is_last).unwrap_or(&keys),
                &operation.unwrap_or_default(),
            )?;
        }
        self.0.iter().rev().for_each(|step| xml.extend(["</", local(&step.name), ">"]));
        Ok(xml)
    }
}

impl Step {
    fn node<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        parent.as_map()?.iter().find(|(name, _)| name.as_str().map(local) == Some(local(&self.name))).map(|it| it.1)
    }

    fn within<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        let has =
            |entry: &Value, key: &(String, String)| entry.get(&key.0).is_some_and(|it| is_key(&lexical(it), &key.1));
        match self.node(parent)? {
            node if self.keys.is_empty() => Some(node),
            list => items(list).iter().find(|entry| self.keys.iter().all(|key| has(entry, key))),
        }
    }
}

/// A device spells addresses and identities in its own way.
fn is_key(found: &str, wanted: &str) -> bool {
    let address = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
    let is_identity = |text: &str| text.contains(':') && check_name(text).is_ok();
    found == wanted
        || address(wanted).is_some_and(|it| Some(it) == address(found))
        || (wanted.matches(':').count() > 1 && found.eq_ignore_ascii_case(wanted))
        || (is_identity(wanted) && local(found) == local(wanted))
}

impl Namespaces {
    /// Writes an element but for its end tag.
    fn open(&self, xml: &mut String, name: &str, value: &Value, attributes: &str) -> Result<(), String> {
        xml.extend(["<", local(check_name(name)?), attributes]);
        if let Some((module, _)) = name.split_once(':') {
            let unknown = || format!("the device announces no module `{module}`: give its namespace in `namespaces`");
            *xml += &format!(" xmlns=\"{}\"", escaped(self.0.get(module).ok_or_else(unknown)?));
        }
        let Some(children) = value.as_map() else {
            let text = items(value).first().map(lexical).unwrap_or_default();
            if let Some((module, namespace)) = text.split_once(':').and_then(|it| self.0.get_key_value(it.0)) {
                *xml += &format!(" xmlns:{}=\"{}\"", check_name(module)?, escaped(namespace));
            }
            xml.extend([">", &escaped(&text)]);
            return Ok(());
        };
        xml.push('>');
        let mut children: Vec<_> = children.iter().map(|(name, it)| (name.py_str(), it)).collect();
        if children.is_sorted_by(|a, b| a.0 <= b.0) {
            children.sort_by_key(|(name, _)| !LIKELY_KEYS.contains(&name.as_str()));
        }
        for (name, child) in children.iter().flat_map(|(name, all)| items(all).iter().map(move |it| (name, it))) {
            self.open(xml, name, child, "")?;
            xml.extend(["</", local(name), ">"]);
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<&str, String> {
    let is_identifier = |it: &str| {
        it.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && it.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it))
    };
    if name.splitn(2, ':').all(is_identifier) { Ok(name) } else { Err(format!("`{name}` is not a YANG name")) }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\r', "&#13;")
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn yang_paths() {
        let namespaces = Namespaces([("m".into(), "urn:m".into())].into());
        Fuzz::new(["/m:a/b[name='é]/'][id=1]/c", "m:a[ip=::1]"]).text(move |text| {
            let Ok(path) = Path::parse(text) else { return false };
            let data = path.with_keys(Value::Null).unwrap_or_default();
            _ = (
                path.as_url(),
                path.as_xml(&namespaces, Some("merge"), Some(&data)),
                path.find(&path.wrapped(data)).is_some(),
            );
            true
        });
    }
}
