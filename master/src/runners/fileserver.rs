//! `fileserver.*`: what this master serves.

use sylvite_common::capability::Files;
use sylvite_common::config::Backend;
use sylvite_common::function::{Error, Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions};
use sylvite_files::Stack;
use sylvite_macros::function;

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![update, envs, file_list, dir_list, symlink_list];

/// Fetches the remotes of `gitfs` now. No other backend needs it.
#[function("fileserver.update", example = "salt-run fileserver.update")]
async fn update(runner: &Runner, backend: Option<Value>) -> Result<bool> {
    let is_wanted = backends(backend)?.contains(&Backend::Git);
    if let Some(gitfs) = runner.master.files.gitfs.as_ref().filter(|_| is_wanted) {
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

/// Returns the symlinks of an environment, each with what it points to.
#[function("fileserver.symlink_list", example = "salt-run fileserver.symlink_list", read_only)]
async fn symlink_list(runner: &Runner, #[default("base")] saltenv: String, backend: Option<Value>) -> Result<Map> {
    let listing = files(runner, backend)?.list(&saltenv).await?;
    Ok(listing.symlinks.iter().map(|(path, target)| (path.into(), target.into())).collect())
}

fn files(runner: &Runner, backend: Option<Value>) -> Result<Stack> {
    Ok(runner.master.files.only(&backends(backend)?))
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
