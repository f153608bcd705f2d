//! The plan of any database state: some SQL, and what to say before and after it.

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;
use sylvite_state::{Planned, Report, Stage};

use crate::states::whole::{self, Plan};

pub trait Server: 'static {
    /// The first statement that fails ends it.
    fn execute(&self, place: &Place, sql: &str) -> Result<String>;
}

pub enum Finding {
    Right(String),
    /// No statement can mend it.
    Wrong(String),
    Step(Step),
}

pub struct Step {
    pub would: String,
    pub done: String,
    /// What a dry run shows as its changes.
    pub foreseen: Map,
    pub changes: Map,
    pub sql: String,
}

impl Step {
    /// Its changes are the name with one word, as `Present`.
    pub fn new(name: &str, word: impl Into<Value>, [would, done]: [String; 2], sql: String) -> Self {
        Self { would, done, foreseen: Map::new(), changes: map! { name => word.into() }, sql }
    }
}

/// A server that cannot be asked fails only a real run, since an earlier state may yet install it.
pub fn plan(server: impl Server, name: &str, found: Result<Finding>) -> Result<Plan> {
    match found {
        Ok(Finding::Right(comment)) => Ok(Planned::right(comment)),
        Ok(Finding::Wrong(why)) => Err(why.into()),
        Ok(Finding::Step(Step { would, done, foreseen, changes, sql })) => {
            let work = move |stage: &Stage| server.execute(stage.place, &sql).map(|_| Report::done(done, changes));
            whole::change(would, foreseen, work)
        }
        Err(why @ Error::Invocation(_)) => Err(why),
        Err(why) => whole::later(format!("{name} would be seen to once the server can be asked"), why),
    }
}

/// For a function. Returns whether there was anything to do.
pub fn take(server: &impl Server, place: &Place, found: Finding) -> Result<bool> {
    match found {
        Finding::Right(_) => Ok(false),
        Finding::Wrong(why) => Err(why.into()),
        Finding::Step(step) => server.execute(place, &step.sql).map(|_| true),
    }
}

/// A client reads no further in a line that has a NUL, which would undo the quoting.
pub fn whole_text(sql: &str) -> Result<&str> {
    if sql.contains('\0') { Err(Error::Invocation("A name or a value holds a NUL character".into())) } else { Ok(sql) }
}

/// Declares states, each of its own arguments and those that say how to reach the server. `find` looks at that server.
macro_rules! declare {
    ($reach:ty => $server:ty; $others:ident; $($(#[doc = $summary:literal])+ $state:ident($args:ty), $name:literal, $find:expr;)*) => {
        $(
            $crate::states::whole::arguments!($state($args, $reach));

            impl $crate::states::whole::Whole for $state {
                const NAMES: &[&str] = &[$name];
                const SUMMARY: &str = concat!($($summary),+).trim_ascii();
                const OTHERS: sylvite_state::Others = sylvite_state::Others::$others;

                fn plan(self, stage: &sylvite_state::Stage) -> Result<$crate::states::whole::Plan> {
                    let find: fn(&$args, &mut $server, &Place) -> Result<Finding> = $find;
                    let mut server = <$server>::from(self.1);
                    let found = find(&self.0, &mut server, stage.place);
                    $crate::databases::step::plan(server, &self.0.name, found)
                }
            }
        )*

        pub const STATES: &[sylvite_state::StateFunction] =
            sylvite_state::states![$($crate::states::whole::Of<$state>),*];
    };
}
pub(super) use declare;
