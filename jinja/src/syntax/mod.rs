//! From a template's text to its tree.

mod expressions;
mod lexer;
mod literals;
mod parser;
mod statements;
mod tree;

use std::rc::Rc;

use sylvite_common::{Map, Value};
pub(crate) use tree::*;

use crate::error::Result;

/// The options of Jinja's environment that Salt lets a user set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Syntax {
    block: [String; 2],
    variable: [String; 2],
    comment: [String; 2],
    line_statement: String,
    line_comment: String,
    newline: String,
    trim_blocks: bool,
    lstrip_blocks: bool,
    keep_trailing_newline: bool,
    /// An undefined name prints as nothing, and is false.
    pub allow_undefined: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            block: ["{%", "%}"].map(String::from),
            variable: ["{{", "}}"].map(String::from),
            comment: ["{#", "#}"].map(String::from),
            line_statement: String::new(),
            line_comment: String::new(),
            newline: "\n".into(),
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            allow_undefined: false,
        }
    }
}

impl Syntax {
    /// Takes options by the names of `jinja_env`, and returns those that it does not know, as Salt only warns of them.
    pub fn set(&mut self, options: &Map) -> Vec<String> {
        let named = options.iter().map(|(name, value)| (name.py_str().to_lowercase(), value));
        named.filter(|(name, value)| !self.set_one(name, value)).map(|(name, _)| name).collect()
    }

    /// False only for a text that comes out the same whatever a template is given.
    pub fn may_act_on(&self, text: &str) -> bool {
        let marks = [&self.block[0], &self.variable[0], &self.line_statement];
        Self::header(text).is_some() || marks.iter().any(|mark| !mark.is_empty() && text.contains(*mark))
    }

    /// The text without its line `#jinja2: {...}`, which is the first or follows a shebang, and that line's options.
    pub(crate) fn header(text: &str) -> Option<(String, Map)> {
        let start = if text.starts_with("#!") && !text.starts_with("#!/") { text.find('\n')? + 1 } else { 0 };
        let line = text[start..].strip_prefix("#jinja2:")?;
        let (options, rest) = line.split_once('\n').unwrap_or((line, ""));
        Some(([&text[..start], rest].concat(), serde_json::from_str::<Value>(options).ok()?.into_map()?))
    }

    fn set_one(&mut self, name: &str, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default().to_owned();
        match name {
            "trim_blocks" => self.trim_blocks = value.is_truthy(),
            "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
            "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
            "line_statement_prefix" => self.line_statement = text,
            "line_comment_prefix" => self.line_comment = text,
            _ if text.is_empty() => return false,
            "block_start_string" => self.block[0] = text,
            "block_end_string" => self.block[1] = text,
            "variable_start_string" => self.variable[0] = text,
            "variable_end_string" => self.variable[1] = text,
            "comment_start_string" => self.comment[0] = text,
            "comment_end_string" => self.comment[1] = text,
            "newline_sequence" if ["\n", "\r\n", "\r"].contains(&text.as_str()) => self.newline = text,
            _ => return false,
        }
        true
    }
}

pub struct Template {
    pub path: String,
    pub source: String,
    pub syntax: Syntax,
    pub body: Vec<Statement>,
    pub blocks: Vec<Rc<Block>>,
}

impl Template {
    /// The text starts at `first_line` of the source, which is kept for errors.
    pub fn parse(path: &str, source: &str, text: &str, first_line: usize, syntax: &Syntax) -> Result<Self> {
        let unified;
        let mut text = text;
        if text.contains('\r') {
            unified = text.replace("\r\n", "\n").replace('\r', "\n");
            text = &unified;
        }
        if !syntax.keep_trailing_newline {
            text = text.strip_suffix('\n').unwrap_or(text);
        }
        let parsed = lexer::tokens(text, first_line, syntax).and_then(|it| parser::Parser::new(it, syntax).template());
        let (body, blocks) = parsed.map_err(|error| error.leaving_text(path, source))?;
        Ok(Self { path: path.to_owned(), source: source.to_owned(), syntax: syntax.clone(), body, blocks })
    }
}
