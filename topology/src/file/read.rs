//! Walks the file from the top master down. A mistake is noted and the walk goes on.

use sylvite_common::yaml::{Document, resolve_plain};
use sylvite_common::{MinionId, Value};

use super::item::{Findings, Item, expected};
use super::settings::Layers;
use super::{Kind, MAX_NODES, Node, names};
use crate::MAX_TIERS;

const DEFAULT_PORT: u16 = 4507;

const FILE_KEYS: &[&str] = &["master", "defaults"];
const DEFAULTS_KEYS: &[&str] = &["grains", "minion_config", "master_config", "port"];
const MINION_KEYS: &[&str] = &["host", "grains", "minion_config"];
const TOP_KEYS: &[&str] =
    &["id", "host", "port", "minions", "syndics", "defaults", "master_config", "run_minion", "grains", "minion_config"];
const SYNDIC_KEYS: &[&str] = &[
    "host",
    "port",
    "minions",
    "syndics",
    "defaults",
    "master_config",
    "run_minion",
    "grains",
    "minion_config",
    "scope",
];

struct Reader<'a> {
    nodes: Vec<Node>,
    findings: &'a mut Findings,
    /// Set at the limit on nodes, after which nothing more is read.
    is_full: bool,
}

/// Where in the tree a node stands.
struct Place {
    above: Option<usize>,
    /// How many masters are above it.
    depth: usize,
    defaults: Layers,
}

/// A name under `minions` or `syndics`, with what is said about it.
struct Entry<'a> {
    name: &'a Value,
    line: usize,
    body: Item<'a>,
}

pub(super) fn nodes(document: &Document, findings: &mut Findings) -> Vec<Node> {
    let root = Item::root(document);
    root.check_keys(FILE_KEYS, findings);
    let mut reader = Reader { nodes: Vec::new(), findings, is_full: false };
    let place = Place { above: None, depth: 0, defaults: reader.defaults(&root, &Layers::default()) };
    match root.get("master") {
        Some(body) => reader.top(&body, &place),
        None => reader.findings.error(root.line(), "the file needs `master:`, with `minions` or `syndics` under it"),
    }
    reader.nodes
}

