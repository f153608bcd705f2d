//! `fileserver.*`: what this master serves.

use std::sync::Arc;

use sylvite_common::capability::Files;
use sylvite_common::config::Backend;
use sylvite_common::function::{Error, Function, Reply, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, functions, map};
use sylvite_files::{Repository, Stack, empty_dirs};
use sylvite_macros::function;

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![
    update,
    envs,
    file_list,
    dir_list,
    empty_dir_list,
    symlink_list,
    lock,
    clear_lock,
    clear_cache,
    clear_file_list_cache
];

/// Fetches the remotes of `gitfs` now. No other backend needs it.
#[function("fileserver.update", example = "salt-run fileserver.update")]
async fn update(runner: &Runner, backend: Option<Value>) -> Result<bool> {
    let is_wanted = backends(backend)?.contains(&Backend::Git);
    if let Some(gitfs) = runner.files.gitfs.as_ref().filter(|_| is_wanted) {
        gitfs.update().await?;
    }
    Ok(true)
}

/// Lists the environments.
#[function("fileserver.envs", example = "salt-run fileserver.envs", read_only)]
async fn envs(
    runner: &Runner,
    /// `roots`, `git` or `above`, or a list. With `-` before each, all but those.
    backend: Option<Value>,
    _sources: Unsupported,
) -> Result<Vec<String>> {
    let mut names = files(runner, backend)?.environments().await?;
    names.sort();
    Ok(names)
}

/// Lists the files of an environment.
#[function("fileserver.file_list", example = "salt-run fileserver.file_list saltenv=dev backend=git", read_only)]
async fn file_list(runner: &Runner, #[default("base")] saltenv: String, backend: Option<Value>) -> Result<Vec<String>> {
    Ok(files(runner, backend)?.list(&saltenv).await?.files.clone())
}

/// Lists the folders of an environment.
#[function("fileserver.dir_list", example = "salt-run fileserver.dir_list", read_only)]
async fn dir_list(runner: &Runner, #[default("base")] saltenv: String, backend: Option<Value>) -> Result<Vec<String>> {
    Ok(files(runner, backend)?.list(&saltenv).await?.dirs.clone())
}

/// Lists the folders of an environment that hold nothing.
#[function("fileserver.empty_dir_list", example = "salt-run fileserver.empty_dir_list", read_only)]
async fn empty_dir_list(runner: &Runner, #[default("base")] saltenv: String, backend: Option<Value>) -> Result<Value> {
    Ok(empty_dirs(&*files(runner, backend)?.list(&saltenv).await?).into_iter().collect())
}

/// Returns the symlinks of an environment, each with what it points to.
#[function("fileserver.symlink_list", example = "salt-run fileserver.symlink_list", read_only)]
async fn symlink_list(runner: &Runner, #[default("base")] saltenv: String, backend: Option<Value>) -> Result<Map> {
    let listing = files(runner, backend)?.list(&saltenv).await?;
    Ok(listing.symlinks.iter().map(|(path, target)| (path.into(), target.into())).collect())
}

/// Keeps remotes of `gitfs` as they are, across restarts too, until `fileserver.clear_lock`.
#[function("fileserver.lock", example = "salt-run fileserver.lock remote='*states*'")]
async fn lock(
    runner: &Runner,
    backend: Option<Value>,
    /// A glob for their URLs.
    remote: Option<String>,
) -> Result<Reply> {
    let mut results = Vec::new();
    for it in repositories(runner, backend, remote)? {
        results
            .push(it.set_locked(true).await.map(|is_new| is_new.then(|| format!("Set update lock for {}", it.name()))));
    }
    Ok(summary(results, "locked", "No locks were set"))
}

/// Lets locked remotes of `gitfs` be fetched again.
#[function("fileserver.clear_lock", example = "salt-run fileserver.clear_lock")]
async fn clear_lock(runner: &Runner, backend: Option<Value>, remote: Option<String>) -> Result<Reply> {
    let mut results = Vec::new();
    for it in repositories(runner, backend, remote)? {
        results
            .push(it.set_locked(false).await.map(|was| was.then(|| format!("Removed update lock for {}", it.name()))));
    }
    Ok(summary(results, "cleared", "No locks were removed"))
}

/// Deletes the local copies of the remotes of `gitfs`, and fetches them anew.
#[function("fileserver.clear_cache", example = "salt-run fileserver.clear_cache")]
async fn clear_cache(runner: &Runner, backend: Option<Value>) -> Result<Reply> {
    let mut results = Vec::new();
    for it in repositories(runner, backend, None)? {
        let renewed = async { it.clear().await.map(|()| it.fetch())?.await };
        results.push(renewed.await.map(|()| Some(format!("The copy of {} was made anew", it.name()))));
    }
    Ok(summary(results, "cleared", "No cache was cleared"))
}

/// Returns an empty map, since no list of files is cached: each is read when it is asked for.
#[function("fileserver.clear_file_list_cache", example = "salt-run fileserver.clear_file_list_cache", read_only)]
fn clear_file_list_cache(_saltenv: Option<Value>, backend: Option<Value>) -> Result<Map> {
    backends(backend).map(|_| Map::new())
}

fn repositories(runner: &Runner, backend: Option<Value>, remote: Option<String>) -> Result<Vec<Arc<Repository>>> {
    let (is_wanted, urls) = (backends(backend)?.contains(&Backend::Git), Glob::new(remote.as_deref().unwrap_or("*")));
    let all = runner.files.gitfs.iter().filter(|_| is_wanted).flat_map(|gitfs| gitfs.repositories());
    let mut chosen: Vec<_> = all.filter(|it| urls.matches(&it.name())).cloned().collect();
    chosen.sort_by_cached_key(|it| it.name());
    Ok(chosen)
}

/// Each result is what was done, if anything.
fn summary(results: Vec<Result<Option<String>, String>>, heading: &str, nothing: &str) -> Reply {
    let done: Value = results.iter().flatten().flatten().collect();
    let errors: Value = results.iter().filter_map(|it| it.as_ref().err()).collect();
    let (retcode, mut lists) = (errors.is_truthy().into(), map! { heading => done, "errors" => errors });
    lists.retain(|_, list| list.is_truthy());
    if lists.is_empty() { Reply::new(nothing, 0) } else { Reply::new(lists, retcode) }
}

fn files(runner: &Runner, backend: Option<Value>) -> Result<Stack> {
    Ok(runner.files.only(&backends(backend)?))
}

fn backends(written: Option<Value>) -> Result<Vec<Backend>> {
    let words = written.iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it))).map(Value::py_str);
    let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
    for word in words.collect::<Vec<_>>().iter().flat_map(|words| words.split(',')).map(str::trim) {
        let list = if word.starts_with('-') { &mut unwanted } else { &mut wanted };
        list.push(match word.trim_start_matches('-') {
            "roots" => Backend::Roots,
            "git" | "gitfs" => Backend::Git,
            "above" => Backend::Above,
            other => return Err(Error::Invocation(format!("There is no backend {other}"))),
        });
    }
    let is_wanted = |it: &Backend| (wanted.is_empty() || wanted.contains(it)) && !unwanted.contains(it);
    Ok([Backend::Roots, Backend::Git, Backend::Above].into_iter().filter(is_wanted).collect())
}
