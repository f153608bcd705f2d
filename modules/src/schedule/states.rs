//! The states of a minion's schedule.

use sylvite_common::capability::{Schedule, ScheduleOrder, ScheduleView};
use sylvite_common::function::{Args, FromArgs, Param, Result};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::change::{Change, Saving, words};
use super::item::Item;
use super::{find, listed};

pub const STATES: &[StateFunction] = states![Present, Absent, Enabled, Disabled];

#[derive(FromArgs)]
struct Name {
    name: String,
}

/// The arguments of every state here, with those of `T`.
struct Wish<T> {
    name: String,
    saving: Saving,
    more: T,
}

macro_rules! wishes {
    ($($more:ty, $params:expr, $read:expr;)*) => {$(
        impl FromArgs for Wish<$more> {
            const PARAMS: &[Param] = joined![Name::PARAMS, $params, Saving::PARAMS];

            fn from_args(args: &mut Args) -> Result<Self> {
                Ok(Self { name: Name::from_args(args)?.name, saving: Saving::from_args(args)?, more: $read(args)? })
            }
        }
    )*};
}

const NONE: &[Param] = &[];

wishes! {
    Item, Item::PARAMS, Item::from_args;
    (), NONE, |_| Result::<()>::Ok(());
}

macro_rules! scheduling {
    ($(#[doc = $summary:literal] $state:ident, $name:literal, $more:ty, $plan:expr;)*) => {$(
        struct $state;

        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str = $summary.trim_ascii();
            const OTHERS: Others = Others::Warned;
            type Args = Wish<$more>;
            type Plan = (Change, Saving);

            fn plan(stage: &Stage, Wish { name, saving, more }: Self::Args) -> Result<Planned<Self::Plan>> {
                let view = stage.place.wait(stage.place.get::<dyn Schedule>()?.ask(ScheduleOrder::Read, saving.offline))?;
                Ok(match $plan(&view, &name, more)? {
                    Planned::Settled(report) => Planned::Settled(report),
                    Planned::Change(change) => Planned::Change((change, saving)),
                })
            }

            fn describe((change, _): Self::Plan) -> Report {
                Report::would(change.would.py_str(), change.changes)
            }

            fn apply(stage: &Stage, (change, saving): Self::Plan) -> Result<Report> {
                stage.place.wait(change.make(stage.place.get::<dyn Schedule>()?, saving))?;
                Ok(Report::done(change.did.py_str(), change.changes))
            }
        }
    )*};
}

scheduling! {
    /// The minion's schedule has this job.
    Present, "schedule.present", Item, present;
    /// The minion's schedule has no job of this name.
    Absent, "schedule.absent", (), absent;
    /// A job of the minion's schedule is enabled, if it is there.
    Enabled, "schedule.enabled", (), |view, name, _| switched(view, name, true);
    /// A job of the minion's schedule is disabled, if it is there.
    Disabled, "schedule.disabled", (), |view, name, _| switched(view, name, false);
}

fn saying(did: String, change: Change) -> Planned<Change> {
    Planned::Change(Change { did: did.into(), ..change })
}

fn missing(name: &str) -> Planned<Change> {
    Planned::right(format!("Job {name} not present in schedule"))
}

fn present(view: &ScheduleView, name: &str, item: Item) -> Result<Planned<Change>> {
    if find(view, name).is_none() {
        return Ok(saying(format!("Adding new job {name} to schedule"), Change::add(view, name, item)?));
    }
    Ok(match Change::modify(view, name, item)? {
        Some(change) => saying(format!("Modifying job {name} in schedule"), change),
        None => Planned::right(format!("Job {name} in correct state")),
    })
}

fn absent(view: &ScheduleView, name: &str, (): ()) -> Result<Planned<Change>> {
    Ok(match find(view, name) {
        Some(_) => saying(format!("Removed job {name} from schedule"), Change::delete(view, name)?),
        None => missing(name),
    })
}

fn switched(view: &ScheduleView, name: &str, is_on: bool) -> Result<Planned<Change>> {
    let comment = format!("{} job {name} from schedule", words(is_on).1);
    Ok(match find(view, name) {
        Some(entry) if listed(name, entry)["enabled"].is_truthy() == is_on => Planned::right(comment),
        Some(_) => saying(comment, Change::switch(view, name, is_on)?),
        None => missing(name),
    })
}
