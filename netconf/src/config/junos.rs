//! Junos's own RPCs, for config in its text forms and for commands.

use sylvite_device::{Datastore, DeviceError, Result};

use crate::rpc;
use crate::session::Session;
use crate::xml::{self, Element};

/// A config whose first statement starts with one of these is a list of commands.
const VERBS: &[&str] = &[
    "set",
    "delete",
    "activate",
    "deactivate",
    "annotate",
    "copy",
    "edit",
    "insert",
    "protect",
    "unprotect",
    "rename",
];

pub(super) fn load(text: &str, replaces_all: bool) -> Result<Element> {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let is_set = first.split_whitespace().next().is_some_and(|word| VERBS.contains(&word));
    let action = if replaces_all { "override" } else { "merge" };
    let (action, format, content) = match first.chars().next() {
        Some('<') => {
            let config = rpc::argument("the config", text, &["config", "configuration"])?;
            let is_wrapped = config.first().is_some_and(|it| it.name == "configuration");
            (action, "xml", if is_wrapped { config } else { vec![Element::new("configuration").with(config)] })
        }
        Some('{') => (action, "json", vec![Element::leaf("configuration-json", text)]),
        _ if is_set && replaces_all => {
            return Err(DeviceError::invalid("`set` commands cannot replace a config: give it in braces or as XML"));
        }
        _ if is_set => ("set", "text", vec![Element::leaf("configuration-set", text)]),
        // The action `replace` merges too, but it honours `replace:` tags.
        _ => (if replaces_all { action } else { "replace" }, "text", vec![Element::leaf("configuration-text", text)]),
    };
    Ok(Element::new("load-configuration")
        .with_attribute("action", action)
        .with_attribute("format", format)
        .with(content))
}

/// Without the time of the last commit, which is in a comment at the top.
pub(super) fn essence(config: &str) -> String {
    let lines = config.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

pub(super) fn load_previous() -> Element {
    Element::new("load-configuration").with_attribute("rollback", 1)
}

pub(super) async fn read(session: &mut Session, store: Datastore) -> Result<String> {
    let database = match store {
        Datastore::Running => "committed",
        Datastore::Candidate => "candidate",
        Datastore::Startup => return Ok(String::new()),
    };
    text_of(session, get_text().with_attribute("database", database), "configuration-text").await
}

pub(super) async fn compare(session: &mut Session) -> Result<String> {
    let request = get_text().with_attribute("compare", "rollback").with_attribute("rollback", 0);
    Ok(text_of(session, request, "configuration-output").await?.trim().to_owned())
}

fn get_text() -> Element {
    Element::new("get-configuration").with_attribute("format", "text")
}

async fn text_of(session: &mut Session, request: Element, name: &str) -> Result<String> {
    let reply = session.call(request).await?;
    let found = reply.root.find(name).ok_or_else(|| DeviceError::refused(format!("the reply holds no <{name}>")))?;
    Ok(found.text.trim_start_matches('\n').to_owned())
}

pub(crate) async fn command(session: &mut Session, line: &str) -> Result<String> {
    if line.contains(char::is_control) {
        return Err(DeviceError::invalid("a command is one line, with no control characters"));
    }
    let root = session.call(Element::leaf("command", line).with_attribute("format", "text")).await?.root;
    let output = root.find("output").or_else(|| root.find("configuration-output"));
    Ok(output.map_or_else(|| xml::pretty(&root.children), |it| it.text.trim_matches('\n').to_owned()))
}
