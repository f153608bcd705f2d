//! Who may ask what of a master, what a node accepts from above, and where the audit trail goes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::node::under;
use super::options::Options;
use super::parse::{self, SECONDS};
use super::{NodeConfig, Nodegroups, Outlet, SinkConfig};
use crate::rules::{Book, Holder, Page, Reach, Rule, Whole, is_reserved};
use crate::{Map, Value};

const BACKENDS: [&str; 5] = ["pam", "ldap", "file", "sharedsecret", "oidc"];

#[derive(Clone, Debug)]
pub struct AccessConfig {
    /// `external_auth`, by backend.
    pub external: BTreeMap<String, Book>,
    pub is_permissive: bool,
    /// `publisher_acl`
    pub local: Book,
    pub sudo_acl: bool,
    pub barred_users: Vec<Whole>,
    pub barred_functions: Vec<Whole>,
    /// What a region takes from the master above; `None` for all.
    pub accepted: Option<Book>,
    pub token_expire: Duration,
    pub own_expiry: OwnExpiry,
    /// `None` for `~/salt_token`.
    pub token_file: Option<PathBuf>,
    pub audit: Option<AuditConfig>,
}

/// Who may choose how long their token lasts.
#[derive(Clone, Debug)]
pub enum OwnExpiry {
    All,
    /// Each backend with a name.
    Listed(Vec<(String, String)>),
}

#[derive(Clone, Debug)]
pub struct AuditConfig {
    pub dir: PathBuf,
    pub max_bytes: u64,
    pub sinks: BTreeMap<String, Outlet>,
}

impl AccessConfig {
    pub(super) fn read(options: &mut Options, node: &NodeConfig) -> Self {
        let groups = super::master::nodegroups(options);
        let [barred_users, barred_functions] = options.get_if_on("publisher_acl_blacklist", barred).unwrap_or_default();
        let local = options.get_if_on("publisher_acl", users).unwrap_or_default();
        if options.flag("sudo_acl", false) && local.is_empty() {
            options.warn(&["sudo_acl"], "it restricts nobody without `publisher_acl`");
        }
        Self {
            external: external(options, &groups),
            is_permissive: options.flag("permissive_acl", false),
            local: book(options, &["publisher_acl"], &local, &groups),
            sudo_acl: options.flag("sudo_acl", false),
            barred_users,
            barred_functions,
            accepted: accepted_jobs(options, &groups),
            token_expire: options.get("token_expire", |it| SECONDS.any(it)).unwrap_or(Duration::from_secs(43_200)),
            own_expiry: options
                .get_if_on("token_expire_user_override", own_expiry)
                .unwrap_or(OwnExpiry::Listed(vec![])),
            token_file: options.text("token_file").map(PathBuf::from),
            audit: audit(options, node),
        }
    }

    /// Whether anyone but the master's own user and root has business with it.
    pub fn has_guests(&self) -> bool {
        !self.external.is_empty() || !self.local.0.is_empty()
    }
}

impl OwnExpiry {
    pub fn includes(&self, eauth: &str, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Listed(all) => all.iter().any(|it| it.0 == eauth && it.1 == name),
        }
    }
}

/// Whatever else it says, an `accept_jobs` that is there accepts nothing that it does not list.
pub(super) fn accepted_jobs(options: &mut Options, groups: &Nodegroups) -> Option<Book> {
    let written = options.get_if_on("accept_jobs", users).unwrap_or_default();
    let book = book(options, &["accept_jobs"], &written, groups);
    options.written.contains_key("accept_jobs").then_some(book)
}

fn external(options: &mut Options, groups: &Nodegroups) -> BTreeMap<String, Book> {
    let as_map = |it: &Value| it.as_map().cloned().ok_or_else(|| parse::expected("a map of backends such as pam", it));
    let mut books = BTreeMap::new();
    for (name, written) in options.get_if_on("external_auth", as_map).unwrap_or_default() {
        let name = name.py_str();
        let path = ["external_auth", &name];
        match if written.is_truthy() { users(&written) } else { Ok(Map::new()) } {
            _ if !BACKENDS.contains(&name.as_str()) => {
                options.warn(&path, format!("nobody can log in by it: the backends are {}", BACKENDS.join(", ")));
            }
            Ok(mut users) => {
                // Those are the options of the backend.
                users.retain(|key, _| name != "file" || !key.py_str().starts_with('^'));
                books.insert(name.clone(), book(options, &path, &users, groups));
            }
            Err(why) => options.error(&path, why),
        }
    }
    books
}

fn users(written: &Value) -> Result<Map, String> {
    written.as_map().cloned().ok_or_else(|| parse::expected("a map from users to lists of rules", written))
}

