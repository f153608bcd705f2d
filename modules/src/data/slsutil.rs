//! `slsutil.*`: helpers for those who write SLS files.

use std::path::Path;
use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Files, Listing, is_proxied};
use sylvite_common::files::read_text;
use sylvite_common::function::{Error, Kwargs, Result};
use sylvite_common::value::Strategy;
use sylvite_common::{Map, Value};
use sylvite_jinja::{normalize_path, wrap};
use sylvite_macros::{FromArgs, function};
use sylvite_render::{Place, Renderer, Secrets, Source};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each takes a thread, and a text that renders itself would take them all.
const MAX_RENDERERS: usize = 64;
const MAX_BANNER_WIDTH: usize = 10_000;

/// Returns `dest` with `upd` merged into it. In a template, it changes `dest` itself.
#[function("slsutil.update", example = "salt '*' slsutil.update '{a: 1}' '{b: 2}'", read_only)]
pub fn update(
    dest: Map,
    upd: Map,
    #[default(true)] recursive_update: bool,
    #[default(false)] merge_lists: bool,
) -> Map {
    let (mut dest, strategy) = (dest, if recursive_update { Strategy::Recurse } else { Strategy::Overwrite });
    strategy.merge(&mut dest, upd, merge_lists);
    dest
}

#[derive(FromArgs)]
pub struct Merging {
    /// `smart`, `recurse`, `overwrite`, `aggregate`, `list` or `none`.
    #[default("smart")]
    strategy: String,
    /// With `yamlex`, `smart` is `aggregate`.
    #[default("yaml")]
    renderer: String,
    #[default(false)]
    merge_lists: bool,
}

impl Merging {
    fn all(&self, first: Map, others: Vec<Map>) -> Map {
        let name =
            if self.strategy == "smart" && self.renderer.contains("yamlex") { "aggregate" } else { &self.strategy };
        let strategy =
            Strategy::named(name).inspect_err(|why| tracing::warn!("{why}; using recurse")).unwrap_or_default();
        others.into_iter().fold(first, |mut all, next| {
            strategy.merge(&mut all, next, self.merge_lists);
            all
        })
    }
}

/// Returns one map merged over another.
#[function("slsutil.merge", example = "salt '*' slsutil.merge '{a: [1]}' '{a: [2]}' merge_lists=True", read_only)]
pub fn merge(obj_a: Map, obj_b: Map, #[flatten(strategy, renderer, merge_lists)] merging: Merging) -> Map {
    merging.all(obj_a, vec![obj_b])
}

/// Returns a list of maps merged, each over those before it.
#[function("slsutil.merge_all", example = "salt '*' slsutil.merge_all '[{a: 1}, {b: 2}]'", read_only)]
pub fn merge_all(lst: Vec<Map>, #[flatten(strategy, renderer, merge_lists)] merging: Merging) -> Map {
    merging.all(Map::new(), lst)
}

/// Renders a file or a text as an SLS file is rendered. Other named arguments become its variables.
#[function("slsutil.renderer", example = "salt '*' slsutil.renderer salt://nginx/init.sls default_renderer=jinja")]
pub async fn renderer(
    place: &dyn Capabilities,
    /// A `salt://` URL or a local path.
    path: Option<String>,
    string: Option<String>,
    #[default("jinja|yaml")] default_renderer: String,
    #[named]
    #[default("base")]
    saltenv: String,
    #[named] sls: Option<String>,
    #[named] context: Option<Map>,
    variables: Kwargs,
) -> Result<Value> {
    let permit = take_turn()?;
    let context: Map = variables.0.into_iter().chain(context.unwrap_or_default()).collect();
    let work = move |place: Place| {
        let (text, path) = match (path.as_deref(), string) {
            (Some(path), None) => (read(&place, &saltenv, path)?, path.trim_start_matches("salt://")),
            (None, Some(text)) => (text, "the string"),
            _ => return Err(Error::Invocation("Must pass either path or string".into())),
        };
        let (renderer, source) =
            (Renderer::new(place), Source { text: &text, saltenv: &saltenv, path, sls: sls.as_deref() });
        let rendered = renderer.piped(&source, &default_renderer, &context).map_err(|why| why.to_string())?;
        let mut secrets = Secrets::default();
        secrets.add(&renderer.secrets());
        drop(permit);
        Ok(secrets.mark(rendered.value))
    };
    Place::of(place)?.run(work).await?
}

fn read(place: &Place, saltenv: &str, url: &str) -> Result<String> {
    let local = match url.strip_prefix("salt://") {
        Some(path) => {
            place.wait(place.get::<dyn Files>()?.fetch(saltenv, path))?.ok_or(format!("There is no {url}"))?.path
        }
        // Whoever may only configure a device could otherwise read the proxy's keys, also from a template.
        None if is_proxied(&*place.capabilities) => {
            return Err(format!("A device reads no files on its proxy's host, so {url} must be a salt:// URL").into());
        }
        None => Path::new(url.trim_start_matches("file://")).to_owned(),
    };
    Ok(read_text(&local).map_err(|why| format!("Cannot read {url}: {why}"))?)
}

