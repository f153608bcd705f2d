//! The web console's own files, which are in the binary.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::exchange::Exchange;
use crate::problem::{Problem, Result};

pub const HTML: &str = "text/html; charset=utf-8";

/// Only our own files run, no text can become markup or script, nothing is sent elsewhere, and no page may frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../web/", $name)))),*]
    };
}

#[rustfmt::skip]
const FILES: &[(&str, &[u8])] = files![
    "icon.svg", "login.js", "main.js", "routes.js", "shell.js", "theme.js",
    "lib/api.js", "lib/controls.js", "lib/data.js", "lib/dialogs.js", "lib/docs.js", "lib/dom.js", "lib/icons.js", "lib/log.js",
    "lib/page.js", "lib/parts.js", "lib/returns.js", "lib/words.js",
    "pages/audit.js", "pages/events.js", "pages/job.js", "pages/jobs.js", "pages/keys.js", "pages/map.js",
    "pages/minions.js", "pages/rollouts.js", "pages/run.js", "pages/transactions.js",
    "style/data.css", "style/frame.css", "style/map.css", "style/parts.css", "style/theme.css",
];

pub async fn index(exchange: Exchange) -> Result<Response> {
    // The config allows no character in `root_prefix` that means anything in HTML.
    Ok(guarded(HTML, include_str!("../../web/index.html").replace("{root}", &exchange.config().root_prefix)))
}

pub async fn file(exchange: Exchange) -> Result<Response> {
    let found = FILES.iter().find(|(name, _)| Some(*name) == exchange.param.as_deref());
    let (name, bytes) = found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the console has no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(guarded(kind, *bytes))
}

fn guarded(kind: &'static str, body: impl IntoResponse) -> Response {
    let known = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    let apart = [("cross-origin-opener-policy", "same-origin"), ("cross-origin-resource-policy", "same-origin")];
    (known, apart, body).into_response()
}
