//! TextFSM: templates that turn a command's output into rows, as Python's `textfsm` reads them.

#[cfg(test)]
mod fuzz;
mod index;
mod machine;
mod rule;
mod template;
#[cfg(test)]
mod tests;

pub use index::Index;
pub use template::Template;

/// What is wrong with a template, or why it gave up on a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {why}")]
pub struct Error {
    /// In the template.
    pub line: usize,
    pub why: String,
}
