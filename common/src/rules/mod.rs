//! Salt's access rules: which functions someone may call, with which arguments, and where.

mod pattern;
mod read;

use std::sync::Arc;

pub use pattern::{Prefix, Whole};

use crate::Value;
use crate::config::Problem;
use crate::job::Call;
use crate::target::Target;

/// The one function that takes no rule. Clients ask by it whether a job is still running.
pub const ALWAYS_ALLOWED: &str = "saltutil.find_job";

/// Lower tiers and the audit trail take these names for the master's own work, so nobody may log in under them.
pub fn is_reserved(name: &str) -> bool {
    ["root", "Reactor"].contains(&name) || ["sudo_", "peer:", "minion:"].iter().any(|start| name.starts_with(start))
}

/// Rules under the names of those who have them.
#[derive(Clone, Debug, Default)]
pub struct Book(pub Vec<Page>);

#[derive(Clone, Debug)]
pub struct Page {
    pub holder: Holder,
    pub rules: Vec<Arc<Rule>>,
    /// Where it is written. The message is the option's name.
    pub place: Problem,
}

#[derive(Clone, Debug)]
pub enum Holder {
    Users(Whole),
    Group(String),
    /// `*`
    Others,
}

/// One item of a user's list.
#[derive(Clone, Debug)]
pub struct Rule {
    pub written: Value,
    pub reach: Reach,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    AllMinions,
    Minions(Target),
    /// `ldap(BASE)`
    Directory(String),
    /// `@NAME`: `runner`, `wheel`, or a module of either.
    Master(String),
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub function: Prefix,
    /// A call has to keep to one of these. Without any, it is free.
    pub limits: Vec<Limit>,
}

/// Each argument has to be there, and to match unless its pattern is `None`. Further ones are free.
#[derive(Clone, Debug, Default)]
pub struct Limit {
    pub args: Vec<Option<Prefix>>,
    pub kwargs: Vec<(String, Option<Prefix>)>,
}

/// Where a function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Minion,
    Runner,
    Wheel,
}

/// How far a rule goes along with a call, its minions aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    OtherFunction,
    OtherArguments,
    Fits,
}

impl Book {
    /// `*` is for those whom no other name matches, or if `is_permissive` for all.
    pub fn pages_of(&self, name: &str, groups: &[String], is_permissive: bool) -> Vec<&Page> {
        let names = |page: &Page| matches!(&page.holder, Holder::Users(users) if users.matches(name));
        let is_other = is_permissive || !self.0.iter().any(names);
        let is_theirs = |page: &&Page| match &page.holder {
            Holder::Users(_) => names(page),
            Holder::Group(group) => groups.contains(group),
            Holder::Others => is_other,
        };
        self.0.iter().filter(is_theirs).collect()
    }
}

impl Holder {
    pub fn new(key: &str) -> Self {
        match key {
            "*" => Self::Others,
            _ if key.ends_with('%') => Self::Group(key.trim_end_matches('%').into()),
            _ => Self::Users(Whole::narrow(key)),
        }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Minion => "function",
            Self::Runner => "runner",
            Self::Wheel => "wheel",
        }
    }
}

impl Rule {
    pub fn fit(&self, kind: Kind, call: &Call) -> Fit {
        let Some(name) = self.name_for(kind, &call.fun) else { return Fit::OtherFunction };
        let named = self.grants.iter().filter(|grant| grant.function.matches(name));
        named.map(|it| if it.takes(call) { Fit::Fits } else { Fit::OtherArguments }).max().unwrap_or(Fit::OtherFunction)
    }

    /// The part of a function's name that this rule's patterns are for.
    pub fn name_for<'a>(&self, kind: Kind, fun: &'a str) -> Option<&'a str> {
        let Reach::Master(desk) = &self.reach else { return (kind == Kind::Minion).then_some(fun) };
        let (module, function) = fun.split_once('.').filter(|it| kind != Kind::Minion && !it.1.contains('.'))?;
        let is_whole_desk = [Some(desk.as_str()), desk.strip_suffix('s')].contains(&Some(kind.name()));
        if is_whole_desk { Some(fun) } else { (desk == module).then_some(function) }
    }
}

impl Grant {
    /// Salt's minions take `name=value` for a named argument, which moves the others up, so both readings must pass.
    fn takes(&self, call: &Call) -> bool {
        let keeps_to = |call: &Call| self.limits.iter().any(|limit| limit.takes(call));
        self.limits.is_empty()
            || (keeps_to(call) && keeps_to(&Call::from_salt(&call.fun, call.arg().as_list().unwrap_or_default())))
    }
}

impl Limit {
    fn takes(&self, call: &Call) -> bool {
        let (args, kwargs) = call.split();
        let fits = |pattern: &Option<Prefix>, given: Option<&Value>| {
            given.is_some_and(|given| pattern.as_ref().is_none_or(|it| it.matches(&given.exposed().py_str())))
        };
        self.args.iter().enumerate().all(|(at, pattern)| fits(pattern, args.get(at)))
            && self.kwargs.iter().all(|(name, pattern)| fits(pattern, kwargs.get(name.as_str())))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Prefix> {
        self.args.iter().chain(self.kwargs.iter().map(|it| &it.1)).flatten()
    }
}
