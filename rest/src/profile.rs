//! What a profile says of an API: its options and its requests.

use indexmap::IndexMap;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use serde::Deserialize;
use sylvite_common::{Map, Value, map};
pub use sylvite_device::section;
use sylvite_device::{DeviceError, Profile, Result, fill};

use crate::{address, json, points};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Where the API is, if `url` has no path.
    pub root: Option<String>,
    /// The relation under which host-meta names the root.
    pub host_meta: Option<String>,
    pub media_type: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// How a token is shown, if not as a bearer's.
    pub token_headers: Option<IndexMap<String, String>>,
    pub ping: Option<String>,
    pub login: Option<Login>,
    pub paging: Option<Paging>,
    /// The key that holds the target, where a link is a map.
    pub link: Option<String>,
    /// Where a refusal's body says why.
    #[serde(default)]
    pub messages: Vec<String>,
    #[serde(default)]
    pub strip_modules: bool,
    /// Placeholders, with their defaults, that a proxy option of the same name sets.
    #[serde(default)]
    pub vars: Map,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub post: String,
    pub body: Option<Value>,
    /// The login itself is made with basic authentication.
    #[serde(default)]
    pub basic: bool,
    pub token_header: Option<String>,
    pub token_cookie: Option<String>,
    pub token_value: Option<String>,
    pub logout: Option<Request>,
    /// Logs out by deleting what the login's `Location` names.
    #[serde(default)]
    pub delete_location: bool,
    /// Falls back to basic authentication where the login is refused.
    #[serde(default)]
    pub or_basic: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The list that later pages add to.
    #[serde(default)]
    pub items: String,
    /// The link to the next page. A `Link` header is followed in any case.
    pub next: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    get: Option<String>,
    post: Option<String>,
    put: Option<String>,
    patch: Option<String>,
    delete: Option<String>,
    /// Links to take in turn. The method is for the last; what leads there is read.
    #[serde(default)]
    pub follow: Vec<String>,
    pub body: Option<Value>,
    pub paging: Option<Paging>,
}

impl Request {
    pub fn target(&self) -> Result<(Method, &str)> {
        let paths = [&self.get, &self.post, &self.put, &self.patch, &self.delete];
        let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let mut given = methods.into_iter().zip(paths).filter_map(|(method, path)| Some((method, path.as_deref()?)));
        let one = given.next().filter(|_| given.next().is_none());
        one.ok_or_else(|| DeviceError::invalid("it needs one of `get`, `post`, `put`, `patch` and `delete`"))
    }

    /// `names` are the placeholders that it may use.
    pub fn check(&self, names: &Map) -> Result<()> {
        let (method, path) = self.target()?;
        check_path(path, names)?;
        self.follow.iter().try_for_each(|step| fill(step, names, |it| Ok(it.to_owned())).map(drop))?;
        self.body.iter().try_for_each(|body| json::fill_body(body, names).map(drop))?;
        Err(DeviceError::invalid(match method {
            Method::GET if self.body.is_some() => "a `get` has no `body`",
            Method::GET => return Ok(()),
            _ if self.paging.is_some() => "`paging` is only for a `get`",
            _ if self.follow.iter().any(|it| crate::pointer::is_plural(it)) => "only a `get` can follow `*`",
            _ => return Ok(()),
        }))
    }
}

impl Options {
    /// Its own placeholders and those that are named, each with a stand-in value.
    pub fn placeholders(&self, more: &str) -> Map {
        self.vars.keys().cloned().chain(more.split(' ').map(Value::from)).map(|name| (name, "x".into())).collect()
    }
}

impl Login {
    fn check(&self, options: &Options) -> Result<()> {
        let names = options.placeholders("username password");
        check_path(&self.post, &options.placeholders("username"))?;
        self.body.iter().try_for_each(|body| json::fill_body(body, &names).map(drop))?;
        self.logout.iter().try_for_each(|it| it.check(&options.placeholders("username token")))?;
        if self.logout.as_ref().is_some_and(|it| !it.follow.is_empty() || self.delete_location) {
            return Err(DeviceError::invalid("`logout` goes with neither `follow` nor `delete_location`"));
        }
        match [&self.token_header, &self.token_cookie, &self.token_value].into_iter().flatten().count() {
            1 => Ok(()),
            _ => Err(DeviceError::invalid("it needs one of `token_header`, `token_cookie` and `token_value`")),
        }
    }
}

pub fn check(profile: &Profile) -> Result<()> {
    let options: Options = section("options", &profile.options)?;
    within("options.headers", headers(&options.headers, &options.vars).map(drop))?;
    let token_headers = options.token_headers.iter().try_for_each(|it| headers(it, &map! { "token" => "x" }).map(drop));
    within("options.token_headers", token_headers)?;
    within("options.ping", options.ping.iter().try_for_each(|it| check_path(it, &options.placeholders(""))))?;
    within("options.login", options.login.iter().try_for_each(|it| it.check(&options)))?;
    points::check(profile, &options)?;
    let names = "interface ipaddr macaddr address vlan neighbor destination family protocol netmask";
    profile.requests().try_for_each(|(place, request)| {
        within(&place, section::<Request>(&place, request)?.check(&options.placeholders(names)))
    })
}

pub fn check_path(path: &str, names: &Map) -> Result<()> {
    address::below(&Url::parse("http://device").map_err(DeviceError::invalid)?, path, names).map(drop)
}

/// An error never shows a value.
pub fn headers(written: &IndexMap<String, String>, args: &Map) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let wrong = || DeviceError::invalid(format!("the header {name:?} holds what a header cannot"));
        let mut value = HeaderValue::try_from(fill(value, args, |it| Ok(it.to_owned()))?).map_err(|_| wrong())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| wrong())?, value))
    };
    written.iter().map(header).collect()
}

pub fn within<T>(place: &str, result: Result<T>) -> Result<T> {
    result.map_err(|why| DeviceError::invalid(format!("{place}: {why}")))
}