impl Reader<'_> {
    fn top(&mut self, body: &Item<'_>, place: &Place) {
        body.check_keys(TOP_KEYS, self.findings);
        let unnamed = Value::from("master");
        let (name, line) = body.get("id").map_or((&unnamed, body.line()), |id| (id.value, id.line()));
        self.master(&Entry { name, line, body: body.clone() }, place);
        if let Some(top) = self.nodes.first_mut().filter(|_| body.get("id").or(body.get("host")).is_none()) {
            top.host = "salt".into();
        }
    }

    fn syndic(&mut self, entry: &Entry<'_>, place: &Place) {
        entry.body.check_keys(SYNDIC_KEYS, self.findings);
        if place.depth > MAX_TIERS {
            return self.findings.error(entry.line, format_args!("a tree has at most {MAX_TIERS} tiers of syndics"));
        }
        self.master(entry, place);
    }

    fn master(&mut self, entry: &Entry<'_>, place: &Place) {
        let (body, index) = (&entry.body, self.nodes.len());
        let kind = if place.depth == 0 { Kind::Top } else { Kind::Syndic };
        let defaults = self.defaults(body, &place.defaults);
        let layers = defaults.with(body, self.findings);
        let runs_minion = self.runs_minion(body, kind);
        let scope = body.parse("scope", self.findings, patterns).unwrap_or_default();
        let node = self.one_name(entry).map(|(id, host)| Node {
            kind,
            runs_minion,
            scope,
            above: place.above.or(runs_minion.then_some(index)),
            ..self.minion(id, host, entry.line, layers)
        });
        self.nodes.extend(node);

        // What is below a master with a bad name is still checked, as if it were one tier up.
        let is_named = self.nodes.len() > index;
        let place = Place { above: is_named.then_some(index).or(place.above), depth: place.depth + 1, defaults };
        self.entries(body.get("minions")).iter().for_each(|entry| self.minions(entry, &place));
        self.entries(body.get("syndics")).iter().for_each(|entry| self.syndic(entry, &place));
        if is_named {
            self.nodes[index].below.end = self.nodes.len();
        }
    }

    fn minions(&mut self, entry: &Entry<'_>, place: &Place) {
        entry.body.check_keys(MINION_KEYS, self.findings);
        let layers = place.defaults.with(&entry.body, self.findings);
        for (id, host) in self.names(entry) {
            self.nodes.push(Node { above: place.above, ..self.minion(id, host, entry.line, layers.clone()) });
        }
    }

    /// The node that would come next, as a minion with no master.
    fn minion(&self, id: MinionId, host: String, line: usize, layers: Layers) -> Node {
        let (port, next) = (layers.port().unwrap_or(DEFAULT_PORT), self.nodes.len() + 1);
        let (kind, scope) = (Kind::Minion, Vec::new());
        Node { id, host, line, kind, port, runs_minion: true, scope, layers, above: None, below: next..next }
    }

    fn defaults(&mut self, body: &Item<'_>, outer: &Layers) -> Layers {
        let Some(defaults) = body.get("defaults") else { return outer.clone() };
        defaults.check_keys(DEFAULTS_KEYS, self.findings);
        outer.with(&defaults, self.findings)
    }

    fn runs_minion(&mut self, body: &Item<'_>, kind: Kind) -> bool {
        let runs = body.parse("run_minion", self.findings, flag).unwrap_or(false);
        let needs_one: &[_] = if kind == Kind::Top { &["grains", "minion_config"] } else { &["grains"] };
        for item in needs_one.iter().filter(|_| !runs).filter_map(|key| body.get(key)) {
            let why = "no minion runs here; put it under `defaults` for those below, or set `run_minion: True`";
            item.report(why, self.findings);
        }
        runs
    }

    /// Takes a map of names to settings, a list of names and of such maps, or one name.
    fn entries<'a>(&mut self, list: Option<Item<'a>>) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for item in list.iter().flat_map(Item::one_or_many) {
            match item.value {
                Value::Map(_) => {
                    entries.extend(item.entries().map(|(name, body)| Entry { name, line: body.line(), body }))
                }
                name => entries.push(Entry { name, line: item.line(), body: item.emptied() }),
            }
        }
        for entry in &entries {
            if let Some(key) = entry.name.as_str().filter(|name| TOP_KEYS.contains(name) || SYNDIC_KEYS.contains(name))
            {
                let why = "stands where a node's id belongs; a node is `ID:`, with its keys indented under it";
                self.findings.error(entry.line, format_args!("`{key}` {why}"));
            }
        }
        entries
    }

    fn one_name(&mut self, entry: &Entry<'_>) -> Option<(MinionId, String)> {
        let mut names = self.names(entry);
        if names.len() > 1 {
            self.findings.error(entry.line, "only minions can be written as a range");
        }
        let (id, host) = names.drain(..).next()?;
        if let Err(why) = names::host(&host) {
            self.findings.error(entry.line, format_args!("{id} needs a `host`, since {why}"));
        }
        Some((id, host))
    }

    /// Each id that an entry stands for, with its host.
    fn names(&mut self, entry: &Entry<'_>) -> Vec<(MinionId, String)> {
        if self.is_full {
            return Vec::new();
        }
        let ids = names::ids(entry.name).map_err(|why| self.findings.error(entry.line, why)).unwrap_or_default();
        self.is_full = self.nodes.len() + ids.len() > MAX_NODES;
        if self.is_full {
            self.findings.error(entry.line, format_args!("a file may have at most {MAX_NODES} nodes"));
            return Vec::new();
        }
        let hosts = entry.body.parse("host", self.findings, |value| match names::hosts(value)? {
            hosts if hosts.len() == ids.len() || ids.is_empty() => Ok(hosts),
            hosts => Err(format!("the hosts number {} and the ids {}; each id needs its own", hosts.len(), ids.len())),
        });
        let hosts = hosts.unwrap_or_else(|| ids.iter().map(MinionId::to_string).collect());
        ids.into_iter().zip(hosts).collect()
    }
}

fn flag(value: &Value) -> Result<bool, String> {
    let unquoted = value.as_str().map(resolve_plain);
    unquoted.as_ref().unwrap_or(value).as_bool().ok_or_else(|| expected("True or False", value))
}

fn patterns(value: &Value) -> Result<Vec<String>, String> {
    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
    items.iter().map(|item| names::text(item, "a pattern of ids, such as 'east-*'").map(str::to_owned)).collect()
}
