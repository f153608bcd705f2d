//! A device's settings.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use reqwest::header::HeaderMap;
use reqwest::{Client, Proxy, Url, redirect, retry};
use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Connection, Context, DeviceError, Driver, Password, Result, Settings};
use tokio::time::Instant;

use crate::profile::{Options, headers, section, within};
use crate::session::Session;
use crate::{address, tls};

const MAX_PAGES: usize = 100;

/// What lasts from one connection to the next.
pub struct Api {
    pub url: Url,
    pub context: Context,
    pub options: Options,
    pub vars: Map,
    pub auth: Auth,
    pub max_pages: usize,
    /// The end of the last `Retry-After`.
    pub not_before: Mutex<Option<Instant>>,
    headers: HeaderMap,
    tls: tls::Files,
    http_proxy: HttpProxy,
}

pub enum Auth {
    None,
    Basic(Account),
    Token(Password),
    Session { account: Account, or_basic: bool },
}

pub struct Account {
    pub username: String,
    pub password: Password,
}

enum HttpProxy {
    None,
    Environment,
    Named(Box<Proxy>),
}

struct Rest(Arc<Api>);

pub fn make(settings: &mut Settings, context: Context) -> Result<Box<dyn Driver>> {
    let options: Options = section("options", &context.profile.options)?;
    let url = address::root(&settings.require::<String>("url")?)?;
    let mut vars = options.vars.clone();
    for (name, value) in &mut vars {
        *value = settings.take_value(&name.py_str()).unwrap_or_else(|| value.clone());
    }
    Ok(Box::new(Rest(Arc::new(Api {
        auth: Auth::from_settings(settings, &options)?,
        max_pages: settings.take::<NonZeroUsize>("max_pages")?.map_or(MAX_PAGES, usize::from),
        not_before: Mutex::default(),
        headers: standing_headers(settings, &options, &vars)?,
        tls: tls::Files::from_settings(settings, url.scheme() == "https")?,
        http_proxy: HttpProxy::from_settings(settings)?,
        url,
        context,
        options,
        vars,
    }))))
}

fn standing_headers(settings: &mut Settings, options: &Options, vars: &Map) -> Result<HeaderMap> {
    let own = settings.take_value("headers").map_or(Some(Map::new()), |it| it.exposed().into_map());
    let own = own.ok_or_else(|| DeviceError::invalid("the proxy option `headers` is wrong: expected a map"))?;
    let mut all = IndexMap::from([
        ("accept".to_owned(), options.media_type().to_owned()),
        ("user-agent".to_owned(), format!("sylvite/{}", sylvite_common::VERSION)),
    ]);
    let own = own.iter().map(|(name, value)| (name.py_str(), value.py_str()));
    all.extend(options.headers.clone().into_iter().chain(own).map(|(name, value)| (name.to_lowercase(), value)));
    within("the proxy option `headers` is wrong", headers(&all, vars))
}

impl Options {
    pub fn media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("application/json")
    }
}

impl Auth {
    fn from_settings(settings: &mut Settings, options: &Options) -> Result<Self> {
        let account = match (settings.take::<String>("username")?, settings.take_password("password")?) {
            (Some(username), Some(password)) => Some(Account { username, password }),
            (None, None) => None,
            _ => return Err(DeviceError::invalid("the proxy options `username` and `password` go together")),
        };
        let (named, token) = (settings.take::<String>("auth")?, settings.take_password("token")?);
        let why = match (named.as_deref(), account, token, &options.login) {
            (_, Some(_), Some(_), _) => "give `token`, or `username` and `password`, but not both",
            (None, None, None, _) => return Ok(Self::None),
            (None | Some("bearer"), _, Some(token), _) => return Ok(Self::Token(token)),
            (None | Some("session"), Some(account), _, Some(login)) => {
                return Ok(Self::Session { account, or_basic: login.or_basic && named.is_none() });
            }
            (None | Some("basic"), Some(account), ..) => return Ok(Self::Basic(account)),
            (Some("bearer"), ..) => "bearer needs `token`",
            (Some("session"), Some(_), ..) => "the profile describes no login",
            (Some("basic" | "session"), ..) => "it needs `username` and `password`",
            _ => "expected basic, bearer or session",
        };
        Err(DeviceError::invalid(format!("the proxy option `auth` is wrong: {why}")))
    }
}

impl HttpProxy {
    fn from_settings(settings: &mut Settings) -> Result<Self> {
        let wrong = |_| DeviceError::invalid("the proxy option `http_proxy` is wrong: expected a URL or `environment`");
        match settings.take_value("http_proxy").map(|it| it.exposed()) {
            None => Ok(Self::None),
            Some(Value::Str(word)) if word == "environment" => Ok(Self::Environment),
            Some(url) => {
                let url = Some(url.py_str()).filter(|it| it.starts_with("http://") || it.starts_with("https://"));
                Ok(Self::Named(Proxy::all(url.unwrap_or_default()).map_err(wrong)?.into()))
            }
        }
    }
}

impl Api {
    async fn client(&self) -> Result<Client> {
        self.client_with(self.tls.clone(), self.headers.clone()).await
    }

    /// For a server that is not the device, and so gets none of its headers or certificates.
    pub async fn bare_client(&self, is_https: bool) -> Result<Client> {
        self.client_with(tls::Files::of_system(is_https), HeaderMap::new()).await
    }

    /// Redirects and retries are ours, since they must not leave the origin or repeat a change.
    async fn client_with(&self, files: tls::Files, headers: HeaderMap) -> Result<Client> {
        let tls = tokio::task::spawn_blocking(move || files.load()).await.map_err(DeviceError::broken)??;
        let builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .default_headers(headers)
            .http1_title_case_headers()
            .pool_max_idle_per_host(1);
        let builder = match &self.http_proxy {
            HttpProxy::None => builder.no_proxy(),
            HttpProxy::Environment => builder,
            HttpProxy::Named(proxy) => builder.proxy(Proxy::clone(proxy)),
        };
        builder.build().map_err(DeviceError::broken)
    }
}

impl Driver for Rest {
    fn address(&self) -> String {
        self.0.url.as_str().trim_end_matches('/').to_owned()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move { Ok(Box::new(Session::open(self.0.clone(), self.0.client().await?).await?) as _) })
    }
}
