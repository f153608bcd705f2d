//! `http.query` and `http.wait_for_successful_query`.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{Method, RequestBuilder, Url};
use sylvite_common::function::{FromArg, Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions, map, yaml};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::client::{self, Answer, Trust, body_of, seconds};
use crate::file::spot::{Last, Spot};
use crate::file::text;

pub const FUNCTIONS: &[Function] = functions![query, wait_for_successful_query];

#[derive(FromArgs)]
pub struct Query {
    #[default("GET")]
    method: String,
    /// Added to the URL's query.
    params: Option<Map>,
    /// The body. A map is sent as a form.
    data: Option<Value>,
    /// A file of the minion's that holds the body.
    data_file: Option<String>,
    header_dict: Option<Map>,
    /// Lines of the form `Name: value`.
    header_list: Option<Vec<String>>,
    /// A file of such lines.
    header_file: Option<String>,
    username: Option<String>,
    password: Option<String>,
    agent: Option<String>,
    verify_ssl: Option<bool>,
    ca_bundle: Option<String>,
    /// A file with the client's certificate and key, or a list of the two files.
    cert: Option<Vec<String>>,
    /// Adds `dict`, which is the body as data.
    #[default(false)]
    decode: bool,
    /// `json`, `yaml`, `plain`, or `auto` to go by the answer's type.
    #[default("auto")]
    decode_type: String,
    /// False leaves the body as bytes.
    #[default(true)]
    decode_body: bool,
    /// Adds the answer's `headers`.
    #[default(false)]
    headers: bool,
    /// Adds `text`, which is the body again.
    #[default(false)]
    pub text: bool,
    /// False treats an answer of 400 or more as any other.
    #[default(true)]
    raise_error: bool,
    /// There is one client, whichever is named.
    _backend: Option<String>,
    /// Nothing of a request is logged.
    _hide_fields: Option<Value>,
    _auth: Option<Unsupported>,
    _cookies: Option<Unsupported>,
    _persist_session: Option<Unsupported>,
    _data_render: Option<Unsupported>,
    _header_render: Option<Unsupported>,
    _formdata: Option<Unsupported>,
    _text_out: Option<Unsupported>,
    _headers_out: Option<Unsupported>,
    _decode_out: Option<Unsupported>,
    _test_url: Option<Unsupported>,
    _opts: Option<Unsupported>,
}

/// How long to go on asking.
pub struct Patience {
    end: Instant,
    interval: Duration,
}

/// Makes a request, and returns the answer's `body`, or else an `error`.
#[function("http.query", example = "salt '*' http.query https://example.com/health status=True")]
fn query(
    place: &Place,
    url: String,
    /// Adds the answer's `status`.
    #[named]
    #[default(false)]
    status: bool,
    #[flatten] query: Query,
) -> Result<Map> {
    query.ask(place, &url, status, None)
}

/// Repeats `http.query` until it has no error, and returns its last result.
#[function("http.wait_for_successful_query", example = "salt '*' http.wait_for_successful_query http://localhost/ 60")]
fn wait_for_successful_query(
    place: &Place,
    url: String,
    /// In seconds.
    #[default(300)]
    wait_for: f64,
    /// Seconds between two requests.
    #[named]
    request_interval: Option<f64>,
    #[named]
    #[default(false)]
    status: bool,
    #[flatten] query: Query,
) -> Result<Map> {
    let patience = Patience::new(wait_for, request_interval)?;
    patience.until(place, |it: &Map| !it.contains_key("error"), |limit| query.ask(place, &url, status, Some(limit)))
}

impl Query {
    /// `limit` replaces the option `http_request_timeout`.
    pub fn ask(&self, place: &Place, url: &str, has_status: bool, limit: Option<Duration>) -> Result<Map> {
        let request = limit.into_iter().fold(self.request(place, url)?, RequestBuilder::timeout);
        let (bytes, answer) = match Answer::to(place, request).and_then(|mut it| Ok((it.bytes()?, it))) {
            Ok(both) => both,
            Err(why) => {
                let status = has_status.then(|| ("status".into(), 0.into()));
                return Ok(status.into_iter().chain(map! { "error" => why.to_string() }).collect());
            }
        };
        let (status, body) =
            (answer.response.status(), if self.decode_body { body_of(bytes) } else { Value::Bytes(bytes) });
        let code = u32::from(status.as_u16());
        if self.raise_error && !status.is_success() {
            let error = format!("HTTP {code}: {}", status.canonical_reason().unwrap_or("Unknown"));
            return Ok(map! { "status" => code, "error" => error, "body" => body });
        }
        let mut result = map! { "body" => body.clone() };
        result.extend(has_status.then(|| ("status".into(), code.into())));
        result.extend(self.headers.then(|| ("headers".into(), listed(answer.response.headers()).into())));
        let data = if self.decode { self.decoded(answer.header("content-type"), &body)? } else { None };
        let has_text = self.text || (self.decode && data.is_none());
        result.extend(data.map(|data| ("dict".into(), data)));
        result.extend(has_text.then(|| ("text".into(), body)));
        Ok(result)
    }

