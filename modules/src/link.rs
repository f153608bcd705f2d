//! `link.*`: the minion's way to its master.

use sylvite_common::capability::Link;
use sylvite_common::function::{Function, Result};
use sylvite_common::functions;
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![forget];

/// Lets the host and its master speak Salt's wire again, until they next meet by link.
#[function("link.forget", example = "salt '*' link.forget")]
async fn forget(link: &dyn Link) -> Result<bool> {
    link.forget().await?;
    Ok(true)
}
