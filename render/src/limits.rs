//! The limits on runs and templates that call each other, at their figures and one beyond.

use std::sync::Arc;

use sylvite_common::function::Result;
use sylvite_common::testing::{Nowhere, at_limit_async};

use crate::Place;

async fn nest(depth: usize) -> Result<()> {
    let work = move |place: Place| if depth > 1 { place.wait(nest(depth - 1)) } else { Ok(()) };
    Place::new(Arc::new(Nowhere)).run(work).await?
}

#[tokio::test]
async fn nesting() {
    at_limit_async(16, "more than 16 deep", nest).await;
}
