//! Checks who someone is. What they may then do is the master's to decide.

mod file;
mod gate;
mod ldap;
#[cfg(test)]
mod limits;
mod oidc;
mod pam;
mod support;

use std::time::SystemTime;

pub use pam::{PAM_COMMAND, answer_pam_check};
use support::{same_secret, unavailable, wrong};
use sylvite_common::config::{LoginConfig, LoginSecret};

const MAX_NAME: usize = 256;
const MAX_PASSWORD: usize = 1024;

/// Every way of logging in that the config turns on.
pub struct Logins {
    pam: Option<pam::Pam>,
    ldap: Option<ldap::Directory>,
    file: Option<file::Passwords>,
    shared_secret: Option<LoginSecret>,
    oidc: Option<oidc::Oidc>,
}

/// Someone whose password or bearer token has been checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Account {
    /// The name for rules to match, which may be spelt otherwise than it was given.
    pub name: String,
    pub groups: Vec<String>,
    /// When the proof stops being good, if it says.
    pub expires: Option<SystemTime>,
}

/// The text is for the log and the audit trail, never for whoever tried. It holds no password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The name or the proof is wrong.
    #[error("{0}")]
    Wrong(String),
    /// Nobody could be asked.
    #[error("{0}")]
    Unavailable(String),
}

impl Logins {
    /// It reads no file and asks nobody.
    pub fn new(config: &LoginConfig) -> Self {
        Self {
            pam: config.pam.as_ref().map(pam::Pam::new),
            ldap: config.ldap.as_ref().map(ldap::Directory::new),
            file: config.file.as_ref().map(file::Passwords::new),
            shared_secret: config.shared_secret.clone(),
            oidc: config.oidc.as_ref().map(oidc::Oidc::new),
        }
    }

    /// `eauth` is `pam`, `ldap`, `file` or `sharedsecret`.
    pub async fn check_password(&self, eauth: &str, name: &str, password: &str) -> Result<Account, Refusal> {
        check_name(name)?;
        check_password_form(password)?;
        let account = match eauth {
            "pam" => set_up(&self.pam, eauth)?.check(name, password).await?,
            "ldap" => set_up(&self.ldap, eauth)?.check(name, password).await?,
            "file" => set_up(&self.file, eauth)?.check(name, password).await?,
            "sharedsecret" if same_secret(set_up(&self.shared_secret, eauth)?.expose(), password) => {
                Account::new(name.into(), Vec::new())
            }
            "sharedsecret" => return Err(wrong("the secret is wrong")),
            _ => return Err(unavailable("passwords are checked by pam, ldap, file and sharedsecret only")),
        };
        check_name(&account.name).map(|()| account)
    }

    /// A token from the OpenID Connect provider, whose rules are those under `oidc`.
    pub async fn check_bearer(&self, token: &str) -> Result<Account, Refusal> {
        let account = set_up(&self.oidc, "oidc")?.check(token).await?;
        check_name(&account.name).map(|()| account)
    }

    /// The minion ids that a rule's `ldap(BASE)` stands for. They are names, never patterns.
    pub async fn minions_under(&self, base: &str) -> Result<Vec<String>, Refusal> {
        set_up(&self.ldap, "ldap")?.minions_under(base).await
    }
}

impl Account {
    fn new(name: String, mut groups: Vec<String>) -> Self {
        groups.sort();
        groups.dedup();
        Self { name, groups, expires: None }
    }
}

fn set_up<'a, T>(backend: &'a Option<T>, eauth: &str) -> Result<&'a T, Refusal> {
    backend.as_ref().ok_or_else(|| unavailable(format_args!("`external_auth.{eauth}` is not set up")))
}

fn check_name(name: &str) -> Result<(), Refusal> {
    match name {
        "" => Err(wrong("the name is empty")),
        _ if name.len() > MAX_NAME => Err(wrong(format_args!("the name is longer than {MAX_NAME} bytes"))),
        _ if name.contains(char::is_control) => Err(wrong("the name has a control character in it")),
        _ if name.trim() != name => Err(wrong("the name starts or ends with a blank")),
        _ if name.ends_with('%') => Err(wrong("the name ends in %, as a group's does")),
        _ => Ok(()),
    }
}

fn check_password_form(password: &str) -> Result<(), Refusal> {
    match password {
        "" => Err(wrong("the password is empty")),
        _ if password.len() > MAX_PASSWORD => Err(wrong(format_args!("the password is over {MAX_PASSWORD} bytes"))),
        // C would read it as ending there, and so perhaps as empty.
        _ if password.contains('\0') => Err(wrong("the password has a NUL in it")),
        _ => Ok(()),
    }
}
