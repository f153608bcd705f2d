//! What is done for every request, whatever its route.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use sylvite_common::value::MASK;
use sylvite_transport::local::Request as Asked;

use crate::caller::Caller;
use crate::cors;
use crate::formats::Format;
use crate::problem::Problem;
use crate::seats::Seat;
use crate::server::Api;

/// What is known of a request before it is routed.
#[derive(Clone)]
pub struct Visit {
    pub api: Arc<Api>,
    pub seat: Arc<Seat>,
    /// `None` if the client accepts neither JSON nor YAML.
    pub format: Option<Format>,
    /// The method and the path, fit for a log.
    pub what: Arc<str>,
}

pub async fn serve(
    api: Arc<Api>,
    router: Router,
    seat: Arc<Seat>,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let (format, what) = (Format::accepted(request.headers()), describe(&request).into());
    let is_post = request.method() == Method::POST;
    let answer = Visit { api, seat, format, what }.answer(router, request);
    if !is_post {
        return Ok(answer.await);
    }
    // A batch or an orchestration must not stop halfway because a proxy gave up on the connection.
    Ok(tokio::spawn(answer).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response()))
}

impl Visit {
    async fn answer(self, router: Router, mut request: Request<Incoming>) -> Response {
        let (_counted, config) = (self.api.stats.count(), &self.api.config);
        let shared = cors::headers(config, request.method(), request.headers());
        let mut response = if config.authorized_ips.as_ref().is_some_and(|it| !it.contains(self.seat.address)) {
            self.fail(Problem::refusal(StatusCode::FORBIDDEN, "this address is not in `authorized_ips`")).await
        } else if request.method() == Method::OPTIONS {
            StatusCode::OK.into_response()
        } else {
            drop_last_slash(request.uri_mut());
            request.extensions_mut().insert(self.clone());
            let Ok(response) = TowerToHyperService::new(router).call(request).await;
            response
        };
        let headers = response.headers_mut();
        headers.extend(shared);
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        // Returns hold text from minions, which a browser must never take for a page.
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        crate::metrics::count_request(response.status());
        if let Some(log) = &self.api.access_log {
            log.note(self.seat.address, &self.what, &response);
        }
        response
    }

    pub async fn fail(&self, problem: Problem) -> Response {
        if problem.is_own_refusal {
            let (what, why) = (self.what.to_string(), problem.message.clone());
            if Caller::stranger(self).tell(&Asked::Refused { what, why }).await.is_err() {
                let (what, from) = (&self.what, self.seat.address);
                tracing::warn!("{what} from {from} is refused, with no word in the audit trail: {}", problem.message);
            }
        }
        problem.into_response(self.format.unwrap_or_default())
    }
}

/// A query may hold a token, and so may what follows `/ws/`.
fn describe(request: &Request<Incoming>) -> String {
    let (method, path) = (request.method().as_str(), request.uri().path());
    match path.split_once("/ws/") {
        Some((start, _)) => format!("{method:.20} {start:.200}/ws/{MASK}"),
        None => format!("{method:.20} {path:.200}"),
    }
}

fn drop_last_slash(uri: &mut Uri) {
    let Some(path) = uri.path().strip_suffix('/').filter(|path| !path.is_empty()) else { return };
    if let Ok(shorter) = uri.query().map_or_else(|| path.parse(), |query| format!("{path}?{query}").parse()) {
        *uri = shorter;
    }
}
