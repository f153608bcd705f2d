//! Which web pages may call the API, and which may do so with their visitor's cookie.

use axum::http::{HeaderMap, HeaderValue, Method, header};
use sylvite_common::config::ApiConfig;

/// For the answer to a request with these headers.
pub fn headers(config: &ApiConfig, method: &Method, asked: &HeaderMap) -> HeaderMap {
    let (mut headers, fixed) = (HeaderMap::new(), HeaderValue::from_static);
    let Some(origin) = asked.get(header::ORIGIN) else { return headers };
    if is_listed(config, origin) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, fixed("true"));
    } else if config.cors_origins.iter().any(|it| it == "*") {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, fixed("*"));
    } else {
        return headers;
    }
    headers.insert(header::VARY, fixed("Origin"));
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, fixed("Content-Disposition, Retry-After, X-Auth-Token"));
    if method == Method::OPTIONS {
        let allowed = "Authorization, Content-Type, X-Auth-Token, X-Requested-With";
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, fixed(allowed));
        headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, fixed("GET, POST"));
        headers.insert(header::ACCESS_CONTROL_MAX_AGE, fixed("1400"));
    }
    headers
}

/// Whether a browser sent the request for a page that is neither the API's own nor named in `cors_origin`. Such a page
/// must not ride on its visitor's session. A page cannot set these headers, and other clients send none of them.
pub fn is_foreign(config: &ApiConfig, asked: &HeaderMap) -> bool {
    match (asked.get(header::ORIGIN), asked.get("sec-fetch-site")) {
        (Some(origin), _) if is_listed(config, origin) => false,
        (_, Some(site)) => site != "same-origin" && site != "none",
        (Some(origin), None) => {
            let host = origin.to_str().ok().and_then(|it| it.split_once("://")).map(|(_, host)| host);
            host.zip(asked.get(header::HOST)).is_none_or(|(theirs, ours)| ours != theirs)
        }
        (None, None) => false,
    }
}

fn is_listed(config: &ApiConfig, origin: &HeaderValue) -> bool {
    config.cors_origins.iter().any(|it| it != "*" && origin == it)
}
