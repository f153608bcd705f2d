//! What it takes to add, change or remove one of apt's sources.

use std::path::{Path, PathBuf};

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

use super::entry::Entry;
use super::keys::Key;
use super::sources::{At, FOLDER, MAIN, Sources};
use super::{Edit, Terms, differences};
use crate::host::grain;

pub const LAUNCHPAD: &str = "https://ppa.launchpadcontent.net/";

/// The source that a name and its terms describe, and the file for it if they give one.
fn wanted(place: &Place, name: &str, terms: &Terms) -> Result<(Entry, Option<PathBuf>)> {
    let (mut line, mut file) = (name.trim().to_owned(), terms.file.clone());
    if let Some(ppa) = terms.ppa(name)? {
        let release = grain(place, "oscodename");
        line = format!("deb {LAUNCHPAD}{ppa}/ubuntu {release} main");
        file = file.or_else(|| Some(format!("{FOLDER}/{}-{release}.list", ppa.replace('/', "-")).into()));
    }
    let invalid = || Error::Invocation(format!("'{}' is not a line of apt's sources", name.escape_debug()));
    let mut entry = Entry::from_line(&line).filter(|_| !line.contains(['\n', '\r'])).ok_or_else(invalid)?;
    let words = |list: &[String]| {
        list.join(",").split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect::<Vec<_>>()
    };
    entry.uri = terms.uri.clone().unwrap_or(entry.uri);
    entry.dist = terms.dist.clone().unwrap_or(entry.dist);
    entry.comps = terms.comps.as_deref().map_or(entry.comps, words);
    entry.comment = terms.comments.as_ref().map_or(entry.comment, |it| it.join(" ").trim().to_owned());
    entry.is_disabled = terms.is_enabled()?.map_or(entry.is_disabled, |it| !it);
    let architectures = terms.architectures.as_deref().map(|it| words(it).join(","));
    for (option, value) in [("arch", architectures), ("signed-by", terms.signedby.clone())] {
        value.filter(|it| !it.is_empty()).into_iter().for_each(|it| entry.set(option, it));
    }
    let is_whole =
        Entry::from_line(&entry.line()).is_some_and(|it| it.means(&entry)) && !entry.line().contains(['\n', '\r']);
    if !is_whole || file.as_ref().is_some_and(|it| !it.is_absolute()) {
        return Err(Error::Invocation("A source's parts must be single words, and its 'file' an absolute path".into()));
    }
    Ok((entry, file))
}

/// The one that is as wanted, or else the likeliest to have been meant.
fn find<'a>(sources: &'a Sources, entry: &Entry) -> Option<(At, &'a Entry)> {
    let distance = |it: &Entry| (!it.means(entry), it.is_disabled, it.architectures() != entry.architectures());
    sources.all().filter(|it| it.1.overlaps(entry)).min_by_key(|it| distance(it.1))
}

fn shown(sources: &Sources, (at, entry): (At, &Entry)) -> Map {
    map! { "file" => sources.path(at).display().to_string() }.into_iter().chain(entry.shown()).collect()
}

pub fn list() -> Result<Map> {
    let (sources, mut all) = (Sources::read(None)?, Map::new());
    for found in sources.all() {
        if let Value::List(list) = all.entry(found.1.uri.as_str().into()).or_insert(Value::List(Vec::new())) {
            list.push(shown(&sources, found).into());
        }
    }
    Ok(all)
}

pub fn get(place: &Place, name: &str, terms: &Terms) -> Result<Map> {
    let ((entry, _), sources) = (wanted(place, name, terms)?, Sources::read(None)?);
    Ok(find(&sources, &entry).map(|it| shown(&sources, it)).unwrap_or_default())
}

pub fn manage(place: &Place, name: &str, terms: &Terms) -> Result<Edit> {
    let (mut entry, file) = wanted(place, name, terms)?;
    let mut sources = Sources::read(file.as_deref())?;
    let old = find(&sources, &entry).map(|(at, it)| (at, it.clone()));
    if let Some((_, old)) =
        old.as_ref().filter(|_| terms.ppa(name).is_ok_and(|it| it.is_some()) && entry.options.is_empty())
    {
        // The tool that added it chose where its key is.
        entry.options = old.options.clone();
    }
    let home = old.as_ref().map_or(Path::new(MAIN), |it| sources.path(it.0)).to_owned();
    let target = file.clone().unwrap_or(home.clone());
    if terms.clean_file && file.is_none() {
        return Err(Error::Invocation("'clean_file' needs a 'file'".into()));
    }
    let is_clean = home == target && sources.all().filter(|it| sources.path(it.0) == target).count() == 1;
    let keeps_comments = target.extension().is_none_or(|it| it != "sources") && terms.comments.is_some();
    let is_same =
        old.as_ref().is_some_and(|it| it.1.means(&entry) && (!keeps_comments || it.1.comment == entry.comment));
    let is_right = is_same && (is_clean || !terms.clean_file);
    let mut edit = Edit { key: Key::plan(name, terms, &entry, is_right)?, ..Edit::default() };
    edit.changes = match &old {
        None => map! { "repo" => terms.ppa(name)?.map_or(name.into(), |it| format!("ppa:{it}")) },
        Some((_, old)) if !is_same => differences(&old.shown(), &entry.shown()),
        Some(_) if !is_right => map! { "cleaned" => target.display().to_string() },
        Some(_) => edit.key.iter().map(|_| ("key".into(), entry.option("signed-by").into())).collect(),
    };
    match old {
        _ if is_right => {}
        Some((at, _)) if home == target && !terms.clean_file => sources.replace(at, Some(entry)),
        old => {
            old.into_iter().for_each(|it| sources.replace(it.0, None));
            sources.add(&target, entry, terms.clean_file);
        }
    }
    Ok(Edit { writes: sources.writes(), ..edit })
}

/// A source that has other components too keeps those.
pub fn remove(place: &Place, name: &str, terms: &Terms) -> Result<Edit> {
    let ((entry, _), mut sources) = (wanted(place, name, terms)?, Sources::read(None)?);
    let is_ppa = terms.ppa(name)?.is_some();
    let is_meant = |it: &Entry| {
        let twin = Entry { kind: if is_ppa { it.kind.clone() } else { entry.kind.clone() }, ..entry.clone() };
        it.overlaps(&twin) && it.architectures() == entry.architectures()
    };
    let found: Vec<_> = sources.all().filter(|it| is_meant(it.1)).map(|(at, it)| (at, it.clone())).collect();
    for (at, mut old) in found.into_iter().rev() {
        old.comps.retain(|it| !entry.comps.is_empty() && !entry.comps.contains(it));
        sources.replace(at, Some(old).filter(|it| !it.comps.is_empty()));
    }
    Ok(Edit { writes: sources.writes(), ..Edit::default() })
}
