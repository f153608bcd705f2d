//! The functions of `git` that are about a work tree and its remotes.

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::command::{Login, Runner};
use super::remote::{Refs, short};
use crate::file::path::FilePath;
use crate::host::operand;
use crate::shell_words;

pub const FUNCTIONS: &[Function] = functions![checkout, clone, current_branch, fetch, pull, revision, version];

/// A list, or text that is split into words.
struct Words(Vec<String>);

#[derive(FromArgs)]
struct Options {
    /// For git's subcommand.
    #[default("")]
    opts: Words,
    /// For git itself.
    #[default("")]
    git_opts: Words,
    /// A failure is an error either way.
    _ignore_retcode: Option<bool>,
}

/// Returns the version of git.
#[function("git.version", example = "salt '*' git.version", read_only)]
fn version(
    place: &Place,
    /// Returns its parts as a list.
    #[default(false)]
    versioninfo: bool,
) -> Result<Value> {
    let printed = crate::host::Tool::new("git").arg("--version").run(place)?;
    let version = printed.split_whitespace().nth(2).unwrap_or_default();
    let part = |part: &str| part.parse::<u32>().map_or(Value::from(part), Value::from);
    Ok(if versioninfo { version.split('.').map(part).collect() } else { version.into() })
}

/// Clones a repository to `cwd`, or to `name` within it, and returns True.
#[function("git.clone", example = "salt '*' git.clone /srv/app https://example.com/app.git")]
fn clone(
    place: &Place,
    cwd: FilePath,
    url: String,
    name: Option<String>,
    #[flatten(opts, git_opts)] options: Options,
    #[flatten(user)] runner: Runner,
    #[flatten] login: Login,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<bool> {
    let (git, url) = login.apply(&runner, place, &saltenv, &url)?;
    let target = cwd.absolute()?.join(name.unwrap_or_default());
    git.run(options.around("clone").chain(["--", &url, &target.to_string_lossy()])).map(|_| true)
}

/// Fetches from a remote, and returns the branches and tags that are new or have moved.
#[function("git.fetch", example = "salt '*' git.fetch /srv/app origin")]
fn fetch(
    place: &Place,
    cwd: FilePath,
    remote: Option<String>,
    #[default(false)] force: bool,
    /// A list, or text with commas between.
    refspecs: Option<Vec<String>>,
    #[flatten(opts, git_opts)] options: Options,
    #[flatten(user)] runner: Runner,
    #[flatten] login: Login,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<Map> {
    let git = login.apply_within(&runner, place, &saltenv, &cwd, remote.as_deref())?;
    let (before, refspecs) = (Refs::local(&git)?, refspecs.iter().flatten().flat_map(|it| it.split(',')));
    git.run(
        options
            .around("fetch")
            .chain(force.then_some("--force"))
            .chain(["--"])
            .chain(remote.as_deref())
            .chain(refspecs),
    )?;
    let (after, mut moved) = (Refs::local(&git)?, Map::new());
    for (prefix, kind) in [("refs/remotes/", "branches"), ("refs/tags/", "tags")] {
        let (old, mut new, mut updated) = (before.below(prefix), Vec::new(), Map::new());
        for (full, object) in after.below(prefix).into_iter().filter(|it| !it.0.ends_with("/HEAD")) {
            let name = if kind == "tags" { full } else { full.split_once('/').map_or(full, |it| it.1) };
            match old.get(full) {
                None => new.push(name),
                Some(was) if *was != object => {
                    _ = updated.insert(name.into(), map! { "old" => short(was), "new" => short(object) }.into())
                }
                Some(_) => {}
            }
        }
        moved.extend(map! { format!("new {kind}") => new, format!("updated {kind}") => updated });
    }
    moved.retain(|_, found| found.is_truthy());
    Ok(moved)
}

/// Runs `git pull`, and returns what it prints.
#[function("git.pull", example = "salt '*' git.pull /srv/app opts=--ff-only")]
fn pull(
    place: &Place,
    cwd: FilePath,
    #[flatten(opts, git_opts)] options: Options,
    #[flatten(user)] runner: Runner,
    #[flatten] login: Login,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<String> {
    login.apply_within(&runner, place, &saltenv, &cwd, None)?.run(options.around("pull"))
}

/// Runs `git checkout`, and returns what it prints.
#[function("git.checkout", example = "salt '*' git.checkout /srv/app v1.2")]
fn checkout(
    place: &Place,
    cwd: FilePath,
    rev: Option<String>,
    /// Discards uncommitted changes.
    #[default(false)]
    force: bool,
    #[flatten(opts, git_opts)] options: Options,
    #[flatten(user)] runner: Runner,
) -> Result<String> {
    // Without the dashes, the name of a file would discard the changes to that file.
    let rev = rev.as_deref().map(operand).transpose()?.into_iter().flat_map(|rev| [rev, "--"]);
    let output =
        runner.git(place).at(&cwd).output(options.around("checkout").chain(force.then_some("--force")).chain(rev))?;
    Ok(format!("{}{}", output.stderr.clone(), output.success()?).trim_end().into())
}

/// Returns the hash that a name stands for.
#[function("git.revision", example = "salt '*' git.revision /srv/app", read_only)]
fn revision(
    place: &Place,
    cwd: FilePath,
    #[default("HEAD")] rev: String,
    #[default(false)] short: bool,
    #[flatten(user)] runner: Runner,
) -> Result<String> {
    runner.git(place).at(&cwd).run(["rev-parse", if short { "--short" } else { "--verify" }, operand(&rev)?])
}

/// Returns the branch that is checked out, or HEAD if there is none.
#[function("git.current_branch", example = "salt '*' git.current_branch /srv/app", read_only)]
fn current_branch(place: &Place, cwd: FilePath, #[flatten(user)] runner: Runner) -> Result<String> {
    Ok(runner.git(place).at(&cwd).branch()?.unwrap_or("HEAD".into()))
}

impl Options {
    fn around<'a>(&'a self, command: &'a str) -> impl Iterator<Item = &'a str> {
        self.git_opts.0.iter().map(String::as_str).chain([command]).chain(self.opts.0.iter().map(String::as_str))
    }
}

impl FromArg for Words {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(Self(Vec::new())),
            Value::Str(text) => shell_words::split(&text).map(Self).map_err(|why| format!("is wrong: {why}")),
            list => Vec::from_arg(list).map(Self),
        }
    }
}
