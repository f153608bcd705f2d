//! Comments lines out, and in again.

use sylvite_common::function::Result;
use sylvite_macros::FromArgs;

use crate::file::pattern::{Flags, Pattern, escape};
use crate::file::text::{Backup, lines};

#[derive(FromArgs)]
pub struct Comment {
    /// A regular expression for the start of the line, without the comment's mark.
    pub regex: String,
    /// The mark.
    #[default("#")]
    pub char: String,
    /// The ending for a copy of the old file, or False.
    #[default(".bak")]
    pub backup: Backup,
}

impl Comment {
    /// Each line, with what it becomes if it matches.
    pub fn changes<'a>(&self, text: &'a str, comments_out: bool) -> Result<Vec<(&'a str, Option<String>)>> {
        let (flags, body, end) = self.parts();
        let mark = if comments_out { String::new() } else { format!(r"{}\s*", escape(&self.char)) };
        let pattern = Pattern::new(&format!("{flags}^{mark}(?:{body}){end}"), Flags::NONE)?;
        let changed = |line: &str| match comments_out {
            true => format!("{}{line}", self.char),
            false => line.trim_start_matches(|it| self.char.contains(it)).to_owned(),
        };
        lines(text).map(|line| Ok((line, pattern.starts(line)?.then(|| changed(line))))).collect()
    }

    pub fn edit(&self, text: &str, comments_out: bool) -> Result<String> {
        Ok(self.changes(text, comments_out)?.iter().map(|(old, new)| new.as_deref().unwrap_or(old)).collect())
    }

    /// Whether the expression is anywhere after `start`, in which `MARK` stands for the mark.
    pub fn is_after(&self, start: &str, text: &str, keeps_end: bool) -> Result<bool> {
        let ((flags, body, end), start) = (self.parts(), start.replace("MARK", &escape(&self.char)));
        let pattern = format!("{flags}{start}(?:{body}){}", if keeps_end { end } else { "" });
        Pattern::new(&pattern, Flags::MULTILINE.and(Flags::ASCII))?.is_in(text)
    }

    /// Its flags, what lies between its anchors, and its `$`.
    pub fn parts(&self) -> (&str, &str, &str) {
        let letters = self.regex.strip_prefix("(?").and_then(|rest| Some(rest.split_once(')')?.0));
        let letters = letters.filter(|it| it.chars().all(|letter| letter.is_ascii_alphabetic()));
        let (flags, rest) = self.regex.split_at(letters.map_or(0, |it| it.len() + 3));
        let body = rest.trim_start_matches('^');
        body.strip_suffix('$').filter(|it| !it.ends_with('\\')).map_or((flags, body, ""), |body| (flags, body, "$"))
    }
}
