//! Why a source gave no text or data.

use std::fmt;

/// A longer line is cut in the message.
const MAX_SHOWN: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenderError {
    /// The file that holds the mistake, which may be an imported one.
    pub path: String,
    /// Counted from 1 in the source. It is 0 if no line is to blame.
    pub line: usize,
    pub message: String,
    /// What that line says.
    pub excerpt: String,
    /// The files and lines that led there, innermost first.
    pub through: Vec<(String, usize)>,
}

impl RenderError {
    /// A mistake in a line of `text`.
    pub fn new(path: &str, text: &str, line: usize, message: impl Into<String>) -> Self {
        let excerpt = line.checked_sub(1).and_then(|index| text.lines().nth(index)).unwrap_or_default();
        let excerpt = excerpt.trim().chars().take(MAX_SHOWN).collect();
        Self { path: path.to_owned(), line, message: message.into(), excerpt, through: Vec::new() }
    }
}

impl fmt::Display for RenderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot render {}", self.path)?;
        if self.line > 0 {
            write!(f, "\n  --> line {}: {}", self.line, self.excerpt)?;
        }
        write!(f, "\n  {}", self.message)?;
        self.through.iter().try_for_each(|(path, line)| write!(f, "\n  reached from {path}, line {line}"))
    }
}

impl std::error::Error for RenderError {}