    fn request(&self, place: &Place, url: &str) -> Result<RequestBuilder> {
        let method = Method::from_bytes(self.method.to_ascii_uppercase().as_bytes());
        let method = method.map_err(|_| format!("'{}' is not an HTTP method", self.method))?;
        let url = with_query(client::parse(url)?, self.params.iter().flatten());
        let trust = Trust { verify_ssl: self.verify_ssl, ca_bundle: self.ca_bundle.clone(), cert: self.cert.clone() };
        let (mut headers, body) = (self.given_headers()?, self.body(&url)?);
        describe_body(&mut headers, &method, body.as_deref().unwrap_or_default());
        if let Some(user) = &self.username {
            log_in(&mut headers, user, self.password.as_deref().unwrap_or_default())?;
        }
        let request = client::request(place, method, url, &trust)?.headers(headers);
        Ok(body.into_iter().fold(request, RequestBuilder::body))
    }

    fn body(&self, url: &Url) -> Result<Option<Vec<u8>>> {
        Ok(Some(match (&self.data_file, self.data.as_ref().map(Value::exposed)) {
            (Some(path), _) => read(path)?,
            (None, None) => return Ok(None),
            (None, Some(Value::Bytes(bytes))) => bytes,
            (None, Some(Value::Map(fields))) => {
                let mut bare = url.clone();
                bare.set_query(None);
                with_query(bare, fields.iter()).query().unwrap_or_default().into()
            }
            (None, Some(text)) => String::from_arg(text).map_err(|_| "Argument 'data' must be text or a map")?.into(),
        }))
    }

    fn given_headers(&self) -> Result<HeaderMap> {
        let file = self.header_file.as_deref().map(read).transpose()?.unwrap_or_default();
        let file = String::from_utf8_lossy(&file);
        let lines =
            self.header_list.iter().flatten().map(String::as_str).chain(file.trim_start_matches('\u{feff}').lines());
        let lines = lines.filter_map(|line| line.split_once(':')).map(|(name, value)| (name.into(), value.into()));
        let pairs = self.header_dict.iter().flatten().map(|(name, value)| (name.py_str(), value.exposed().py_str()));
        let mut headers = HeaderMap::new();
        for (name, value) in pairs.chain(lines).chain(self.agent.clone().map(|it| (USER_AGENT.to_string(), it))) {
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, value) =
                header.ok_or_else(|| format!("The header '{}' holds what HTTP forbids", name.escape_debug()))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// `None` for plain text.
    fn decoded(&self, content_type: Option<&str>, body: &Value) -> Result<Option<Value>> {
        let named = |kind: &&str| content_type.unwrap_or("json").contains(kind);
        let found = ["xml", "json", "yaml"].into_iter().find(named).unwrap_or("plain");
        let text = || String::from_arg(body.clone()).map_err(|_| "it is not UTF-8".to_owned());
        let data = match if self.decode_type == "auto" { found } else { &self.decode_type } {
            "plain" => return Ok(None),
            "json" => text().and_then(|it| serde_json::from_str(&it).map_err(|why| why.to_string())),
            "yaml" => text().and_then(|it| yaml::load(&it).map_err(|why| why.to_string())),
            other => Err(format!("decode_type {other} is not supported by Sylvite")),
        };
        Ok(Some(data.map_err(|why| format!("Cannot decode the answer: {why}"))?))
    }
}

impl Patience {
    /// The last request is given this long, however little of the wait is left.
    const LAST_CHANCE: Duration = Duration::from_secs(5);

