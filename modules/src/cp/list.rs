//! What the master serves.

use std::collections::BTreeSet;
use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Files, Listing};
use sylvite_common::function::{Function, Result, require};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![envs, list_master, list_master_dirs, list_master_symlinks, list_states];

/// Lists the master's environments.
#[function("cp.envs", example = "salt '*' cp.envs", read_only)]
async fn envs(files: &dyn Files) -> Result<Vec<String>> {
    Ok(files.environments().await?)
}

/// Lists the files on the master whose paths start with `prefix`.
#[function("cp.list_master", example = "salt '*' cp.list_master prefix=nginx", read_only)]
async fn list_master(
    place: &dyn Capabilities,
    saltenv: Option<String>,
    #[default("")] prefix: String,
) -> Result<Value> {
    Ok(listing(place, saltenv).await?.files.iter().filter(|path| starts(path, &prefix)).collect())
}

/// Lists the folders on the master whose paths start with `prefix`.
#[function("cp.list_master_dirs", example = "salt '*' cp.list_master_dirs", read_only)]
async fn list_master_dirs(
    place: &dyn Capabilities,
    saltenv: Option<String>,
    #[default("")] prefix: String,
) -> Result<Value> {
    Ok(listing(place, saltenv).await?.dirs.iter().filter(|path| starts(path, &prefix)).collect())
}

/// Returns the symlinks on the master whose paths start with `prefix`, each with what it points to.
#[function("cp.list_master_symlinks", example = "salt '*' cp.list_master_symlinks", read_only)]
async fn list_master_symlinks(
    place: &dyn Capabilities,
    saltenv: Option<String>,
    #[default("")] prefix: String,
) -> Result<Map> {
    let listing = listing(place, saltenv).await?;
    Ok(listing.symlinks.iter().filter(|it| starts(&it.0, &prefix)).map(|(path, to)| (path.into(), to.into())).collect())
}

/// Lists the names of the SLS files on the master.
#[function("cp.list_states", example = "salt '*' cp.list_states", read_only)]
async fn list_states(place: &dyn Capabilities, saltenv: Option<String>) -> Result<Value> {
    let name = |path: &String| Some(path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?.replace('/', "."));
    Ok(listing(place, saltenv).await?.files.iter().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect())
}

async fn listing(place: &dyn Capabilities, saltenv: Option<String>) -> Result<Arc<Listing>> {
    Ok(require::<dyn Files>(place)?.list(&super::saltenv_or_own(place, saltenv)).await?)
}

fn starts(path: &str, prefix: &str) -> bool {
    path.starts_with(prefix.trim_matches('/'))
}
