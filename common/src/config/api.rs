//! The settings of `salt-api`, which are in the master's file.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use super::node::{log_path, under};
use super::options::Options;
use super::{NodeConfig, parse};
use crate::glob::Glob;
use crate::value::nearest;
use crate::{Map, Value};

const SECTION: &str = "rest_cherrypy";

/// What `netapi_enable_clients` may name.
pub const API_CLIENTS: [&str; 8] =
    ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"];

/// They tune CherryPy, or ask for what is always done.
const NEEDLESS: [&str; 3] = ["collect_stats", "expire_responses", "thread_pool"];
const UNSUPPORTED: [&str; 7] = ["app", "app_path", "debug", "favicon", "log_error_file", "static", "static_path"];

#[derive(Clone, Debug)]
pub struct ApiConfig {
    /// The master's, with the API's own log and pid file.
    pub node: NodeConfig,
    pub host: String,
    pub port: u16,
    /// `None` with `disable_ssl`.
    pub tls: Option<ApiTls>,
    pub clients: Vec<String>,
    /// Empty, or a path with a slash before it and none after. So is `webhook_url`, which is never empty.
    pub root_prefix: String,
    pub webhook_url: String,
    pub webhook_disable_auth: bool,
    /// For the paths below `webhook_url`. The first match counts, and each value is marked secret.
    pub webhook_secrets: Vec<(Glob, Value)>,
    pub stats_disable_auth: bool,
    pub enable_sessions: bool,
    pub cors_origins: Vec<String>,
    pub authorized_ips: Option<Networks>,
    /// From `api_acl`: where each user, or `*`, may come from.
    pub user_networks: Option<Vec<(String, Networks)>>,
    pub access_log: Option<PathBuf>,
    pub limits: ApiLimits,
}

#[derive(Clone, Debug)]
pub struct ApiTls {
    pub certificate: PathBuf,
    pub chain: Option<PathBuf>,
    pub key: PathBuf,
}

#[derive(Clone, Debug)]
pub struct ApiLimits {
    pub body: usize,
    pub backlog: u32,
    pub connections: usize,
    pub connections_per_address: usize,
    pub idle: Duration,
}

#[derive(Clone, Debug)]
pub struct Networks(Vec<IpNet>);

/// What is left to read of `rest_cherrypy`.
struct Section<'a> {
    options: &'a mut Options,
    unread: Map,
    known: Vec<&'static str>,
}

impl ApiConfig {
    /// `None` without `rest_cherrypy`, or with too little of it to start from. As in Salt, that does not stop a master.
    pub(super) fn read(options: &mut Options, node: &NodeConfig) -> Option<Self> {
        let (node, clients) = (own_files(options, node), clients(options));
        let unread = options.get_if_on(SECTION, |it| as_map(it, "a map of options"))?;
        let mut section = Section { options, unread, known: Vec::new() };
        let (port, tls) = (section.needed("port", parse::port), section.tls());
        let config = Self {
            node,
            host: section.get("host", parse::text).unwrap_or_else(|| "0.0.0.0".into()),
            port: port.unwrap_or_default(),
            tls: tls.clone().flatten(),
            clients,
            root_prefix: section.get("root_prefix", url_path).unwrap_or_default(),
            webhook_url: section.get("webhook_url", webhook_url).unwrap_or_else(|| "/hook".into()),
            webhook_disable_auth: section.flag("webhook_disable_auth", false),
            webhook_secrets: section.get("webhook_secrets", secrets).unwrap_or_default(),
            stats_disable_auth: section.flag("stats_disable_auth", false),
            enable_sessions: section.flag("enable_sessions", true),
            cors_origins: section.get("cors_origin", origins).unwrap_or_default(),
            authorized_ips: section.get("authorized_ips", Networks::read).filter(|it| !it.0.is_empty()),
            user_networks: section.get("api_acl", user_networks).flatten(),
            access_log: section.get("log_access_file", parse::text).filter(|it| !it.is_empty()).map(PathBuf::from),
            limits: section.limits(),
        };
        let has_secrets = section.check_secrets(&config.webhook_secrets);
        section.report_unread();
        (port.is_some() && tls.is_some() && has_secrets).then_some(config)
    }
}

