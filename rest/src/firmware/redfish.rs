//! Redfish's update service, and the task that it starts.

use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use reqwest::{Method, Url};
use sylvite_common::{Map, Value, hex, map};
use sylvite_device::{DeviceError, Result};
use sylvite_firmware::{Delivery, Image};
use tokio::time::Instant;

use super::body::Part;
use super::{Uploader, Way};
use crate::profile::{headers, section};
use crate::session::walk::Walk;
use crate::session::{Call, Reply, Session, lost};
use crate::{address, json, pointer};

/// The waits between two looks at a task double from the first to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));

/// How long a controller may be away while it restarts.
const LONGEST_ABSENCE: Duration = Duration::from_secs(900);

pub async fn update(how: &Uploader, session: &mut Session, image: &Image, args: &Map) -> Result<Delivery> {
    let request = section("firmware", &map! { "get" => "", "follow" => vec!["UpdateService"] }.into())?;
    let (service, root) = (Walk::new(session).request(&request, args).await?, session.url("", args)?);
    let link = |place| pointer::value(&service, place, args)?.as_str().map(|it| address::linked(&root, it)).transpose();
    let most = service.get("MaxImageSizeBytes").and_then(Value::as_int).filter(|it| *it > 0);
    if let Some(most) = most.filter(|most| *most < image.size().into()) {
        return Err(DeviceError::invalid(format!("the image has {} bytes, and the device takes {most}", image.size())));
    }
    let multipart = link("MultipartHttpPushUri")?.filter(|_| how.method == Way::Redfish);
    let (mut parameters, body) = (how.parameters.clone(), how.body(session, image));
    let uploaded = match (&how.image_url, multipart) {
        (Some(image_url), _) => {
            let url = link("Actions/#UpdateService.SimpleUpdate/target")?;
            let mut call = Call::new(Method::POST, url.ok_or(DeviceError::unsupported("fetch an image by itself"))?);
            parameters.extend(map! { "ImageURI" => image_url });
            (call.body, call.headers) = (Some(json::write(&parameters.into())?), headers(&how.headers, args)?);
            Ok(session.call(&call).await?)
        }
        (None, Some(url)) => {
            let part = Part { name: "UpdateParameters".into(), is_json: true, text: json::write(&parameters.into())? };
            how.upload(session, Method::POST, url, body.in_form(&[part], "UpdateFile"), args).await?
        }
        _ if !parameters.is_empty() => return Err(DeviceError::unsupported("take `parameters` with an upload")),
        _ => {
            let url = link("HttpPushUri")?.ok_or(DeviceError::unsupported("take an upload: give `image_url`"))?;
            how.upload(session, Method::POST, url, body, args).await?
        }
    };
    match uploaded {
        Ok(reply) => follow(session, reply).await,
        Err(why) => Ok(Delivery::Unanswered(why)),
    }
}

async fn follow(session: &mut Session, mut reply: Reply) -> Result<Delivery> {
    let task = reply.take_data(true).await.unwrap_or_default();
    // The task says more than its monitor, and lasts longer.
    let own = task.get("@odata.id").and_then(Value::as_str).filter(|_| task.get("TaskState").is_some());
    let link = own.or(reply.header("location")).map(|link| address::linked(&reply.url, link)).transpose()?;
    let Some(url) = link else {
        let unnamed = || Delivery::Unanswered("the device named no task to follow".into());
        return Ok(if is_done(&reply, &task)? { Delivery::Taken } else { unnamed() });
    };
    let (call, mut pause, mut heard) = (Call::new(Method::GET, url), PAUSES.0, Instant::now());
    loop {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(PAUSES.1);
        session.api.context.fence.check()?;
        let looked = tokio::time::timeout(session.api.context.timeout, session.call(&call)).await;
        match looked.unwrap_or_else(|_| Err(DeviceError::broken("the device does not answer"))) {
            Ok(mut reply) => {
                let task = reply.take_data(true).await?;
                if is_done(&reply, &task)? {
                    return Ok(Delivery::Taken);
                }
                heard = Instant::now();
            }
            Err(DeviceError::Refused { why, details }) => match details.get("status").and_then(Value::as_int) {
                // A controller that restarts forgets its tasks.
                Some(404 | 410) => return Ok(Delivery::Unanswered("its task is gone".into())),
                Some(502 | 504) if heard.elapsed() < LONGEST_ABSENCE => {}
                _ => return Err(DeviceError::Refused { why, details }),
            },
            Err(why) if heard.elapsed() >= LONGEST_ABSENCE => return Ok(Delivery::Unanswered(why.to_string())),
            Err(_) => {}
        }
    }
}

/// An error if the task has failed.
fn is_done(reply: &Reply, task: &Value) -> Result<bool> {
    let text = |name| task.get(name).and_then(Value::as_str);
    let state = match (text("TaskState"), text("TaskStatus")) {
        (Some(state @ ("Exception" | "Killed" | "Cancelled")), _) | (Some("Completed"), Some(state @ "Critical")) => {
            state
        }
        (Some(state), _) => return Ok(state == "Completed"),
        (None, _) => return Ok(reply.status != 202),
    };
    let messages = pointer::select(task, "Messages/*/Message", &Map::new())?;
    let last = messages[messages.len().saturating_sub(5)..].iter().filter_map(|it| it.as_str());
    let said: String = last.map(|it| format!(": {:.300}", it.replace(char::is_control, " "))).collect();
    Err(DeviceError::refused(format!("its task ended as {state}{said}")))
}

/// The controller will fetch the image itself, so the most that can be checked is what that URL gives now.
pub async fn compare(session: &Session, url: &str, image: &Image) -> Result<()> {
    let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url =
        url.ok_or_else(|| DeviceError::invalid("`image_url` must be HTTP or HTTPS, so that it can be checked"))?;
    let call = Call::new(Method::GET, url);
    let failed = |why| DeviceError::invalid(format!("cannot check `image_url`: {}", lost(&call, why)));
    let client = session.api.bare_client(call.url.scheme() == "https").await?;
    let mut response = client.get(call.url.clone()).send().await.map_err(failed)?;
    if response.status() != 200 {
        return Err(DeviceError::invalid(format!("cannot check `image_url`: {call} gave {}", response.status())));
    }
    let (mut sha256, mut size) = (Context::new(&SHA256), 0);
    while let Some(chunk) = response.chunk().await.map_err(failed)?.filter(|_| size <= image.size()) {
        sha256.update(&chunk);
        size += chunk.len() as u64;
    }
    if hex(sha256.finish().as_ref()) != image.sha256() {
        return Err(DeviceError::invalid("`image_url` does not give the same bytes as `source`, so it was not sent"));
    }
    Ok(())
}
