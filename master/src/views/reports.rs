//! Rollouts, transactions and the audit trail: what their runners return, cut to a page.

use std::sync::Arc;

use sylvite_common::job::Call;
use sylvite_common::rules::Kind;
use sylvite_common::{Map, Value, map};
use sylvite_modules::orchestration::Desk;

use super::clip::Clip;
use super::{Query, Result, refused};
use crate::access::Caller;
use crate::master::Master;
use crate::runners::{Runner, registry};

const WAVES: usize = 50;
const DIFFS: usize = 10;
const DIFF_BYTES: usize = 40 << 10;

/// Of one record of the audit trail.
const MAX_FIELDS: usize = 32;

pub(super) async fn rollouts(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    newest_first(call(master, who, Call::new("rollout.list")).await?, query)
}

pub(super) async fn transactions(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    newest_first(call(master, who, Call::new("transaction.list")).await?, query)
}

pub(super) async fn rollout(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    let mut report = status(master, who, "rollout.status", query).await?;
    let waves: Value = query.page(take_list(&mut report, "waves"), WAVES)?.map(by_field).collect();
    report.extend(map! { "waves" => waves, "page" => WAVES });
    Ok(report)
}

pub(super) async fn transaction(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    let mut report = status(master, who, "transaction.status", query).await?;
    let (diffs, holds) = (take_list(&mut report, "diffs"), report.swap_remove("holds").and_then(Value::into_map));
    let holds: Map = holds.into_iter().flatten().map(|(what, ids)| (what, some_of(ids).into())).collect();
    let mut report = by_field(report.into());
    report.extend(map! { "holds" => holds, "diff_count" => diffs.len(), "page" => DIFFS });
    let describe = |alike: Value| {
        let mut told = some_of(alike.get("minions").cloned().into());
        told.insert("diff".into(), Clip::to(DIFF_BYTES).value(alike.get("diff").cloned().into()));
        told
    };
    report.insert("diffs".into(), query.page(diffs, DIFFS)?.map(describe).collect());
    Ok(report)
}

pub(super) async fn audit(master: &Arc<Master>, who: &Caller, query: &Query) -> Result<Map> {
    let names = ["kind", "user", "text", "before"];
    query.only(&names)?;
    let kwargs = names.into_iter().filter_map(|name| Some((name.into(), query.text(name)?.into()))).collect();
    let mut found = call(master, who, Call { kwargs, ..Call::new("audit.show") }).await?.into_map().unwrap_or_default();
    let records = take_list(&mut found, "records").into_iter().map(by_field).collect();
    found.insert("records".into(), records);
    Ok(found)
}

async fn call(master: &Arc<Master>, who: &Caller, call: Call) -> Result<Value> {
    let runner = Runner::new(master, who.permit_call(master, Kind::Runner, &call, None)?, None);
    Ok(registry(Desk::Runner).try_call(&runner, &call).await.map_err(refused)?.value)
}

async fn status(master: &Arc<Master>, who: &Caller, fun: &str, query: &Query) -> Result<Map> {
    query.only(&["id", "offset"])?;
    let args = vec![query.need::<String>("id")?.into()];
    Ok(call(master, who, Call { args, ..Call::new(fun) }).await?.into_map().unwrap_or_default())
}

/// A master keeps no more than a few hundred.
fn newest_first(listed: Value, query: &Query) -> Result<Map> {
    query.only(&[])?;
    Ok(map! { "all" => listed.as_list().unwrap_or_default().iter().rev().cloned().map(by_field).collect::<Value>() })
}

fn take_list(map: &mut Map, name: &str) -> Vec<Value> {
    if let Some(Value::List(items)) = map.swap_remove(name) { items } else { Vec::new() }
}

/// Cuts each field alone, so that a long one does not cost those after it.
fn by_field(map: Value) -> Map {
    map.into_map().into_iter().flatten().take(MAX_FIELDS).map(|(name, it)| (name, Clip::brief(it))).collect()
}

fn some_of(ids: Value) -> Map {
    let ids = ids.as_list().unwrap_or_default();
    map! { "count" => ids.len(), "minions" => ids.iter().take(20).cloned().collect::<Value>() }
}
