//! `yang.*`: one subtree of a device's config, declared as data, over NETCONF or RESTCONF.

use std::collections::{BTreeMap, BTreeSet};

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::compare::{Likeness, items};
use super::netconfig::Load;
use super::path::{Namespaces, Path};
use super::rest::{Request, Resource};
use super::{CONFIRMING, call, succeeded, text};
use crate::Device;

#[derive(FromArgs)]
pub(super) struct Present {
    /// The node's path, as in `ietf-interfaces:interfaces/interface[name=eth0]`.
    name: String,
    /// What the node holds, as RFC 7951 writes it.
    data: Option<Value>,
    /// Nodes that are sent but not compared, such as a password that the device hashes.
    ignore: Option<Vec<String>>,
    /// For NETCONF: the namespace of each module that the device does not announce.
    namespaces: Option<Map>,
}

#[derive(FromArgs)]
pub(super) struct Replaced {
    /// The node's path, as in `ietf-interfaces:interfaces/interface[name=eth0]`.
    name: String,
    /// All that the node holds, as RFC 7951 writes it.
    data: Value,
    /// Nodes that are not compared. A change still replaces them.
    ignore: Option<Vec<String>>,
    /// Lists whose order has a meaning.
    ordered: Option<Vec<String>>,
    /// For NETCONF: the namespace of each module that the device does not announce.
    namespaces: Option<Map>,
    /// Lets `data` be empty.
    #[default(false)]
    allow_empty: bool,
}

#[derive(FromArgs)]
pub(super) struct Absent {
    /// The node's path, as in `ietf-interfaces:interfaces/interface[name=eth0]`.
    name: String,
    /// For NETCONF: the namespace of each module that the device does not announce.
    namespaces: Option<Map>,
}

struct Subtree {
    path: Path,
    /// `None` if it must not be there.
    wanted: Option<Value>,
    likeness: Likeness,
    namespaces: Option<Map>,
}

pub(super) enum Edit {
    Netconf(Load),
    Restconf(Box<Request>),
}

macro_rules! subtrees {
    ($($state:ident, $name:literal, $summary:literal;)*) => {$(
        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str =
                concat!($summary, " Over NETCONF it also takes `confirm`, `checks`, `within`, `revert_in` and `revert_at`.");
            const OTHERS: Others = Others::Taken;
            type Args = Self;
            type Plan = Edit;

            fn plan(stage: &Stage, args: Self) -> Result<Planned<Edit>> {
                let is_own = |name: &str| <Self as sylvite_common::function::FromArgs>::PARAMS.iter().any(|it| it.name == name);
                args.subtree()?.plan(stage, confirming(stage, $name, is_own)?)
            }

            fn describe(edit: Edit) -> Report {
                match edit {
                    Edit::Restconf(request) => request.describe(),
                    Edit::Netconf(load) => match succeeded(load.tried) {
                        Ok(tried) => Report::would("It would be changed", map! { "diff" => text(&tried, "diff") }),
                        Err(why) => Report::failed(why.to_string(), Map::new()),
                    },
                }
            }

            fn apply(stage: &Stage, edit: Edit) -> Result<Report> {
                match edit {
                    Edit::Restconf(request) => request.apply(stage),
                    Edit::Netconf(load) => load.apply(stage),
                }
            }
        }
    )*};
}

subtrees! {
    Present, "yang.present", "Sees that a node of the device's config is there with this data, beside what else it holds.";
    Replaced, "yang.replaced", "Sees that a node of the device's config holds this data and nothing else.";
    Absent, "yang.absent", "Sees that a node of the device's config is not there.";
}

fn confirming(stage: &Stage, state: &str, is_own: impl Fn(&str) -> bool) -> Result<Map> {
    let others = stage.others().filter(|(name, _)| !is_own(&name.py_str()));
    let taken = |(name, value): (&Value, &Value)| match name.py_str() {
        name if CONFIRMING.contains(&&*name) => Ok((name.into(), value.clone())),
        name => Err(format!("'{name}' is an invalid keyword argument for '{state}'").into()),
    };
    others.map(taken).collect()
}

impl Present {
    fn subtree(self) -> Result<Subtree> {
        let likeness = Likeness { ignored: self.ignore.unwrap_or_default(), ..Likeness::default() };
        Subtree::new(&self.name, Some(self.data.unwrap_or_else(|| Map::new().into())), likeness, self.namespaces)
    }
}

impl Replaced {
    fn subtree(self) -> Result<Subtree> {
        if is_hollow(&self.data) && !self.allow_empty {
            return Err(
                "`data` is empty, and would wipe the node: if that is what you want, give `allow_empty: True`".into()
            );
        }
        let (ignored, unusual) = (self.ignore.unwrap_or_default(), self.ordered.unwrap_or_default());
        let likeness = Likeness { is_whole: true, ignored, unusual, ..Likeness::default() };
        Subtree::new(&self.name, Some(self.data), likeness, self.namespaces)
    }
}

