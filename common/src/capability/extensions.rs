//! Code that is not Sylvite's: the user's own modules, and Salt's where the config asks for them.

use super::{BoxFuture, Capabilities};
use crate::function::{Function, Reply, Result, Signature};
use crate::job::Call;
use crate::{Map, Value};

/// A name is that of a function, as `pkg.install`. `is_native` says that Sylvite has it too: the user's own then comes
/// first, and Salt's does not count.
pub trait Extensions: std::any::Any + Send + Sync {
    /// It is quick, and starts nothing. The name may be a module's alone.
    fn may_have(&self, place: &dyn Capabilities, sort: Sort, name: &str, is_native: bool) -> bool;

    /// The error says why a module that should have it is not loaded.
    fn describe<'a>(
        &'a self,
        place: &'a dyn Capabilities,
        sort: Sort,
        name: &'a str,
        is_native: bool,
    ) -> BoxFuture<'a, Result<Option<Described>>>;

    /// The user's own.
    fn list<'a>(&'a self, place: &'a dyn Capabilities, sort: Sort) -> BoxFuture<'a, Result<Vec<(String, Described)>>>;

    fn run<'a>(&'a self, place: &'a dyn Capabilities, task: Task) -> BoxFuture<'a, Result<Reply>>;

    /// Has each module loaded anew at its next use, since what it depends on may have been installed.
    fn reload(&self);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Function,
    State,
}

pub enum Task {
    Call(Call),
    /// `own` names those of `low` that are not the engine's.
    State {
        fun: String,
        low: Map,
        own: Vec<Value>,
        saltenv: String,
        is_test: bool,
    },
    /// What the `run` of a Python file returns.
    Render {
        path: String,
        text: String,
        context: Map,
    },
    Pillar {
        module: String,
        settings: Value,
    },
}

/// What a caller can learn of a function, whoever wrote it.
#[derive(Clone, Default)]
pub struct Described {
    pub doc: String,
    /// Each with its default. The first `positional` of them can be given by position.
    pub params: Vec<(String, Option<Value>)>,
    pub positional: usize,
    pub rest: Option<String>,
    pub kwargs: bool,
}

impl Described {
    pub fn of(function: &Function) -> Self {
        Self::new(&(function.signature)(), function.doc())
    }

    pub fn new(signature: &Signature, doc: String) -> Self {
        Self {
            doc,
            params: signature.params().map(|it| (it.name.into(), it.default.map(|default| default()))).collect(),
            positional: signature.positional.len(),
            rest: signature.rest.map(String::from),
            kwargs: signature.kwargs,
        }
    }

    /// The function that a call of this name would run.
    pub async fn function(place: &dyn Capabilities, name: &str) -> Result<Option<Self>> {
        let native = place.functions().and_then(|functions| functions.get(name));
        Ok(Self::custom(place, Sort::Function, name, native.is_some()).await?.or_else(|| native.map(Self::of)))
    }

    pub async fn custom(place: &dyn Capabilities, sort: Sort, name: &str, is_native: bool) -> Result<Option<Self>> {
        match place.extensions().filter(|it| it.may_have(place, sort, name, is_native)) {
            Some(extensions) => extensions.describe(place, sort, name, is_native).await,
            None => Ok(None),
        }
    }

    /// The entry of `sys.argspec`. Salt's shape has no place for arguments by name only but `kwargs`.
    pub fn argspec(&self) -> Map {
        let listed = |items: Vec<Value>| (!items.is_empty()).then_some(items);
        let positional = || self.params.iter().take(self.positional);
        crate::map! {
            "args" => listed(positional().map(|(name, _)| name.into()).collect()),
            "defaults" => listed(positional().filter_map(|(_, default)| default.clone()).collect()),
            "varargs" => self.rest.as_ref().map(|_| true),
            "kwargs" => (self.kwargs || self.params.len() > self.positional).then_some(true),
        }
    }
}
