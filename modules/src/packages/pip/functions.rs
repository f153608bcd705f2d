//! The functions of `pip`.

use std::collections::BTreeMap;

use sylvite_common::function::{Function, Reply, Result};
use sylvite_common::{Map, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::install::{Install, run};
use super::{Pip, listed};
use crate::host::Output;

pub const FUNCTIONS: &[Function] = functions![install, uninstall, list, list_upgrades, freeze, version];

/// Installs Python packages, and returns pip's `retcode`, `stdout` and `stderr`.
#[function("pip.install", example = "salt '*' pip.install 'django>=4,<5' bin_env=/srv/venv")]
fn install(
    place: &Place,
    /// A list, or several between commas.
    pkgs: Option<Vec<String>>,
    #[flatten(requirements)] options: Install,
    #[flatten(bin_env)] pip: Pip,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<Reply> {
    options.run(place, &pip, &split(pkgs), &saltenv).map(reply)
}

/// Removes Python packages, and returns pip's `retcode`, `stdout` and `stderr`.
#[function("pip.uninstall", example = "salt '*' pip.uninstall django bin_env=/srv/venv")]
fn uninstall(
    place: &Place,
    pkgs: Option<Vec<String>>,
    requirements: Option<Vec<String>>,
    #[flatten(bin_env)] pip: Pip,
    #[named]
    #[default("base")]
    saltenv: String,
) -> Result<Reply> {
    let tool = pip.tool("uninstall")?.arg("--yes");
    run(place, &pip, tool, &split(pkgs), &requirements.unwrap_or_default(), &saltenv).map(reply)
}

/// Returns the version of each Python package, or of those whose names start with `prefix`.
#[function("pip.list", example = "salt '*' pip.list bin_env=/srv/venv", read_only)]
fn list(place: &Place, prefix: Option<String>, #[flatten(bin_env, user, cwd, env_vars)] pip: Pip) -> Result<Map> {
    let (prefix, mut all) = (prefix.unwrap_or_default().to_lowercase(), pip.installed(place)?);
    all.retain(|name, _| name.to_lowercase().starts_with(&prefix));
    Ok(shown(all))
}

/// Returns the newest version of each Python package that is out of date.
#[function("pip.list_upgrades", example = "salt '*' pip.list_upgrades /srv/venv", read_only)]
fn list_upgrades(place: &Place, #[flatten(bin_env, user, cwd)] pip: Pip) -> Result<Map> {
    listed(place, pip.tool("list")?.arg("--outdated"), "latest_version").map(shown)
}

/// Returns the installed Python packages, as the lines of a file of requirements.
#[function("pip.freeze", example = "salt '*' pip.freeze /srv/venv", read_only)]
fn freeze(place: &Place, #[flatten(bin_env, user, cwd)] pip: Pip) -> Result<Vec<String>> {
    Ok(pip.tool("freeze")?.arg("--all").run(place)?.lines().map(String::from).collect())
}

/// Returns the version of pip.
#[function("pip.version", example = "salt '*' pip.version", read_only)]
fn version(place: &Place, #[flatten(bin_env, cwd, user)] pip: Pip) -> Result<Option<String>> {
    Ok(pip.tool("--version")?.run(place)?.split(' ').nth(1).map(String::from))
}

/// A comma before an operator or within brackets is part of one requirement, and Salt lets a semicolon stand for it.
fn split(pkgs: Option<Vec<String>>) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for piece in pkgs.iter().flatten().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty()) {
        let piece = ['<', '>', '!', '=']
            .iter()
            .fold(piece.to_owned(), |it, sign| it.replace(&format!(";{sign}"), &format!(",{sign}")));
        let is_open = |last: &str| last.contains('[') && !last.contains(']');
        match all.last_mut().filter(|last| is_open(last) || piece.starts_with(['<', '>', '!', '=', '~'])) {
            Some(last) => *last += &format!(",{piece}"),
            None => all.push(piece),
        }
    }
    all
}

fn reply(output: Output) -> Reply {
    let fields =
        map! { "retcode" => output.code, "stdout" => output.stdout.trim_end(), "stderr" => output.stderr.trim_end() };
    Reply::new(fields, output.code)
}

fn shown(packages: BTreeMap<String, String>) -> Map {
    packages.into_iter().map(|it| (it.0.into(), it.1.into())).collect()
}
