//! States that are their own arguments, and whose plan is a report with the work that it foretells.

use std::marker::PhantomData;

use sylvite_common::Map;
use sylvite_common::function::{Error, FromArgs, Result};
use sylvite_state::{Others, Planned, Report, Stage, State};

/// A state that is its own arguments.
pub trait Whole: FromArgs {
    const NAMES: &[&str];
    const SUMMARY: &str;
    const LACKING: &[&str] = &[];
    const OTHERS: Others = Others::Refused;

    fn plan(self, stage: &Stage) -> Result<Plan>;
}

pub struct Of<S>(PhantomData<S>);

pub type Plan = Planned<Change>;
type Work = Box<dyn FnOnce(&Stage) -> Result<Report>>;

/// What was found to differ, and the work that mends it.
pub struct Change {
    pub dry: Report,
    pub work: Work,
}

impl<S: Whole> State for Of<S> {
    const NAMES: &[&str] = S::NAMES;
    const SUMMARY: &str = S::SUMMARY;
    const LACKING: &[&str] = S::LACKING;
    const OTHERS: Others = S::OTHERS;
    type Args = S;
    type Plan = Change;

    fn plan(stage: &Stage, args: S) -> Result<Plan> {
        args.plan(stage)
    }

    fn describe(change: Change) -> Report {
        change.dry
    }

    fn apply(stage: &Stage, change: Change) -> Result<Report> {
        (change.work)(stage)
    }
}

pub fn change(would: String, changes: Map, work: impl FnOnce(&Stage) -> Result<Report> + 'static) -> Result<Plan> {
    Ok(Planned::Change(Change { dry: Report::would(would, changes), work: Box::new(work) }))
}

/// For when the system could not be looked at. An earlier state may yet provide what was missing, so only a real run fails.
pub fn later(would: String, why: Error) -> Result<Plan> {
    change(format!("{would}\n{why}"), Map::new(), |_| Err(why))
}

pub fn carry_out(plan: Plan, stage: &Stage) -> Result<Report> {
    match plan {
        Planned::Settled(report) => Ok(report),
        Planned::Change(change) => (change.work)(stage),
    }
}

/// Changes whichever report the plan comes to.
pub fn amended(plan: Plan, amend: impl Fn(Report) -> Report + 'static) -> Plan {
    match plan {
        Planned::Settled(report) => Planned::Settled(amend(report)),
        Planned::Change(Change { dry, work }) => {
            Planned::Change(Change { dry: amend(dry), work: Box::new(move |stage| work(stage).map(amend)) })
        }
    }
}

/// Declares a state's arguments as those of several structs.
macro_rules! arguments {
    ($state:ident($($part:ty),*)) => {
        pub struct $state($($part),*);

        impl sylvite_common::function::FromArgs for $state {
            const PARAMS: &[sylvite_common::function::Param] = {
                use sylvite_common::function::FromArgs;
                joined![$(<$part as FromArgs>::PARAMS),*]
            };

            fn from_args(args: &mut sylvite_common::function::Args) -> Result<Self> {
                Ok(Self($(<$part as sylvite_common::function::FromArgs>::from_args(args)?),*))
            }
        }
    };
}
pub(crate) use arguments;

/// As Salt joins the parts of a comment: one alone has no full stop.
pub fn sentences(parts: &[String]) -> String {
    format!("{}{}", parts.join(". "), if parts.len() > 1 { "." } else { "" })
}
