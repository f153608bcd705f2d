//! Every route, once. The router and the OpenAPI description are both made from this table.

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router};
use sylvite_common::capability::BoxFuture;
use sylvite_common::config::ApiConfig;

use crate::ServerError;
use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::formats::{JSON, YAML};
use crate::front::Visit;
use crate::handlers::{about, commands, console, hook, keys, page, sessions, streams};
use crate::problem::{Problem, Result};

pub struct Route {
    pub method: Method,
    /// Below `root_prefix`. It may leave one part open, as `{name}` or, with all that follows, as `{*name}`.
    pub path: String,
    pub summary: &'static str,
    pub guard: Guard,
    /// The schema of its body, in `openapi`.
    pub takes: Option<&'static str>,
    pub gives: Gives,
}

type Answer = BoxFuture<'static, Result<Response>>;

/// Where a route finds its credentials, and its handler.
#[derive(Clone, Copy)]
pub enum Guard {
    Open(fn(Exchange) -> Answer),
    /// A token in the headers. The handler must bring it to the master, if only by [`Caller::check`].
    Token(fn(Exchange, Caller) -> Answer),
    /// A password or a token, in the body or the path.
    Within(fn(Exchange) -> Answer),
    /// A signature, a token or nothing, as the config has it for the path.
    Webhook(fn(Exchange) -> Answer),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gives {
    /// JSON or YAML, with this status.
    Data(StatusCode),
    Media(&'static str),
    WebSocket,
}

macro_rules! guard {
    (Token, $handler:path) => {
        Guard::Token(|exchange, caller| Box::pin($handler(exchange, caller)))
    };
    ($kind:ident, $handler:path) => {
        Guard::$kind(|exchange| Box::pin($handler(exchange)))
    };
}

#[rustfmt::skip]
pub fn table(config: &ApiConfig) -> Vec<Route> {
    let stats = if config.stats_disable_auth { guard!(Open, about::open_stats) } else { guard!(Token, about::stats) };
    let (hook, fire) = (&config.webhook_url, guard!(Webhook, hook::fire));
    let mut routes = vec![
        get("/", guard!(Open, about::welcome), "Name the clients"),
        post("/", guard!(Token, commands::with_token), "Run commands").takes("Commands"),
        get("/run", guard!(Open, about::welcome), "Name the clients"),
        post("/run", guard!(Within, commands::with_own), "Run commands that carry their credentials").takes("Commands"),
        post("/token", guard!(Within, sessions::token), "Get a token, with no cookie").takes("Login"),
        get("/keys", guard!(Token, keys::list), "List the minions' keys"),
        get("/keys/{mid}", guard!(Token, keys::list), "Give the fingerprints of the keys that match"),
        post("/keys", guard!(Within, keys::make), "Make and accept a key").takes("NewKey").gives(Gives::Media(keys::TAR)),
        get("/events", guard!(Token, streams::events), "Follow the events").gives(Gives::Media(streams::EVENT_STREAM)),
        get("/ws", guard!(Token, streams::websocket), "Follow the events on a WebSocket").gives(Gives::WebSocket),
        get("/ws/{token}", guard!(Within, streams::websocket_of_token), "Follow the events on a WebSocket, by a token in the path").gives(Gives::WebSocket),
        post(hook, fire, "Fire the event salt/netapi/hook").takes("Anything"),
        post(&format!("{hook}/{{*path}}"), fire, "Fire the event salt/netapi/hook/PATH").takes("Anything"),
        get("/stats", stats, "Count requests and connections"),
        get("/openapi.json", guard!(Open, about::openapi), "Describe these routes").gives(Gives::Media(JSON)),
    ];
    if config.enable_sessions {
        routes.extend([
            get("/login", guard!(Open, sessions::invite), "Ask for a login"),
            post("/login", guard!(Within, sessions::login), "Get a token and a session cookie").takes("Login"),
            post("/logout", guard!(Token, sessions::logout), "Revoke the token"),
            get("/minions", guard!(Token, commands::grains), "Give the grains of every minion"),
            get("/minions/{mid}", guard!(Token, commands::grains), "Give the grains of the minions that match"),
            post("/minions", guard!(Token, commands::start), "Start jobs").takes("Commands").gives(Gives::Data(StatusCode::ACCEPTED)),
            get("/jobs", guard!(Token, commands::jobs), "List the jobs"),
            get("/jobs/{jid}", guard!(Token, commands::jobs), "Give a job and its returns"),
            get("/console", guard!(Open, page::index), "The web console").gives(Gives::Media(page::HTML)),
            get("/console/files/{*file}", guard!(Open, page::file), "A file of the console").gives(Gives::Media("*/*")),
            get("/console/session", guard!(Open, console::session), "For the console: the ways to log in, and who has"),
            get("/console/views/{view}", guard!(Token, console::view), "For the console: a part of what it shows"),
            get("/console/functions", guard!(Token, console::functions), "For the console: the built-in functions"),
            get("/console/functions/{fun}", guard!(Token, console::functions), "For the console: a function's docs"),
            post("/console/run", guard!(Token, console::run), "For the console: start a job").takes("Anything"),
            post("/console/keys", guard!(Token, console::change_keys), "For the console: accept or reject keys").takes("Anything"),
        ]);
    }
    routes
}

fn get(path: &str, guard: Guard, summary: &'static str) -> Route {
    Route { method: Method::GET, path: path.into(), summary, guard, takes: None, gives: Gives::Data(StatusCode::OK) }
}

fn post(path: &str, guard: Guard, summary: &'static str) -> Route {
    Route { method: Method::POST, ..get(path, guard, summary) }
}

impl Route {
    fn takes(self, schema: &'static str) -> Self {
        Self { takes: Some(schema), ..self }
    }

    fn gives(self, gives: Gives) -> Self {
        Self { gives, ..self }
    }
}

pub fn router(config: &ApiConfig) -> Result<Router, ServerError> {
    let (routes, mut router) = (table(config), Router::new());
    check_webhook_url(config, &routes)?;
    for Route { method, path, guard, gives, .. } in routes {
        let handler = move |Extension(visit): Extension<Visit>, request: Request| async move {
            match dispatch(&visit, request, guard, gives).await {
                Ok(response) => response,
                Err(problem) => visit.fail(problem).await,
            }
        };
        let path = match (config.root_prefix.as_str(), path.as_str()) {
            (prefix, "/") if !prefix.is_empty() => prefix.to_owned(),
            (prefix, path) => format!("{prefix}{path}"),
        };
        router = router
            .route(&path, on(if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST }, handler));
    }
    let failing = |status, why: &'static str| {
        move |Extension(visit): Extension<Visit>| async move { visit.fail(Problem::new(status, why)).await }
    };
    Ok(router
        .fallback(failing(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(failing(StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method")))
}

fn check_webhook_url(config: &ApiConfig, routes: &[Route]) -> Result<(), ServerError> {
    let (url, mut others) = (&config.webhook_url, routes.iter().filter(|it| !matches!(it.guard, Guard::Webhook(_))));
    match others.find(|route| route.path.split('/').nth(1) == url.split('/').nth(1)) {
        Some(route) => Err(ServerError(format!("`webhook_url` is {url}, which is taken by the route {}", route.path))),
        None => Ok(()),
    }
}

async fn dispatch(visit: &Visit, request: Request, guard: Guard, gives: Gives) -> Result<Response> {
    if matches!(gives, Gives::Data(_)) && visit.format.is_none() {
        return Err(Problem::new(StatusCode::NOT_ACCEPTABLE, format!("`Accept` must allow {JSON} or {YAML}")));
    }
    let exchange = Exchange::new(visit.clone(), request).await?;
    let mut response = match guard {
        Guard::Open(handler) | Guard::Within(handler) | Guard::Webhook(handler) => handler(exchange).await?,
        Guard::Token(handler) => {
            let caller = Caller::new(visit, exchange.proof()?).await?;
            let answer = handler(exchange, caller.clone()).await;
            // The master may not have seen the token yet, and a bad one is what its client must hear of first.
            if answer.as_ref().is_err_and(|problem| problem.status == StatusCode::BAD_REQUEST) {
                caller.check().await?;
            }
            answer?
        }
    };
    if let Gives::Data(status) = gives {
        *response.status_mut() = status;
    }
    Ok(response)
}
