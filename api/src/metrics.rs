//! The API's health and figures.

use std::time::Duration;

use axum::http::StatusCode;
use sylvite_common::metrics::{Counters, Histogram, Report};
use sylvite_transport::local::{Client, LocalError, Request};

use crate::server::Api;

const CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

/// How long the master has to show that it is there.
const PATIENCE: Duration = Duration::from_secs(3);

static REQUESTS: Counters<5> = Counters::new("status", CLASSES);
static LOGINS: Counters<3> = Counters::new("result", ["ok", "refused", "failed"]);
pub static REQUEST_TIMES: Histogram = Histogram::new();

pub fn count_request(status: StatusCode) {
    REQUESTS.add(CLASSES[usize::from(status.as_u16() / 100).clamp(1, CLASSES.len()) - 1], 1);
}

/// `status` is that of the answer, if the login did not succeed.
pub fn count_login(status: Option<StatusCode>) {
    LOGINS.add(status.map_or("ok", |it| if it.is_server_error() { "failed" } else { "refused" }), 1);
}

pub async fn measure(api: &Api, report: &mut Report) {
    // Any answer will do, and this question gives nothing away.
    let ask = async { Client::request(&api.config.node.sock_dir, &Request::Leader).await?.next().await };
    match tokio::time::timeout(PATIENCE, ask).await {
        Ok(Ok(_) | Err(LocalError::NotAllowed(_))) => {}
        Ok(Err(why)) => report.problem(format_args!("it cannot reach its master: {why}")),
        Err(_) => report.problem(format_args!("its master did not answer within {PATIENCE:?}")),
    }
    report.counters("sylvite_api_requests_total", "Requests that were answered.", &REQUESTS);
    report.histogram("sylvite_api_request_seconds", "How long until the answer began.", &REQUEST_TIMES);
    report.counters("sylvite_api_logins_total", "Requests for a token.", &LOGINS);
    report.gauge("sylvite_api_connections", "Connections that are open.", api.seats.taken());
    report.counter("sylvite_api_connections_refused_total", "Connections beyond a limit.", api.seats.turned_away());
}
