//! What a template has printed, and which of its lines printed what.

use crate::error::Result;
use crate::limits::{self, Weight};

#[derive(Default)]
pub struct Output {
    pub text: String,
    marks: Vec<Mark>,
    /// A template that extends another prints nothing of its own.
    pub(crate) is_muted: bool,
    weight: Weight,
}

struct Mark {
    offset: usize,
    line: usize,
    /// The text is the template's own, so its lines are the template's too.
    is_literal: bool,
}

impl Output {
    /// For each line of the text, the line of the template that printed its first visible character.
    pub fn source_lines(&self) -> Vec<usize> {
        let (mut marks, mut start) = (self.marks.iter().peekable(), 0);
        let (mut line, mut is_literal, mut counted) = (1, false, 0);
        let source_of = |text: &str| {
            let first = start + text.find(|c: char| !c.is_whitespace()).unwrap_or(0);
            start += text.len() + 1;
            while let Some(mark) = marks.next_if(|mark| mark.offset <= first) {
                (line, is_literal, counted) = (mark.line, mark.is_literal, mark.offset);
            }
            line += if is_literal { self.text[counted..first].matches('\n').count() } else { 0 };
            counted = first;
            line
        };
        self.text.split('\n').map(source_of).collect()
    }

    pub(crate) fn push(&mut self, text: &str, line: usize, is_literal: bool) -> Result<()> {
        if self.is_muted || text.is_empty() {
            return Ok(());
        }
        limits::fits(self.text.len() + text.len())?;
        self.marks.push(Mark { offset: self.text.len(), line, is_literal });
        self.text.push_str(text);
        self.weight.raise_to(self.text.len() + self.marks.len() * size_of::<Mark>());
        limits::spend(text.len() / 256)
    }
}
