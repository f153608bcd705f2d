//! A store in PostgreSQL, which makes a master one of a cluster.

use std::path::PathBuf;
use std::time::Duration;

use super::node::under;
use super::options::Options;
use super::parse::{self, SECONDS};
use super::{LinkMode, NodeConfig, masters};
use crate::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct StoreConfig {
    pub connection: Connection,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// The name by which the other masters reach this one.
    pub address: Option<String>,
    /// How long the others wait for a leader that has fallen silent.
    pub lease: Duration,
}

/// A URL or a list of `key=value`, as libpq reads them. It may hold a password.
#[derive(Clone, PartialEq)]
pub struct Connection(pub String);

impl StoreConfig {
    /// `None` for SQLite.
    pub(super) fn read(options: &mut Options, node: &NodeConfig, link: LinkMode) -> Option<Self> {
        let connection = options.get_if_on("store", connection).flatten();
        let mut file = |name| options.text(name).map(|file| under(&node.root_dir, file));
        let (password_file, ca_file) = (file("store_password_file"), file("store_ca_file"));
        let address = options.get_if_on("store_address", host);
        let lease = options.get("store_lease", |value| SECONDS.within(value, 1.0..=600.0));
        if connection.is_some() && link == LinkMode::Off {
            options.error(&["store"], "the masters of a cluster reach each other by link, and `link` is off");
        }
        Some(Self {
            connection: connection?,
            password_file,
            ca_file,
            address,
            lease: lease.unwrap_or(Duration::from_secs(3)),
        })
    }
}

fn connection(value: &Value) -> Result<Option<Connection>, String> {
    match value.as_str().map(str::trim) {
        Some("sqlite") => Ok(None),
        Some(text) if text.starts_with("postgresql://") || text.starts_with("postgres://") || text.contains('=') => {
            Ok(Some(Connection(text.into())))
        }
        _ => Err("expected `sqlite`, or a URL such as postgresql://USER@HOST/DATABASE".into()),
    }
}

fn host(value: &Value) -> Result<String, String> {
    match masters::address(value)? {
        (host, None) => Ok(host),
        _ => Err(parse::expected("a host name or address, with no port", value)),
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connection")
    }
}
