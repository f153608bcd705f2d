//! `auth.ldap.*`.

use std::path::PathBuf;
use std::time::Duration;

use super::{LoginSecret, NameTemplate, Options, host_of, is_loopback, lacks, parse, path, timeout};
use crate::Value;

pub(super) const NAMES: &str = "accountattributename activedirectory anonymous auth_by_group_membership_only basedn
    binddn bindpw ca_bundle filter freeipa group_basedn group_filter groupattribute groupclass groupou
    minion_stripdomains no_verify persontype port scope server starttls timeout tls uri";

const MAX_SERVERS: usize = 8;

#[derive(Clone, Debug)]
pub struct LdapConfig {
    /// Tried in turn.
    pub uris: Vec<String>,
    pub starttls: bool,
    pub no_verify: bool,
    pub ca_bundle: Option<PathBuf>,
    pub timeout: Duration,
    /// The DN and password that the master searches with.
    pub searcher: Option<(String, LoginSecret)>,
    pub base: String,
    pub login: LdapLogin,
    pub groups: LdapGroups,
    pub account_attribute: String,
    pub group_attribute: String,
    pub group_class: String,
    pub strip_domains: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum LdapLogin {
    /// Bind as this, with the name put in.
    Direct(NameTemplate),
    /// Find the user's entry, and bind as that.
    Search { filter: NameTemplate, scope: LdapScope },
}

#[derive(Clone, Copy, Debug)]
pub enum LdapScope {
    Base,
    OneLevel,
    Subtree,
}

#[derive(Clone, Debug)]
pub enum LdapGroups {
    OpenLdap { base: String },
    ActiveDirectory { person_class: String },
    FreeIpa { base: String, filter: NameTemplate },
}

impl LdapConfig {
    pub(super) fn read(options: &mut Options) -> Option<Self> {
        let starttls = options.flag("auth.ldap.starttls", false);
        let base = options.text("auth.ldap.basedn").unwrap_or_default();
        let bind = options.get_if_on("auth.ldap.binddn", NameTemplate::read);
        let password = LoginSecret::read(options, "auth.ldap.bindpw");
        let login = LdapLogin::read(options, bind.as_ref(), password.is_some());
        let groups = LdapGroups::read(options, &base);
        if options.flag("auth.ldap.auth_by_group_membership_only", false) {
            options
                .warn(&["auth.ldap.auth_by_group_membership_only"], "it has no effect: a password is always checked");
        }
        Some(Self {
            uris: uris(options, starttls),
            starttls,
            no_verify: options.flag("auth.ldap.no_verify", false),
            ca_bundle: path(options, "auth.ldap.ca_bundle"),
            timeout: timeout(options, "auth.ldap.timeout", 10),
            searcher: bind.map(|bind| bind.pieces().concat()).zip(password),
            base,
            account_attribute: word(options, "auth.ldap.accountattributename", "memberUid"),
            group_attribute: word(options, "auth.ldap.groupattribute", "memberOf"),
            group_class: word(options, "auth.ldap.groupclass", "posixGroup"),
            strip_domains: options.get_if_on("auth.ldap.minion_stripdomains", parse::texts).unwrap_or_default(),
            login: login?,
            groups: groups?,
        })
    }
}

impl LdapLogin {
    fn read(options: &mut Options, bind: Option<&NameTemplate>, has_password: bool) -> Option<Self> {
        let is_anonymous = options.flag("auth.ldap.anonymous", false);
        let mistake = match bind {
            Some(bind) if bind.has_name() && !has_password => return Some(Self::Direct(bind.clone())),
            Some(bind) if bind.has_name() => "with `auth.ldap.bindpw` it is the master's own, and cannot hold a name",
            Some(_) if has_password => return Self::search(options),
            Some(_) => "it needs `{{ username }}` or `auth.ldap.bindpw`, or one password would do for every name",
            None if is_anonymous => return Self::search(options),
            None => return lacks(options, "ldap", "`auth.ldap.binddn` or `auth.ldap.anonymous`"),
        };
        options.error(&["auth.ldap.binddn"], mistake);
        None
    }

