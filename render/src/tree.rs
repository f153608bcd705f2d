//! SLS files by name, in whatever files a place has.

use std::sync::Arc;

use sylvite_common::capability::Files;
use sylvite_common::files::read_text;
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value};

use crate::memo::Parsed;
use crate::{Memo, Place, Renderer, Source};

#[derive(Clone, Copy)]
pub struct SlsFiles<'a> {
    place: &'a Place,
    renderer: &'a Renderer,
    memo: Option<&'a Memo>,
}

/// One file, rendered.
pub struct Sls {
    pub name: String,
    pub saltenv: String,
    /// Within the roots.
    pub path: String,
    pub(crate) parsed: Arc<Parsed>,
}

impl<'a> SlsFiles<'a> {
    pub fn new(place: &'a Place, renderer: &'a Renderer) -> Self {
        Self { place, renderer, memo: None }
    }

    pub fn remembering(self, memo: &'a Memo) -> Self {
        Self { memo: Some(memo), ..self }
    }

    /// The names that match a glob, in order; the pattern itself if it is no glob or matches nothing.
    pub fn expand(&self, saltenv: &str, pattern: &str) -> Result<Vec<String>, String> {
        let (glob, mut names) = (Glob::new(pattern), Vec::new());
        if !glob.is_literal() {
            let listing = self.place.wait(self.files()?.list(saltenv))?;
            names.extend(listing.files.iter().filter_map(|path| name_of(path)));
            names.retain(|name| name != "top" && glob.matches(name));
            names.sort_unstable();
            names.dedup();
        }
        Ok(if names.is_empty() { vec![pattern.to_owned()] } else { names })
    }

    /// `a.b` is `a/b.sls`, or else `a/b/init.sls`. No part of a name can be `..`, since dots only separate.
    pub fn render(&self, saltenv: &str, name: &str, context: &Map) -> Result<Option<Sls>, String> {
        let stem = name.replace('.', "/");
        if stem.split('/').any(str::is_empty) {
            return Ok(None);
        }
        match self.render_path(saltenv, &format!("{stem}.sls"), Some(name), context)? {
            None => self.render_path(saltenv, &format!("{stem}/init.sls"), Some(name), context),
            found => Ok(found),
        }
    }

    pub fn render_path(
        &self,
        saltenv: &str,
        path: &str,
        sls: Option<&str>,
        context: &Map,
    ) -> Result<Option<Sls>, String> {
        let Some(fetched) = self.place.wait(self.files()?.fetch(saltenv, path))? else { return Ok(None) };
        let text = read_text(&fetched.path).map_err(|why| format!("cannot read {path}: {why}"))?;
        let parsed = match self.memo.and_then(|memo| memo.get(&fetched.path, &text)) {
            Some(known) => known,
            None => {
                let rendered = self.renderer.sls(&Source { text: &text, saltenv, path, sls }, context);
                let parsed = Arc::new(rendered.map_err(|error| error.to_string())?.into());
                self.memo.inspect(|memo| memo.offer(fetched.path, text, &parsed));
                parsed
            }
        };
        let (name, saltenv, path) = (sls.unwrap_or_default().to_owned(), saltenv.to_owned(), path.to_owned());
        Ok(Some(Sls { name, saltenv, path, parsed }))
    }

    fn files(&self) -> Result<&dyn Files, String> {
        self.place.get().map_err(|error| error.to_string())
    }
}

impl Sls {
    pub fn value(&self) -> &Value {
        &self.parsed.rendered.value
    }

    /// Where an item is in the source, to end a message with.
    pub fn at(&self, path: &[&str]) -> String {
        format!("({}, line {})", self.path, self.parsed.rendered.line_of(path))
    }
}

/// The name that a file goes by, if it has one.
pub fn name_of(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".sls").filter(|stem| !stem.contains('.'))?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}

/// A name that starts with dots is relative to the folder of the file that includes it.
pub fn resolve_include(name: &str, from_path: &str) -> Result<String, String> {
    let (rest, own) = (name.trim_start_matches('.'), from_path.split('/').collect::<Vec<_>>());
    let dots = name.len() - rest.len();
    let kept = if dots == 0 { 0 } else { own.len().checked_sub(dots).ok_or("it goes beyond the top level")? };
    let parts = own[..kept].iter().copied().chain((!rest.is_empty()).then_some(rest));
    Ok(parts.collect::<Vec<_>>().join("."))
}
