//! Parses expressions, from the loosest operator to the tightest.

use super::lexer::Token;
use super::parser::Parser;
use super::{Applied, Arguments, Comparison, Expr, Kind, Operator};
use crate::error::{Result, fail};
use crate::filters;
use crate::object::Object;

type Parse<'a> = fn(&mut Parser<'a>) -> Result<Expr>;

const COMPARISONS: [(&str, Comparison); 7] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
    ("in", Comparison::In),
];

fn at(line: usize, kind: Kind) -> Expr {
    Expr { line, kind: Box::new(kind) }
}

impl<'a> Parser<'a> {
    /// One expression, or several with commas.
    pub fn tuple(&mut self, item: Parse<'a>) -> Result<Expr> {
        let (line, first) = (self.line(), item(self)?);
        if !self.sees(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.take(",") && !self.sees_end() && !self.sees(")") {
            items.push(item(self)?);
        }
        Ok(at(line, Kind::Tuple(items)))
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.nested(|this| {
            let mut then = this.unconditional()?;
            while this.take("if") {
                this.deepen()?;
                let condition = this.unconditional()?;
                let otherwise = this.take("else").then(|| this.expression()).transpose()?;
                then = at(then.line, Kind::Conditional { condition, then, otherwise });
            }
            Ok(then)
        })
    }

    pub fn unconditional(&mut self) -> Result<Expr> {
        self.chain(|this| this.chain(Self::negation, &[("and", Kind::And)]), &[("or", Kind::Or)])
    }

    fn chain(&mut self, operand: Parse<'a>, operators: &[(&str, Join)]) -> Result<Expr> {
        let (depth, mut left) = (self.depth, operand(self)?);
        while let Some((_, join)) = operators.iter().find(|(word, _)| self.take(word)) {
            self.deepen()?;
            left = at(left.line, join(left, operand(self)?));
        }
        self.depth = depth;
        Ok(left)
    }

    fn negation(&mut self) -> Result<Expr> {
        let line = self.line();
        if self.take("not") { Ok(at(line, Kind::Not(self.nested(Self::negation)?))) } else { self.comparison() }
    }

    fn comparison(&mut self) -> Result<Expr> {
        let (first, mut others) = (self.sum()?, Vec::new());
        loop {
            if let Some((_, comparison)) = COMPARISONS.iter().find(|(word, _)| self.take(word)) {
                others.push((*comparison, self.sum()?));
            } else if *self.ahead(1) == Token::Name("in") && self.take("not") {
                self.skip();
                others.push((Comparison::NotIn, self.sum()?));
            } else {
                return Ok(if others.is_empty() { first } else { at(first.line, Kind::Compare(first, others)) });
            }
        }
    }

    fn sum(&mut self) -> Result<Expr> {
        let operators: [(_, Join); _] =
            [("+", |a, b| Kind::Binary(Operator::Add, a, b)), ("-", |a, b| Kind::Binary(Operator::Subtract, a, b))];
        self.chain(Self::concatenation, &operators)
    }

    fn concatenation(&mut self) -> Result<Expr> {
        let (line, first) = (self.line(), self.product()?);
        if !self.sees("~") {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.take("~") {
            parts.push(self.product()?);
        }
        Ok(at(line, Kind::Concat(parts)))
    }

    fn product(&mut self) -> Result<Expr> {
        let operators: [(_, Join); _] = [
            ("*", |a, b| Kind::Binary(Operator::Multiply, a, b)),
            ("/", |a, b| Kind::Binary(Operator::Divide, a, b)),
            ("//", |a, b| Kind::Binary(Operator::FloorDivide, a, b)),
            ("%", |a, b| Kind::Binary(Operator::Modulo, a, b)),
        ];
        self.chain(|this| this.chain(Self::filtered, &[("**", |a, b| Kind::Binary(Operator::Power, a, b))]), &operators)
    }

    fn filtered(&mut self) -> Result<Expr> {
        let (depth, mut value) = (self.depth, self.signed()?);
        loop {
            let line = self.line();
            value = if self.take("|") {
                at(line, Kind::Filter(value, self.filter()?))
            } else if self.take("is") {
                let is_negated = self.take("not");
                let test = at(line, Kind::Test(value, self.test()?));
                if is_negated { at(line, Kind::Not(test)) } else { test }
            } else if self.sees("(") {
                at(line, Kind::Call(value, self.arguments()?))
            } else {
                self.depth = depth;
                return Ok(value);
            };
            self.deepen()?;
        }
    }

    fn signed(&mut self) -> Result<Expr> {
        let line = self.line();
        if self.take("-") {
            Ok(at(line, Kind::Negative(self.nested(Self::signed)?)))
        } else if self.take("+") {
            Ok(at(line, Kind::Positive(self.nested(Self::signed)?)))
        } else {
            self.postfix()
        }
    }

    fn postfix(&mut self) -> Result<Expr> {
        let (depth, mut value) = (self.depth, self.primary()?);
        loop {
            let line = self.line();
            let kind = if self.take(".") {
                match self.peek() {
                    Token::Int(_) => Kind::Item(value, self.primary()?),
                    _ => Kind::Attribute(value, self.word()?.into()),
                }
            } else if self.take("[") {
                self.subscript(value)?
            } else if self.sees("(") {
                Kind::Call(value, self.arguments()?)
            } else {
                self.depth = depth;
                return Ok(value);
            };
            value = at(line, kind);
            self.deepen()?;
        }
    }

    fn subscript(&mut self, value: Expr) -> Result<Kind> {
        let bound = |this: &mut Self| (!this.sees(":") && !this.sees("]")).then(|| this.expression()).transpose();
        let start = (!self.sees(":")).then(|| self.tuple(Self::expression)).transpose()?;
        let kind = match (start, self.take(":")) {
            (Some(key), false) => Kind::Item(value, key),
            (start, _) => Kind::Slice(value, [start, bound(self)?, if self.take(":") { bound(self)? } else { None }]),
        };
        self.expect("]").map(|()| kind)
    }

    fn primary(&mut self) -> Result<Expr> {
        let (line, token) = (self.line(), self.peek().clone());
        if !matches!(
            token,
            Token::Name(_) | Token::Str(_) | Token::Int(_) | Token::Float(_) | Token::Symbol("(" | "[" | "{")
        ) {
            return Err(self.unexpected("a value"));
        }
        self.skip();
        let kind = match token {
            Token::Name("true" | "True") => Kind::Constant(true.into()),
            Token::Name("false" | "False") => Kind::Constant(false.into()),
            Token::Name("none" | "None") => Kind::Constant(Object::None),
            Token::Name(name) => Kind::Name(name.into()),
            Token::Int(number) => Kind::Constant(number.into()),
            Token::Float(number) => Kind::Constant(number.into()),
            Token::Str(mut text) => {
                while let Token::Str(more) = self.peek() {
                    text += more;
                    self.skip();
                }
                Kind::Constant(text.into())
            }
            Token::Symbol("[") => Kind::List(self.list_until("]", Self::expression)?),
            Token::Symbol("{") => Kind::Dict(self.list_until("}", |this| {
                Ok((this.expression()?, this.expect(":").and_then(|()| this.expression())?))
            })?),
            _ if self.take(")") => Kind::Tuple(Vec::new()),
            _ => return self.tuple(Self::expression).and_then(|inner| self.expect(")").map(|()| inner)),
        };
        Ok(at(line, kind))
    }

    pub fn filter(&mut self) -> Result<Applied> {
        let builtin = filters::filter(self.word()?);
        Ok(Applied { builtin, args: if self.sees("(") { self.arguments()? } else { Arguments::default() } })
    }

    /// A test may take one argument without brackets.
    fn test(&mut self) -> Result<Applied> {
        let builtin = filters::test(self.word()?);
        let args = match self.peek() {
            Token::Symbol("(") => self.arguments()?,
            Token::Name("else" | "or" | "and") => Arguments::default(),
            Token::Name(_) | Token::Str(_) | Token::Int(_) | Token::Float(_) | Token::Symbol("[" | "{") => {
                Arguments { positional: vec![self.postfix()?], ..Arguments::default() }
            }
            _ => Arguments::default(),
        };
        Ok(Applied { builtin, args })
    }

    fn arguments(&mut self) -> Result<Arguments> {
        let mut args = Arguments::default();
        self.expect("(")?;
        self.list_until(")", |this| this.argument(&mut args))?;
        Ok(args)
    }

    fn argument(&mut self, args: &mut Arguments) -> Result<()> {
        if args.more_positional.is_none() && self.take("*") {
            args.more_positional = Some(self.expression()?);
        } else if args.more_named.is_none() && self.take("**") {
            args.more_named = Some(self.expression()?);
        } else if *self.ahead(1) == Token::Symbol("=") {
            let name = self.name()?;
            self.skip();
            args.named.push((name, self.expression()?));
        } else if args.named.is_empty() && args.more_positional.is_none() && args.more_named.is_none() {
            args.positional.push(self.expression()?);
        } else {
            fail!("an argument without a name cannot follow one with a name");
        }
        Ok(())
    }
}

type Join = fn(Expr, Expr) -> Kind;