/// Returns a comment in a frame, which by default says that Salt manages the file.
#[function("slsutil.banner", example = "salt '*' slsutil.banner commentchar=';'", read_only)]
pub fn banner(
    #[default(72)] width: usize,
    #[default("#")] commentchar: String,
    #[default("#")] borderchar: String,
    blockstart: Option<String>,
    blockend: Option<String>,
    title: Option<String>,
    text: Option<String>,
    #[default(false)] newline: bool,
) -> Result<String> {
    // Word for word, or every file with a banner would change when a host moves over from Salt.
    const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
    const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
        automatically and without warning.";
    let (left, right, count) = (commentchar.trim_end(), commentchar.trim(), |text: &str| text.chars().count());
    let room = width.checked_sub(count(left) + count(right) + 2).filter(|room| (1..=MAX_BANNER_WIDTH).contains(room));
    let room =
        room.ok_or_else(|| Error::Invocation(format!("The width must leave from 1 to {MAX_BANNER_WIDTH} columns")))?;
    let border = [&commentchar, &borderchar.chars().take(1).collect::<String>().repeat(room + 2), right].concat();
    let blank = [&*commentchar, &" ".repeat(width.saturating_sub(2 * count(&commentchar))), &commentchar].concat();
    let framed = |line: &str, before: usize| format!("{left} {:before$}{line:rest$} {right}", "", rest = room - before);
    let wrapped = |text: &str| wrap(&text.replace(['\n', '\r', '\t'], " "), room, true, true).into_iter();
    let centred = |line: String| framed(&line, (room - count(&line)) / 2 + ((room - count(&line)) & room & 1));
    let mut lines: Vec<String> = blockstart.into_iter().chain([border.clone(), blank.clone()]).collect();
    lines.extend(wrapped(title.as_deref().unwrap_or(TITLE)).map(centred).chain([blank]));
    lines.extend(wrapped(text.as_deref().unwrap_or(TEXT)).map(|line| framed(&line, 0)).chain([border]).chain(blockend));
    Ok(lines.join("\n") + if newline { "\n" } else { "" })
}

/// Returns one word for a true value and another for a false one: those named `true` and `false`.
#[function("slsutil.boolstr", example = "salt '*' slsutil.boolstr 1 true=on false=off", read_only)]
pub fn boolstr(value: Value, #[default("true")] r#true: Value, #[default("false")] r#false: Value) -> Value {
    if value.is_truthy() { r#true } else { r#false }
}

/// Returns whether the state tree has a file.
#[function("slsutil.file_exists", example = "salt '*' slsutil.file_exists nginx/map.jinja", read_only)]
pub async fn file_exists(files: &dyn Files, path: String, #[default("base")] saltenv: String) -> Result<bool> {
    Ok(files.list(&saltenv).await?.files.contains(&path))
}

/// Returns whether the state tree has a folder.
#[function("slsutil.dir_exists", example = "salt '*' slsutil.dir_exists nginx/files", read_only)]
pub async fn dir_exists(files: &dyn Files, path: String, #[default("base")] saltenv: String) -> Result<bool> {
    Ok(files.list(&saltenv).await?.dirs.contains(&path))
}

/// Returns whether the state tree has a file or a folder.
#[function("slsutil.path_exists", example = "salt '*' slsutil.path_exists nginx/files", read_only)]
pub async fn path_exists(files: &dyn Files, path: String, #[default("base")] saltenv: String) -> Result<bool> {
    Ok(holds(&files.list(&saltenv).await?, &path))
}

fn holds(listing: &Arc<Listing>, path: &String) -> bool {
    listing.files.contains(path) || listing.dirs.contains(path)
}

/// Returns the path of the first of some names that is in a folder of the state tree, or in one above it.
#[function("slsutil.findup", example = "salt '*' slsutil.findup nginx/sites map.jinja", read_only)]
pub async fn findup(
    files: &dyn Files,
    startpath: Option<String>,
    filenames: Vec<String>,
    #[default("base")] saltenv: String,
) -> Result<String> {
    let (listing, start) = (files.list(&saltenv).await?, normalize_path(&startpath.unwrap_or_default()));
    if start != "." && !holds(&listing, &start) {
        return Err(Error::Invocation(format!("Starting path not found in the state tree: {start}")));
    }
    let within = |dir: &Path| {
        filenames.iter().map(|name| normalize_path(&dir.join(name).to_string_lossy())).find(|it| holds(&listing, it))
    };
    Ok(Path::new(&start).ancestors().find_map(within).ok_or("File pattern(s) not found in path ancestry")?)
}

fn take_turn() -> Result<SemaphorePermit<'static>> {
    static RUNNING: Semaphore = Semaphore::const_new(MAX_RENDERERS);
    Ok(RUNNING.try_acquire().map_err(|_| format!("More than {MAX_RENDERERS} run within each other"))?)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    #[test]
    fn renderers_at_once() {
        let mut running = Vec::new();
        at_limit(64, "More than 64 run", nth(|| take_turn().map(|it| running.push(it))));
    }
}