    pub fn new(wait_for: f64, interval: Option<f64>) -> Result<Self> {
        let end = Instant::now() + seconds("wait_for", wait_for)?;
        Ok(Self { end, interval: seconds("request_interval", interval.unwrap_or(0.25))? })
    }

    /// The first good result, or else the last. Each attempt is told how long it may take.
    pub fn until<T>(
        &self,
        place: &Place,
        is_good: impl Fn(&T) -> bool,
        attempt: impl Fn(Duration) -> Result<T>,
    ) -> Result<T> {
        let left = || self.end.saturating_duration_since(Instant::now());
        loop {
            let result = attempt(left().max(Self::LAST_CHANCE))?;
            if is_good(&result) || left().is_zero() || !place.sleep(self.interval.min(left())) {
                return Ok(result);
            }
        }
    }
}

fn describe_body(headers: &mut HeaderMap, method: &Method, body: &[u8]) {
    if method == Method::POST {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/x-www-form-urlencoded"));
    }
    // `hyper` gives no length for an empty body, and some servers answer that with 411.
    if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(method) {
        headers.entry(CONTENT_LENGTH).or_insert(HeaderValue::from_static("0"));
    }
}

/// `reqwest`'s own way would add a second header to a given one, or to that of a login in the URL.
fn log_in(headers: &mut HeaderMap, user: &str, password: &str) -> Result<()> {
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    let mut login = HeaderValue::try_from(login).map_err(|why| why.to_string())?;
    login.set_sensitive(true);
    headers.insert(AUTHORIZATION, login);
    Ok(())
}

fn read(path: &str) -> Result<Vec<u8>> {
    text::read(&Spot::at(path.as_ref(), Last::Target)?)
}

fn with_query<'a>(mut url: Url, fields: impl Iterator<Item = (&'a Value, &'a Value)>) -> Url {
    for (name, value) in fields {
        url.query_pairs_mut().append_pair(&name.py_str(), &value.exposed().py_str());
    }
    url
}

/// As Salt spells their names: `Content-Type`.
fn listed(headers: &HeaderMap) -> Map {
    let capital = |word: &str| {
        word.chars().enumerate().map(|(at, it)| if at == 0 { it.to_ascii_uppercase() } else { it }).collect()
    };
    let entry = |name: &HeaderName| {
        let values: Vec<_> = headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        (name.as_str().split('-').map(capital).collect::<Vec<String>>().join("-").into(), values.join(",").into())
    };
    headers.keys().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use sylvite_common::capability::{Capabilities, ThisJob};
    use sylvite_common::job::Stream;

    use super::*;

    /// It is killed just after it has first been asked whether it is.
    struct Killed(AtomicBool);

    impl Capabilities for Killed {
        fn this_job(&self) -> Option<&dyn ThisJob> {
            Some(self)
        }
    }

    impl ThisJob for Killed {
        fn add_process_group(&self, _: u32) {}

        fn remove_process_group(&self, _: u32) {}

        fn is_followed(&self) -> bool {
            false
        }

        fn show(&self, _: Stream, _: &str) {}

        fn is_ended(&self) -> bool {
            self.0.swap(true, Ordering::Relaxed)
        }
    }

    #[test]
    fn an_empty_body_has_a_length_where_the_method_takes_one() {
        for (method, body, has_zero) in
            [(Method::POST, "", true), (Method::PUT, "", true), (Method::POST, "a", false), (Method::GET, "", false)]
        {
            let mut headers = HeaderMap::new();
            describe_body(&mut headers, &method, body.as_bytes());
            assert_eq!(headers.get(CONTENT_LENGTH).is_some_and(|it| it == "0"), has_zero, "{method} {body}");
        }
    }

    #[test]
    fn a_username_replaces_another_login() {
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, HeaderValue::from_static("Bearer a"))]);
        log_in(&mut headers, "a", "b").unwrap();
        assert_eq!(Vec::from_iter(headers.get_all(AUTHORIZATION)), ["Basic YTpi"]);
    }

    #[tokio::test]
    async fn a_job_that_is_killed_between_two_requests_makes_no_more() {
        let (place, count) = (Place::new(Arc::new(Killed(false.into()))), std::cell::Cell::new(0));
        let attempt = |_| Ok(count.replace(count.get() + 1));
        assert_eq!(Patience::new(60.0, Some(30.0)).unwrap().until(&place, |_| false, attempt).unwrap(), 0);
    }
}
