//! Bearer tokens that an OpenID Connect provider has signed.

mod keys;
mod provider;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Algorithm, Validation};
use keys::Keys;
use serde_json::Value;
use sylvite_common::config::OidcConfig;

use crate::support::wrong;
use crate::{Account, Refusal};

const MAX_TOKEN: usize = 32 << 10;
/// How far ahead the provider's clock may be.
const SKEW_SECONDS: u64 = 60;

/// None with a shared secret, for which a public key could be passed off.
const ALGORITHMS: [Algorithm; 9] = {
    use Algorithm::*;
    [RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA]
};

pub struct Oidc {
    config: OidcConfig,
    keys: Arc<Keys>,
}

impl Oidc {
    pub fn new(config: &OidcConfig) -> Self {
        Self { config: config.clone(), keys: Keys::new(config).into() }
    }

    pub async fn check(&self, token: &str) -> Result<Account, Refusal> {
        if token.len() > MAX_TOKEN {
            return Err(wrong(format_args!("the token is longer than {} KiB", MAX_TOKEN >> 10)));
        }
        // Keys, and addresses of keys, that the header offers are never looked at.
        let header = jsonwebtoken::decode_header(token).map_err(|_| wrong("the token is not a signed JWT"))?;
        if !ALGORITHMS.contains(&header.alg) {
            return Err(wrong(format_args!("the token is signed with {:?}, which is not accepted", header.alg)));
        }
        if header.crit.is_some() {
            return Err(wrong("the token needs extensions that are not supported"));
        }
        // Providers are loose with plain types. One that ends so was chosen with care (RFC 8725, 3.11).
        let kind = header.typ.as_deref().unwrap_or_default().to_ascii_lowercase();
        if kind.strip_suffix("+jwt").is_some_and(|it| !matches!(it.rsplit(['/', '-']).next(), Some("at" | "id_token")))
        {
            return Err(wrong("the token's `typ` is not that of an access token or an ID token"));
        }
        let (validation, mut refusal) = (self.validation(header.alg), wrong("the provider has no key for the token"));
        for key in self.keys.for_token(&header).await? {
            match jsonwebtoken::decode::<Value>(token, &key, &validation) {
                Ok(verified) => return self.account(&verified.claims),
                Err(why) if matches!(why.kind(), ErrorKind::InvalidSignature) => refusal = explain(&why),
                Err(why) => return Err(explain(&why)),
            }
        }
        Err(refusal)
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.config.issuer]);
        validation.set_audience(&self.config.audience);
        (validation.validate_nbf, validation.leeway) = (true, SKEW_SECONDS);
        validation
    }

    fn account(&self, claims: &Value) -> Result<Account, Refusal> {
        // Such a token may have every claim of a login, and no `typ`.
        if !claims["events"].is_null() {
            return Err(wrong("the token reports an event, such as a logout"));
        }
        // The library also takes a list that has the issuer in it.
        if claims["iss"] != self.config.issuer {
            return Err(wrong("the token is from another issuer"));
        }
        // The library's leeway would also stretch the end.
        let end = claims["exp"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let end = end.and_then(|end| SystemTime::UNIX_EPOCH.checked_add(end)).filter(|end| *end > SystemTime::now());
        let end = end.ok_or_else(|| wrong("the token has expired"))?;
        let name_claim = &self.config.name_claim;
        let name = claim(claims, name_claim).as_str();
        let name = name.ok_or_else(|| wrong(format_args!("the token has no text for `{name_claim}`")))?;
        let verified = &claims["email_verified"];
        if name_claim == "email" && !(verified.is_null() || *verified == true || *verified == "true") {
            return Err(wrong("the provider has not verified the token's `email`"));
        }
        let groups = claim(claims, &self.config.groups_claim);
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let groups = groups.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        Ok(Account { expires: Some(end), ..Account::new(name.into(), groups) })
    }
}

/// By its whole name, which may be a URL, or else by a path with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |within, key| &within[key]))
}

/// In words of our own, as the library's may quote the token.
fn explain(error: &Error) -> Refusal {
    match error.kind() {
        ErrorKind::InvalidSignature => wrong("the token's signature is wrong"),
        ErrorKind::ExpiredSignature => wrong("the token has expired"),
        ErrorKind::ImmatureSignature => wrong("the token is not valid yet"),
        ErrorKind::InvalidIssuer => wrong("the token is from another issuer"),
        ErrorKind::InvalidAudience => wrong("the token is for another audience"),
        ErrorKind::MissingRequiredClaim(claim) => wrong(format_args!("the token has no `{claim}`")),
        _ => wrong("the token is malformed"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::limits::logins;

    #[test]
    fn a_token_has_one_issuer() {
        let oidc = logins().0.oidc.unwrap();
        let from = |issuer: Value| oidc.account(&json!({"iss": issuer, "sub": "me", "exp": u32::MAX}));
        assert!(from(json!("https://a.example")).is_ok());
        assert!(from(json!(["https://a.example", "https://b.example"])).is_err());
    }
}
