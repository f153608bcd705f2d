//! What the API says of itself.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use sylvite_common::config::API_CLIENTS;
use sylvite_common::map;

use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::formats::JSON;
use crate::problem::Result;

pub async fn welcome(exchange: Exchange) -> Result<Response> {
    Ok(exchange.answer(map! { "return" => "Welcome", "clients" => API_CLIENTS.to_vec() }))
}

pub async fn openapi(exchange: Exchange) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, JSON)], crate::openapi::describe(exchange.config()).to_string()).into_response())
}

pub async fn stats(exchange: Exchange, caller: Caller) -> Result<Response> {
    caller.check().await?;
    open_stats(exchange).await
}

pub async fn open_stats(exchange: Exchange) -> Result<Response> {
    let api = &exchange.visit.api;
    Ok(exchange.answer(api.stats.report(&api.seats)))
}
