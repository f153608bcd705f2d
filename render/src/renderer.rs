//! From a source to text or data.

use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};

use crate::{Place, RenderError};

/// Renders for one place, on one thread.
pub struct Renderer {
    place: Place,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub saltenv: &'a str,
    /// Within the roots, as `nginx/init.sls`, or a local path or any name.
    pub path: &'a str,
    pub sls: Option<&'a str>,
}

pub struct Rendered {
    pub value: Value,
    document: Document,
}

impl Rendered {
    /// The line in the source of the item at a path of keys and list indexes, or of its nearest ancestor.
    pub fn line_of(&self, path: &[impl AsRef<str>]) -> usize {
        self.document.line_of(path)
    }
}

impl Renderer {
    pub fn new(place: Place) -> Self {
        Self { place }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Jinja alone.
    pub fn template(&self, source: &Source, _context: &Map) -> Result<String, RenderError> {
        Ok(source.text.to_owned())
    }

    /// The renderers that the first line names, or else the default ones.
    pub fn sls(&self, source: &Source, _context: &Map) -> Result<Rendered, RenderError> {
        let text = source.text;
        let document = Document::parse(text).map_err(|it| RenderError::new(source.path, text, it.line, it.message))?;
        Ok(Rendered { value: document.value.clone(), document })
    }

    /// The text of every secret that has passed through.
    pub fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}
