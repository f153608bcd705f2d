//! `auth.oidc.*`.

use std::path::PathBuf;
use std::time::Duration;

use super::{Options, is_loopback, lacks, parse, path, timeout};
use crate::Value;

pub(super) const NAMES: &str = "audience ca_bundle groups_claim issuer jwks_file jwks_url name_claim timeout";

#[derive(Clone, Debug)]
pub struct OidcConfig {
    pub issuer: String,
    /// A token must be for one of these.
    pub audience: Vec<String>,
    pub keys: OidcKeys,
    pub name_claim: String,
    pub groups_claim: String,
    pub ca_bundle: Option<PathBuf>,
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub enum OidcKeys {
    /// The issuer says where they are.
    Discovered,
    Url(String),
    File(PathBuf),
}

impl OidcConfig {
    pub(super) fn read(options: &mut Options) -> Option<Self> {
        if !options.is_on("auth.oidc.issuer") || !options.is_on("auth.oidc.audience") {
            return lacks(options, "oidc", "`auth.oidc.issuer` and `auth.oidc.audience`");
        }
        let keys = match (options.get_if_on("auth.oidc.jwks_url", url), path(options, "auth.oidc.jwks_file")) {
            (None, None) => OidcKeys::Discovered,
            (Some(url), None) => OidcKeys::Url(url),
            (None, Some(file)) => OidcKeys::File(file),
            (Some(_), Some(_)) => {
                options.error(&["auth.oidc.jwks_file"], "it cannot be set together with `auth.oidc.jwks_url`");
                return None;
            }
        };
        let is_asked = matches!(keys, OidcKeys::Discovered);
        Some(Self {
            keys,
            name_claim: options.text("auth.oidc.name_claim").unwrap_or_else(|| "sub".into()),
            groups_claim: options.text("auth.oidc.groups_claim").unwrap_or_else(|| "groups".into()),
            ca_bundle: path(options, "auth.oidc.ca_bundle"),
            timeout: timeout(options, "auth.oidc.timeout", 10),
            issuer: options.get("auth.oidc.issuer", if is_asked { url } else { parse::text })?,
            audience: options.get("auth.oidc.audience", parse::texts)?,
        })
    }
}

/// Whoever could change the keys on their way could log in as anyone.
pub fn is_safe_from_the_network(url: &str) -> bool {
    url.starts_with("https://") || (url.starts_with("http://") && is_loopback(url))
}

fn url(value: &Value) -> Result<String, String> {
    let url = Some(parse::text(value)?).filter(|url| is_safe_from_the_network(url));
    url.ok_or_else(|| parse::expected("a URL that starts with https://", value))
}
