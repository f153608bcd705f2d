//! A connection: an HTTP client, the root of the API, and a login.

mod http;
mod login;
mod reply;
pub mod walk;

use std::sync::Arc;

pub use http::{Call, lost};
use login::Credentials;
use quick_xml::events::Event;
pub use reply::Reply;
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Client, Method, StatusCode, Url};
use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Connection, DeviceError, Result};
use walk::Walk;

use crate::driver::Api;
use crate::profile::section;
use crate::{address, json, points};

pub struct Session {
    pub api: Arc<Api>,
    client: Client,
    root: Url,
    credentials: Credentials,
}

impl Session {
    /// HTTP has no handshake of its own, so the device is asked something.
    pub async fn open(api: Arc<Api>, client: Client) -> Result<Self> {
        let mut session = Self { root: api.url.clone(), credentials: Credentials::standing(&api)?, api, client };
        if session.root.path() == "/" {
            session.root = session.find_root().await?;
        }
        session.log_in().await?;
        session.answers().await?;
        Ok(session)
    }

    async fn find_root(&self) -> Result<Url> {
        let Api { url, options, .. } = &*self.api;
        let mut named = None;
        if let Some(relation) = &options.host_meta {
            let mut call = Call::new(Method::GET, address::linked(url, "/.well-known/host-meta")?);
            call.headers.insert(ACCEPT, HeaderValue::from_static("application/xrd+xml"));
            let reply = self.send(&call).await?;
            named = reply.status.is_success().then(|| link_in_xrd(&reply.body, relation)).flatten();
        }
        address::linked(url, named.as_deref().or(options.root.as_deref()).unwrap_or("/"))
    }

    /// `args` are put over the profile's own placeholders.
    pub fn placeholders(&self, args: &Map) -> Map {
        self.api.vars.clone().into_iter().chain(args.clone()).collect()
    }

    pub fn url(&self, path: &str, args: &Map) -> Result<Url> {
        address::below(&self.root, path, &self.placeholders(args))
    }

    /// Makes the call, renewing the login if it has lapsed. Any status but success is an error.
    pub async fn call(&mut self, call: &Call) -> Result<Reply> {
        if !call.method.is_idempotent() && self.credentials.is_session {
            // This call is sent only once, so a lapsed login has to show before it.
            self.answers().await?;
        }
        let reply = self.send_logged_in(call).await?;
        self.accept(call, reply)
    }

    /// Sends a body that can be read only once, so it follows no redirect and is never repeated.
    pub async fn stream(&mut self, call: &Call, body: reqwest::Body) -> Result<Reply> {
        if self.credentials.is_session {
            self.answers().await?;
        }
        self.api.context.fence.check()?;
        let request = self.client.request(call.method.clone(), call.url.clone()).body(body);
        let request = request.headers(self.credentials.headers.clone()).headers(call.headers.clone());
        http::read(call, request.send().await.map_err(|error| lost(call, error))?).await
    }

    async fn send_logged_in(&mut self, call: &Call) -> Result<Reply> {
        let reply = self.send(call).await?;
        if reply.status != StatusCode::UNAUTHORIZED || !self.credentials.is_session || !call.method.is_idempotent() {
            return Ok(reply);
        }
        self.log_in().await.map_err(|why| DeviceError::broken(format!("the login has lapsed: {why}")))?;
        self.send(call).await
    }

    pub fn accept(&self, call: &Call, reply: Reply) -> Result<Reply> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        Err(self.credentials.scrub(reply.refusal(call, &self.api.options.messages)))
    }

    async fn answers(&mut self) -> Result<()> {
        let path = self.api.options.ping.clone();
        let call = Call::new(Method::GET, self.url(path.as_deref().unwrap_or_default(), &Map::new())?);
        let reply = self.send_logged_in(&call).await?;
        // Many APIs have nothing at their root, and to say so is an answer.
        if path.is_none() && matches!(reply.status.as_u16(), 400 | 403..=406) {
            return Ok(());
        }
        self.accept(&call, reply).map(drop)
    }
}

/// RFC 6415. No entity is expanded.
fn link_in_xrd(xrd: &[u8], relation: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(str::from_utf8(xrd.get(..64 << 10).unwrap_or(xrd)).ok()?);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => {
                let attribute = |name| Some(tag.try_get_attribute(name).ok()??.value.into_owned());
                if attribute("rel").is_some_and(|it| it == relation) {
                    return attribute("href");
                }
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

impl Connection for Session {
    /// The client dials again whenever it has to.
    fn is_open(&mut self) -> bool {
        true
    }

    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.answers())
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, args: &'a Map) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { json::write(&Walk::new(self).request(&section("fetch", request)?, args).await?) })
    }

    fn read_points<'a>(&'a mut self, names: &'a [String]) -> BoxFuture<'a, Result<Map>> {
        Box::pin(points::read(self, names))
    }

    fn write_points<'a>(&'a mut self, values: &'a Map) -> BoxFuture<'a, Result<()>> {
        Box::pin(points::write(self, values))
    }
}
