//! Fetching the provider's keys.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, DecodingKeyKind, Header};
use reqwest::{Client, ClientBuilder, Url, redirect};
use serde_json::Value;
use sylvite_common::config::{OidcConfig, OidcKeys, is_safe_from_the_network};

use crate::Refusal;
use crate::gate::Gate;
use crate::support::{Fault, cause, read_file, tls_config, unavailable};

const MAX_MIB: u64 = 1;
const MAX_KEYS: usize = 100;

pub struct Provider {
    config: OidcConfig,
    gate: Gate,
}

pub struct Key {
    id: Option<String>,
    algorithm: Option<String>,
    pub public: DecodingKey,
}

impl Provider {
    pub fn new(config: &OidcConfig) -> Self {
        Self { config: config.clone(), gate: Gate::new("the provider", 1, config.timeout) }
    }

    pub async fn keys(&self) -> Result<Vec<Key>, Refusal> {
        match self.config.keys.clone() {
            OidcKeys::File(path) => {
                let read = move || key_set(&read_file(&path, MAX_MIB)?, &path.to_string_lossy());
                self.gate.run_blocking(read).await
            }
            OidcKeys::Url(url) => self.gate.run(download(self.config.clone(), Some(url))).await,
            OidcKeys::Discovered => self.gate.run(download(self.config.clone(), None)).await,
        }
    }
}

async fn download(config: OidcConfig, url: Option<String>) -> Result<Vec<Key>, Refusal> {
    let url = match url {
        Some(url) => url,
        None => discover(&config).await?,
    };
    key_set(&get(&config, &url).await?, &url)
}

async fn discover(config: &OidcConfig) -> Result<String, Refusal> {
    let url = format!("{}/.well-known/openid-configuration", config.issuer.trim_end_matches('/'));
    let document = json(&get(config, &url).await?, &url)?;
    if document["issuer"] != config.issuer {
        return Err(unavailable(format_args!("{url} is for the issuer {:.200}", document["issuer"].to_string())));
    }
    // A provider elsewhere has no business pointing at this host's own plain ports.
    let is_safe =
        |keys: &&str| keys.starts_with("https://") || (url.starts_with("http://") && is_safe_from_the_network(keys));
    let keys = document["jwks_uri"].as_str().filter(is_safe).and_then(|keys| Url::parse(keys).ok());
    keys.map(String::from).ok_or_else(|| unavailable(format_args!("{url} has no `jwks_uri` that starts with https://")))
}

async fn get(config: &OidcConfig, url: &str) -> Result<Vec<u8>, Refusal> {
    let builder = client().tls_backend_preconfigured(tls_config(config.ca_bundle.as_deref()).await?);
    let fetch = async {
        let (mut response, mut bytes) = (builder.build()?.get(url).send().await?, Vec::new());
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        while let Some(chunk) = response.chunk().await? {
            bytes.extend(chunk);
            if bytes.len() as u64 > MAX_MIB << 20 {
                return Err(format!("the answer is larger than {MAX_MIB} MiB").into());
            }
        }
        Ok(bytes)
    };
    fetch.await.map_err(|why: Fault| unavailable(format_args!("{url}: {}", cause(&*why))))
}

/// Firewalls in front of providers refuse a request that names no agent.
fn client() -> ClientBuilder {
    let agent = format!("Sylvite/{}", sylvite_common::VERSION);
    Client::builder().user_agent(agent).redirect(redirect::Policy::none()).no_proxy()
}

fn json(bytes: &[u8], source: &str) -> Result<Value, Refusal> {
    serde_json::from_slice(bytes).map_err(|why| unavailable(format_args!("{source} is not JSON: {why}")))
}

/// Keys of kinds that are not known, or not for signatures, are passed over.
fn key_set(bytes: &[u8], source: &str) -> Result<Vec<Key>, Refusal> {
    match json(bytes, source)?["keys"].as_array() {
        Some(keys) if keys.len() <= MAX_KEYS => Ok(keys.iter().filter_map(Key::read).collect()),
        Some(_) => Err(unavailable(format_args!("{source} has more than {MAX_KEYS} keys"))),
        None => Err(unavailable(format_args!("{source} has no list of `keys`"))),
    }
}

impl Key {
    pub fn read(written: &Value) -> Option<Self> {
        let text = |name: &str| written[name].as_str().map(str::to_owned);
        let can_verify = written["key_ops"].as_array().is_none_or(|all| all.iter().any(|it| it == "verify"));
        let public = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(written.clone()).ok()?).ok()?;
        let serves = can_verify && text("use").is_none_or(|it| it == "sig") && public.family() != AlgorithmFamily::Hmac;
        serves.then(|| Self { id: text("kid"), algorithm: text("alg"), public: without_padding(public) })
    }

    pub fn fits(&self, header: &Header) -> bool {
        (header.kid.is_none() || self.id.is_none() || header.kid == self.id)
            && self.public.family().algorithms().contains(&header.alg)
            && self.algorithm.as_ref().is_none_or(|name| name.parse().ok() == Some(header.alg))
    }
}

/// Some providers write a modulus as a signed number, with a zero byte in front, which the verifier refuses.
fn without_padding(key: DecodingKey) -> DecodingKey {
    let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind() else { return key };
    let [n, e] = [n, e].map(|number| &number[number.iter().take_while(|it| **it == 0).count()..]);
    DecodingKey::from_rsa_raw_components(n, e)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_zeros_in_front_of_a_modulus_are_dropped() {
        let key = Key::read(&serde_json::json!({"kty": "RSA", "n": "AIAA", "e": "AAEAAQ"})).unwrap();
        let DecodingKeyKind::RsaModulusExponent { n, e } = key.public.kind() else { panic!() };
        assert_eq!((&n[..], &e[..]), (&[0x80, 0][..], &[1, 0, 1][..]));
    }

    #[test]
    fn the_provider_is_told_the_agent() {
        assert!(format!("{:?}", client()).contains(r#""user-agent": "Sylvite/"#));
    }
}
