//! What goes wrong in a template, and where.

use crate::syntax::Template;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A longer trail says nothing new: it is recursion.
const MAX_SITES: usize = 8;

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// The line in the template that runs, once it is known.
    line: Option<usize>,
    sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    /// What that line says.
    pub text: String,
}

impl Error {
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it happened, then the imports and calls that led there.
    pub fn sites(&self) -> &[Site] {
        &self.0.sites
    }

    /// The innermost expression names the line.
    pub(crate) fn at(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub(crate) fn leaving(self, template: &Template) -> Self {
        self.leaving_text(&template.path, &template.source)
    }

    pub(crate) fn leaving_text(mut self, path: &str, source: &str) -> Self {
        if let Some(line) = self.0.line.take().filter(|_| self.0.sites.len() < MAX_SITES) {
            let text = source.lines().nth(line.saturating_sub(1)).unwrap_or_default().to_owned();
            self.0.sites.push(Site { path: path.to_owned(), line, text });
        }
        self
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(Box::new(Details { message, line: None, sites: Vec::new() }))
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// Returns an error with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err(format!($($message)*).into())
    };
}

pub(crate) use fail;