fn book(options: &mut Options, path: &[&str], users: &Map, groups: &Nodegroups) -> Book {
    let (mut pages, has_accounts) = (Vec::new(), path[0] == "external_auth");
    for (key, written) in users {
        let (key, mut warnings) = (key.py_str(), Vec::new());
        let is_name_in_directory = path.get(1) == Some(&"ldap") && !key.ends_with('%');
        let holder = Holder::new(&if is_name_in_directory { in_lower_case(&key) } else { key.clone() });
        let path = [path, &[&key]].concat();
        let rules = Rule::read_all(written, groups, &mut warnings).map_err(|why| options.error(&path, why));
        let rules = rules.unwrap_or_default();
        if matches!(holder, Holder::Group(_)) && !has_accounts {
            warnings.push("only `external_auth` knows groups, so this grants nothing".into());
        }
        if has_accounts && is_reserved(&key) {
            warnings.push("nobody may log in under this name".into());
        }
        if !has_accounts && rules.iter().any(|it| matches!(it.reach, Reach::Directory(_))) {
            warnings.push("only `external_auth` knows `ldap(…)`, so that rule grants nothing".into());
        }
        warnings.iter().for_each(|why| options.warn(&path, why));
        pages.push(Page { holder, rules, place: options.place(&path) });
    }
    Book(pages)
}

fn barred(written: &Value) -> Result<[Vec<Whole>; 2], String> {
    let keys = ["users", "modules"];
    if !written.as_map().is_some_and(|it| it.keys().all(|key| keys.contains(&key.py_str().as_str()))) {
        return Err("expected a map with the lists `users` and `modules`, and no other key".into());
    }
    if written.get("users").is_some_and(|it| parse::texts(it).is_ok_and(|all| all.iter().any(|it| it.ends_with('%')))) {
        return Err("it knows no groups, so a name that ends in % would bar nobody".into());
    }
    let list = |key| {
        let texts = written.get(key).filter(|it| it.is_truthy()).map_or(Ok(Vec::new()), parse::texts);
        texts.map(|texts| texts.iter().flat_map(|it| [Whole::wide(it), Whole::wide(&in_lower_case(it))]).collect())
    };
    Ok([list("users")?, list("modules")?])
}

/// A directory ignores case, so its names come in lower case. `\W` has to stay what it is.
fn in_lower_case(pattern: &str) -> String {
    let before = std::iter::once(' ').chain(pattern.chars());
    pattern
        .chars()
        .zip(before)
        .map(|(c, before)| if before == '\\' { c.into() } else { c.to_lowercase().to_string() })
        .collect()
}

fn own_expiry(written: &Value) -> Result<OwnExpiry, String> {
    let Some(by_backend) = written.as_map() else {
        let all = written.as_bool().map(|_| OwnExpiry::All);
        return all.ok_or_else(|| parse::expected("True, or a map from backends to lists of users", written));
    };
    let mut listed = Vec::new();
    for (backend, names) in by_backend {
        listed.extend(parse::texts(names)?.into_iter().map(|name| (backend.py_str(), name)));
    }
    Ok(OwnExpiry::Listed(listed))
}

fn audit(options: &mut Options, node: &NodeConfig) -> Option<AuditConfig> {
    let usual = AuditConfig { dir: node.cachedir.join("sylvite/audit"), max_bytes: 4096 << 20, sinks: BTreeMap::new() };
    let read = |written: &Value| {
        let Some(settings) = written.as_map() else { return Ok(parse::flag(written)?.then(|| usual.clone())) };
        let mut audit = usual.clone();
        for (key, value) in settings {
            let key = key.py_str();
            audit.set(&key, value, node).map_err(|why| format!("`{key}`: {why}"))?;
        }
        Ok(Some(audit))
    };
    options.get("audit", read).unwrap_or(Some(usual))
}

impl AuditConfig {
    fn set(&mut self, key: &str, value: &Value, node: &NodeConfig) -> Result<(), String> {
        match (key, value.as_map().filter(|it| it.len() <= 8)) {
            ("dir", _) => self.dir = under(&node.root_dir, parse::text(value)?),
            ("max_size", _) => self.max_bytes = parse::integer(value, 1..=1_u64 << 30)? << 20,
            ("sinks", None) => return Err(parse::expected("a map of at most 8 names to sinks", value)),
            ("sinks", Some(sinks)) => {
                for (name, sink) in sinks {
                    if sink.get("whitelist").or(sink.get("blacklist")).is_some() {
                        return Err("a sink of the audit trail takes every record, so it has no filter".into());
                    }
                    self.sinks.insert(name.py_str(), SinkConfig::read(sink, node)?.outlet);
                }
            }
            _ => return Err("expected `dir`, `max_size` or `sinks`".into()),
        }
        Ok(())
    }
}
