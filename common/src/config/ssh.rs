//! The settings of `salt-ssh`, and the fields of its roster.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::NodeConfig;
use super::options::Options;
use super::parse::{self, SECONDS};
use crate::value::nearest;
use crate::{Map, Value};

const FIELDS: &str = "host user port passwd priv priv_passwd identities_only ssh_options remote_port_forwards timeout
    sudo sudo_user tty thin_dir set_path cmd_umask grains minion_opts";

/// The options that give a field its default.
const DEFAULTS: [(&str, &str); 13] = [
    ("ssh_user", "user"),
    ("ssh_port", "port"),
    ("ssh_passwd", "passwd"),
    ("ssh_priv", "priv"),
    ("ssh_priv_passwd", "priv_passwd"),
    ("ssh_identities_only", "identities_only"),
    ("ssh_options", "ssh_options"),
    ("ssh_remote_port_forwards", "remote_port_forwards"),
    ("ssh_timeout", "timeout"),
    ("ssh_sudo", "sudo"),
    ("ssh_sudo_user", "sudo_user"),
    ("ssh_grains", "grains"),
    ("ssh_minion_opts", "minion_opts"),
];

#[derive(Clone, Debug)]
pub struct SshConfig {
    pub roster_file: PathBuf,
    /// What a host has unless a flag or the roster says otherwise.
    pub defaults: RosterEntry,
    pub roster_defaults: Map,
    pub nodegroups: BTreeMap<String, Vec<String>>,
    pub max_procs: usize,
    pub wipe: bool,
    pub ignore_host_keys: bool,
    pub no_host_keys: bool,
    pub config_file: Option<PathBuf>,
    pub agent_dir: PathBuf,
}

/// How to reach one host. No text in it has a control character, or can be read as a flag of `ssh`.
#[derive(Clone, Debug, Default)]
pub struct RosterEntry {
    pub host: Option<String>,
    pub user: Option<String>,
    pub port: Option<u16>,
    /// A secret, as `priv_passwd` is.
    pub passwd: Option<Value>,
    pub key: Option<String>,
    pub priv_passwd: Option<Value>,
    pub identities_only: bool,
    /// Of two that differ, `ssh` takes the first.
    pub ssh_options: Vec<String>,
    pub remote_port_forwards: Option<String>,
    pub timeout: Option<Duration>,
    pub sudo: bool,
    pub sudo_user: Option<String>,
    pub tty: bool,
    pub thin_dir: Option<String>,
    pub set_path: Option<String>,
    pub cmd_umask: Option<String>,
    pub grains: Map,
    pub minion_opts: Map,
}

impl SshConfig {
    pub(super) fn read(options: &mut Options, node: &NodeConfig) -> Self {
        let mut defaults = RosterEntry::default();
        for (option, field) in DEFAULTS {
            options.get(option, |value| defaults.set(field, value).map(drop));
        }
        if options.written.get("roster").is_some_and(|it| it.py_str() != "flat") {
            options.warn(&["roster"], "salt-ssh has only the `flat` roster, and will not run with this");
        }
        Self {
            roster_file: options.text("roster_file").map_or_else(|| node.conf_dir.join("roster"), PathBuf::from),
            defaults,
            roster_defaults: options.get_if_on("roster_defaults", map).unwrap_or_default(),
            nodegroups: options.get_if_on("ssh_list_nodegroups", nodegroups).unwrap_or_default(),
            max_procs: options.get("ssh_max_procs", |value| parse::integer(value, 1..=10_000)).unwrap_or(25),
            wipe: options.flag("ssh_wipe", false),
            ignore_host_keys: options.flag("ignore_host_keys", false),
            no_host_keys: options.flag("no_host_keys", false),
            config_file: options.text("ssh_config_file").map(PathBuf::from),
            agent_dir: options.text("ssh_agent_dir").unwrap_or_else(|| "/usr/lib/sylvite/agents".into()).into(),
        }
    }
}

