//! One call: its redirects, its retries and the size of its reply.

use std::error::Error;
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Url};
use sylvite_common::lock;
use sylvite_device::{DeviceError, MAX_REPLY, Result};
use tokio::time::Instant;

use super::{Reply, Session};
use crate::address;

const MAX_REDIRECTS: u32 = 5;
const MAX_RETRIES: u32 = 3;

/// It doubles with each retry, where the device names no wait.
const FIRST_WAIT: Duration = Duration::from_millis(200);

/// A longer `Retry-After` counts as this.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Call {
    pub method: Method,
    pub url: Url,
    pub body: Option<String>,
    pub headers: HeaderMap,
}

impl Call {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, body: None, headers: HeaderMap::new() }
    }
}

/// Without the query, which may hold a key.
impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.url.path())
    }
}

impl Session {
    /// The last reply, whatever its status.
    pub(super) async fn send(&self, call: &Call) -> Result<Reply> {
        let (mut url, mut redirects, mut retries) = (call.url.clone(), 0, 0);
        // The other half is for the work, so that the caller hears why and not only that time ran out.
        let patience = Instant::now() + self.api.context.timeout / 2;
        loop {
            self.await_permission(call, patience).await?;
            if !call.method.is_safe() {
                self.api.context.fence.check()?;
            }
            let may_retry = call.method.is_idempotent() && retries < MAX_RETRIES;
            let reply = match self.request(call, &url).send().await {
                Ok(response) => read(call, response).await?,
                // A kept socket may have been closed just as it was used.
                Err(error) if may_retry && retries == 0 && !error.is_connect() => {
                    retries += 1;
                    continue;
                }
                Err(error) => return Err(lost(call, error)),
            };
            match (reply.status.as_u16(), reply.header("location")) {
                (status @ (301..=303 | 307 | 308), Some(location)) if status > 303 || call.method == Method::GET => {
                    (url, redirects) = (address::linked(&url, location)?, redirects + 1);
                    if redirects > MAX_REDIRECTS {
                        return Err(DeviceError::invalid(format!(
                            "{call} is redirected more than {MAX_REDIRECTS} times"
                        )));
                    }
                }
                (429 | 503, _) => {
                    let backoff = may_retry.then(|| FIRST_WAIT * (1 << retries));
                    let until = pause(reply.retry_after(), backoff).map(|wait| Instant::now() + wait);
                    *lock(&self.api.not_before) = until;
                    if !may_retry {
                        return Ok(reply);
                    }
                    retries += 1;
                }
                _ => return Ok(reply),
            }
        }
    }

    async fn await_permission(&self, call: &Call, patience: Instant) -> Result<()> {
        let not_before = *lock(&self.api.not_before);
        let Some(until) = not_before.filter(|until| *until > Instant::now()) else { return Ok(()) };
        if until > patience {
            let seconds = (until - Instant::now()).as_secs_f64().ceil();
            return Err(DeviceError::invalid(format!(
                "{call}: the device is busy, and asks to be left for {seconds} s"
            )));
        }
        tokio::time::sleep_until(until).await;
        Ok(())
    }

    pub(super) fn request(&self, call: &Call, url: &Url) -> RequestBuilder {
        let request = self.client.request(call.method.clone(), url.clone());
        let request = match &call.body {
            Some(body) => request.header(CONTENT_TYPE, self.api.options.media_type()).body(body.clone()),
            None if call.method.is_safe() => request,
            None => request.header(CONTENT_LENGTH, 0),
        };
        request.headers(self.credentials.headers.clone()).headers(call.headers.clone())
    }
}

pub(super) async fn read(call: &Call, mut response: reqwest::Response) -> Result<Reply> {
    let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|error| lost(call, error))? {
        if body.len() + chunk.len() > MAX_REPLY || announced > MAX_REPLY as u64 {
            return Err(DeviceError::broken(format!("{call}: the reply is over {} MiB", MAX_REPLY >> 20)));
        }
        body.extend(&chunk[..]);
    }
    Ok(Reply { status: response.status(), url: response.url().clone(), headers: response.headers().clone(), body })
}

/// The innermost cause says the most, and holds no URL.
pub fn lost(call: &Call, error: reqwest::Error) -> DeviceError {
    let (was_sent, error) = (!error.is_connect(), error.without_url());
    let cause =
        std::iter::successors(Some(&error as &dyn Error), |it| (*it).source()).last().unwrap_or(&error).to_string();
    DeviceError::broken(format!("{call}: {cause}{}", hint(&cause, was_sent && !call.method.is_safe())))
}

fn hint(cause: &str, is_sent_change: bool) -> &'static str {
    match () {
        // rustls cannot take the key from such a certificate, so `ca_file` does not help.
        () if cause.contains("UnsupportedCertVersion") => "; give the device a certificate of X.509 version 3",
        () if cause.contains("invalid peer certificate") => "; put its CA, or its own certificate, in `ca_file`",
        () if is_sent_change => "; it may have taken effect",
        () => "",
    }
}

fn pause(asked: Option<Duration>, usual: Option<Duration>) -> Option<Duration> {
    asked.or(usual).map(|wait| wait.min(LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_of_version_1_is_not_blamed_on_ca_file() {
        // Its signed part starts with the serial number, where later ones have their version.
        let old = rustls::pki_types::CertificateDer::from_slice(b"\x30\x0a\x30\x03\x02\x01\x01\x30\x00\x03\x01\x00");
        let cause = rustls::server::ParsedCertificate::try_from(&old).err().unwrap().to_string();
        assert!(hint(&cause, false).contains("version 3"), "{cause}");
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn the_wait_before_a_further_try() {
        let used = |seconds| pause(Some(Duration::from_secs(seconds)), None).unwrap().as_secs();
        assert_eq!([599, 600, 601].map(used), [599, 600, 600]);
    }
}
