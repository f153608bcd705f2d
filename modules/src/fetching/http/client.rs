//! Requests over HTTP and HTTPS, under the minion's options for proxies, authorities and limits.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, Identity, Method, Proxy, RequestBuilder, Response, Url};
use sylvite_common::Value;
use sylvite_common::capability::{ThisJob, opts};
use sylvite_common::function::{FromArg, Result};
use sylvite_render::Place;

use crate::file::spot::{Last, Spot};
use crate::file::text;

/// Whom to trust, and who we are. What is left open is as the minion's options say.
#[derive(Default)]
pub struct Trust {
    pub verify_ssl: Option<bool>,
    pub ca_bundle: Option<String>,
    /// A certificate with its key, in one file or two.
    pub cert: Option<Vec<String>>,
}

/// A response, whose body is read as it comes.
pub struct Answer<'a> {
    pub response: Response,
    place: &'a Place,
    chunk: Cursor<Vec<u8>>,
}

pub fn is_web(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()))
}

pub fn parse(url: &str) -> Result<Url> {
    let parsed =
        if is_web(url) { Url::parse(url).map_err(|why| why.to_string()) } else { Err("it is not HTTP".into()) };
    Ok(parsed.map_err(|why| format!("Cannot use the URL {}: {why}", shown(url)))?)
}

/// A URL as a message may have it. Its query often holds a token.
pub fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|it| !["salt", "file"].contains(&it.0)) else {
        return url.to_owned();
    };
    // In a URL that does not parse, a password may hold any character.
    let end = Url::parse(url).ok().and_then(|_| rest.find(['/', '?', '#'])).unwrap_or(rest.len());
    let (login, rest) = rest[..end].rfind('@').map_or(("", rest), |at| ("<redacted>@", &rest[at + 1..]));
    let (rest, query) = rest.split_once('?').map_or((rest, ""), |(before, _)| (before, "?<redacted>"));
    format!("{scheme}://{login}{rest}{query}")
}

/// One of the minion's options.
pub fn option<T: FromArg>(place: &Place, name: &str) -> Result<Option<T>> {
    let value = opts(&*place.capabilities).get(name).filter(|it| it.as_str() != Some("")).cloned();
    Ok(Option::from_arg(value.unwrap_or_default()).map_err(|why| format!("The option `{name}` {why}"))?)
}

pub fn seconds(name: &str, count: f64) -> Result<Duration> {
    let span = Duration::try_from_secs_f64(count).ok().filter(|it| it.as_secs() <= u32::MAX.into());
    span.ok_or_else(|| format!("`{name}` must be a number of seconds, not {count}").into())
}

/// It trusts nobody and knows no proxy until it is told.
pub fn builder() -> ClientBuilder {
    // This fails only if it has been done.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .referer(false)
        .user_agent(concat!("Sylvite/", env!("CARGO_PKG_VERSION")))
}

/// A name and password in the URL become a header, which does not follow a redirect to another server.
pub fn request(place: &Place, method: Method, url: Url, trust: &Trust) -> Result<RequestBuilder> {
    let limit = |name, usual| seconds(name, option(place, name)?.unwrap_or(usual));
    let builder = builder().connect_timeout(limit("http_connect_timeout", 20.0)?);
    let builder = trust.apply(place, builder.timeout(limit("http_request_timeout", 3600.0)?))?;
    let client = proxy(place)?.into_iter().fold(builder, ClientBuilder::proxy).build();
    Ok(client.map_err(|why| format!("Cannot set up HTTPS: {}", cause(why)))?.request(method, url))
}

impl Trust {
    fn apply(&self, place: &Place, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let read = |path: &String| text::read(&Spot::at(path.as_ref(), Last::Target)?);
        if let Some(files) = self.cert.clone().or(option(place, "cert")?) {
            let pem = files.iter().map(read).collect::<Result<Vec<_>>>()?.join(&b'\n');
            builder = builder
                .identity(Identity::from_pem(&pem).map_err(|_| "`cert` needs a certificate and its key, in PEM")?);
        }
        if self.verify_ssl.or(option(place, "verify_ssl")?) == Some(false) {
            return Ok(builder.tls_danger_accept_invalid_certs(true));
        }
        trusting(builder, self.ca_bundle.clone().or(option(place, "ca_bundle")?).as_deref().map(Path::new))
    }
}

