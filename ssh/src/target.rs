//! Whom to reach over SSH, and how.

use std::path::PathBuf;
use std::time::Duration;

use sylvite_common::Value;
use sylvite_device::{DeviceError, Password, Result, Settings};

use crate::Session;

const MAX_JUMPS: usize = 8;
const SSH_PORT: u16 = 22;

/// A host, and the jump hosts on the way to it.
#[derive(Clone, Debug)]
pub struct Target {
    /// The nearest first.
    jumps: Vec<Host>,
    pub(crate) host: Host,
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub name: String,
    pub port: u16,
    pub username: String,
    pub password: Option<Password>,
    pub key_file: Option<PathBuf>,
    pub key_passphrase: Option<Password>,
    pub known_hosts: PathBuf,
    pub accept_new_host_key: bool,
    pub legacy_algorithms: bool,
    pub keepalive: Option<Duration>,
}

impl Target {
    /// Takes the SSH options out of the settings. It reads no file.
    pub fn from_settings(settings: &mut Settings, default_port: u16) -> Result<Self> {
        let host = Host::from_settings(settings, default_port, None)?;
        let jumps = match settings.take_value("jump_host") {
            None => Vec::new(),
            Some(Value::List(several)) => several.into_iter().collect(),
            Some(one) => vec![one],
        };
        if jumps.len() > MAX_JUMPS {
            return Err(wrong("jump_host", format!("there may be {MAX_JUMPS} at most")));
        }
        let jumps = jumps.into_iter().map(|options| host.jump(settings, options)).collect::<Result<_>>()?;
        Ok(Self { jumps, host })
    }

    /// The host's name or address, as it was given.
    pub fn address(&self) -> String {
        self.host.name.clone()
    }

    /// Its sessions ask a host that has been silent for this long, and end when three questions go unanswered.
    pub fn with_keepalive(mut self, every: Option<Duration>) -> Self {
        self.host.keepalive = every;
        self
    }

    /// Checks each host's key before it sends that host any credential.
    pub async fn connect(&self) -> Result<Session> {
        let mut through = None;
        for jump in &self.jumps {
            let failed = |why| DeviceError::broken(format!("at the jump host {}: {why}", jump.name));
            through = Some(Box::pin(Session::open(jump, through)).await.map_err(failed)?);
        }
        Box::pin(Session::open(&self.host, through)).await
    }
}

impl Host {
    fn from_settings(settings: &mut Settings, default_port: u16, known_hosts: Option<&PathBuf>) -> Result<Self> {
        let host = Self {
            name: host_name(settings.require("host")?)?,
            port: settings.take("port")?.unwrap_or(default_port),
            username: settings.require("username")?,
            password: settings.take_password("password")?,
            key_file: settings.take("key_file")?.map(|path| in_home("key_file", path)).transpose()?,
            key_passphrase: settings.take_password("key_passphrase")?,
            known_hosts: match settings.take("known_hosts")?.or_else(|| known_hosts.cloned()) {
                Some(path) => in_home("known_hosts", path)?,
                None => in_home("known_hosts", "~/.ssh/known_hosts".into())?,
            },
            keepalive: None,
            accept_new_host_key: settings.take("accept_new_host_key")?.unwrap_or(false),
            legacy_algorithms: settings.take("legacy_algorithms")?.unwrap_or(false),
        };
        match host {
            Self { port: 0, .. } => Err(wrong("port", "expected 1 to 65535")),
            Self { password: None, key_file: None, .. } => Err(wrong("password", "it or `key_file` is required")),
            Self { key_passphrase: Some(_), key_file: None, .. } => {
                Err(wrong("key_passphrase", "there is no `key_file`"))
            }
            host => Ok(host),
        }
    }

    /// A jump host shares the device's file of host keys, and none of its credentials or leniencies.
    fn jump(&self, settings: &Settings, options: Value) -> Result<Self> {
        let Value::Map(options) = options else {
            return Err(wrong("jump_host", "expected a map with `host`, `username` and so on, or a list of such maps"));
        };
        let mut settings = settings.nested(*options);
        let jump = Self::from_settings(&mut settings, SSH_PORT, Some(&self.known_hosts))
            .map_err(|why| DeviceError::invalid(format!("in `jump_host`, {why}")))?;
        let unknown = settings.leftovers().next();
        unknown.map_or(Ok(jump), |name| Err(wrong("jump_host", format!("it has no option `{name}`"))))
    }
}

/// The name may be written to `known_hosts`, where blanks, commas and wildcards have meanings.
fn host_name(name: String) -> Result<String> {
    let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&name);
    if bare.is_empty() || !bare.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_:%".contains(&it)) {
        return Err(wrong("host", "expected a host name or an IP address"));
    }
    if bare.matches(':').count() == 1 {
        return Err(wrong("host", "give the port as `port`"));
    }
    Ok(bare.to_owned())
}

fn in_home(option: &str, path: PathBuf) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path) };
    let home = std::env::home_dir().ok_or_else(|| wrong(option, "there is no home folder, so give a full path"))?;
    Ok(home.join(rest))
}

fn wrong(name: &str, why: impl std::fmt::Display) -> DeviceError {
    DeviceError::invalid(format!("the proxy option `{name}` is wrong: {why}"))
}
