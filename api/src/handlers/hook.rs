//! Webhooks: a request becomes an event.

use aws_lc_rs::hmac;
use axum::http::StatusCode;
use axum::response::Response;
use sylvite_common::event::MAX_EVENT;
use sylvite_common::{Map, Packed, Value, map};
use sylvite_transport::local::Request;

use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::problem::{Problem, Result};

const MAX_PATH_BYTES: usize = 512;
/// For the tag, and for what the master adds.
const MARGIN: usize = 2048;

/// A header with one of these in its name may be a credential, and events are read by many.
const SECRET_WORDS: [&str; 9] =
    ["api-key", "apikey", "assertion", "authorization", "cookie", "jwt", "password", "secret", "token"];

pub async fn fire(mut exchange: Exchange) -> Result<Response> {
    let path = tag_path(exchange.param.as_deref().unwrap_or_default())?;
    let secret = exchange.config().webhook_secrets.iter().find(|(glob, _)| glob.matches(&path));
    let secret = secret.map(|(_, secret)| secret.exposed().py_str());
    let caller = if secret.is_some() || exchange.config().webhook_disable_auth {
        Caller::stranger(&exchange.visit)
    } else {
        Caller::new(&exchange.visit, exchange.proof()?).await?
    };
    let body = exchange.text().await?;
    if let Some(secret) = &secret {
        verify(&exchange, secret, &body)?;
    }
    let post = Some(exchange.parse(body.clone()).await?).filter(Value::is_truthy).unwrap_or_else(|| Map::new().into());
    let data = Value::from(map! { "body" => body, "post" => post, "headers" => headers(&exchange, secret.is_some()) });
    check_size(&data)?;
    caller.tell(&Request::Hook { path, data: data.into_map().unwrap_or_default() }).await?;
    Ok(exchange.answer(map! { "success" => true }))
}

/// The one spelling of a path, which chooses the secret and makes the tag.
fn tag_path(path: &str) -> Result<String> {
    if path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return Err(Problem::bad(format!("a webhook's path has at most {MAX_PATH_BYTES} bytes, and no control codes")));
    }
    Ok(path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}

fn verify(exchange: &Exchange, secret: &str, body: &str) -> Result<()> {
    let key = &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let is_good = match (exchange.header("x-hub-signature-256"), exchange.header("x-gitlab-token")) {
        (Some(signature), _) => {
            let tag = signature.strip_prefix("sha256=").and_then(from_hex);
            tag.is_some_and(|tag| hmac::verify(key, body.as_bytes(), &tag).is_ok())
        }
        // GitLab sends the secret itself. To compare digests hides its length too.
        (None, Some(token)) => hmac::verify(key, token.as_bytes(), hmac::sign(key, secret.as_bytes()).as_ref()).is_ok(),
        (None, None) => return Err(Problem::unauthorized("this webhook needs `X-Hub-Signature-256`")),
    };
    if is_good { Ok(()) } else { Err(Problem::unauthorized("the webhook's signature is wrong")) }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |pair: &[u8], at: usize| char::from(*pair.get(at)?).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| u8::try_from((digit(pair, 0)? << 4) | digit(pair, 1)?).ok()).collect()
}

/// A signature that was checked here would let a reader of events send the request again. Any other is left for the
/// reactor to check, which is how that is done with Salt.
fn headers(exchange: &Exchange, is_verified: bool) -> Map {
    let (all, mut kept) = (&exchange.head.headers, Map::new());
    let is_secret =
        |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word)) || (is_verified && name.contains("signature"));
    for name in all.keys().filter(|name| !is_secret(name.as_str())) {
        let values: Vec<_> = all.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        kept.insert(title_case(name.as_str()).into(), values.join(", ").into());
    }
    // Last, since reactors trust it and a client may send one of its own.
    kept.insert("Remote-Addr".into(), exchange.visit.seat.address.to_string().into());
    kept
}

/// As Python's `str.title`, by which reactors know the names.
fn title_case(name: &str) -> String {
    let before = [' '].into_iter().chain(name.chars());
    name.chars()
        .zip(before)
        .map(|(c, before)| if before.is_alphabetic() { c } else { c.to_ascii_uppercase() })
        .collect()
}

fn check_size(data: &Value) -> Result<()> {
    if Packed::new(data).size() + MARGIN > MAX_EVENT {
        let why = format!("an event holds the body twice, as text and as data, and {} MiB at most", MAX_EVENT >> 20);
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn an_event() {
        at_limit((1 << 20) - (2 << 10), "413", |n| check_size(&"x".repeat(n - 5).into()).map_err(|it| it.status));
    }
}
