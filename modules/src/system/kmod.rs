//! `kmod.*`: the kernel's modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::capability::Grains;
use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Report, Stage, StateFunction, states};

use super::config::{self, ConfigFile};
use super::plan::{Of, Plan, Whole, change, right};
use super::words::{Word, join};
use crate::file::spot::{Last, Spot};
use crate::host::{Tool, which};

pub const FUNCTIONS: &[Function] = functions![available, check_available, lsmod, mod_list, is_loaded, load, remove];
pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>];

#[derive(FromArgs)]
struct Present {
    name: String,
    /// Loads it at each start too.
    #[default(false)]
    persist: bool,
    /// Several modules, in place of `name`.
    mods: Option<Vec<Word>>,
}

#[derive(FromArgs)]
struct Absent {
    name: String,
    /// Stops loading it at each start too.
    #[default(false)]
    persist: bool,
    /// Keeps its line there as a comment.
    #[default(true)]
    comment: bool,
    mods: Option<Vec<Word>>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["kmod.present"];
    const SUMMARY: &str = "Sees that kernel modules are loaded.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (mut loaded, listed) = (loaded(stage.place)?, listed(stage.place)?);
        loaded.extend(built_in()?);
        let is_there = |it: &Word| loaded.contains(&plain(it)) && (!self.persist || listed.contains(&plain(it)));
        let (there, missing): (Vec<Word>, _) = chosen(self.name, self.mods)?.into_iter().partition(is_there);
        let already = said(&there, "already present");
        if missing.is_empty() {
            return right(join(already, ""));
        }
        change(join(already.iter().cloned().chain(said(&missing, "set to be loaded")), "\n"), move |place| {
            Ok(each(already, &missing, ["Loaded", "load", "loaded"], |it| load(place, it, self.persist)))
        })
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["kmod.absent"];
    const SUMMARY: &str = "Sees that kernel modules are not loaded.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (loaded, listed) = (loaded(stage.place)?, listed(stage.place)?);
        let is_there = |it: &Word| loaded.contains(&plain(it)) || (self.persist && listed.contains(&plain(it)));
        let (there, gone): (Vec<Word>, _) = chosen(self.name, self.mods)?.into_iter().partition(is_there);
        let Some(would) = said(&there, "set to be removed") else {
            return right(join(said(&gone, "already removed"), ""));
        };
        change(would, move |place| {
            Ok(each(None, &there, ["Removed", "remove", "removed"], |it| remove(place, it, self.persist, self.comment)))
        })
    }
}

/// Lists the modules that the running kernel has, or could load.
#[function("kmod.available", example = "salt '*' kmod.available", read_only)]
fn available(_place: &Place) -> Result<Vec<String>> {
    let files = Spot::find(&modules_folder()?, Last::Target)?.map(|it| it.0.entries(None)).transpose()?;
    let loadable = files.into_iter().flatten().filter_map(|it| module_in(&it.path));
    Ok(BTreeSet::from_iter(loadable.chain(built_in()?)).into_iter().collect())
}