impl RosterEntry {
    /// Returns false if there is no such field.
    pub fn set(&mut self, field: &str, value: &Value) -> Result<bool, String> {
        let value = &value.exposed();
        let given = Some(value).filter(|it| !matches!(it, Value::Null) && it.as_str() != Some(""));
        let flag = || given.map_or(Ok(false), parse::flag);
        match field {
            "host" => self.host = given.map(host).transpose()?,
            "user" => self.user = given.map(account).transpose()?,
            "port" => self.port = given.map(parse::port).transpose()?,
            "passwd" => self.passwd = given.map(password).transpose()?,
            "priv" => self.key = given.map(line).transpose()?,
            "priv_passwd" => self.priv_passwd = given.map(password).transpose()?,
            "identities_only" => self.identities_only = flag()?,
            "ssh_options" => _ = self.ssh_options.splice(..0, given.map_or(Ok(Vec::new()), lines)?),
            "remote_port_forwards" => self.remote_port_forwards = given.map(line).transpose()?,
            "timeout" => self.timeout = given.map(|it| SECONDS.within(it, 1.0..=86_400.0)).transpose()?,
            "sudo" => self.sudo = flag()?,
            "sudo_user" => self.sudo_user = given.map(account).transpose()?,
            "tty" => self.tty = flag()?,
            "thin_dir" => self.thin_dir = given.map(folder).transpose()?,
            "set_path" => self.set_path = given.map(line).transpose()?,
            "cmd_umask" => self.cmd_umask = given.map(umask).transpose()?,
            "grains" => self.grains.extend(given.map_or(Ok(Map::new()), map)?),
            "minion_opts" => self.minion_opts.extend(given.map_or(Ok(Map::new()), map)?),
            "ssh_pre_flight" | "ssh_pre_flight_args" | "winrm" if value.is_truthy() => {
                return Err("it is not supported".into());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn nearest_field(name: &str) -> Option<&'static str> {
        nearest(name, FIELDS.split_ascii_whitespace())
    }
}

fn line(value: &Value) -> Result<String, String> {
    let text = parse::text(value)?;
    if text.contains(char::is_control) { Err(parse::expected("one line of text", value)) } else { Ok(text) }
}

fn lines(value: &Value) -> Result<Vec<String>, String> {
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(line).collect()
}

/// `ssh` puts hosts and users into the shell commands of its config, so only these `others` may be in one.
fn name(text: &str, others: &str) -> Option<String> {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || others.contains(c));
    (is_plain && (1..=255).contains(&text.len()) && !text.starts_with('-')).then(|| text.to_owned())
}

fn host(value: &Value) -> Result<String, String> {
    let text = parse::text(value)?;
    let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(&text);
    name(bare, "._-:%+").ok_or_else(|| parse::expected("the name or the address of a host", value))
}

fn account(value: &Value) -> Result<String, String> {
    name(&parse::text(value)?, "._-@+\\").ok_or_else(|| parse::expected("the name of a user", value))
}

/// The message must not quote it.
fn password(value: &Value) -> Result<Value, String> {
    line(value).map(Value::secret).map_err(|_| "expected one line of text; put it in quotes".into())
}

fn folder(value: &Value) -> Result<String, String> {
    let path = line(value)?;
    let is_fixed = Path::new(&path).is_absolute() || path.starts_with("~/");
    if is_fixed { Ok(path) } else { Err(parse::expected("a path that starts with / or ~/", value)) }
}

fn umask(value: &Value) -> Result<String, String> {
    let is_mask = |it: &String| it.len() <= 4 && u32::from_str_radix(it, 8).is_ok_and(|mask| mask <= 0o777);
    parse::text(value).ok().filter(is_mask).ok_or_else(|| parse::expected("a mask such as 022", value))
}

fn map(value: &Value) -> Result<Map, String> {
    value.as_map().cloned().ok_or_else(|| parse::expected("a map", value))
}

fn nodegroups(value: &Value) -> Result<BTreeMap<String, Vec<String>>, String> {
    let group = |(name, ids): (Value, Value)| {
        let ids = parse::texts(&ids)?;
        Ok((name.py_str(), ids.iter().flat_map(|it| it.split(',')).map(|id| id.trim().to_owned()).collect()))
    };
    map(value)?.into_iter().map(group).collect()
}
