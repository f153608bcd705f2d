//! The parser's place among the tokens.

use std::rc::Rc;

use super::lexer::Token;
use super::{Block, Name, Statement, Syntax};
use crate::error::{Error, Result, fail};
use crate::limits::MAX_SYNTAX_DEPTH;

pub struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    at: usize,
    pub syntax: &'a Syntax,
    pub depth: usize,
    /// How many loops a `break` here could leave.
    pub loops: usize,
    pub blocks: Vec<Rc<Block>>,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: Vec<(Token<'a>, usize)>, syntax: &'a Syntax) -> Self {
        Self { tokens, at: 0, syntax, depth: 0, loops: 0, blocks: Vec::new() }
    }

    pub fn template(mut self) -> Result<(Vec<Statement>, Vec<Rc<Block>>)> {
        let body = self.statements(&[]).map_err(|error| error.at(self.line()))?;
        Ok((body, self.blocks))
    }

    pub fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> &Token<'a> {
        self.tokens.get(self.at + count).map_or(&Token::Eof, |(token, _)| token)
    }

    pub fn line(&self) -> usize {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |(_, line)| *line)
    }

    pub fn skip(&mut self) {
        self.at += 1;
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// Whether the name occurs between that position and this one.
    pub fn has_named_since(&self, position: usize, name: &str) -> bool {
        self.tokens.iter().take(self.at).skip(position).any(|(token, _)| *token == Token::Name(name))
    }

    /// Whether this symbol or name is next.
    pub fn sees(&self, word: &str) -> bool {
        matches!(self.peek(), Token::Symbol(it) | Token::Name(it) if *it == word)
    }

    pub fn take(&mut self, word: &str) -> bool {
        let is_next = self.sees(word);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.take(word) { Ok(()) } else { Err(self.unexpected(&format!("`{word}`"))) }
    }

    pub fn sees_end(&self) -> bool {
        matches!(self.peek(), Token::End)
    }

    pub fn end(&mut self) -> Result<()> {
        if !self.sees_end() {
            return Err(self.unexpected("the end of the tag"));
        }
        self.skip();
        Ok(())
    }

    pub fn word(&mut self) -> Result<&'a str> {
        let Token::Name(name) = *self.peek() else { return Err(self.unexpected("a name")) };
        self.skip();
        Ok(name)
    }

    pub fn name(&mut self) -> Result<Name> {
        self.word().map(Name::from)
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek() {
            Token::Name(word) | Token::Symbol(word) => format!("`{word}`"),
            Token::Str(_) => "a string".into(),
            Token::Int(_) | Token::Float(_) => "a number".into(),
            Token::End => "the end of the tag".into(),
            Token::Text(_) | Token::StartPrint | Token::StartTag | Token::Eof => "the end of the template".into(),
        };
        format!("expected {expected}, found {found}").into()
    }

    /// Counts one more level of the tree, until the enclosing [`Self::nested`] ends.
    pub fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_SYNTAX_DEPTH {
            fail!("tags and expressions nest more than {MAX_SYNTAX_DEPTH} deep");
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    /// Items with commas between them, and perhaps after them, up to a closing bracket.
    pub fn list_until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && !self.sees(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }
}
