//! Cuts a template into text and the words of its tags, and applies whitespace control.

use super::{Syntax, literals};
use crate::error::{Result, fail};
use crate::object::is_space;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Text(&'a str),
    StartPrint,
    StartTag,
    /// The end of either.
    End,
    Name(&'a str),
    Symbol(&'static str),
    Str(String),
    Int(i128),
    Float(f64),
    Eof,
}

const SYMBOLS: [&str; 26] = [
    "//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[", "]", "(", ")", "{", "}", ">", "<", "=", ".",
    ":", "|", ",", ";",
];

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Print,
    Tag,
    Comment,
    LineTag,
    LineComment,
}

struct Lexer<'a, 's> {
    text: &'a str,
    syntax: &'s Syntax,
    at: usize,
    line: usize,
    tokens: Vec<(Token<'a>, usize)>,
}

/// Each token with its line. The last is `Eof`.
pub fn tokens<'a>(text: &'a str, line: usize, syntax: &Syntax) -> Result<Vec<(Token<'a>, usize)>> {
    let mut lexer = Lexer { text, syntax, at: 0, line, tokens: Vec::new() };
    lexer.all().map_err(|error| error.at(lexer.line))?;
    lexer.tokens.push((Token::Eof, lexer.line));
    Ok(lexer.tokens)
}

impl<'a> Lexer<'a, '_> {
    fn all(&mut self) -> Result<()> {
        while let Some((start, end, opening)) = self.next_opening() {
            self.text_before(start, end, opening != Opening::Print);
            match opening {
                Opening::Print => self.tag(Token::StartPrint, opening)?,
                Opening::Tag if self.closes_after("raw", false) => self.raw()?,
                Opening::Tag | Opening::LineTag => self.tag(Token::StartTag, opening)?,
                Opening::Comment => self.comment()?,
                Opening::LineComment => self.advance(self.rest().find('\n').unwrap_or(self.rest().len())),
            }
        }
        self.text_before(self.text.len(), self.text.len(), false);
        Ok(())
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.rest().as_bytes()[..bytes].iter().filter(|byte| **byte == b'\n').count();
        self.at += bytes;
    }

    fn skip_space(&mut self) {
        self.advance(self.rest().len() - self.rest().trim_start_matches(is_space).len());
    }

    /// Where the next delimiter starts and ends. Of those that start at one place, the longest counts.
    fn next_opening(&self) -> Option<(usize, usize, Opening)> {
        let Syntax { block, variable, comment, line_statement, line_comment, .. } = self.syntax;
        let marks = [
            (&variable[0], Opening::Print),
            (&block[0], Opening::Tag),
            (&comment[0], Opening::Comment),
            (line_statement, Opening::LineTag),
            (line_comment, Opening::LineComment),
        ];
        let [a, b, c, d, e] = marks.map(|(mark, _)| mark.bytes().next().unwrap_or(0xff));
        let bytes = self.text.as_bytes();
        (self.at..bytes.len()).find_map(|at| {
            let byte = bytes[at];
            if byte != a && byte != b && byte != c && byte != d && byte != e {
                return None;
            }
            let here = marks.iter().filter(|(mark, _)| !mark.is_empty() && bytes[at..].starts_with(mark.as_bytes()));
            let found = here.filter_map(|(mark, kind)| Some((self.start_of(*kind, at)?, at + mark.len(), *kind)));
            found.max_by_key(|(_, end, _)| *end)
        })
    }

    /// A line's prefix takes the blanks before it.
    fn start_of(&self, opening: Opening, at: usize) -> Option<usize> {
        let blanks = || self.at + self.text[self.at..at].trim_end_matches([' ', '\t', '\x0b']).len();
        match opening {
            Opening::LineTag => Some(blanks()).filter(|start| self.starts_line(*start)),
            Opening::LineComment => Some(blanks()),
            _ => Some(at),
        }
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.text.as_bytes()[at - 1] == b'\n'
    }

    /// Emits the text up to a delimiter, and passes that and its sign.
    fn text_before(&mut self, start: usize, end: usize, is_block: bool) {
        let mut text = &self.text[self.at..start];
        let sign = self.text[end..].chars().next().filter(|c| matches!(c, '-' | '+'));
        if sign == Some('-') {
            text = text.trim_end_matches(is_space);
        } else if sign.is_none() && is_block && self.syntax.lstrip_blocks {
            let last_line = text.rfind('\n').map_or(0, |at| at + 1);
            if self.starts_line(self.at + last_line) && text[last_line..].chars().all(is_space) {
                text = &text[..last_line];
            }
        }
        if !text.is_empty() {
            self.tokens.push((Token::Text(text), self.line));
        }
        self.advance(end + usize::from(sign.is_some()) - self.at);
    }

    /// Passes a closing delimiter and the whitespace that it takes, if one is next.
    fn closes(&mut self, delimiter: &str, trims: bool) -> bool {
        let rest = self.rest();
        let signed = |sign| rest.strip_prefix(sign).is_some_and(|it: &str| it.starts_with(delimiter));
        if signed('-') || signed('+') {
            self.advance(1 + delimiter.len());
            if signed('-') {
                self.skip_space();
            }
        } else if let Some(after) = rest.strip_prefix(delimiter) {
            self.advance(delimiter.len() + usize::from(trims && self.syntax.trim_blocks && after.starts_with('\n')));
        } else {
            return false;
        }
        true
    }

    /// Passes the rest of a tag, if it holds only this word.
    fn closes_after(&mut self, word: &str, trims: bool) -> bool {
        let (before, syntax) = ((self.at, self.line), self.syntax);
        self.skip_space();
        if self.rest().starts_with(word) {
            self.advance(word.len());
            self.skip_space();
            if self.closes(&syntax.block[1], trims) {
                return true;
            }
        }
        (self.at, self.line) = before;
        false
    }

    fn raw(&mut self) -> Result<()> {
        let (before, open) = ((self.at, self.line), &self.syntax.block[0]);
        for (offset, _) in self.rest().match_indices(open.as_str()) {
            let (start, end) = (before.0 + offset, before.0 + offset + open.len());
            self.at = end + usize::from(self.text[end..].starts_with(['-', '+']));
            let is_end = self.closes_after("endraw", true);
            (self.at, self.line) = before;
            if is_end {
                self.text_before(start, end, true);
                self.closes_after("endraw", true);
                return Ok(());
            }
        }
        fail!("`raw` has no `endraw`")
    }

    fn comment(&mut self) -> Result<()> {
        let close = &self.syntax.comment[1];
        let Some(end) = self.rest().find(close.as_str()) else { fail!("this comment has no `{close}`") };
        self.advance(end - usize::from(self.rest()[..end].ends_with(['-', '+'])));
        self.closes(close, true);
        Ok(())
    }

    fn tag(&mut self, start: Token<'a>, opening: Opening) -> Result<()> {
        let (first_line, syntax, mut open) = (self.line, self.syntax, 0usize);
        let close = if opening == Opening::Print { &syntax.variable[1] } else { &syntax.block[1] };
        self.tokens.push((start, first_line));
        loop {
            let line = self.line;
            if open == 0 && opening == Opening::LineTag && self.closes_line() {
                self.tokens.push((Token::End, line));
                return Ok(());
            }
            self.skip_space();
            let line = self.line;
            if open == 0 && opening != Opening::LineTag && self.closes(close, opening == Opening::Tag) {
                self.tokens.push((Token::End, line));
                return Ok(());
            }
            if self.rest().is_empty() {
                self.line = first_line;
                fail!("this tag has no `{close}`, or a bracket in it stays open");
            }
            let token = self.word()?;
            match token {
                Token::Symbol("(" | "[" | "{") => open += 1,
                Token::Symbol(")" | "]" | "}") => open = open.saturating_sub(1),
                _ => {}
            }
            self.tokens.push((token, line));
        }
    }

    /// Passes the end of a line statement, with the blank lines after it.
    fn closes_line(&mut self) -> bool {
        let rest = self.rest();
        let blank = &rest[..rest.len() - rest.trim_start_matches(is_space).len()];
        let end = if blank.len() == rest.len() { Some(rest.len()) } else { blank.rfind('\n').map(|at| at + 1) };
        end.map(|end| self.advance(end)).is_some()
    }

    fn word(&mut self) -> Result<Token<'a>> {
        let (rest, first) = (self.rest(), self.rest().chars().next().unwrap_or_default());
        let (token, length) = match first {
            '0'..='9' => literals::number(rest, self.text[..self.at].ends_with('.'))?,
            '\'' | '"' => literals::string(rest, &self.syntax.newline)?,
            _ if first == '_' || first.is_alphabetic() => {
                let length = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
                (Token::Name(&rest[..length]), length)
            }
            _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => (Token::Symbol(symbol), symbol.len()),
                None => fail!("`{}` cannot be used in a tag", first.escape_debug()),
            },
        };
        self.advance(length);
        Ok(token)
    }
}