/// The authorities in a file, or else the system's.
pub fn trusting(builder: ClientBuilder, bundle: Option<&Path>) -> Result<ClientBuilder> {
    let Some(path) = bundle else {
        let mut all = rustls_native_certs::load_native_certs().certs;
        all.retain(|it| rustls::RootCertStore::empty().add(it.clone()).is_ok());
        return Ok(builder.tls_certs_only(all.iter().filter_map(|it| Certificate::from_der(it).ok())));
    };
    let authorities = Certificate::from_pem_bundle(&text::read(&Spot::at(path, Last::Target)?)?).ok();
    let authorities = authorities.filter(|all| !all.is_empty());
    Ok(builder.tls_certs_only(authorities.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))?))
}

fn proxy(place: &Place) -> Result<Option<Proxy>> {
    let (Some(host), Some(port @ 1..)) = (option::<String>(place, "proxy_host")?, option::<u16>(place, "proxy_port")?)
    else {
        return Ok(None);
    };
    let mut proxy = Proxy::all(format!("http://{host}:{port}")).map_err(|_| "The option `proxy_host` names no host")?;
    if let (Some(user), Some(password)) =
        (option::<String>(place, "proxy_username")?, option::<String>(place, "proxy_password")?)
    {
        proxy = proxy.basic_auth(&user, &password);
    }
    let direct = option::<Vec<String>>(place, "no_proxy")?.unwrap_or_default();
    Ok(Some(proxy.no_proxy(reqwest::NoProxy::from_string(&direct.join(",")))))
}

impl<'a> Answer<'a> {
    /// The error does not name the URL.
    pub fn to(place: &'a Place, request: RequestBuilder) -> io::Result<Self> {
        Ok(Self { response: unless_ended(place, async { request.send().await })?, place, chunk: Cursor::default() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The body, which is to be held in memory.
    pub fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(&mut bytes, text::MAX_BYTES).map(|()| bytes)
    }

    pub fn copy(&mut self, to: &mut impl io::Write, limit: u64) -> io::Result<()> {
        let is_too_long = self.response.content_length().is_some_and(|length| length > limit)
            || io::copy(&mut self.take(limit.saturating_add(1)), to)? > limit;
        if is_too_long { Err(io::Error::other(format!("the answer is larger than {limit} bytes"))) } else { Ok(()) }
    }
}

impl Read for Answer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() >= self.chunk.get_ref().len() as u64 {
            let Some(chunk) = unless_ended(self.place, self.response.chunk())? else { return Ok(0) };
            self.chunk = Cursor::new(chunk.into());
        }
        self.chunk.read(buffer)
    }
}

fn is_ended(place: &Place) -> bool {
    place.get::<dyn ThisJob>().is_ok_and(ThisJob::is_ended)
}

/// A server that has gone quiet must not keep alive a job that has been killed.
fn unless_ended<T>(place: &Place, work: impl Future<Output = reqwest::Result<T>>) -> io::Result<T> {
    let mut work = std::pin::pin!(work);
    while !is_ended(place) {
        if let Ok(done) = place.wait(async { tokio::time::timeout(Duration::from_secs(1), &mut work).await }) {
            return done.map_err(|why| io::Error::other(cause(why)));
        }
    }
    Err(io::Error::other("the job was ended"))
}

pub fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    std::iter::successors(Some(error), |it| it.source()).last().unwrap_or(error).to_string()
}

/// Text if it is UTF-8.
pub fn body_of(bytes: Vec<u8>) -> Value {
    String::from_utf8(bytes).map_or_else(|it| Value::Bytes(it.into_bytes()), Value::Str)
}

#[cfg(test)]
mod tests {
    use super::shown;

    #[test]
    fn shows_no_credentials() {
        assert_eq!(shown("https://me:p@ss@host/a@b?token=1"), "https://<redacted>@host/a@b?<redacted>");
        assert_eq!(shown("https://me:pa/ss@host/a"), "https://<redacted>@host/a");
        assert_eq!(shown("salt://a@b?saltenv=dev"), "salt://a@b?saltenv=dev");
    }
}
