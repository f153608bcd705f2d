//! What the web console shows. Each view is an answer of bounded size, whatever the size of the fleet.
//!
//! A view takes the rule of the runner or wheel function that tells the same. It is asked for again and again, so unlike
//! those it makes no event, and leaves a record only when it is refused.

mod clip;
mod events;
mod fold;
mod job;
mod jobs;
mod keys;
#[cfg(test)]
mod limits;
mod minions;
mod query;
mod reports;
mod states;
mod tree;

use std::sync::Arc;

use query::Query;
use sylvite_common::rules::Kind;
use sylvite_common::{Map, Value};
use sylvite_transport::local::LocalError::{self, Refused};

use crate::access::Caller;
use crate::master::Master;

type Result<T, E = LocalError> = std::result::Result<T, E>;

/// The views that a user may open or not, with the function that decides it.
const RULED: [(&str, Kind, &str); 6] = [
    ("tree", Kind::Runner, "manage.status"),
    ("jobs", Kind::Runner, "jobs.list_jobs"),
    ("rollouts", Kind::Runner, "rollout.list"),
    ("transactions", Kind::Runner, "transaction.list"),
    ("keys", Kind::Wheel, "key.list_all"),
    ("audit", Kind::Runner, "audit.show"),
];

/// What is kept from one look to the next, for all users together.
#[derive(Default)]
pub(crate) struct Memory {
    folds: fold::Folds,
    soundings: tree::Soundings,
}

pub(crate) async fn show(
    master: &Arc<Master>,
    who: &Caller,
    name: &str,
    query: Vec<(String, String)>,
) -> Result<Value> {
    who.permit_reading(master, "view")?;
    let query = Query::new(query);
    let shown = match name {
        "rights" => query.only(&[]).map(|()| rights(who)),
        "tree" => tree::show(master, who, &query).await,
        "minions" => minions::list(master, who, &query).await,
        "minion" => minions::one(master, who, &query).await,
        "jobs" => jobs::list(master, who, &query).await,
        "job" => job::groups(master, who, &query).await,
        "group" => job::members(master, who, &query).await,
        "return" => job::returned(master, who, &query).await,
        "rollouts" => reports::rollouts(master, who, &query).await,
        "rollout" => reports::rollout(master, who, &query).await,
        "transactions" => reports::transactions(master, who, &query).await,
        "transaction" => reports::transaction(master, who, &query).await,
        "keys" => keys::waiting(master, who, &query).await,
        "events" => events::latest(master, who, &query).await,
        "audit" => reports::audit(master, who, &query).await,
        _ => Err(Refused(format!("there is no view '{name:.100}'"))),
    };
    shown.map(Value::from)
}

/// For each such view, the function that the user lacks a rule for, if any.
fn rights(who: &Caller) -> Map {
    RULED.iter().map(|&(view, kind, fun)| (view.into(), (!who.may_call(kind, fun)).then_some(fun).into())).collect()
}

fn refused(why: impl ToString) -> LocalError {
    Refused(why.to_string())
}
