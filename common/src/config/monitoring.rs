//! Where a daemon serves its metrics, and the form of its log.

use std::net::{Ipv4Addr, SocketAddr};

use super::options::Options;
use super::parse;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogFormat {
    /// Salt's default lines.
    #[default]
    Text,
    Json,
}

impl LogFormat {
    /// In Salt these options hold one of Python's format strings.
    pub(super) fn read(options: &mut Options, name: &str) -> Self {
        match options.get_if_on(name, |value| Ok(parse::choice(value, &[("json", Self::Json)]).ok())) {
            Some(Some(format)) => return format,
            Some(None) => options.warn(&[name], "only the format `json` is supported, so Salt's default is used"),
            None => {}
        }
        Self::Text
    }
}

/// Metrics take no login, so a port alone is for this host.
pub(super) fn listen(options: &mut Options, name: &str) -> Option<SocketAddr> {
    options.get_if_on(name, |value| parse::listening(value, Ipv4Addr::LOCALHOST))
}

/// As [`listen`], for an option whose mistakes [`check_master`] has reported.
pub(super) fn checked(options: &Options, name: &str) -> Option<SocketAddr> {
    parse::listening(&options.written.get(name)?.exposed(), Ipv4Addr::LOCALHOST).ok()
}

/// The master, its syndic and its API read one file.
pub(super) fn check_master(options: &mut Options, own: Option<SocketAddr>, is_dark: bool) {
    if is_dark && own.is_some_and(|it| !it.ip().is_loopback()) {
        options
            .error(&["metrics_listen"], "a dark master opens no port to the network; give a port alone, for loopback");
    }
    let mut taken = Vec::from_iter(own.map(|it| ("metrics_listen", it)));
    for name in ["syndic_metrics_listen", "api_metrics_listen"] {
        let Some(address) = listen(options, name) else { continue };
        if let Some((other, _)) = taken.iter().find(|it| it.1 == address) {
            options.error(&[name], format!("`{other}` has that address, and each daemon needs its own"));
        }
        taken.push((name, address));
    }
}
