//! Parses tags.

use std::rc::Rc;

use super::lexer::Token;
use super::parser::Parser;
use super::{Applied, Block, Expr, For, Format, Kind, Macro, Name, Statement, Tag, Target};
use crate::error::{Error, Result, fail};
use crate::object::did_you_mean;

const TAGS: &str = "if for break continue set do print with filter macro call include import from extends block \
    autoescape import_yaml import_json import_text load_yaml load_json load_text profile raw";

impl Parser<'_> {
    /// Up to a tag with one of these names, or to the end of the template.
    pub fn statements(&mut self, ends: &[&str]) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        loop {
            let (line, token) = (self.line(), self.peek().clone());
            self.skip();
            let kind = match token {
                Token::Text(text) if self.syntax.newline == "\n" => Tag::Text(text.into()),
                Token::Text(text) => Tag::Text(text.replace('\n', &self.syntax.newline).into()),
                Token::StartPrint => Tag::Print(self.tuple(Self::expression)?),
                Token::StartTag if ends.iter().any(|end| self.sees(end)) => return Ok(body),
                Token::StartTag => self.nested(|this| this.tag(ends))?,
                _ => return Ok(body),
            };
            if !matches!(kind, Tag::Text(_)) {
                self.end()?;
            }
            body.push(Statement { line, kind });
        }
    }

    /// The rest of the opening tag, the body, and the name of the tag that ends it.
    fn body_until(&mut self, ends: &[&'static str]) -> Result<(Vec<Statement>, &'static str)> {
        let line = self.line();
        self.take(":");
        self.end()?;
        let body = self.statements(ends)?;
        match ends.iter().find(|end| self.take(end)) {
            Some(end) => Ok((body, end)),
            None => Err(Error::from(format!("this tag has no `{}`", ends[0])).at(line)),
        }
    }

    fn body(&mut self, end: &'static str) -> Result<Vec<Statement>> {
        Ok(self.body_until(&[end])?.0)
    }

    /// A body that no `break` can leave.
    fn body_apart(&mut self, end: &'static str) -> Result<Vec<Statement>> {
        let loops = std::mem::take(&mut self.loops);
        let body = self.body(end);
        self.loops = loops;
        body
    }

    fn tag(&mut self, ends: &[&str]) -> Result<Tag> {
        Ok(match self.word()? {
            "if" => self.conditions()?,
            "for" => self.for_loop()?,
            word @ ("break" | "continue") if self.loops == 0 => fail!("`{word}` is outside a loop"),
            "break" => Tag::Break,
            "continue" => Tag::Continue,
            "set" => self.set()?,
            "do" => Tag::Do(self.tuple(Self::expression)?),
            "print" => Tag::Print(self.expression()?),
            "with" => self.with()?,
            "filter" => {
                let filters = std::iter::once(self.filter()?).chain(self.filters()?).collect();
                Tag::Capture { target: None, filters, body: self.body("endfilter")? }
            }
            "macro" => self.name().and_then(|name| Ok(Tag::Macro(self.macro_of(name)?)))?,
            "call" => self.call()?,
            "include" => self.include()?,
            "import" => self.import(None)?,
            "import_yaml" => self.import(Some(Format::Yaml))?,
            "import_json" => self.import(Some(Format::Json))?,
            "import_text" => self.import(Some(Format::Text))?,
            "load_yaml" => self.load(Format::Yaml)?,
            "load_json" => self.load(Format::Json)?,
            "load_text" => self.load(Format::Text)?,
            "from" => self.import_names()?,
            "extends" => Tag::Extends(self.expression()?),
            "block" => self.block()?,
            "autoescape" => Tag::Autoescape(self.expression()?, self.body("endautoescape")?),
            "profile" => {
                self.expect("as").and_then(|()| self.expression())?;
                Tag::Group(self.body("endprofile")?)
            }
            word if word.starts_with("end") || ["else", "elif"].contains(&word) => match ends.first() {
                Some(end) => fail!("expected `{end}`, found `{word}`"),
                None => fail!("this `{word}` belongs to no open tag"),
            },
            word => {
                fail!("there is no tag `{word}`{}", did_you_mean(word, TAGS.split(' ').chain(ends.iter().copied())))
            }
        })
    }

    fn conditions(&mut self) -> Result<Tag> {
        let mut branches = Vec::new();
        loop {
            let condition = self.tuple(Self::unconditional)?;
            let (body, end) = self.body_until(&["endif", "elif", "else"])?;
            branches.push((condition, body));
            match end {
                "elif" => {}
                "else" => return Ok(Tag::If(branches, self.body("endif")?)),
                _ => return Ok(Tag::If(branches, Vec::new())),
            }
        }
    }

    fn for_loop(&mut self) -> Result<Tag> {
        let target = self.target()?;
        self.expect("in")?;
        let items = self.tuple(Self::unconditional)?;
        let condition = self.take("if").then(|| self.expression()).transpose()?;
        let recursive = self.take("recursive");
        self.loops += 1;
        let (body, end) = self.body_until(&["endfor", "else"])?;
        self.loops -= 1;
        let otherwise = if end == "else" { self.body("endfor")? } else { Vec::new() };
        Ok(Tag::For(Rc::new(For { target, items, condition, recursive, body, otherwise })))
    }

    fn target(&mut self) -> Result<Target> {
        let first = self.one_target()?;
        if !self.sees(",") {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.take(",") && !["in", "=", ")"].iter().any(|word| self.sees(word)) {
            targets.push(self.one_target()?);
        }
        Ok(Target::Several(targets))
    }

    fn one_target(&mut self) -> Result<Target> {
        if self.take("(") {
            return self.nested(Self::target).and_then(|target| self.expect(")").map(|()| target));
        }
        let name = self.name()?;
        if ["true", "false", "none", "True", "False", "None"].contains(&&*name) {
            fail!("`{name}` cannot be set");
        }
        Ok(if self.take(".") { Target::Attribute(name, self.name()?) } else { Target::Name(name) })
    }

    fn set(&mut self) -> Result<Tag> {
        let target = self.target()?;
        if self.take("=") {
            return Ok(Tag::Set(target, self.tuple(Self::expression)?));
        }
        Ok(Tag::Capture { target: Some(target), filters: self.filters()?, body: self.body("endset")? })
    }

    fn filters(&mut self) -> Result<Vec<Applied>> {
        std::iter::from_fn(|| self.take("|").then(|| self.filter())).collect()
    }

    fn with(&mut self) -> Result<Tag> {
        let mut assignments = Vec::new();
        while !self.sees_end() && (assignments.is_empty() || self.take(",")) {
            assignments.push((self.target()?, self.expect("=").and_then(|()| self.expression())?));
        }
        Ok(Tag::With(assignments, self.body("endwith")?))
    }

    fn params(&mut self) -> Result<Vec<(Name, Option<Expr>)>> {
        self.expect("(")?;
        self.list_until(")", |this| Ok((this.name()?, this.take("=").then(|| this.expression()).transpose()?)))
    }

    fn macro_of(&mut self, name: Name) -> Result<Rc<Macro>> {
        let params = self.params()?;
        self.macro_body(name, params, "endmacro")
    }

    fn macro_body(&mut self, name: Name, params: Vec<(Name, Option<Expr>)>, end: &'static str) -> Result<Rc<Macro>> {
        let (start, body) = (self.position(), self.body_apart(end)?);
        let is_special = |word| self.has_named_since(start, word) && params.iter().all(|(name, _)| **name != *word);
        let [varargs, kwargs, caller] = ["varargs", "kwargs", "caller"].map(is_special);
        Ok(Rc::new(Macro { name, params, body, varargs, kwargs, caller }))
    }

    fn call(&mut self) -> Result<Tag> {
        let params = if self.sees("(") { self.params()? } else { Vec::new() };
        let Kind::Call(callee, args) = *self.expression()?.kind else { fail!("`call` needs a call, as in `call m()`") };
        Ok(Tag::Call { callee, args, caller: self.macro_body("caller".into(), params, "endcall")? })
    }

    fn context(&mut self) -> Option<bool> {
        let is_next = *self.ahead(1) == Token::Name("context");
        let word = ["with", "without"].into_iter().find(|word| is_next && self.take(word))?;
        self.skip();
        Some(word == "with")
    }

    fn include(&mut self) -> Result<Tag> {
        let name = self.expression()?;
        let ignore_missing = self.take("ignore") && self.expect("missing").map(|()| true)?;
        Ok(Tag::Include { name, ignore_missing, with_context: self.context().unwrap_or(true) })
    }

    fn import(&mut self, format: Option<Format>) -> Result<Tag> {
        let name = self.expression()?;
        self.expect("as")?;
        Ok(Tag::Import { name, target: self.name()?, format, with_context: self.context().unwrap_or(false) })
    }

    fn import_names(&mut self) -> Result<Tag> {
        let (name, mut names) = (self.expression()?, Vec::new());
        self.expect("import")?;
        loop {
            if let Some(with_context) = self.context() {
                return Ok(Tag::From { name, names, with_context });
            }
            let theirs = self.name()?;
            names.push((theirs.clone(), if self.take("as") { self.name()? } else { theirs }));
            if !self.take(",") {
                return Ok(Tag::From { name, names, with_context: self.context().unwrap_or(false) });
            }
        }
    }

    fn load(&mut self, format: Format) -> Result<Tag> {
        self.expect("as")?;
        Ok(Tag::Load(format, self.target()?, self.body_apart("endload")?))
    }

    fn block(&mut self) -> Result<Tag> {
        let (name, scoped, required) = (self.name()?, self.take("scoped"), self.take("required"));
        let block = Rc::new(Block { name, scoped, required, body: self.body_apart("endblock")? });
        self.take(&block.name);
        if self.blocks.iter().any(|other| other.name == block.name) {
            fail!("the block `{}` is defined twice", block.name);
        }
        self.blocks.push(block.clone());
        Ok(Tag::Block(block))
    }
}
