//! What every node has: its folders, its logs and the form of its output.

use std::net::SocketAddr;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use super::options::Options;
use super::{LogFormat, StateView, monitoring, parse};
use crate::Value;

#[derive(Clone, Debug)]
pub struct NodeConfig {
    pub conf_dir: PathBuf,
    pub root_dir: PathBuf,
    pub user: Option<String>,
    pub pki_dir: PathBuf,
    pub cachedir: PathBuf,
    pub sock_dir: PathBuf,
    pub pidfile: PathBuf,
    pub log_file: PathBuf,
    pub log_level: LogLevel,
    pub log_level_logfile: LogLevel,
    pub log_fmt_console: LogFormat,
    pub log_fmt_logfile: LogFormat,
    pub metrics_listen: Option<SocketAddr>,
    pub hash_type: HashType,
    pub keysize: u32,
    pub output: Option<String>,
    pub color: bool,
    pub output_indent: Option<i64>,
    pub state_view: StateView,
}

/// From the most talkative to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    All,
    Garbage,
    Trace,
    Debug,
    Profile,
    Info,
    #[default]
    Warning,
    Error,
    Critical,
    Quiet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HashType {
    Md5,
    Sha1,
    Sha224,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl NodeConfig {
    pub(super) fn read(options: &mut Options) -> Self {
        let role = options.role.name();
        let root_dir = root_dir(options);
        let mut path = |name, default| under(&root_dir, options.text(name).unwrap_or(default));
        let pki_dir = path("pki_dir", format!("/etc/salt/pki/{role}"));
        let cachedir = path("cachedir", format!("/var/cache/salt/{role}"));
        let sock_dir = path("sock_dir", format!("/var/run/salt/{role}"));
        let pidfile = path("pidfile", format!("/var/run/salt-{role}.pid"));
        super::modules::check(options, &root_dir, &cachedir);
        let log_level = options.get("log_level", LogLevel::read).unwrap_or_default();
        let keysizes = [("2048", 2048), ("3072", 3072), ("4096", 4096), ("8192", 8192)];
        Self {
            conf_dir: options.conf_dir.clone(),
            user: options.text("user"),
            pki_dir,
            cachedir,
            sock_dir,
            pidfile,
            log_file: under(&root_dir, log_file(options)),
            log_level,
            log_level_logfile: options.get("log_level_logfile", LogLevel::read).unwrap_or(log_level),
            log_fmt_console: LogFormat::read(options, "log_fmt_console"),
            log_fmt_logfile: LogFormat::read(options, "log_fmt_logfile"),
            metrics_listen: monitoring::listen(options, "metrics_listen"),
            hash_type: options.get("hash_type", HashType::read).unwrap_or_default(),
            keysize: options.get("keysize", |value| parse::choice(value, &keysizes)).unwrap_or(2048),
            output: options.text("output"),
            color: options.flag("color", true),
            output_indent: options.get("output_indent", |value| parse::integer(value, -1000..=1000)),
            state_view: StateView::read(options),
            root_dir,
        }
    }
}

fn root_dir(options: &mut Options) -> PathBuf {
    let absolute = |value: &Value| std::path::absolute(parse::text(value)?).map_err(|cause| cause.to_string());
    options.get_if_on("root_dir", absolute).map_or_else(|| "/".into(), |dir| normalized(&dir))
}

fn log_file(options: &mut Options) -> PathBuf {
    let role = options.role.name();
    match (options.text("log_dir"), log_path(options, "log_file")) {
        (Some(dir), file) => Path::new(&dir).join(file.as_deref().unwrap_or(role)),
        (None, file) => file.unwrap_or_else(|| format!("/var/log/salt/{role}")).into(),
    }
}

/// The value of an option that names a log file, unless it is one of the URLs that Salt takes for syslog.
pub(super) fn log_path(options: &mut Options, name: &str) -> Option<String> {
    let file = options.text(name)?;
    if file.contains("://") {
        options.warn(&[name], "logging to syslog is not supported, so the default file is used");
        return None;
    }
    Some(file)
}

/// Even an absolute path goes below the root, unless it is there already.
pub(super) fn under(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    normalized(&root.join(path.strip_prefix(root).or_else(|_| path.strip_prefix("/")).unwrap_or(path)))
}

fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

impl LogLevel {
    const NAMES: [(&str, Self); 10] = [
        ("all", Self::All),
        ("garbage", Self::Garbage),
        ("trace", Self::Trace),
        ("debug", Self::Debug),
        ("profile", Self::Profile),
        ("info", Self::Info),
        ("warning", Self::Warning),
        ("error", Self::Error),
        ("critical", Self::Critical),
        ("quiet", Self::Quiet),
    ];

    fn read(value: &Value) -> Result<Self, String> {
        if value.as_str() == Some("warn") { Ok(Self::Warning) } else { parse::choice(value, &Self::NAMES) }
    }
}

impl FromStr for LogLevel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::read(&name.into())
    }
}

impl HashType {
    const NAMES: [(&str, Self); 6] = [
        ("md5", Self::Md5),
        ("sha1", Self::Sha1),
        ("sha224", Self::Sha224),
        ("sha256", Self::Sha256),
        ("sha384", Self::Sha384),
        ("sha512", Self::Sha512),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    fn read(value: &Value) -> Result<Self, String> {
        parse::choice(value, &Self::NAMES)
    }
}

impl FromStr for HashType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::read(&name.into())
    }
}
