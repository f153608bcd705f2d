//! `/`, `/run`, `/minions` and `/jobs`.

use axum::response::Response;
use sylvite_common::{Map, Value, map};

use crate::caller::Caller;
use crate::clients;
use crate::exchange::Exchange;
use crate::lowstate::{Command, Lowstate};
use crate::problem::{Problem, Result};

pub async fn with_token(mut exchange: Exchange, caller: Caller) -> Result<Response> {
    let all = Lowstate::all(exchange.data().await?)?;
    let returns = run(&exchange, all.into_iter().map(|it| (caller.clone(), it)).collect()).await?;
    Ok(exchange.answer(map! { "return" => returns }))
}

pub async fn with_own(mut exchange: Exchange) -> Result<Response> {
    let mut all = Vec::new();
    for mut lowstate in Lowstate::all(exchange.data().await?)? {
        let proof = lowstate.take_proof().map_or_else(|| exchange.proof(), Ok)?;
        all.push((Caller::new(&exchange.visit, proof).await?, lowstate));
    }
    let returns = run(&exchange, all).await?;
    Ok(exchange.answer(map! { "return" => returns }))
}

pub async fn grains(exchange: Exchange, caller: Caller) -> Result<Response> {
    let tgt = exchange.param.as_deref().unwrap_or("*");
    let lowstate = Lowstate(map! { "client" => "local", "tgt" => tgt, "fun" => "grains.items" });
    let returns = run(&exchange, vec![(caller, lowstate)]).await?;
    Ok(exchange.answer(map! { "return" => returns }))
}

pub async fn start(mut exchange: Exchange, caller: Caller) -> Result<Response> {
    let mut all = Lowstate::all(exchange.data().await?)?;
    all.iter_mut().for_each(|it| it.set("client", "local_async"));
    let jobs = run(&exchange, all.into_iter().map(|it| (caller.clone(), it)).collect()).await?;
    let link = |jid: &Value| map! { "href" => format!("{}/jobs/{}", exchange.config().root_prefix, jid.py_str()) };
    let links: Value = jobs.iter().filter_map(|job| job.get("jid")).map(link).collect();
    Ok(exchange.answer(map! { "return" => jobs, "_links" => map! { "jobs" => links } }))
}

pub async fn jobs(exchange: Exchange, caller: Caller) -> Result<Response> {
    let Some(jid) = &exchange.param else {
        let jobs = call(&exchange, &caller, map! { "client" => "runner", "fun" => "jobs.list_jobs" }).await?;
        return Ok(exchange.answer(map! { "return" => vec![jobs] }));
    };
    let lowstate = map! { "client" => "runner", "fun" => "jobs.list_job", "jid" => jid };
    let info = call(&exchange, &caller, lowstate).await?;
    let results = info.get("Result").and_then(Value::as_map).into_iter().flatten();
    let returns: Map = results.map(|(id, result)| (id.clone(), result.get("return").cloned().into())).collect();
    Ok(exchange.answer(map! { "info" => vec![info], "return" => vec![returns] }))
}

/// What a runner or a wheel function returns, for a route that has no answer if it fails.
pub async fn call(exchange: &Exchange, caller: &Caller, lowstate: Map) -> Result<Value> {
    let api = exchange.visit.api.clone();
    let (_, outcome) = match exchange.work(move || Lowstate(lowstate).into_command(&api)).await? {
        Command::Runner { call, patience, .. } => clients::runner(caller, call, patience).await?,
        Command::Wheel(call) => clients::wheel(caller, call).await?,
        _ => return Err(Problem::bad("`client` must be runner or wheel")),
    };
    let value = clients::returned(&outcome);
    if outcome.failed { Err(Problem::bad(value.py_str())) } else { Ok(value) }
}

/// One after the other, and none unless all can be read.
pub async fn run(exchange: &Exchange, all: Vec<(Caller, Lowstate)>) -> Result<Vec<Value>> {
    let (api, mut returns) = (exchange.visit.api.clone(), Vec::new());
    let read = move |(caller, lowstate): (Caller, Lowstate)| Ok((caller, lowstate.into_command(&api)?));
    let commands: Vec<_> = exchange.work(move || all.into_iter().map(read).collect()).await?;
    for (done, (caller, command)) in commands.into_iter().enumerate() {
        returns.extend(clients::run(&caller, command).await.map_err(|mut problem| {
            if done > 0 {
                problem.message = format!("command {}, after those before it have run: {}", done + 1, problem.message);
            }
            problem
        })?);
    }
    Ok(returns)
}
