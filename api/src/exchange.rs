//! A request, as its handler sees it.

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::header::{self, AsHeaderName};
use axum::http::request::Parts;
use axum::response::Response;
use sylvite_common::Value;
use sylvite_common::config::ApiConfig;
use sylvite_transport::local::Proof;
use tokio::sync::{Mutex, OwnedSemaphorePermit};

use crate::front::Visit;
use crate::problem::{Problem, Result};
use crate::{body, cors, formats};

pub const COOKIE: &str = "session_id";

pub struct Exchange {
    pub visit: Visit,
    pub head: Parts,
    /// The part of the path that the route leaves open, decoded.
    pub param: Option<String>,
    /// The lock only lets a handler keep `&Exchange` across a wait.
    body: Mutex<Body>,
    held: Vec<OwnedSemaphorePermit>,
}

impl Exchange {
    pub async fn new(visit: Visit, request: Request) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let params = RawPathParams::from_request_parts(&mut head, &()).await;
        let params = params.map_err(|_| Problem::bad("the path is not UTF-8"))?;
        let param = params.iter().next().map(|(_, value)| value.to_owned());
        Ok(Self { visit, head, param, body: body.into(), held: Vec::new() })
    }

    pub fn config(&self) -> &ApiConfig {
        &self.visit.api.config
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok().filter(|it| !it.is_empty())
    }

    /// The credentials in the headers.
    pub fn proof(&self) -> Result<Proof> {
        if let Some(token) = self.header("x-auth-token") {
            return Ok(Proof::Token(token.into()));
        }
        let authorization = self.header(header::AUTHORIZATION).and_then(|it| it.split_once(' '));
        if let Some((_, token)) = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            return Ok(Proof::Bearer(token.trim().into()));
        }
        match self.cookie().filter(|_| self.config().enable_sessions) {
            Some(_) if self.is_foreign() => {
                Err(Problem::unauthorized("a page from elsewhere may not use the session cookie; see `cors_origin`"))
            }
            Some(token) => Ok(Proof::Token(token.into())),
            None => Err(Problem::unauthorized("no credentials were given")),
        }
    }

    fn cookie(&self) -> Option<&str> {
        let lines = self.head.headers.get_all(header::COOKIE).iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut pairs = pairs.filter_map(|pair| std::str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find(|(name, token)| *name == COOKIE && !token.is_empty()).map(|(_, token)| token)
    }

    pub fn is_foreign(&self) -> bool {
        cors::is_foreign(self.config(), &self.head.headers)
    }

    /// The body as it came. It can be taken once.
    pub async fn text(&mut self) -> Result<String> {
        let bytes = body::receive(&self.visit.api, std::mem::take(self.body.get_mut()), &mut self.held).await?;
        String::from_utf8(bytes).map_err(|why| Problem::bad(format!("the body is not UTF-8: {why}")))
    }

    /// A body read by its `Content-Type`.
    pub async fn parse(&self, text: String) -> Result<Value> {
        let kind = self.header(header::CONTENT_TYPE).and_then(|it| it.split(';').next()).unwrap_or_default();
        let kind = kind.trim().to_ascii_lowercase();
        self.work(move || formats::read(&kind, &text)).await
    }

    /// For what takes as long as the body is large. That of a large one is kept off the threads that serve others.
    pub async fn work<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        if self.held.is_empty() {
            return work();
        }
        let done = tokio::task::spawn_blocking(work).await;
        done.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "cannot read the body"))?
    }

    pub async fn data(&mut self) -> Result<Value> {
        let text = self.text().await?;
        self.parse(text).await
    }

    /// In the format that the client asked for.
    pub fn answer(&self, value: impl Into<Value>) -> Response {
        self.visit.format.unwrap_or_default().respond(StatusCode::OK, &value.into())
    }
}
