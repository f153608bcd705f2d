//! Replaces what a regular expression matches.

use sylvite_common::Value;
use sylvite_common::function::Result;
use sylvite_macros::FromArgs;

use super::Words;
use crate::file::pattern::{Flags, Pattern, Replacement, escape};
use crate::file::text::{Backup, Utf8, terminated};

#[derive(FromArgs)]
pub struct Replace {
    /// A regular expression, as in Python.
    pub pattern: String,
    /// What replaces each match. \1 and \g<name> stand for its groups.
    pub repl: Words,
    /// The most matches to replace; 0 is all.
    #[default(0)]
    pub count: usize,
    /// Names such as MULTILINE and IGNORECASE, or the sum of their values.
    #[default(8)]
    pub flags: Flags,
    /// Changes no result: the file is always searched as a whole.
    #[default(1)]
    pub _bufsize: Value,
    /// Adds the text at the end if nothing matches.
    #[default(false)]
    pub append_if_not_found: bool,
    /// Adds the text at the start if nothing matches.
    #[default(false)]
    pub prepend_if_not_found: bool,
    /// The text to add. By default `repl`.
    pub not_found_content: Option<Words>,
    /// The ending for a copy of the old file, or False.
    #[default(".bak")]
    pub backup: Backup,
    /// False gives True in the place of the diff.
    #[default(true)]
    pub show_changes: bool,
    /// Makes no error of a missing file.
    #[default(false)]
    pub ignore_if_missing: bool,
    /// Takes backslashes in `repl` as they are.
    #[default(false)]
    pub backslash_literal: bool,
    /// With utf-8, \w, \d and \s know all of Unicode.
    pub encoding: Option<Utf8>,
}

impl Replace {
    pub fn pattern(&self) -> Result<Pattern> {
        Pattern::new(&self.pattern, if self.encoding.is_some() { self.flags } else { self.flags.and(Flags::ASCII) })
    }

    pub fn edit(&self, text: &str) -> Result<String> {
        if self.append_if_not_found && self.prepend_if_not_found {
            return Err("Only one of append and prepend_if_not_found is permitted".into());
        }
        let (pattern, repl) = (self.pattern()?, &self.repl.0);
        let replacement =
            if self.backslash_literal { Replacement::literal(repl) } else { pattern.replacement(repl)? };
        let (replaced, count) = pattern.replace(text, &replacement, self.count)?;
        if count > 0 || !(self.append_if_not_found || self.prepend_if_not_found) {
            return Ok(replaced);
        }
        let added = &self.not_found_content.as_ref().unwrap_or(&self.repl).0;
        let as_lines = Pattern::new(&format!(r"^{}\r?$", escape(added)), self.flags.and(Flags::MULTILINE))?;
        Ok(match as_lines.is_in(text)? {
            true => replaced,
            false if self.prepend_if_not_found => format!("{added}\n{text}"),
            false => format!("{}{added}\n", terminated(text, "\n")),
        })
    }
}