impl Section<'_> {
    fn get<T>(&mut self, name: &'static str, parse: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        self.known.push(name);
        let value = self.unread.shift_remove(name).filter(|it| *it != Value::Null)?;
        parse(&value).map_err(|why| self.options.error(&[SECTION, name], why)).ok()
    }

    fn needed<T>(&mut self, name: &'static str, parse: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        if self.unread.get(name).is_none_or(|it| *it == Value::Null) {
            let unless = if name.starts_with("ssl") { ", unless `disable_ssl` is set" } else { "" };
            self.options.warn(&[SECTION], format!("salt-api cannot start without `{name}`{unless}"));
        }
        self.get(name, parse)
    }

    fn flag(&mut self, name: &'static str, default: bool) -> bool {
        self.get(name, parse::flag).unwrap_or(default)
    }

    /// The outer `None` is for files that are needed and not named.
    fn tls(&mut self) -> Option<Option<ApiTls>> {
        let path = |value: &Value| parse::text(value).map(PathBuf::from);
        let chain = self.get("ssl_chain", path);
        if self.flag("disable_ssl", false) {
            _ = (self.get("ssl_crt", path), self.get("ssl_key", path));
            return Some(None);
        }
        let (certificate, key) = (self.needed("ssl_crt", path), self.needed("ssl_key", path));
        Some(Some(ApiTls { certificate: certificate?, chain, key: key? }))
    }

    /// A secret from the environment may be there for `salt-api` alone, so its absence stops no other command.
    fn check_secrets(&mut self, secrets: &[(Glob, Value)]) -> bool {
        let Some((path, _)) = secrets.iter().find(|(_, secret)| !secret.exposed().is_truthy()) else { return true };
        let why = format!("salt-api cannot start while the secret of {} is empty", path.as_str());
        self.options.warn(&[SECTION, "webhook_secrets"], why);
        false
    }

    fn limits(&mut self) -> ApiLimits {
        let count = |value: &Value| parse::integer(value, 1..=1_000_000);
        // Salt documents the first name and reads the second.
        let backlog =
            ["socket_queue_size", "queue_size"].map(|name| self.get(name, |it| parse::integer(it, 1..=65_535)));
        let idle = self.get("idle_timeout", |it| parse::SECONDS.within(it, 0.1..=3600.0));
        ApiLimits {
            body: self.get("max_request_body_size", |it| parse::integer(it, 1..=256 << 20)).unwrap_or(1 << 20),
            backlog: backlog.into_iter().flatten().next().unwrap_or(1024),
            connections: self.get("max_connections", count).unwrap_or(2000),
            connections_per_address: self.get("max_connections_per_address", count).unwrap_or(500),
            idle: idle.unwrap_or(Duration::from_secs(30)),
        }
    }

    fn report_unread(self) {
        for (name, value) in self.unread.iter().map(|(name, value)| (name.py_str(), value)) {
            let why = match nearest(&name, self.known.iter().copied()) {
                _ if NEEDLESS.contains(&name.as_str()) => continue,
                _ if UNSUPPORTED.contains(&name.as_str()) && !value.is_truthy() => continue,
                _ if UNSUPPORTED.contains(&name.as_str()) => "it is not supported, and has no effect".into(),
                Some(near) => format!("unknown option; did you mean `{near}`?"),
                None => "unknown option".into(),
            };
            self.options.warn(&[SECTION, &name], why);
        }
    }
}

impl Networks {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    fn read(value: &Value) -> Result<Self, String> {
        let mut networks = Vec::new();
        for text in parse::texts(value)? {
            match (text.trim(), text.trim().parse(), parse::address(&text.as_str().into())) {
                ("*", ..) => networks.extend([IpNet::V4(Default::default()), IpNet::V6(Default::default())]),
                (_, Ok(network), _) => networks.push(network),
                (_, _, Ok(address)) => networks.push(address.to_canonical().into()),
                _ => return Err(parse::expected("an address, a network such as 10.0.0.0/8, or *", &text.into())),
            }
        }
        Ok(Self(networks))
    }
}

fn own_files(options: &mut Options, node: &NodeConfig) -> NodeConfig {
    let log_file = log_path(options, "api_logfile").unwrap_or_else(|| "/var/log/salt/api".into());
    let pidfile = options.text("api_pidfile").unwrap_or_else(|| "/var/run/salt-api.pid".into());
    let (log_file, pidfile) = (under(&node.root_dir, log_file), under(&node.root_dir, pidfile));
    let metrics_listen = super::monitoring::checked(options, "api_metrics_listen");
    NodeConfig { log_file, pidfile, metrics_listen, ..node.clone() }
}

fn clients(options: &mut Options) -> Vec<String> {
    let named = options.get_if_on("netapi_enable_clients", parse::texts).unwrap_or_default();
    let (known, others): (Vec<_>, Vec<_>) = named.into_iter().partition(|it| API_CLIENTS.contains(&it.as_str()));
    for name in others {
        options.warn(&["netapi_enable_clients"], format!("there is no client {name}, only {}", API_CLIENTS.join(", ")));
    }
    known
}

fn as_map(value: &Value, what: &str) -> Result<Map, String> {
    value.as_map().cloned().ok_or_else(|| parse::expected(what, value))
}

fn url_path(value: &Value) -> Result<String, String> {
    let text = parse::text(value)?;
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c)) {
        return Err(parse::expected("a path of letters, digits and -_.~", value));
    }
    Ok(text.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect())
}

fn webhook_url(value: &Value) -> Result<String, String> {
    Some(url_path(value)?).filter(|it| !it.is_empty()).ok_or_else(|| parse::expected("a path such as /hook", value))
}

/// Its errors quote nothing, since what they found may be a secret.
fn secrets(value: &Value) -> Result<Vec<(Glob, Value)>, String> {
    let read = |(path, secret): (&Value, &Value)| match secret {
        Value::Str(text) if text.starts_with("sdb://") => {
            Err(format!("the sdb:// profile for {} must be in the config, with the driver env or yaml", path.py_repr()))
        }
        Value::Str(_) | Value::Null => Ok((Glob::new(path.py_str().trim_matches('/')), Value::secret(secret.clone()))),
        _ => Err(format!("the secret of {} must be text; put it in quotes", path.py_repr())),
    };
    value.as_map().ok_or("expected a map of paths to secrets")?.iter().map(read).collect()
}

fn origins(value: &Value) -> Result<Vec<String>, String> {
    let read = |text: String| match text.trim_end_matches('/').split_once("://") {
        None if text == "*" => Ok(text),
        Some((scheme, host)) if !host.is_empty() && !host.contains(['/', '*']) => {
            Ok(format!("{scheme}://{host}").to_ascii_lowercase())
        }
        _ => Err(parse::expected("an origin such as https://ops.example.com, or *", &text.into())),
    };
    parse::texts(value)?.into_iter().map(read).collect()
}

fn user_networks(value: &Value) -> Result<Option<Vec<(String, Networks)>>, String> {
    if !value.is_truthy() {
        return Ok(None);
    }
    let users = as_map(value.get("users").unwrap_or(&Value::Null), "`users`, a map of names to addresses")?;
    users.iter().map(|(name, from)| Ok((name.py_str(), Networks::read(from)?))).collect::<Result<_, _>>().map(Some)
}
