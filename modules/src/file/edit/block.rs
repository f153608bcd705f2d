//! Replaces what lies between two marker lines.

use sylvite_common::function::Result;
use sylvite_macros::FromArgs;

use super::Words;
use super::line::ending;
use crate::file::pattern::{Flags, Pattern};
use crate::file::text::{Backup, lines, terminated};

#[derive(FromArgs)]
pub struct Block {
    /// The block starts after a line that holds this.
    #[default("#-- start managed zone --")]
    pub marker_start: String,
    /// The block ends where this stands.
    #[default("#-- end managed zone --")]
    pub marker_end: String,
    /// What the block is to hold.
    #[default("")]
    pub content: Option<Words>,
    /// Adds a missing block at the end.
    #[default(false)]
    pub append_if_not_found: bool,
    /// Adds a missing block at the start.
    #[default(false)]
    pub prepend_if_not_found: bool,
    /// The ending for a copy of the old file, or False.
    #[default(".bak")]
    pub backup: Backup,
    /// False gives True in the place of the diff.
    #[default(true)]
    pub show_changes: bool,
    /// Adds a missing block before the first line that this regular expression matches.
    pub insert_before_match: Option<String>,
    /// Adds a missing block after the first line that this regular expression matches.
    pub insert_after_match: Option<String>,
}

impl Block {
    /// Without `append_newline`, the content gets a final newline if it lacks one.
    pub fn edit(&self, text: &str, content: &str, append_newline: Option<bool>) -> Result<String> {
        let ways =
            [self.append_if_not_found, self.prepend_if_not_found, self.before().is_some(), self.after().is_some()];
        if ways.iter().filter(|way| **way).count() > 1 {
            let ways = "append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match";
            return Err(format!("Only one of {ways} is permitted").into());
        }
        let (ending, is_ended) = (ending(text), append_newline.unwrap_or(!content.ends_with('\n')));
        let body = content.replace("\r\n", "\n").replace('\n', ending) + if is_ended { ending } else { "" };
        if let Some(filled) = self.fill(text, &body)? {
            return Ok(filled);
        }
        let at = self.place_in(text)?.ok_or("Cannot edit marked block. Markers were not found in file.")?;
        let (before, end) = (terminated(&text[..at], ending), self.marker_end.trim_end_matches(['\r', '\n']));
        Ok(format!("{before}{}{ending}{body}{end}{ending}{}", self.marker_start, &text[at..]))
    }

    /// `None` if the text has no block.
    fn fill(&self, text: &str, body: &str) -> Result<Option<String>> {
        let (mut out, mut is_inside, mut is_found) = (String::new(), false, false);
        for line in lines(text) {
            let starts = line.contains(&self.marker_start);
            match line.find(&self.marker_end).filter(|_| is_inside && !starts) {
                Some(at) => {
                    out.extend([body, line[at..].trim_end_matches(['\r', '\n']), ending(text)]);
                    (is_inside, is_found) = (false, true);
                }
                None if is_inside && !starts => {}
                None => {
                    out += line;
                    is_inside = starts;
                }
            }
        }
        if is_inside {
            return Err("Unterminated marked block. End of file reached before marker_end.".into());
        }
        Ok(is_found.then_some(out))
    }

    /// Where a new block goes.
    fn place_in(&self, text: &str) -> Result<Option<usize>> {
        let Some(sought) = self.before().or(self.after()) else {
            return Ok(self.prepend_if_not_found.then_some(0).or(self.append_if_not_found.then_some(text.len())));
        };
        let (pattern, mut at) = (Pattern::new(sought, Flags::NONE)?, 0);
        for line in lines(text) {
            if pattern.is_in(line)? {
                return Ok(Some(if self.before().is_some() { at } else { at + line.len() }));
            }
            at += line.len();
        }
        Ok(None)
    }

    fn before(&self) -> Option<&str> {
        self.insert_before_match.as_deref().filter(|it| !it.is_empty())
    }

    fn after(&self) -> Option<&str> {
        self.insert_after_match.as_deref().filter(|it| !it.is_empty())
    }
}