/// Returns whether the running kernel has a module, or could load it.
#[function("kmod.check_available", example = "salt '*' kmod.check_available kvm", read_only)]
fn check_available(place: &Place, r#mod: String) -> Result<bool> {
    Ok(available(place)?.contains(&plain(&r#mod)))
}

/// Lists the loaded modules, with their sizes and what uses them.
#[function("kmod.lsmod", example = "salt '*' kmod.lsmod", read_only)]
fn lsmod(place: &Place) -> Result<Vec<Map>> {
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        let (module, size, count) = (words.next()?, words.next()?, words.next()?);
        let users: Value = words.next().into_iter().flat_map(|it| it.split(',')).collect();
        Some(map! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(Tool::new("lsmod").run(place)?.lines().skip(1).filter_map(row).collect())
}

/// Lists the names of the modules that are loaded, or that are loaded at each start.
#[function("kmod.mod_list", example = "salt '*' kmod.mod_list", read_only)]
fn mod_list(place: &Place, #[default(false)] only_persist: bool) -> Result<Value> {
    Ok(if only_persist { listed(place)? } else { loaded(place)? }.into_iter().collect())
}

/// Returns whether a module is loaded.
#[function("kmod.is_loaded", example = "salt '*' kmod.is_loaded kvm", read_only)]
fn is_loaded(place: &Place, r#mod: String) -> Result<bool> {
    Ok(loaded(place)?.contains(&plain(&r#mod)))
}

/// Loads a module, and lists those that are new.
#[function("kmod.load", example = "salt '*' kmod.load kvm persist=True")]
fn load(place: &Place, r#mod: Word, #[default(false)] persist: bool) -> Result<Vec<String>> {
    let before = loaded(place)?;
    Tool::new("modprobe").arg(&r#mod).run(place)?;
    let mut new = &loaded(place)? - &before;
    let mut list = ConfigFile::open(list_file(place))?;
    if persist && !list.lines.iter().any(|line| is_for(line, &r#mod)) {
        match list.lines.iter_mut().find(|line| plain(line.trim_start_matches('#').trim()) == plain(&r#mod)) {
            Some(line) => *line = r#mod.to_string(),
            None => list.lines.push(r#mod.to_string()),
        }
        list.make_folder().and_then(|()| list.save())?;
        new.insert(plain(&r#mod));
    }
    Ok(new.into_iter().collect())
}

/// Unloads a module, and lists those that are gone.
#[function("kmod.remove", example = "salt '*' kmod.remove kvm persist=True")]
fn remove(
    place: &Place,
    r#mod: Word,
    #[default(false)] persist: bool,
    #[default(true)] comment: bool,
) -> Result<Vec<String>> {
    let before = loaded(place)?;
    if before.contains(&plain(&r#mod)) {
        Tool::new("rmmod").arg(&r#mod).run(place)?;
    }
    let (mut gone, mut list) = (&before - &loaded(place)?, ConfigFile::open(list_file(place))?);
    let edited = |line: &String| match persist && is_for(line, &r#mod) {
        true => comment.then(|| format!("#{line}")),
        false => Some(line.clone()),
    };
    list.lines = list.lines.iter().filter_map(edited).collect();
    gone.extend(list.is_changed().then(|| plain(&r#mod)));
    list.save().map(|()| gone.into_iter().collect())
}

fn chosen(name: String, mods: Option<Vec<Word>>) -> Result<Vec<Word>> {
    let one =
        || sylvite_common::function::FromArg::from_arg(name.into()).map_err(|why| format!("Argument 'name' {why}"));
    Ok(mods.map_or_else(one, Ok)?)
}

/// One module's failure does not stop the next.
fn each(first: Option<String>, all: &[Word], words: [&str; 3], work: impl Fn(Word) -> Result<Vec<String>>) -> Report {
    let ([did, verb, state], mut changes, mut worked, mut failures) = (words, Map::new(), Vec::new(), Vec::new());
    for module in all {
        match work(module.clone()) {
            Ok(changed) => {
                changes.extend(changed.into_iter().map(|it| (it.into(), state.into())));
                worked.push(module);
            }
            Err(why) => failures.push(format!("Failed to {verb} kernel module {module}: {why}")),
        }
    }
    let plural = if worked.len() > 1 { "s" } else { "" };
    let did = (!worked.is_empty()).then(|| format!("{did} kernel module{plural} {}", join(worked, ", ")));
    let comment = join(first.iter().chain(&did).chain(&failures), "\n");
    if failures.is_empty() { Report::done(comment, changes) } else { Report::failed(comment, changes) }
}

fn said(modules: &[Word], what: &str) -> Option<String> {
    match modules {
        [] => None,
        [one] => Some(format!("Kernel module {one} is {what}")),
        _ => Some(format!("Kernel modules {} are {what}", join(modules, ", "))),
    }
}

/// An earlier state may yet install the tools.
fn loaded(place: &Place) -> Result<BTreeSet<String>> {
    let rows = if which("lsmod").is_some() { lsmod(place)? } else { Vec::new() };
    Ok(rows.iter().filter_map(|it| it.get("module")).map(Value::py_str).collect())
}

fn listed(place: &Place) -> Result<BTreeSet<String>> {
    let lines = config::read(list_file(place))?;
    Ok(lines
        .iter()
        .filter_map(|it| it.split_whitespace().next())
        .filter(|it| !it.starts_with('#'))
        .map(plain)
        .collect())
}

fn is_for(line: &str, module: &str) -> bool {
    line.split_whitespace().next().is_some_and(|it| plain(it) == plain(module))
}

fn list_file(place: &Place) -> &'static str {
    let has_systemd = place.get::<dyn Grains>().is_ok_and(|it| it.current().contains_key("systemd"));
    if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" }
}

fn built_in() -> Result<Vec<String>> {
    Ok(config::read(modules_folder()?.join("modules.builtin"))?
        .iter()
        .filter_map(|it| module_in(Path::new(it)))
        .collect())
}

fn modules_folder() -> Result<PathBuf> {
    Ok(Path::new("/lib/modules").join(nix::sys::utsname::uname().map_err(|why| why.to_string())?.release()))
}

fn module_in(file: &Path) -> Option<String> {
    Some(plain(file.file_name()?.to_str()?.split_once(".ko")?.0))
}

/// The kernel spells `-` as `_`.
fn plain(module: &str) -> String {
    module.replace('-', "_")
}
