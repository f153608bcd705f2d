//! What a profile may say to this driver.

use std::collections::HashMap;

use serde::Deserialize;
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value};
use sylvite_device::{DeviceError, Profile, Result, fill};

use crate::reply::Reply;
use crate::rpc;
use crate::xml::{self, Element};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    pub dialect: Dialect,
    /// The RPC for `test.ping` and keepalives.
    ping: Option<String>,
    /// By the name of a list, the names of its keys.
    pub keys: HashMap<String, Vec<String>>,
    /// More lists whose order has no meaning.
    pub unordered: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    #[default]
    Standard,
    Junos,
}

impl Options {
    pub fn of(profile: &Profile) -> Result<Self> {
        from_value(&profile.options).map_err(|why| DeviceError::invalid(format!("options: {why}")))
    }

    /// An empty filter selects nothing, which is the least that a device can be asked for.
    pub fn ping(&self) -> Result<Element> {
        let least = || Ok(rpc::get_config(rpc::RUNNING, Some(rpc::subtree(Vec::new()))));
        self.ping.as_deref().map_or_else(least, rpc::operation)
    }
}

pub(crate) fn check(profile: &Profile) -> Result<()> {
    let at = |place: &str, why| DeviceError::invalid(format!("{place}: {why}"));
    if profile.points.is_truthy() {
        return Err(DeviceError::invalid("points: a NETCONF profile has none"));
    }
    if !rpc::only_reads(&Options::of(profile)?.ping().map_err(|why| at("options.ping", why))?) {
        return Err(DeviceError::invalid("options.ping: it must be <get> or an RPC named get-…"));
    }
    profile
        .requests()
        .try_for_each(|(place, request)| operation(request, None).map(drop).map_err(|why| at(&place, why)))
}

/// Without `args`, placeholders stay as they are.
pub(crate) fn operation(request: &Value, args: Option<&Map>) -> Result<Element> {
    let only = request.as_map().filter(|map| map.len() == 1).and_then(Map::first);
    let (kind, template) = only.and_then(|(kind, text)| kind.as_str().zip(text.as_str())).unwrap_or_default();
    let text = args.map_or_else(|| Ok(template.into()), |args| fill(template, args, |it| Ok(xml::escape(it))))?;
    let filter = || rpc::argument("the filter", &text, &["filter"]).map(rpc::subtree);
    match kind {
        "get" => Ok(Element::new("get").with([filter()?])),
        "get_config" => Ok(rpc::get_config(rpc::RUNNING, Some(filter()?))),
        "rpc" => rpc::operation(&text),
        _ => Err(DeviceError::invalid("a request is one of `get`, `get_config` and `rpc`, with XML as its value")),
    }
}

pub(crate) fn parse(_: &Profile, _: &Value, reply: &str) -> Result<Value> {
    let root = xml::parse(reply).map_err(|why| DeviceError::invalid(format!("the reply is broken XML: {why}")))?;
    Ok(Reply::new(String::new(), root).accepted()?.into_body().children_as_data().into())
}