    fn search(options: &mut Options) -> Option<Self> {
        let scopes = [("0", LdapScope::Base), ("1", LdapScope::OneLevel), ("2", LdapScope::Subtree)];
        let scope = options.get("auth.ldap.scope", |it| parse::choice(it, &scopes)).unwrap_or(LdapScope::Subtree);
        if !options.is_on("auth.ldap.filter") {
            return lacks(options, "ldap", "`auth.ldap.filter`");
        }
        let filter = options.get("auth.ldap.filter", |it| {
            let filter = Some(NameTemplate::read_filter(it)?).filter(NameTemplate::has_name);
            filter.ok_or_else(|| "it needs `{{ username }}`, or one password would do for every name".into())
        });
        Some(Self::Search { filter: filter?, scope })
    }
}

impl LdapGroups {
    fn read(options: &mut Options, base: &str) -> Option<Self> {
        if options.flag("auth.ldap.activedirectory", false) {
            return Some(Self::ActiveDirectory { person_class: word(options, "auth.ldap.persontype", "person") });
        }
        if options.flag("auth.ldap.freeipa", false) {
            let filter = options.get_if_on("auth.ldap.group_filter", NameTemplate::read_filter);
            return match options.text("auth.ldap.group_basedn").zip(filter) {
                Some((base, filter)) => Some(Self::FreeIpa { base, filter }),
                None => lacks(options, "ldap", "`auth.ldap.group_basedn` and `auth.ldap.group_filter`"),
            };
        }
        let is_written = options.written.contains_key("auth.ldap.groupou");
        let unit = options.text("auth.ldap.groupou").or_else(|| (!is_written).then(|| "Groups".into()));
        let parts = unit.map(|unit| format!("ou={unit}")).into_iter().chain((!base.is_empty()).then(|| base.into()));
        Some(Self::OpenLdap { base: parts.collect::<Vec<_>>().join(",") })
    }
}

fn uris(options: &mut Options, starttls: bool) -> Vec<String> {
    let tls = options.flag("auth.ldap.tls", false);
    let uris = options.get_if_on("auth.ldap.uri", uri_list).unwrap_or_else(|| {
        let server = options.text("auth.ldap.server").unwrap_or_else(|| "localhost".into());
        let server = if server.contains(':') && !server.starts_with('[') { format!("[{server}]") } else { server };
        let port = options.get("auth.ldap.port", parse::port).unwrap_or(if tls { 636 } else { 389 });
        vec![format!("{}://{server}:{port}", if tls { "ldaps" } else { "ldap" })]
    });
    let mut plain = uris.iter().filter(|uri| uri.starts_with("ldap://"));
    if tls && starttls {
        options.error(&["auth.ldap.starttls"], "it cannot be on together with `auth.ldap.tls`");
    } else if tls && plain.next().is_some() {
        options.error(&["auth.ldap.tls"], "`auth.ldap.uri` says ldap://, which has no TLS; write ldaps://");
    } else if let Some(uri) = plain.find(|uri| !starttls && !is_loopback(uri)) {
        let why = format!("passwords go to {uri} unencrypted; set `auth.ldap.tls` or `auth.ldap.starttls`");
        options.warn(&["external_auth", "ldap"], why);
    }
    uris
}

/// As OpenLDAP's library reads them: with blanks or commas between.
fn uri_list(value: &Value) -> Result<Vec<String>, String> {
    let text = parse::texts(value)?.join(" ");
    let uris: Vec<_> = text.split([' ', ',']).filter(|uri| !uri.is_empty()).map(str::to_owned).collect();
    let is_good = |uri: &String| {
        ["ldap://", "ldaps://", "ldapi://"].iter().any(|it| uri.starts_with(it)) && !host_of(uri).is_empty()
    };
    if (1..=MAX_SERVERS).contains(&uris.len()) && uris.iter().all(is_good) {
        return Ok(uris);
    }
    Err(parse::expected(format_args!("up to {MAX_SERVERS} of ldap://HOST, ldaps://HOST and ldapi://SOCKET"), value))
}

/// The name of an attribute or a class, which goes into filters as it is.
fn word(options: &mut Options, name: &str, default: &str) -> String {
    let is_word = |text: &String| text.chars().all(|it| it.is_ascii_alphanumeric() || "-._;:*".contains(it));
    let parse = |it: &Value| {
        Some(parse::text(it)?).filter(is_word).ok_or_else(|| parse::expected("the name of an attribute or a class", it))
    };
    options.get_if_on(name, parse).unwrap_or_else(|| default.into())
}
