//! `/login`, `/logout` and `/token`. A session is the master's token, so it outlives this process.

use axum::http::{HeaderValue, header};
use axum::response::Response;
use sylvite_common::{Map, Value, map};
use sylvite_transport::local::{Proof, Request, Session};

use crate::caller::Caller;
use crate::exchange::{COOKIE, Exchange};
use crate::front::Visit;
use crate::lowstate::Lowstate;
use crate::problem::{Problem, Result};
use crate::wish::span;

pub async fn invite(exchange: Exchange) -> Result<Response> {
    let mut response = exchange.answer(map! { "status" => (), "return" => "Please log in" });
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Session"));
    Ok(response)
}

pub async fn login(mut exchange: Exchange) -> Result<Response> {
    let lowstate = Lowstate::first(exchange.data().await?)?;
    let (token, Session { name, eauth, start, expire, perms, .. }) = log_in(&exchange.visit, lowstate).await?;
    let told = map! {
        "token" => &token, "expire" => expire, "start" => start, "user" => name, "eauth" => eauth,
        "perms" => sorted(perms),
    };
    let mut response = exchange.answer(map! { "return" => vec![told] });
    response.headers_mut().insert("x-auth-token", header_value(&token)?);
    // Otherwise any page could put its visitor into a session of its own choosing.
    if !exchange.is_foreign() {
        response.headers_mut().insert(header::SET_COOKIE, cookie(&exchange, &token, expire - start)?);
    }
    Ok(response)
}

pub async fn logout(exchange: Exchange, caller: Caller) -> Result<Response> {
    caller.tell(&Request::Logout).await?;
    let mut response = exchange.answer(map! { "return" => "Your token has been cleared" });
    response.headers_mut().insert(header::SET_COOKIE, cookie(&exchange, "", 0.0)?);
    Ok(response)
}

pub async fn token(mut exchange: Exchange) -> Result<Response> {
    let mut tokens = Vec::new();
    for lowstate in Lowstate::all(exchange.data().await?)? {
        let (token, Session { name, eauth, start, expire, groups, .. }) = log_in(&exchange.visit, lowstate).await?;
        let mut told =
            map! { "start" => start, "expire" => expire, "name" => name, "eauth" => eauth, "token" => token };
        told.extend((!groups.is_empty()).then(|| ("groups".into(), groups.into())));
        tokens.push(told);
    }
    Ok(exchange.answer(tokens))
}

async fn log_in(visit: &Visit, mut lowstate: Lowstate) -> Result<(String, Session)> {
    let Some(proof @ Proof::Password { .. }) = lowstate.take_proof() else {
        return Err(Problem::unauthorized("a login takes `eauth`, `username` and `password`"));
    };
    let lifetime = span("token_expire", lowstate.take("token_expire")?).map_err(Problem::bad)?;
    let session = async { Caller::new(visit, proof).await?.session(&Request::Login { lifetime }).await }.await;
    crate::metrics::count_login(session.as_ref().err().map(|it| it.status));
    let mut session = session?;
    Ok((session.token.take().ok_or_else(Problem::unexpected_reply)?, session))
}

/// As Salt lists them: texts before maps, each once, and an empty map for none.
fn sorted(mut perms: Vec<Value>) -> Value {
    perms.sort_by_cached_key(|it| (it.as_str().is_none(), it.py_str()));
    perms.dedup();
    if perms.is_empty() { Map::new().into() } else { perms.into() }
}

fn cookie(exchange: &Exchange, token: &str, seconds: f64) -> Result<HeaderValue> {
    let config = exchange.config();
    let path = if config.root_prefix.is_empty() { "/" } else { &config.root_prefix };
    let secure = if config.tls.is_some() { "; Secure" } else { "" };
    header_value(&format!("{COOKIE}={token}; Max-Age={seconds:.0}; Path={path}; HttpOnly; SameSite=Strict{secure}"))
}

fn header_value(text: &str) -> Result<HeaderValue> {
    HeaderValue::from_str(text).map_err(|_| Problem::unexpected_reply())
}
