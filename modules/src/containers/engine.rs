//! Requests to the Engine API, which Docker and Podman both serve on a Unix socket.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, redirect};
use sylvite_common::Value;
use sylvite_common::function::{Error, Result};
use sylvite_render::Place;

use crate::fetching::http::client::{self, Answer};

const SOCKETS: [&str; 2] = ["/var/run/docker.sock", "/run/podman/podman.sock"];
const TIMEOUT: Duration = Duration::from_secs(120);
/// For what takes as long as a download or a command does.
pub const LONG: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Engine {
    pub place: Place,
    socket: PathBuf,
    client: Client,
}

#[must_use]
pub struct Request<'a> {
    engine: &'a Engine,
    method: Method,
    url: Url,
    body: Option<Value>,
    login: Option<String>,
    timeout: Duration,
}

impl Engine {
    /// It connects only when it is asked something.
    pub fn new(place: &Place) -> Result<Self> {
        let named = [crate::data::setting(place, "docker.url")?, crate::data::setting(place, "docker:url")?];
        let named = named.iter().find_map(Value::as_str).filter(|it| !it.is_empty()).map(String::from);
        let socket = match named.or_else(|| std::env::var("DOCKER_HOST").ok().filter(|it| !it.is_empty())) {
            Some(url) => Path::new("/")
                .join(url.strip_prefix("unix://").ok_or("`docker.url` and DOCKER_HOST must start with unix://")?),
            None => SOCKETS.into_iter().find(|it| Path::new(it).exists()).unwrap_or(SOCKETS[0]).into(),
        };
        let client = client::builder().unix_socket(&*socket).redirect(redirect::Policy::none()).build();
        Ok(Self { place: place.clone(), client: client.map_err(|why| why.to_string())?, socket })
    }

    /// As `DOCKER_HOST` has it.
    pub fn url(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    pub fn get(&self, path: &[&str]) -> Result<Request<'_>> {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &[&str]) -> Result<Request<'_>> {
        self.request(Method::POST, path)
    }

    pub fn delete(&self, path: &[&str]) -> Result<Request<'_>> {
        self.request(Method::DELETE, path)
    }

    /// The path has no version, so each engine answers in its own.
    fn request(&self, method: Method, path: &[&str]) -> Result<Request<'_>> {
        let is_plain = |step: &str| {
            step.starts_with(|it: char| it.is_ascii_alphanumeric())
                && step.chars().all(|it| it.is_ascii_alphanumeric() || "_.-:@".contains(it))
        };
        // Only an image's name has slashes. In any other, one would lead to another call of the API.
        let is_sound = |name: &&&str| if path[0] == "images" { name.split('/').all(is_plain) } else { is_plain(name) };
        if let Some(name) = path.iter().find(|name| !is_sound(name)) {
            return Err(Error::Invocation(format!(
                "'{}' cannot be the name of any of the {}",
                name.escape_debug(),
                path[0]
            )));
        }
        let url = client::parse(&format!("http://engine/{}", path.join("/")))?;
        Ok(Request { engine: self, method, url, body: None, login: None, timeout: TIMEOUT })
    }
}

