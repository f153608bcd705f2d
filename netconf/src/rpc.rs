//! The operations of RFC 6241, as trees.

use sylvite_device::{DeviceError, Result};

use crate::xml::{self, Element};

pub(crate) const BASE: &str = "urn:ietf:params:xml:ns:netconf:base:1.0";
pub(crate) const CANDIDATE: &str = "candidate";
pub(crate) const RUNNING: &str = "running";
pub(crate) const STARTUP: &str = "startup";

/// `<target><running/></target>` and the like.
pub(crate) fn store(role: &str, name: &str) -> Element {
    Element::new(role).with([Element::new(name)])
}

/// `lock` or `unlock`.
pub(crate) fn on_target(operation: &str, target: &str) -> Element {
    Element::new(operation).with([store("target", target)])
}

pub(crate) fn get_config(source: &str, filter: Option<Element>) -> Element {
    Element::new("get-config").with([store("source", source)]).with(filter)
}

pub(crate) fn subtree(selection: Vec<Element>) -> Element {
    Element::new("filter").with_attribute("type", "subtree").with(selection)
}

/// Keeps a filter's elements that have no namespace from taking the operation's, in which a device has no data. With
/// none they match in all (RFC 6241, section 6.2.1).
pub(crate) fn mark_wildcards(operation: &mut Element) {
    if matches!(&*operation.name, "get" | "get-config" | "create-subscription") {
        let selection = operation.children.iter_mut().filter(|it| it.name == "filter").flat_map(|it| &mut it.children);
        selection
            .filter(|it| it.namespace.is_empty())
            .for_each(|it| it.attributes.push(("xmlns".into(), String::new())));
    }
}

/// `options` are pairs such as `test-option` and `test-only`, in the order of the schema.
pub(crate) fn edit_config(target: &str, options: &[(&str, Option<&str>)], config: Vec<Element>) -> Element {
    let options = options.iter().filter_map(|(name, value)| Some(Element::leaf(name, (*value)?)));
    on_target("edit-config", target).with(options).with([Element::new("config").with(config)])
}

/// A whole config in place of a store's name.
pub(crate) fn inline_source(config: Vec<Element>) -> Element {
    Element::new("source").with([Element::new("config").with(config)])
}

/// Reads an argument's XML, with or without a wrapper of one of those names around it. `what` names it in an error.
pub(crate) fn argument(what: &str, text: &str, wrappers: &[&str]) -> Result<Vec<Element>> {
    let wrong = |why| DeviceError::invalid(format!("{what} is not well-formed XML: {why}"));
    let mut elements = xml::parse_all(text).map_err(wrong)?;
    match elements.as_mut_slice() {
        [] => Err(DeviceError::invalid(format!("{what} holds no XML element"))),
        [only] if wrappers.contains(&&*only.name) && matches!(&*only.namespace, "" | BASE) => {
            Ok(std::mem::take(&mut only.children))
        }
        _ => Ok(elements),
    }
}

/// One operation, with or without `<rpc>` around it.
pub(crate) fn operation(text: &str) -> Result<Element> {
    let one = <[Element; 1]>::try_from(argument("the RPC", text, &["rpc"])?);
    one.map(|[it]| it).map_err(|all| DeviceError::invalid(format!("an RPC holds one operation, not {}", all.len())))
}

/// Whether it is known to change nothing. Junos's RPCs that only read are named the same way.
pub(crate) fn only_reads(operation: &Element) -> bool {
    operation.name == "get" || operation.name.starts_with("get-")
}
