//! `saltutil.sync_*`: copies the user's modules from the file roots to where they are loaded from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sylvite_common::beacon::Order;
use sylvite_common::capability::{Extensions, Files, Grains, Host};
use sylvite_common::files::{self, FileError};
use sylvite_common::function::{Error, Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::shelf::{Kind, PROGRAM};

pub const FUNCTIONS: &[Function] =
    functions![sync_all, modules, states, grains, utils, pillar, proxy, beacons, refresh_modules, list_extmods];

/// The runners of the same names.
pub const RUNNERS: &[Function] = functions![sync_all, modules, states, runners, utils, pillar];

/// What `sync_all` lists in Salt, and is never loaded here.
const UNSERVED: &str =
    "clouds engines executors log_handlers matchers output renderers returners sdb serializers thorium";

const MAX_FILE: u64 = 64 << 20;

#[derive(Default, FromArgs)]
pub struct Choice {
    /// Only these modules: names with commas between them, or a map from each kind to a list. By default, the option.
    extmod_whitelist: Option<Value>,
    /// All but these.
    extmod_blacklist: Option<Value>,
}

#[derive(FromArgs)]
struct Options {
    /// One or more, with commas between them. By default, those in which the top file gives this minion something.
    saltenv: Option<Vec<String>>,
    /// Compute the grains and the pillar anew, where they may have changed.
    #[default(true)]
    refresh: bool,
    _clean_pillar_cache: Unsupported,
}

/// Fetches all of the user's modules, and returns those that changed, by kind.
#[function("saltutil.sync_all", example = "salt '*' saltutil.sync_all")]
fn sync_all(place: &Place, #[flatten(saltenv, refresh)] options: Options, #[flatten] choice: Choice) -> Result<Map> {
    let changed = all(place, options.saltenv, &choice)?;
    refresh(place, options.refresh).map(|()| changed)
}

macro_rules! of_one_kind {
    ($($function:ident, $kind:ident, $name:literal, $example:literal;)*) => {$(
        /// Fetches the user's modules of this kind, and lists those that changed.
        #[function($name, example = $example)]
        fn $function(
            place: &Place,
            #[flatten(saltenv, refresh)] options: Options,
            #[flatten] choice: Choice,
        ) -> Result<Vec<String>> {
            let changed = sync(place, Kind::$kind, &environments(place, options.saltenv)?, &choice)?;
            refresh(place, options.refresh && matches!(Kind::$kind, Kind::Grains | Kind::Pillar)).map(|()| changed)
        }
    )*};
}

of_one_kind! {
    modules, Modules, "saltutil.sync_modules", "salt '*' saltutil.sync_modules";
    states, States, "saltutil.sync_states", "salt '*' saltutil.sync_states saltenv=base,dev";
    grains, Grains, "saltutil.sync_grains", "salt '*' saltutil.sync_grains";
    utils, Utils, "saltutil.sync_utils", "salt '*' saltutil.sync_utils";
    pillar, Pillar, "saltutil.sync_pillar", "salt-run saltutil.sync_pillar";
    proxy, Proxy, "saltutil.sync_proxymodules", "salt '*' saltutil.sync_proxymodules";
    beacons, Beacons, "saltutil.sync_beacons", "salt '*' saltutil.sync_beacons";
    runners, Runners, "saltutil.sync_runners", "salt-run saltutil.sync_runners";
}

/// Has the user's modules loaded anew. Each job does that by itself, so this matters only within one.
#[function("saltutil.refresh_modules", example = "salt '*' saltutil.refresh_modules", read_only)]
fn refresh_modules(extensions: &dyn Extensions) -> bool {
    extensions.reload();
    true
}

/// Lists the modules that have been fetched, by kind.
#[function("saltutil.list_extmods", example = "salt '*' saltutil.list_extmods", read_only)]
fn list_extmods(place: &Place, host: &dyn Host) -> Result<Map> {
    let stem = |path: PathBuf| path.file_stem().map(|it| it.display().to_string());
    let of = |kind: Kind| {
        let folder = kind.synced(host.opts()).filter(|it| it.is_dir())?;
        Some((kind.name().into(), below(&folder).into_iter().filter_map(stem).collect()))
    };
    Ok(kinds(place)?.into_iter().filter_map(of).collect())
}

/// Returns what changed, by kind.
pub fn all(place: &Place, saltenv: Option<Vec<String>>, choice: &Choice) -> Result<Map> {
    let environments = environments(place, saltenv)?;
    let mut changed: Map = UNSERVED.split(' ').map(|name| (name.into(), Value::List(Vec::new()))).collect();
    for kind in kinds(place)? {
        let name = if kind == Kind::Proxy { "proxymodules" } else { kind.name() };
        changed.insert(name.into(), sync(place, kind, &environments, choice)?.into());
    }
    changed.sort_by_cached_key(|name, _| name.py_str());
    Ok(changed)
}

/// A master has no grains, and a minion with one compiles no pillar.
fn kinds(place: &Place) -> Result<Vec<Kind>> {
    if place.get::<dyn Grains>().is_err() {
        return Ok(vec![Kind::Modules, Kind::States, Kind::Runners, Kind::Pillar, Kind::Utils]);
    }
    let is_alone = place.get::<dyn Host>()?.opts().get("file_client").and_then(Value::as_str) == Some("local");
    Ok([Kind::Modules, Kind::States, Kind::Grains, Kind::Proxy, Kind::Utils, Kind::Beacons]
        .into_iter()
        .chain(is_alone.then_some(Kind::Pillar))
        .collect())
}

fn refresh(place: &Place, is_wanted: bool) -> Result<()> {
    let grains = place.get::<dyn Grains>().ok().filter(|_| is_wanted);
    Ok(grains.map_or(Ok(()), |grains| place.wait(grains.refresh(true)))?)
}

fn environments(place: &Place, given: Option<Vec<String>>) -> Result<Vec<String>> {
    let found: Vec<String> = match given {
        Some(given) => given.iter().flat_map(|it| it.split(',')).map(|it| it.trim().into()).collect(),
        None if place.get::<dyn Grains>().is_ok() => crate::state::environments(place)?,
        None => Vec::new(),
    };
    Ok(if found.is_empty() { vec!["base".into()] } else { found })
}

/// A later environment's file wins. Nothing is removed unless all that is wanted has been fetched.
fn sync(place: &Place, kind: Kind, environments: &[String], choice: &Choice) -> Result<Vec<String>> {
    let (opts, server) = (place.get::<dyn Host>()?.opts(), place.get::<dyn Files>()?);
    if !kinds(place)?.contains(&kind) {
        return Err(Error::new("Pillar modules can only be synced to masterless minions"));
    }
    let (folder, prefix) = (kind.synced(opts).ok_or("There is no `extension_modules`")?, format!("_{}/", kind.name()));
    let (only, except) = (
        listed(&choice.extmod_whitelist, opts, "extmod_whitelist", kind)?,
        listed(&choice.extmod_blacklist, opts, "extmod_blacklist", kind)?,
    );
    let is_chosen = |name: &String| {
        only.as_ref().is_none_or(|it| it.contains(name)) && !except.iter().flatten().any(|it| it == name)
    };
    let mut wanted = BTreeMap::new();
    for saltenv in environments {
        for path in place.wait(server.list(saltenv))?.files.iter().filter_map(|path| path.strip_prefix(&prefix)) {
            wanted.extend(name_of(path).filter(is_chosen).map(|name| (path.to_owned(), (name, saltenv))));
        }
    }
    let mut changed = Vec::new();
    for (path, (name, saltenv)) in &wanted {
        let fetched = place.wait(server.fetch(saltenv, &format!("{prefix}{path}")))?;
        if copy(&fetched.ok_or_else(|| format!("{prefix}{path} has gone"))?.path, &folder, path)? {
            changed.push(format!("{}.{name}", kind.name()));
        }
    }
    let mut stale = below(&folder);
    stale.retain(|path| {
        opts.get("clean_dynamic_modules").is_none_or(Value::is_truthy)
            && path
                .strip_prefix(&folder)
                .ok()
                .and_then(Path::to_str)
                .is_some_and(|it| !wanted.contains_key(it) && !is_draft(it))
    });
    stale.iter().try_for_each(|path| remove(path, &folder)).map_err(|why| why.to_string())?;
    if !changed.is_empty() || !stale.is_empty() {
        // Jobs go by the folder's time, which a change deeper within would leave as it was.
        let touched = File::open(&folder).and_then(|it| it.set_modified(SystemTime::now()));
        touched.map_err(|why| FileError::on("change", &folder)(why).to_string())?;
        place.get::<dyn Extensions>()?.reload();
        // One may have taken the name of a beacon that runs. It fails where no minion does.
        _ = place.capabilities.beacons().filter(|_| kind == Kind::Beacons).map(|it| place.wait(it.ask(Order::List)));
    }
    Ok(changed)
}

/// What another job is just writing.
fn is_draft(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}

/// As in `tools.net` for `tools/net.py`. `None` for what is no module, or would not stay in its folder.
fn name_of(path: &str) -> Option<String> {
    let stem = [".py", ".so", PROGRAM].iter().find_map(|ending| path.strip_suffix(ending))?;
    path.split('/').all(|part| !part.is_empty() && !part.starts_with('.')).then(|| stem.replace('/', "."))
}

/// The names that an argument, or else the option, lists for a kind.
fn listed(given: &Option<Value>, opts: &Map, option: &str, kind: Kind) -> Result<Option<Vec<String>>> {
    let names = match given.as_ref().or(opts.get(option)) {
        None | Some(Value::Null) => None,
        Some(Value::Map(kinds)) => kinds.get(kind.name()),
        Some(names @ Value::Str(_)) => Some(names),
        Some(_) => {
            return Err(Error::Invocation(format!("`{option}` must be a map from each kind to a list of names")));
        }
    };
    Ok(names.map(|names| match names {
        Value::List(names) => names.iter().map(Value::py_str).collect(),
        names => names.py_str().split(',').map(|name| name.trim().into()).collect(),
    }))
}

/// Returns whether it had to.
fn copy(source: &Path, folder: &Path, path: &str) -> Result<bool> {
    let (target, size) = (folder.join(path), source.metadata().map_or(0, |it| it.len()));
    if size > MAX_FILE {
        return Err(format!("The module {path} is larger than {} MiB", MAX_FILE >> 20).into());
    }
    let attempt = || -> Result<bool, FileError> {
        let content = fs::read(source).map_err(FileError::on("read", source))?;
        if fs::read(&target).is_ok_and(|old| old == content) {
            return Ok(false);
        }
        [folder, target.parent().unwrap_or(folder)].into_iter().try_for_each(files::make_private_dir)?;
        files::replace(&target, &content, if path.ends_with(PROGRAM) { 0o700 } else { 0o600 }).map(|()| true)
    };
    Ok(attempt().map_err(|why| why.to_string())?)
}

/// With the folders that it leaves empty.
fn remove(path: &Path, top: &Path) -> Result<(), FileError> {
    files::if_found(fs::remove_file(path)).map_err(FileError::on("remove", path))?;
    path.ancestors().skip(1).take_while(|it| *it != top).find(|it| fs::remove_dir(it).is_err());
    Ok(())
}

/// All that is no folder, in order.
fn below(folder: &Path) -> Vec<PathBuf> {
    let within = |entry: fs::DirEntry| match entry.file_type().is_ok_and(|it| it.is_dir()) {
        true => below(&entry.path()),
        false => vec![entry.path()],
    };
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().flat_map(within).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn a_file() {
        let dir = tempfile::tempdir().unwrap();
        at_limit(64 << 20, "larger than 64 MiB", |n| {
            File::create(dir.path().join("a.py")).unwrap().set_len(n as u64).unwrap();
            copy(&dir.path().join("a.py"), dir.path(), "a.py")
        });
    }
}
