//! The parts of a parsed template.

use std::rc::Rc;

use crate::builtin::Builtin;
use crate::object::Object;

pub type Name = Rc<str>;

pub struct Statement {
    pub line: usize,
    pub kind: Tag,
}

pub enum Tag {
    Text(Box<str>),
    Print(Expr),
    Do(Expr),
    /// Each condition with its body, then the body of `else`.
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    For(Rc<For>),
    Break,
    Continue,
    Set(Target, Expr),
    /// Filters what the body prints, then assigns or prints it.
    Capture {
        target: Option<Target>,
        filters: Vec<Applied>,
        body: Vec<Statement>,
    },
    With(Vec<(Target, Expr)>, Vec<Statement>),
    Macro(Rc<Macro>),
    Call {
        callee: Expr,
        args: Arguments,
        caller: Rc<Macro>,
    },
    Include {
        name: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        target: Name,
        format: Option<Format>,
        with_context: bool,
    },
    /// Each name comes with the one that it gets here.
    From {
        name: Expr,
        names: Vec<(Name, Name)>,
        with_context: bool,
    },
    Load(Format, Target, Vec<Statement>),
    Extends(Expr),
    Block(Rc<Block>),
    Autoescape(Expr, Vec<Statement>),
    /// Salt's `profile`, whose body is in no scope of its own.
    Group(Vec<Statement>),
}

#[derive(Clone, Copy)]
pub enum Format {
    Yaml,
    Json,
    Text,
}

pub struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

pub struct Macro {
    pub name: Name,
    pub params: Vec<(Name, Option<Expr>)>,
    pub body: Vec<Statement>,
    /// Whether the body names `varargs`, which lets a call pass more arguments.
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
}

pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Vec<Statement>,
}

pub enum Target {
    Name(Name),
    /// An attribute of a namespace.
    Attribute(Name, Name),
    Several(Vec<Target>),
}

pub struct Expr {
    pub line: usize,
    pub kind: Box<Kind>,
}

pub enum Kind {
    Constant(Object),
    Name(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    /// The name is a text object.
    Attribute(Expr, Object),
    Item(Expr, Expr),
    Slice(Expr, [Option<Expr>; 3]),
    Call(Expr, Arguments),
    Filter(Expr, Applied),
    Test(Expr, Applied),
    Not(Expr),
    Negative(Expr),
    Positive(Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    Binary(Operator, Expr, Expr),
    Concat(Vec<Expr>),
    Compare(Expr, Vec<(Comparison, Expr)>),
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Option<Expr>,
    },
}

/// A filter or a test with its arguments.
pub struct Applied {
    /// An unknown one is an error only if it is reached, so this holds the message.
    pub builtin: Result<&'static Builtin, String>,
    pub args: Arguments,
}

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Expr>,
    pub named: Vec<(Name, Expr)>,
    /// `*items`
    pub more_positional: Option<Expr>,
    /// `**entries`
    pub more_named: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}
