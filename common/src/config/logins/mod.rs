//! How passwords and bearer tokens are checked.

mod file;
mod ldap;
mod oidc;
mod template;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

pub use file::{PasswordFile, PasswordFormat, PasswordHash};
pub use ldap::{LdapConfig, LdapGroups, LdapLogin, LdapScope};
pub use oidc::{OidcConfig, OidcKeys, is_safe_from_the_network};
pub use template::NameTemplate;

use super::options::Options;
use super::{NodeConfig, parse};
use crate::Value;
use crate::value::nearest;

/// A backend is here if `external_auth` names it and it has the settings that it needs.
#[derive(Clone, Debug)]
pub struct LoginConfig {
    pub pam: Option<PamConfig>,
    pub ldap: Option<LdapConfig>,
    pub file: Option<PasswordFile>,
    pub shared_secret: Option<LoginSecret>,
    pub oidc: Option<OidcConfig>,
}

#[derive(Clone, Debug)]
pub struct PamConfig {
    pub service: String,
    pub timeout: Duration,
}

/// A password from the config, which does not print.
#[derive(Clone)]
pub struct LoginSecret(String);

impl LoginConfig {
    pub(super) fn read(options: &mut Options, _node: &NodeConfig) -> Self {
        warn_of_unknown(options, "auth.pam.", "python service timeout");
        warn_of_unknown(options, "auth.ldap.", ldap::NAMES);
        warn_of_unknown(options, "auth.oidc.", oidc::NAMES);
        let backends = options.written.get("external_auth").map_or(Value::Null, Value::exposed);
        Self {
            pam: backends.get("pam").map(|_| PamConfig::read(options)),
            ldap: backends.get("ldap").and_then(|_| LdapConfig::read(options)),
            file: backends.get("file").and_then(|section| PasswordFile::read(options, section)),
            shared_secret: backends.get("sharedsecret").and_then(|_| {
                LoginSecret::read(options, "sharedsecret").or_else(|| lacks(options, "sharedsecret", "`sharedsecret`"))
            }),
            oidc: backends.get("oidc").and_then(|_| OidcConfig::read(options)),
        }
    }
}

impl PamConfig {
    fn read(options: &mut Options) -> Self {
        Self {
            service: options.text("auth.pam.service").unwrap_or_else(|| "login".into()),
            timeout: timeout(options, "auth.pam.timeout", 30),
        }
    }
}

impl LoginSecret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The usual error would quote the value.
    fn read(options: &mut Options, name: &str) -> Option<Self> {
        options.get_if_on(name, |it| parse::text(it).map(Self).map_err(|_| "expected text; put it in quotes".into()))
    }
}

impl fmt::Debug for LoginSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LoginSecret")
    }
}

fn lacks<T>(options: &mut Options, backend: &str, what: &str) -> Option<T> {
    options.warn(&["external_auth", backend], format!("nobody can log in this way without {what}"));
    None
}

fn warn_of_unknown(options: &mut Options, start: &str, known: &str) {
    let written: Vec<_> = options.written.keys().map(Value::py_str).collect();
    for name in &written {
        if let Some(end) = name.strip_prefix(start).filter(|end| !known.split_whitespace().any(|it| it == *end)) {
            options.warn(&[name], unknown(start, end, known));
        }
    }
}

fn unknown(start: &str, end: &str, known: &str) -> String {
    match nearest(end, known.split_whitespace()) {
        Some(near) => format!("unknown option; did you mean `{start}{near}`?"),
        None => "unknown option".into(),
    }
}

fn timeout(options: &mut Options, name: &str, default: u64) -> Duration {
    options.get(name, |it| parse::SECONDS.within(it, 0.1..=300.0)).unwrap_or(Duration::from_secs(default))
}

fn path(options: &mut Options, name: &str) -> Option<PathBuf> {
    options.text(name).map(|path| options.conf_dir.join(path))
}

/// The host of a URL, without its port. What has a user's name in it comes out as no host's name.
fn host_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    port.map_or(authority, |(host, _)| host).trim_matches(['[', ']'])
}

fn is_loopback(url: &str) -> bool {
    let host = host_of(url);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
