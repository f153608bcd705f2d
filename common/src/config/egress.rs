//! `link_proxy`: the HTTP or SOCKS proxy that is the only way out of a network.

use std::sync::Arc;

use super::options::Options;
use super::upstream;
use crate::Value;

/// What SOCKS has room for.
const MAX_CREDENTIAL: usize = 255;

#[derive(Clone, PartialEq, Eq)]
pub struct Egress {
    pub kind: EgressKind,
    pub host: String,
    pub port: u16,
    /// A name and its password.
    pub login: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EgressKind {
    Http,
    Socks5,
}

impl Egress {
    pub(super) fn read(options: &mut Options) -> Option<Arc<Self>> {
        let egress = options.get_if_on("link_proxy", url);
        let [name, password] = ["link_proxy_username", "link_proxy_password"].map(|it| options.get(it, credential));
        if let Some(written) = options.written.get_mut("link_proxy_password") {
            *written = Value::secret(written.exposed());
        }
        match (&name, &password, &egress) {
            (None, Some(_), _) => options.error(&["link_proxy_password"], "it needs `link_proxy_username`"),
            (Some(_), _, None) if !options.is_on("link_proxy") => {
                options.warn(&["link_proxy_username"], "it has no effect without `link_proxy`");
            }
            (Some(name), _, Some(Self { kind: EgressKind::Http, .. })) if name.contains(':') => {
                options.error(&["link_proxy_username"], "HTTP allows no colon in it");
            }
            _ => {}
        }
        Some(Arc::new(Self { login: name.map(|name| (name, password.unwrap_or_default())), ..egress? }))
    }
}

/// No error quotes the value, which may hold a password.
fn url(value: &Value) -> Result<Egress, String> {
    const FORM: &str = "expected http://HOST:PORT or socks5://HOST:PORT";
    let (scheme, rest) = value.as_str().and_then(|text| text.trim().split_once("://")).ok_or(FORM)?;
    if rest.contains('@') {
        return Err("a login goes in `link_proxy_username` and `link_proxy_password`".into());
    }
    let kind = match scheme.to_ascii_lowercase().as_str() {
        "http" => EgressKind::Http,
        "socks5" | "socks5h" => EgressKind::Socks5,
        _ => return Err(FORM.into()),
    };
    match super::masters::address(&rest.trim_end_matches('/').into()) {
        Ok((host, Some(port))) => Ok(Egress { kind, host, port, login: None }),
        _ => Err(FORM.into()),
    }
}

fn credential(value: &Value) -> Result<String, String> {
    // YAML would have changed a number such as 0123.
    let text = value.as_str().ok_or("expected text; put it in quotes")?;
    if text.len() > MAX_CREDENTIAL { Err(format!("it is longer than {MAX_CREDENTIAL} bytes")) } else { Ok(text.into()) }
}

impl std::fmt::Display for Egress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scheme = if self.kind == EgressKind::Http { "http" } else { "socks5" };
        write!(f, "{scheme}://{}", upstream::authority(&self.host, self.port))
    }
}

impl std::fmt::Debug for Egress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