impl Request<'_> {
    pub fn query(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.url.query_pairs_mut().append_pair(name, &value.to_string());
        }
        self
    }

    pub fn body(self, body: impl Into<Value>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    /// For a registry.
    pub fn login(self, login: Option<String>) -> Self {
        Self { login, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For a request that makes the engine wait for so many seconds.
    pub fn grace(self, seconds: u32) -> Self {
        self.query("t", Some(seconds)).timeout(TIMEOUT + Duration::from_secs(seconds.into()))
    }

    /// The answer as data. An empty one is None.
    pub fn send(self) -> Result<Value> {
        parse(&self.bytes()?)
    }

    /// `None` if the engine has no such thing.
    pub fn find(self) -> Result<Option<Value>> {
        match self.exchange()? {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            answer => parse(&checked(answer)?).map(Some),
        }
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        checked(self.exchange()?)
    }

    fn built(self) -> RequestBuilder {
        let request = self.engine.client.request(self.method, self.url).timeout(self.timeout);
        let request = request.header("Content-Type", "application/json");
        let request = self.login.into_iter().fold(request, |request, login| request.header("X-Registry-Auth", login));
        self.body.map(|body| json(&body)).into_iter().fold(request, RequestBuilder::body)
    }

    fn exchange(self) -> Result<(StatusCode, Vec<u8>)> {
        let (Engine { place, socket, .. }, request) = (self.engine, self.built());
        let answer = Answer::to(place, request).and_then(|mut answer| Ok((answer.response.status(), answer.bytes()?)));
        answer.map_err(|why| format!("Cannot talk to Docker or Podman at {}: {why}", socket.display()).into())
    }
}

/// Not modified is the answer for a container that is already as it was to become.
fn checked((status, bytes): (StatusCode, Vec<u8>)) -> Result<Vec<u8>> {
    if status.is_success() || status == StatusCode::NOT_MODIFIED {
        return Ok(bytes);
    }
    let message = parse(&bytes).ok().and_then(|it| it.get("message").map(Value::py_str));
    Err(format!(
        "Error {}: {}",
        status.as_u16(),
        message.unwrap_or_else(|| String::from_utf8_lossy(&bytes).trim().into())
    )
    .into())
}

fn parse(bytes: &[u8]) -> Result<Value> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(bytes).map_err(|why| format!("Cannot read the answer of Docker or Podman: {why}").into())
}

pub fn json(value: &Value) -> String {
    sylvite_common::json::Json { sort_keys: true, ..Default::default() }.dump(&value.exposed())
}

/// What is missing is None.
pub fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    static NULL: Value = Value::Null;
    path.iter().try_fold(value, |value, key| value.get(key)).unwrap_or(&NULL)
}

/// What is missing is "".
pub fn text<'a>(value: &'a Value, path: &[&str]) -> &'a str {
    at(value, path).as_str().unwrap_or_default()
}

/// Whether what the engine reports has all that was asked for. It may add to a map, and leave out what is empty.
pub fn covers(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Map(found), Value::Map(wanted)) => wanted
            .iter()
            .all(|(key, it)| found.get(key).map_or(!it.is_truthy() && it.as_map().is_none(), |own| covers(own, it))),
        (Value::List(found), Value::List(wanted)) => {
            found.len() == wanted.len() && wanted.iter().all(|it| found.iter().any(|own| covers(own, it)))
        }
        _ => found == wanted || !(found.is_truthy() || wanted.is_truthy()),
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::UnixListener;

    use super::*;
    use crate::tests::limits::Bare;

    #[tokio::test(start_paused = true)]
    async fn an_engine_that_says_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let (socket, place) = (dir.path().join("engine"), Place::new(std::sync::Arc::new(Bare)));
        let _listener = UnixListener::bind(&socket).unwrap();
        let engine = Engine { place, client: client::builder().unix_socket(&*socket).build().unwrap(), socket };
        let ask = || engine.get(&["info"]).unwrap();
        for (request, seconds) in [(ask(), 120), (ask().grace(30), 150), (ask().timeout(LONG), 3600)] {
            let start = tokio::time::Instant::now();
            assert!(request.built().send().await.unwrap_err().is_timeout());
            assert_eq!(start.elapsed().as_secs(), seconds);
        }
    }

    /// `http.query` holds a body by the same function.
    #[tokio::test]
    async fn an_answer() {
        let dir = tempfile::tempdir().unwrap();
        let listener = UnixListener::bind(dir.path().join("engine")).unwrap();
        at_limit_async(64 << 20, "larger than 67108864 bytes", async |n| {
            let serve = async {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                while socket.read_line(&mut String::new()).await.unwrap() > 2 {}
                _ = socket.write_all(&[&b"HTTP/1.0 200 OK\r\n\r\n"[..], &vec![0; n]].concat()).await;
            };
            let socket = dir.path().join("engine");
            let client = client::builder().unix_socket(&*socket).build().unwrap();
            let ask = move |place| Engine { place, socket, client }.get(&["info"])?.bytes();
            let place = Place::new(std::sync::Arc::new(Bare));
            tokio::join!(place.run(ask), serve).0?
        })
        .await;
    }
}
