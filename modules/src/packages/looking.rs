//! The functions of `pkg` that change no package.

use std::collections::BTreeSet;

use sylvite_common::function::{Function, Rest, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::manager::Manager;
use super::options::Options;
use super::version::without_epoch;
use crate::host::operand;

pub const FUNCTIONS: &[Function] = functions![
    version,
    version_cmp,
    list_pkgs,
    latest_version,
    upgrade_available,
    list_upgrades,
    list_repo_pkgs,
    list_holds,
    get_selections,
    normalize_name,
    owner,
    file_list,
];

/// Returns the installed version of a package, or "" if there is none. For several or a glob, it returns a map.
#[function("pkg.version", example = "salt '*' pkg.version nginx", read_only)]
fn version(place: &Place, names: Rest<String>, #[default(false)] versions_as_list: bool) -> Result<Value> {
    let (database, mut found) = (Manager::plain(place)?.backend.database()?, Map::new());
    for name in &names.0 {
        let glob = name.contains('*').then(|| Glob::new(name));
        let matching = glob.as_ref().map(|glob| database.installed.keys().filter(|it| glob.matches(it)).collect());
        for name in matching.unwrap_or(vec![name]) {
            found.insert(name.into(), shown(database.versions(database.normal(name)), versions_as_list));
        }
    }
    Ok(if names.0.iter().any(|it| it.contains('*')) { found.into() } else { one_or_map(found) })
}

/// Returns -1, 0 or 1 as the first version is older than the second, the same or newer.
#[function("pkg.version_cmp", example = "salt '*' pkg.version_cmp 1.2-1 1.10-1", read_only)]
fn version_cmp(place: &Place, pkg1: String, pkg2: String, #[default(false)] ignore_epoch: bool) -> Result<i32> {
    let [a, b] = [&pkg1, &pkg2].map(|it| if ignore_epoch { without_epoch(it) } else { it });
    Ok(Manager::plain(place)?.backend.scheme().compare(a, b) as i32)
}

/// Returns the version of each installed package.
#[function("pkg.list_pkgs", example = "salt '*' pkg.list_pkgs", read_only)]
fn list_pkgs(
    place: &Place,
    #[default(false)] versions_as_list: bool,
    /// List those of which only the configuration is left instead.
    #[default(false)]
    removed: bool,
    /// List only those that are marked for purging.
    #[default(false)]
    purge_desired: bool,
    #[named] _attr: Unsupported,
) -> Result<Map> {
    let database = Manager::plain(place)?.backend.database()?;
    let all = if removed { &database.removed } else { &database.installed };
    let listed =
        all.iter().filter(|it| !purge_desired || database.selections.get(it.0).is_some_and(|it| it == "purge"));
    Ok(listed.map(|(name, versions)| (name.into(), shown(versions, versions_as_list))).collect())
}

/// Returns the version that a package would be installed or upgraded to, or "". For several, it returns a map.
#[function("pkg.latest_version", alias = "pkg.available_version", example = "salt '*' pkg.latest_version nginx")]
fn latest_version(
    place: &Place,
    names: Rest<String>,
    #[default(true)] refresh: bool,
    /// Give it even if it is installed.
    #[default(false)]
    show_installed: bool,
    #[flatten] options: Options,
) -> Result<Value> {
    let (manager, database) = (Manager::new(place, options)?, Manager::plain(place)?.backend.database()?);
    let normal = names.0.iter().map(|it| Ok(database.normal(operand(it)?))).collect::<Result<Vec<_>>>()?;
    if normal.is_empty() {
        return Ok("".into());
    } else if refresh {
        manager.refresh()?;
    }
    let found =
        if show_installed { manager.backend.candidates(&normal, &manager.options)? } else { manager.newer(&normal)? };
    let versions = normal.iter().map(|it| found.get(*it).map_or("", String::as_str).into());
    Ok(one_or_map(names.0.iter().map(Value::from).zip(versions).collect()))
}

/// Returns whether the repositories have a newer version of a package.
#[function("pkg.upgrade_available", example = "salt '*' pkg.upgrade_available nginx")]
fn upgrade_available(
    place: &Place,
    name: String,
    #[named]
    #[default(true)]
    refresh: bool,
    #[flatten] options: Options,
) -> Result<bool> {
    Ok(latest_version(place, Rest(vec![name]), refresh, false, options)?.is_truthy())
}

/// Returns the version of each package that an upgrade would install.
#[function("pkg.list_upgrades", example = "salt '*' pkg.list_upgrades")]
fn list_upgrades(
    place: &Place,
    #[default(true)] refresh: bool,
    /// apt: include those that need packages to be added or removed.
    #[default(true)]
    dist_upgrade: bool,
    #[flatten] options: Options,
) -> Result<Map> {
    let manager = Manager::new(place, options)?;
    if refresh {
        manager.refresh()?;
    }
    Ok(manager
        .backend
        .upgrades(dist_upgrade, &manager.options)?
        .into_iter()
        .map(|it| (it.0.into(), it.1.into()))
        .collect())
}

/// Returns the versions on offer of each named package, newest first.
#[function("pkg.list_repo_pkgs", example = "salt '*' pkg.list_repo_pkgs nginx", read_only)]
fn list_repo_pkgs(place: &Place, name: String, names: Rest<String>, #[flatten] options: Options) -> Result<Map> {
    let manager = Manager::new(place, options)?;
    let names = [&name].into_iter().chain(&names.0).map(|it| operand(it)).collect::<Result<Vec<_>>>()?;
    let sorted = |(name, mut versions): (String, Vec<String>)| {
        versions.sort_by(|a, b| manager.backend.scheme().compare(b, a));
        versions.dedup();
        (name.into(), versions.into())
    };
    Ok(manager.backend.offers(&names, &manager.options)?.into_iter().map(sorted).collect())
}

/// Returns the names of the packages that are held.
#[function("pkg.list_holds", example = "salt '*' pkg.list_holds", read_only)]
fn list_holds(place: &Place) -> Result<Vec<String>> {
    Manager::plain(place)?.backend.holds()
}

/// Returns the packages that dpkg is to `install`, `hold`, `deinstall` or `purge`.
#[function("pkg.get_selections", example = "salt '*' pkg.get_selections 'lib*' state=hold", read_only)]
fn get_selections(place: &Place, pattern: Option<String>, state: Option<String>) -> Result<Map> {
    let (database, glob) = (Manager::plain(place)?.backend.database()?, Glob::new(pattern.as_deref().unwrap_or("*")));
    let matching = || database.selections.iter().filter(|it| glob.matches(it.0));
    let states: BTreeSet<_> = state.as_ref().map_or_else(|| matching().map(|it| it.1).collect(), |it| [it].into());
    let names = |state| matching().filter(|it| it.1 == state).map(|it| it.0.clone()).collect::<Vec<_>>();
    Ok(states.into_iter().map(|it| (it.into(), names(it).into())).collect())
}

/// Returns a package's name without the host's own architecture.
#[function("pkg.normalize_name", example = "salt '*' pkg.normalize_name zsh:amd64", read_only)]
fn normalize_name(place: &Place, name: String) -> Result<String> {
    Ok(Manager::plain(place)?.backend.database()?.normal(&name).to_owned())
}

/// Returns the package that a file belongs to, or "". For several, it returns a map.
#[function("pkg.owner", example = "salt '*' pkg.owner /usr/sbin/nginx", read_only)]
fn owner(place: &Place, paths: Rest<String>) -> Result<Value> {
    let manager = Manager::plain(place)?;
    let owners = paths.0.iter().map(|it| Ok((it.into(), manager.backend.owner(operand(it)?)?.into())));
    owners.collect::<Result<_>>().map(one_or_map)
}

/// Returns the `files` of some packages, or of all, and any `errors`.
#[function("pkg.file_list", example = "salt '*' pkg.file_list nginx", read_only)]
fn file_list(place: &Place, packages: Rest<String>) -> Result<Map> {
    let (manager, mut files, mut errors) = (Manager::plain(place)?, BTreeSet::new(), Vec::new());
    let database = manager.backend.database()?;
    for name in packages.0.iter().chain(database.installed.keys().filter(|_| packages.0.is_empty())) {
        match manager.backend.files(operand(name)?) {
            Ok(found) => files.extend(found),
            Err(why) => errors.push(why.to_string()),
        }
    }
    Ok(map! { "errors" => errors, "files" => Vec::from_iter(files) })
}

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.to_vec().into() } else { versions.join(",").into() }
}

fn one_or_map(mut found: Map) -> Value {
    if found.len() > 1 { found.into() } else { found.pop().map_or("".into(), |it| it.1) }
}
