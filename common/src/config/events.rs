//! What a master does with events: how many it takes, and which go up and out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::node::under;
use super::options::Options;
use super::{NodeConfig, parse};
use crate::Value;
use crate::glob::Glob;
use crate::value::from_value;

const MAX_SINKS: usize = 32;

#[derive(Clone, Debug)]
pub struct EventsConfig {
    /// How many events a second are read from one minion. Each KiB counts as one.
    pub minion_rate: u32,
    /// What a region hands to the master above.
    pub forwarded: TagFilter,
    pub sinks: BTreeMap<String, SinkConfig>,
}

#[derive(Clone, Debug, Default)]
pub struct TagFilter {
    /// Empty for all.
    only: Vec<Glob>,
    except: Vec<Glob>,
}

#[derive(Clone, Debug)]
pub struct SinkConfig {
    pub outlet: Outlet,
    pub filter: TagFilter,
}

#[derive(Clone, Debug)]
pub enum Outlet {
    File(PathBuf),
    Syslog { server: SyslogServer, facility: u8 },
    Http { url: String, headers: Vec<(String, Value)>, ca_bundle: Option<PathBuf> },
}

#[derive(Clone, Debug)]
pub enum SyslogServer {
    Socket(PathBuf),
    Tcp(String),
    Udp(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    file: Option<String>,
    syslog: Option<String>,
    facility: Option<Value>,
    url: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
    ca_bundle: Option<PathBuf>,
    whitelist: Option<Value>,
    blacklist: Option<Value>,
}

impl EventsConfig {
    pub(super) fn read(options: &mut Options, node: &NodeConfig) -> Self {
        let what = "a map of names to sinks, each with `file`, `syslog` or `url`";
        let as_map = |it: &Value| it.as_map().filter(|all| all.len() <= MAX_SINKS).cloned();
        let written = options.get_if_on("event_sinks", |it| {
            as_map(it).ok_or_else(|| parse::expected(format_args!("{what} (at most {MAX_SINKS})"), it))
        });
        let mut sinks = returners(options, node);
        for (name, value) in written.unwrap_or_default() {
            match SinkConfig::read(&value, node) {
                Ok(sink) => _ = sinks.insert(name.py_str(), sink),
                Err(why) => options.error(&["event_sinks", &name.py_str()], why),
            }
        }
        Self {
            minion_rate: options.get("minion_event_rate", |it| parse::integer(it, 1..=10_000_000)).unwrap_or(5_000),
            forwarded: TagFilter::read(options, "syndic_event"),
            sinks,
        }
    }
}

/// Salt's `event_return`, of whose returners one has a like here.
fn returners(options: &mut Options, node: &NodeConfig) -> BTreeMap<String, SinkConfig> {
    let (filter, mut sinks) = (TagFilter::read(options, "event_return"), BTreeMap::new());
    let file = options.text("rawfile_json.filename").unwrap_or_else(|| "/var/log/salt/events".into());
    for name in options.get_if_on("event_return", parse::texts).unwrap_or_default() {
        if name == "rawfile_json" {
            sinks.insert(
                name,
                SinkConfig { outlet: Outlet::File(under(&node.root_dir, &file)), filter: filter.clone() },
            );
        } else {
            options.warn(&["event_return"], format!("the returner {name} is not supported; see `event_sinks`"));
        }
    }
    sinks
}

impl TagFilter {
    pub fn passes(&self, tag: &str) -> bool {
        let names = |globs: &[Glob]| globs.iter().any(|glob| glob.matches(tag));
        (self.only.is_empty() || names(&self.only)) && !names(&self.except)
    }

    fn read(options: &mut Options, start: &str) -> Self {
        let mut list = |end| options.get_if_on(&format!("{start}_{end}"), globs).unwrap_or_default();
        Self { only: list("whitelist"), except: list("blacklist") }
    }
}

fn globs(value: &Value) -> Result<Vec<Glob>, String> {
    Ok(parse::texts(value)?.iter().map(|it| Glob::new(it)).collect())
}

impl SinkConfig {
    pub(super) fn read(value: &Value, node: &NodeConfig) -> Result<Self, String> {
        let Written { file, syslog, facility, url, headers, ca_bundle, whitelist, blacklist } =
            from_value(value).map_err(|error| error.to_string())?;
        let outlet = match (file, syslog, url) {
            (_, None, _) if facility.is_some() => return Err("`facility` goes with `syslog`".into()),
            (_, _, None) if headers.is_some() || ca_bundle.is_some() => {
                return Err("`headers` and `ca_bundle` go with `url`".into());
            }
            (Some(file), None, None) => Outlet::File(under(&node.root_dir, file)),
            (None, Some(server), None) => Outlet::Syslog {
                server: SyslogServer::read(&server)?,
                facility: facility.map_or(Ok(1), |name| parse::choice(&name, &FACILITIES))?,
            },
            (None, None, Some(url)) if url.starts_with("http://") || url.starts_with("https://") => {
                let hidden = |(name, value)| (name, Value::secret(value));
                Outlet::Http { url, headers: headers.into_iter().flatten().map(hidden).collect(), ca_bundle }
            }
            (None, None, Some(_)) => return Err("`url` must start with http:// or https://".into()),
            _ => return Err("expected one of `file`, `syslog` and `url`".into()),
        };
        let list = |written: Option<Value>| written.as_ref().map_or(Ok(Vec::new()), globs);
        Ok(Self { outlet, filter: TagFilter { only: list(whitelist)?, except: list(blacklist)? } })
    }
}

#[rustfmt::skip]
const FACILITIES: [(&str, u8); 12] = [
    ("user", 1), ("daemon", 3), ("auth", 4), ("authpriv", 10), ("local0", 16), ("local1", 17), ("local2", 18),
    ("local3", 19), ("local4", 20), ("local5", 21), ("local6", 22), ("local7", 23),
];

impl SyslogServer {
    fn read(text: &str) -> Result<Self, String> {
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        match text.split_once("://") {
            None if text.starts_with('/') => Ok(Self::Socket(text.into())),
            Some(("tcp", address)) if has_port => Ok(Self::Tcp(address.into())),
            Some(("udp", address)) if has_port => Ok(Self::Udp(address.into())),
            _ => Err(parse::expected("`syslog` as /dev/log, tcp://HOST:PORT or udp://HOST:PORT", &text.into())),
        }
    }
}
