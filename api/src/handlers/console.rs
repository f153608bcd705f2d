//! What the web console asks for. The master makes each answer, by the user's rules.

use axum::response::Response;
use serde::Deserialize;
use sylvite_common::function::split_named;
use sylvite_common::value::from_value;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_transport::local::{Key, KeyAction, KeyState, Reply, Request, Session};

use super::commands;
use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::formats::read_word;
use crate::lowstate::{Lowstate, check_client};
use crate::problem::{Problem, Result};

const MAX_KEYS: usize = 1000;

/// The views that stand for a client, which has to be in `netapi_enable_clients`.
const CLIENTS: [(&str, &[&str]); 3] = [
    ("local", &["minions", "minion"]),
    ("runner", &["tree", "rollouts", "rollout", "transactions", "transaction", "audit"]),
    ("wheel", &["keys"]),
];

/// Those that show other people's jobs only with the client `runner`.
const OF_JOBS: [&str; 4] = ["jobs", "job", "group", "return"];

#[derive(Deserialize)]
struct Order {
    tgt: String,
    tgt_type: String,
    fun: String,
    /// As they are typed after the function in a shell.
    #[serde(default)]
    arguments: String,
}

#[derive(Deserialize)]
struct KeyChange {
    action: KeyAction,
    keys: Vec<WaitingKey>,
}

#[derive(Deserialize)]
struct WaitingKey {
    id: MinionId,
    region: Vec<MinionId>,
    pem: String,
}

/// To someone with no credentials it names only the backends, which the form for logging in needs.
pub async fn session(exchange: Exchange) -> Result<Response> {
    let mut told = map! { "backends" => exchange.visit.api.backends.clone() };
    if let Ok(proof) = exchange.proof() {
        match signed_in(&exchange, Caller::new(&exchange.visit, proof).await).await {
            Ok(user) => told.extend(user),
            Err(problem) if problem.status == axum::http::StatusCode::UNAUTHORIZED => {}
            Err(problem) => return Err(problem),
        }
    }
    Ok(exchange.answer(told))
}

async fn signed_in(exchange: &Exchange, caller: Result<Caller>) -> Result<Map> {
    let caller = caller?;
    let Session { name, eauth, .. } = caller.session(&Request::WhoAmI).await?;
    let (lacks, clients) = (look(&caller, "rights", Vec::new()).await?, exchange.config().clients.clone());
    Ok(map! { "user" => name, "eauth" => eauth, "lacks" => lacks, "clients" => clients })
}

pub async fn view(exchange: Exchange, caller: Caller) -> Result<Response> {
    let name = exchange.param.as_deref().unwrap_or_default();
    if let Some((client, _)) = CLIENTS.iter().find(|(_, views)| views.contains(&name)) {
        check_client(&exchange.visit.api, client)?;
    }
    let query = exchange.head.uri.query().unwrap_or_default();
    let mut query: Vec<_> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    if OF_JOBS.contains(&name) && check_client(&exchange.visit.api, "runner").is_err() {
        query.push(("own".into(), "true".into()));
    }
    Ok(exchange.answer(look(&caller, name, query).await?))
}

async fn look(caller: &Caller, name: &str, query: Vec<(String, String)>) -> Result<Value> {
    let Reply::View(shown) = caller.reply(&Request::View { name: name.into(), query }).await? else {
        return Err(Problem::unexpected_reply());
    };
    Ok(shown)
}

/// The names of those that hosts and devices have built in, or the docs of one.
pub async fn functions(exchange: Exchange, caller: Caller) -> Result<Response> {
    caller.check().await?;
    let registries = [sylvite_modules::registry(), sylvite_proxy::device_functions()];
    let Some(name) = &exchange.param else {
        let names = registries.iter().flat_map(|it| it.list()).map(|it| it.0);
        return Ok(exchange.answer(names.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Value>()));
    };
    let found: Vec<_> = registries.iter().filter_map(|it| it.get(name)).collect();
    let read_only = !found.is_empty() && found.iter().all(|it| it.read_only);
    Ok(exchange.answer(map! { "doc" => found.first().map(|it| it.doc()), "read_only" => read_only }))
}

/// As `local_async`, but with arguments read as `salt` reads them, and without the list of minions.
pub async fn run(mut exchange: Exchange, caller: Caller) -> Result<Response> {
    let Order { tgt, tgt_type, fun, arguments } = body(&mut exchange).await?;
    let arg = exchange.work(move || {
        let words =
            shlex::split(&arguments).ok_or_else(|| Problem::bad("the arguments have a quote that is not closed"))?;
        Ok(words.iter().map(|it| if split_named(it).is_some() { it.into() } else { read_word(it) }).collect::<Value>())
    });
    let command =
        map! { "client" => "local_async", "tgt" => tgt, "tgt_type" => tgt_type, "fun" => fun, "arg" => arg.await? };
    let receipt = commands::run(&exchange, vec![(caller, Lowstate(command))]).await?;
    let jid = receipt.first().and_then(|it| it.get("jid")).cloned();
    Ok(exchange.answer(map! { "jid" => jid.ok_or_else(|| Problem::bad("no minions matched the target"))? }))
}

/// A key is changed only if it is still the one whose fingerprint was shown.
pub async fn change_keys(mut exchange: Exchange, caller: Caller) -> Result<Response> {
    check_client(&exchange.visit.api, "wheel")?;
    let KeyChange { action, mut keys } = body(&mut exchange).await?;
    sort_and_check(action, &mut keys)?;
    let keys = keys.into_iter().map(|WaitingKey { id, region, pem }| Key { state: KeyState::Pending, id, region, pem });
    let Reply::Keys(report) = caller.reply(&Request::ChangeKeys { action, keys: keys.collect() }).await? else {
        return Err(Problem::unexpected_reply());
    };
    Ok(exchange.answer(map! { "changed" => report.keys.len(), "problems" => report.problems }))
}

async fn body<T: serde::de::DeserializeOwned>(exchange: &mut Exchange) -> Result<T> {
    from_value(&exchange.data().await?).map_err(|why| Problem::bad(format!("the body is wrong: {why}")))
}

fn sort_and_check(action: KeyAction, keys: &mut [WaitingKey]) -> Result<()> {
    if keys.len() > MAX_KEYS {
        return Err(Problem::bad(format!("a request may change at most {MAX_KEYS} keys")));
    }
    keys.sort_by(|a, b| a.id.cmp(&b.id));
    if let Some(same) = keys.windows(2).find(|it| it[0].id == it[1].id && action == KeyAction::Accept) {
        return Err(Problem::bad(format!("{} waits in several places, and only one can be accepted", same[0].id)));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn keys_in_one_request() {
        let key = |it| WaitingKey { id: format!("m{it}").parse().unwrap(), region: Vec::new(), pem: String::new() };
        at_limit(1000, "400", |n| {
            sort_and_check(KeyAction::Accept, &mut (0..n).map(key).collect::<Vec<_>>()).map_err(|it| it.status)
        });
    }
}
