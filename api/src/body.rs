//! Takes a request's body, within its limits.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::{Problem, Result};
use crate::server::Api;

/// A body up to this size takes no room, so that a flood of large ones shuts out no ordinary request.
const SMALL: usize = 32 << 10;
/// For all large bodies together.
const ROOM: usize = 32 << 20;

pub fn room(largest: usize) -> Arc<Semaphore> {
    Semaphore::new(ROOM.max(2 * largest)).into()
}

/// The room that it takes is added to `held`.
pub async fn receive(api: &Api, body: Body, held: &mut Vec<OwnedSemaphorePermit>) -> Result<Vec<u8>> {
    let patience = api.config.limits.idle;
    let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not come within {patience:?}"));
    tokio::time::timeout(patience, gather(api, body, held)).await.map_err(late)?
}

async fn gather(api: &Api, body: Body, held: &mut Vec<OwnedSemaphorePermit>) -> Result<Vec<u8>> {
    let most = api.config.limits.body;
    let too_large = || {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is beyond `max_request_body_size`, {most} bytes"))
    };
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|why| Problem::bad(format!("cannot read the body: {why}")))?);
        if bytes.len() > most {
            return Err(too_large());
        }
        while bytes.len() > SMALL * (held.len() + 1) {
            let busy = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are under way");
            held.push(api.room.clone().try_acquire_many_owned(SMALL as u32).map_err(busy)?);
        }
    }
    Ok(bytes)
}