impl Absent {
    fn subtree(self) -> Result<Subtree> {
        Subtree::new(&self.name, None, Likeness::default(), self.namespaces)
    }
}

impl Subtree {
    fn new(name: &str, data: Option<Value>, likeness: Likeness, namespaces: Option<Map>) -> Result<Self> {
        let path = Path::parse(name)?;
        let wanted = data.map(|data| path.with_keys(data.exposed())).transpose()?;
        Ok(Self { path, wanted, likeness: Likeness { is_yang: true, ..likeness }, namespaces })
    }

    fn plan(self, stage: &Stage, confirming: Map) -> Result<Planned<Edit>> {
        Ok(match stage.place.get::<Device>()?.kind.name {
            "netconf" => changed(self.over_netconf(stage, confirming)?, Edit::Netconf),
            "rest" if confirming.values().any(Value::is_truthy) => {
                return Err("RESTCONF has no confirmed commit, so this change cannot have a timer or checks".into());
            }
            "rest" => changed(self.over_restconf(stage)?, |request| Edit::Restconf(request.into())),
            _ => return Err("this device speaks neither NETCONF nor RESTCONF".into()),
        })
    }

    /// Where our comparison finds a difference the device has the last word, since it knows the model.
    fn over_netconf(mut self, stage: &Stage, mut kwargs: Map) -> Result<Planned<Load>> {
        let mut namespaces = announced(&succeeded(call(stage, "netconf.capabilities", Map::new())?)?);
        namespaces.extend(self.namespaces.iter().flatten().map(|(module, it)| (module.py_str(), it.py_str())));
        (self.likeness.is_xml, self.likeness.modules) = (true, namespaces.keys().cloned().collect());
        let namespaces = Namespaces(namespaces);
        let filter = map! { "filter" => self.path.as_xml(&namespaces, None, None)? };
        let config = succeeded(call(stage, "netconf.get_config", filter)?)?.exposed();
        let operation = match (&self.wanted, config.get("out").and_then(|it| self.path.find(it))) {
            (None, None) => return Ok(Planned::right("It is not there")),
            (Some(wanted), Some(found)) if self.likeness.holds(wanted, found) => {
                return Ok(Planned::right("It is as declared"));
            }
            (None, Some(_)) => Some("delete"),
            (Some(_), _) => self.likeness.is_whole.then_some("replace"),
        };
        let edit = self.path.as_xml(&namespaces, operation, self.wanted.as_ref())?;
        kwargs.extend(map! { "text" => edit, "saltenv" => stage.saltenv });
        Load::plan(stage, "net.load_config", kwargs)
    }

    fn over_restconf(mut self, stage: &Stage) -> Result<Planned<Request>> {
        self.likeness.modules.extend(self.path.modules().map(String::from));
        self.wanted.iter().for_each(|data| add_modules(data, &mut self.likeness.modules));
        let ((path, args), is_whole) = (self.path.as_url(), self.likeness.is_whole);
        let body = self.wanted.clone().map(|data| map! { "body" => self.path.wrapped(data) });
        let resource =
            Resource { path, args: Some(args), node: Some(self.path), likeness: self.likeness, wanted: self.wanted };
        resource.plan(stage, |found| match body {
            Some(body) => (if is_whole || found.is_none() { "put" } else { "patch" }.into(), body),
            None => ("delete".into(), Map::new()),
        })
    }
}

fn changed<P>(planned: Planned<P>, edit: impl FnOnce(P) -> Edit) -> Planned<Edit> {
    match planned {
        Planned::Settled(report) => Planned::Settled(report),
        Planned::Change(plan) => Planned::Change(edit(plan)),
    }
}

/// Capabilities such as `NAMESPACE?module=NAME&revision=…`.
fn announced(capabilities: &Value) -> BTreeMap<String, String> {
    let module = |capability: &Value| {
        let (namespace, query) = capability.as_str()?.split_once('?')?;
        Some((query.split('&').find_map(|it| it.strip_prefix("module="))?.to_owned(), namespace.to_owned()))
    };
    capabilities.get("out").map(items).unwrap_or_default().iter().filter_map(module).collect()
}

fn add_modules(data: &Value, modules: &mut BTreeSet<String>) {
    for (name, child) in items(data).iter().filter_map(Value::as_map).flatten() {
        modules.extend(name.as_str().and_then(|it| it.split_once(':')).map(|(module, _)| module.to_owned()));
        add_modules(child, modules);
    }
}

/// As a template leaves it when its data is missing.
fn is_hollow(data: &Value) -> bool {
    match data {
        Value::Map(map) => map.values().all(is_hollow),
        Value::List(items) => items.iter().all(|it| *it != Value::Null && is_hollow(it)),
        leaf => *leaf == Value::Null || leaf.as_str() == Some(""),
    }
}
