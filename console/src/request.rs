//! A profile's request: a command, and how to read its output.

use std::sync::Arc;

use serde::Deserialize;
use sylvite_common::{Map, Value};
use sylvite_device::textfsm::{self, Template};
use sylvite_device::{DeviceError, Profile, Result, fill};

use crate::text::{one_line, section};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    command: String,
    /// A file of the profile, or the template itself if it has several lines.
    textfsm: Option<String>,
    #[serde(default)]
    json: bool,
}

pub fn check_all(profile: &Profile) -> Result<()> {
    for (place, request) in profile.requests() {
        let request: Request = section(&place, request)?;
        let checked = one_line(&request.command).and_then(|_| match &request.textfsm {
            Some(_) if request.json => Err(DeviceError::invalid("give `textfsm` or `json`, not both")),
            Some(name) => template(profile, name).map(drop),
            None => Ok(()),
        });
        checked.map_err(|why| DeviceError::invalid(format!("{place}: {why}")))?;
    }
    Ok(())
}

pub fn command(request: &Value, args: &Map) -> Result<String> {
    fill(&section::<Request>("the request", request)?.command, args, word)
}

/// An argument stays one word, so it cannot add a pipe, a redirection or a second command.
pub fn word(text: &str) -> Result<String> {
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "._:/-".contains(it)) {
        return Ok(text.to_owned());
    }
    Err(DeviceError::invalid(format!("{text:?} is not one word of letters, digits and `._:/-`")))
}

pub fn parse(profile: &Profile, request: &Value, reply: &str) -> Result<Value> {
    let request: Request = section("the request", request)?;
    match &request.textfsm {
        Some(name) => Ok(template(profile, name)?.run(reply).map_err(|error| in_template(name, error))?.into()),
        None if request.json => json(reply)
            .map_err(|why| DeviceError::invalid(format!("the output of `{}` is not JSON: {why}", request.command))),
        None => Ok(reply.into()),
    }
}

fn template(profile: &Profile, name: &str) -> Result<Arc<Template>> {
    let text = if name.contains('\n') { name.to_owned() } else { profile.file(name)? };
    Template::shared(&text).map_err(|error| in_template(name, error))
}

fn in_template(name: &str, error: textfsm::Error) -> DeviceError {
    DeviceError::invalid(format!("{}, {error}", if name.contains('\n') { "the template" } else { name }))
}

/// Some commands print a document for each VRF, which make a list, or none.
fn json(reply: &str) -> serde_json::Result<Value> {
    let mut documents: Vec<Value> = serde_json::Deserializer::from_str(reply).into_iter().collect::<Result<_, _>>()?;
    Ok(if documents.len() > 1 { documents.into() } else { documents.pop().into() })
}
