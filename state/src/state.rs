//! What a state is: it looks at the system, gives a plan as data, and applies a plan.

use sylvite_common::capability::{Capabilities, Described};
use sylvite_common::function::{Args, Error, FromArgs, Param, Result, Signature};
use sylvite_common::{Jid, Map, Value};

use crate::Stage;

/// Only the engine knows of `test=True`, so a dry run cannot disagree with a real one. An error fails the state, with
/// its message as the comment.
///
/// A module's answer to `watch` and `listen` is a state named `MODULE.mod_watch`. It gets the arguments of the state that
/// watches, with that state's function as `sfun`, and under `__changed__` those that changed, as `file: ID`.
pub trait State {
    /// As in `file.managed`, and then any aliases.
    const NAMES: &'static [&'static str];
    /// What it sees to, for the reference and `sys.state_doc`.
    const SUMMARY: &'static str;
    /// Arguments that Salt honours and this state does not. They are errors unless they are off.
    const LACKING: &'static [&'static str] = &[];
    /// Whether Salt passes over arguments that it does not know. They then get a warning, and otherwise an error.
    const OTHERS: Others = Others::Refused;

    type Args: FromArgs;
    type Plan;

    /// Changes nothing. What an earlier state of the same run may yet provide, such as a folder or a user, is for
    /// [`Self::apply`] to miss.
    fn plan(stage: &Stage, args: Self::Args) -> Result<Planned<Self::Plan>>;

    /// What a dry run says of a plan.
    fn describe(plan: Self::Plan) -> Report;

    fn apply(stage: &Stage, plan: Self::Plan) -> Result<Report>;
}

/// What becomes of arguments that a state does not declare.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    Refused,
    Warned,
    /// The state reads them from [`Stage::others`].
    Taken,
}

pub enum Planned<P> {
    /// There is nothing to do, and this is the result of a dry run and a real one alike.
    Settled(Report),
    Change(P),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// `None` is for a change that has not been made.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// The job that a step of an orchestration sent.
    pub jid: Option<Jid>,
}

/// A [`State`] as the engine holds it.
#[derive(Clone, Copy)]
pub struct StateFunction {
    pub names: &'static [&'static str],
    summary: &'static str,
    pub params: &'static [Param],
    lacking: &'static [&'static str],
    others: Others,
    run: fn(&Stage, bool) -> Result<Report>,
}

/// Every state of one kind of minion.
#[derive(Clone, Copy)]
pub struct States(pub &'static [&'static [StateFunction]]);

/// Lists states for [`States`]: `const ALL: &[StateFunction] = states![Managed, Absent];`.
#[macro_export]
macro_rules! states {
    ($($state:ty),* $(,)?) => {
        &[$($crate::StateFunction::of::<$state>()),*]
    };
}

impl<P> Planned<P> {
    /// The system is as it should be.
    pub fn right(comment: impl Into<String>) -> Self {
        Self::Settled(Report::done(comment, Map::new()))
    }
}

impl Report {
    pub fn done(comment: impl Into<String>, changes: Map) -> Self {
        Self { result: Some(true), comment: comment.into(), changes, warnings: Vec::new(), jid: None }
    }

    pub fn failed(comment: impl Into<String>, changes: Map) -> Self {
        Self { result: Some(false), ..Self::done(comment, changes) }
    }

    pub fn would(comment: impl Into<String>, changes: Map) -> Self {
        Self { result: None, ..Self::done(comment, changes) }
    }

    pub(crate) fn of_error(error: Error) -> Self {
        let comment = match error {
            Error::Exception(why) => format!("An exception occurred in this state: {why}"),
            error => error.to_string(),
        };
        Self::failed(comment, Map::new())
    }

    pub fn has_failed(&self) -> bool {
        self.result == Some(false)
    }
}

impl StateFunction {
    pub const fn of<S: State>() -> Self {
        Self {
            names: S::NAMES,
            summary: S::SUMMARY,
            params: S::Args::PARAMS,
            lacking: S::LACKING,
            others: S::OTHERS,
            run: run::<S>,
        }
    }

    pub fn described(&self) -> Described {
        let signature =
            Signature { positional: self.params.into(), kwargs: self.others == Others::Taken, ..Signature::default() };
        let mut doc = signature.doc(self.names[0], self.summary);
        doc.extend((!self.lacking.is_empty()).then(|| format!("\nNot supported: `{}`.\n", self.lacking.join("`, `"))));
        Described::new(&signature, doc)
    }

    pub(crate) fn takes(&self, name: &str) -> bool {
        self.params.iter().any(|param| param.name == name)
    }

    pub(crate) fn lacks_any(&self, low: &Map) -> bool {
        self.lacking.iter().any(|name| low.get(*name).is_some_and(Value::is_truthy))
    }

    /// What is wrong with the names of these arguments, or else the warnings about them.
    pub fn check(&self, low: &Map) -> Result<Vec<String>, String> {
        let (state, mut warnings) = (self.names[0], Vec::new());
        if let Some(param) = self.params.iter().find(|it| it.default.is_none() && !low.contains_key(it.name)) {
            return Err(format!("Missing parameter {} for state {state}", param.name));
        }
        for (name, value) in low.iter().map(|(name, value)| (name.py_str(), value)).filter(|it| !self.takes(&it.0)) {
            let is_lacking = self.lacking.contains(&name.as_str()) || crate::compile::LACKING.contains(&name.as_str());
            match self.others {
                _ if is_lacking && value.is_truthy() => {
                    return Err(format!("Argument '{name}' of {state} is not supported by Sylvite"));
                }
                _ if is_lacking || crate::compile::is_engines(&name) => {}
                Others::Refused => return Err(format!("'{name}' is an invalid keyword argument for '{state}'")),
                Others::Warned => warnings.push(format!("'{name}' is not an argument of {state}, and has no effect")),
                Others::Taken => {}
            }
        }
        Ok(warnings)
    }

    pub(crate) fn run(&self, stage: &Stage, is_test: bool) -> Report {
        stage.acting(|| (self.run)(stage, is_test)).unwrap_or_else(Report::of_error)
    }
}

fn run<S: State>(stage: &Stage, is_test: bool) -> Result<Report> {
    let args = S::Args::from_args(&mut Args::by_name(S::Args::PARAMS, stage.low)?)?;
    match S::plan(stage, args)? {
        Planned::Settled(report) => Ok(report),
        Planned::Change(plan) if is_test => Ok(S::describe(plan)),
        Planned::Change(plan) => S::apply(stage, plan),
    }
}

impl States {
    /// Those of the place, if a proxy runs it.
    pub fn of_proxied(place: &dyn Capabilities) -> Option<Self> {
        place.host()?.proxied_states()?.downcast_ref().copied()
    }

    pub fn get(&self, name: &str) -> Option<&'static StateFunction> {
        self.all().find(|function| function.names.contains(&name))
    }

    pub fn all(&self) -> impl Iterator<Item = &'static StateFunction> + use<> {
        self.0.iter().copied().flatten()
    }
}

impl From<Report> for Value {
    fn from(Report { result, comment, changes, warnings, jid }: Report) -> Self {
        let mut fields = sylvite_common::map! { "changes" => changes, "result" => result, "comment" => comment };
        fields.extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
        fields.extend(jid.map(|jid| ("__jid__".into(), (&jid).into())));
        fields.into()
    }
}
