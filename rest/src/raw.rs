//! `rest.*`: raw access. Each returns `status` and `body`, with `etag` and `location` where the device gives them.

use reqwest::Method;
use reqwest::header::{HeaderValue, IF_MATCH};
use sylvite_common::function::{Function, Reply};
use sylvite_common::{Map, Value, functions, map};
use sylvite_device::{Device, DeviceError, Result};
use sylvite_macros::{FromArgs, function};

use crate::session::walk::Walk;
use crate::session::{Call, Session};
use crate::{address, json};

pub const FUNCTIONS: &[Function] = functions![get, post, put, patch, delete];

#[derive(FromArgs)]
struct Target {
    /// Names and values for the query, which are escaped.
    query: Option<Map>,
    /// Values for the path's `{name}`s. Each is escaped, and stays within its segment.
    args: Option<Map>,
}

enum Action {
    Read { pages: bool },
    Change { method: Method, body: Option<Value>, if_match: Option<String> },
}

/// Reads a path of the device's API, with all its pages.
#[function("rest.get", example = "salt bmc1 rest.get Systems", read_only)]
async fn get(
    device: &Device,
    path: String,
    #[flatten] target: Target,
    /// False for the first page alone.
    #[default(true)]
    pages: bool,
) -> Result<Reply> {
    run(device, path, target, Action::Read { pages }).await
}

/// Posts JSON to a path of the device's API. It is never sent twice.
#[function("rest.post", example = "salt sw1 rest.post operations/ietf-system:system-restart")]
async fn post(device: &Device, path: String, body: Option<Value>, #[flatten] target: Target) -> Result<Reply> {
    run(device, path, target, Action::Change { method: Method::POST, body, if_match: None }).await
}

/// Replaces what is at a path of the device's API.
#[function("rest.put", example = "salt pdu1 rest.put outlets/3 '{state: idle}'")]
async fn put(
    device: &Device,
    path: String,
    body: Value,
    #[flatten] target: Target,
    /// The `etag` that it must still have.
    if_match: Option<String>,
) -> Result<Reply> {
    run(device, path, target, Action::Change { method: Method::PUT, body: Some(body), if_match }).await
}

/// Changes part of what is at a path of the device's API. It is never sent twice.
#[function("rest.patch", example = "salt bmc1 rest.patch Systems/1 '{AssetTag: rack4}'")]
async fn patch(
    device: &Device,
    path: String,
    body: Value,
    #[flatten] target: Target,
    /// The `etag` that it must still have.
    if_match: Option<String>,
) -> Result<Reply> {
    run(device, path, target, Action::Change { method: Method::PATCH, body: Some(body), if_match }).await
}

/// Deletes what is at a path of the device's API.
#[function("rest.delete", example = "salt sw1 rest.delete 'vlans/{id}' args='{id: 10}'")]
async fn delete(
    device: &Device,
    path: String,
    #[flatten] target: Target,
    /// The `etag` that it must still have.
    if_match: Option<String>,
) -> Result<Reply> {
    run(device, path, target, Action::Change { method: Method::DELETE, body: None, if_match }).await
}

/// A refusal keeps the device's own account, as data.
async fn run(device: &Device, path: String, target: Target, action: Action) -> Result<Reply> {
    let done = device.call(|it| Box::pin(async move { exchange(it.as_own("HTTP")?, &path, target, action).await }));
    match done.await {
        Ok(returned) => Ok(Reply::new(device.marked(returned), 0)),
        Err(DeviceError::Refused { why, details: Value::Map(details) }) => {
            Ok(Reply::new(map! { "result" => false, "comment" => why }.into_iter().chain(*details).collect::<Map>(), 1))
        }
        Err(error) => Err(error),
    }
}

async fn exchange(session: &mut Session, path: &str, target: Target, action: Action) -> Result<Map> {
    let mut url = session.url(path, &target.args.unwrap_or_default())?;
    address::add_query(&mut url, &target.query.unwrap_or_default());
    let (paging, mut walk) = (session.api.options.paging.clone(), Walk::new(session));
    let (reply, body) = match action {
        Action::Read { pages: true } => walk.pages(url, paging.as_ref(), true).await?,
        Action::Read { pages: false } => walk.one(Call::new(Method::GET, url), true).await?,
        Action::Change { method, body, if_match } => {
            let mut call = Call { body: body.as_ref().map(body_text).transpose()?, ..Call::new(method, url) };
            call.headers.extend(if_match.map(etag).transpose()?.map(|it| (IF_MATCH, it)));
            walk.one(call, true).await?
        }
    };
    let mut returned = map! { "status" => u32::from(reply.status.as_u16()), "body" => body };
    returned.extend(["etag", "location"].into_iter().filter_map(|it| Some((it.into(), reply.header(it)?.into()))));
    Ok(returned)
}

/// Text that is JSON already goes as it is.
fn body_text(body: &Value) -> Result<String> {
    match body.exposed() {
        Value::Str(text) if text.trim_start().starts_with(['{', '[']) => match json::parse(text.as_bytes()) {
            Ok(_) => Ok(text),
            Err(_) => Err(DeviceError::invalid("the body is neither YAML nor JSON")),
        },
        data => json::write(&data),
    }
}

/// A command line loses the quotes that belong to a tag.
fn etag(text: String) -> Result<HeaderValue> {
    let (weak, tag) = text.strip_prefix("W/").map_or(("", &*text), |tag| ("W/", tag));
    let quoted = if text.contains('"') || text == "*" { text } else { format!("{weak}\"{tag}\"") };
    quoted.try_into().map_err(|_| DeviceError::invalid("`if_match` holds what a header cannot"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_etag_gets_its_quotes_back() {
        for (given, sent) in [("a", r#""a""#), ("W/a", r#"W/"a""#), (r#"W/"a""#, r#"W/"a""#), ("*", "*")] {
            assert_eq!(etag(given.into()).unwrap(), sent);
        }
    }
}
