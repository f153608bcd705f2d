//! One request to Vault.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::{Client, Method, StatusCode, Url, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use sylvite_common::{Value, lock};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 16 << 20;

/// By the file of authorities that each trusts.
static CLIENTS: Mutex<BTreeMap<Option<String>, Client>> = Mutex::new(BTreeMap::new());

pub(super) struct Server {
    url: Url,
    namespace: Option<String>,
    client: Client,
}

impl Server {
    pub fn new(config: &Value) -> Result<Self, String> {
        let url = config.get("url").and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or("`vault` needs an HTTP `url`")?;
        let authorities = match config.get("verify") {
            Some(Value::Bool(false)) => return Err("`vault:verify` cannot be False; name a file of authorities".into()),
            verify => verify.and_then(Value::as_str).map(str::to_owned),
        };
        let mut clients = lock(&CLIENTS);
        let client = clients.get(&authorities).cloned().map_or_else(|| client(authorities.as_deref()), Ok);
        let client = client.map_err(|why| format!("`vault:verify`: {why}"))?;
        clients.insert(authorities, client.clone());
        Ok(Self { url, namespace: config.get("namespace").and_then(Value::as_str).map(str::to_owned), client })
    }

    /// With a body it is a POST. `None` stands for "not found" and "forbidden", which Vault does not always tell apart.
    pub async fn ask(&self, path: &str, token: Option<&str>, body: Option<&Value>) -> Result<Option<Value>, String> {
        if path.split('/').any(|part| [".", ".."].contains(&part)) {
            return Err(format!("the path `{path}` has `.` or `..` in it"));
        }
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| "`vault:url` takes no path")?
            .pop_if_empty()
            .push("v1")
            .extend(path.split('/'));
        let answer = self.exchange(url, token, body).await;
        answer.map_err(|error| format!("{self}, {path}: {}", cause(&*error)))
    }

    async fn exchange(&self, url: Url, token: Option<&str>, body: Option<&Value>) -> Result<Option<Value>, Fault> {
        let mut request = self.client.request(if body.is_some() { Method::POST } else { Method::GET }, url);
        for (name, value) in [("X-Vault-Token", token), ("X-Vault-Namespace", self.namespace.as_deref())] {
            request = value.into_iter().fold(request, |request, value| request.header(name, value));
        }
        let body = body.map(serde_json::to_vec).transpose()?;
        let (mut response, mut bytes) = (request.body(body.unwrap_or_default()).send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            bytes.extend(chunk);
            if bytes.len() > MAX_ANSWER {
                return Err(format!("the answer is larger than {} MiB", MAX_ANSWER >> 20).into());
            }
        }
        let answer = serde_json::from_slice::<Value>(&bytes);
        let errors = answer.as_ref().ok().and_then(|it| it.get("errors")).map(Value::py_str).unwrap_or_default();
        match response.status() {
            StatusCode::OK => Ok(Some(answer?)),
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN if !errors.contains("invalid token") => Ok(None),
            status => Err(format!("it answered {status} {errors}").into()),
        }
    }
}

type Fault = Box<dyn Error + Send + Sync>;

fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// A redirect would take the token along, so none is followed.
fn client(authorities: Option<&str>) -> Result<Client, Fault> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match authorities {
        Some(file) => CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    let builder = Client::builder().tls_backend_preconfigured(tls).redirect(redirect::Policy::none());
    Ok(builder.user_agent(format!("Sylvite/{}", sylvite_common::VERSION)).no_proxy().timeout(TIMEOUT).build()?)
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vault at {}", self.url.origin().ascii_serialization())?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vault_is_told_the_agent() {
        assert!(format!("{:?}", client(None).unwrap()).contains(r#""user-agent": "Sylvite/"#));
    }
}
