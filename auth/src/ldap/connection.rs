//! Reaching a server, binding and searching.

use std::sync::Arc;

use ldap3::adapters::{Adapter, EntriesOnly, PagedResults};
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, LdapResult, Scope, SearchEntry};
use rustls::ClientConfig;
use sylvite_common::config::LdapConfig;
use tokio::sync::OnceCell;
use tokio::task::AbortHandle;

use super::entry::Entry;
use crate::Refusal;
use crate::support::{cause, tls_config, unavailable, wrong};

/// Below the 1,000 entries that Active Directory gives at once.
const PAGE: i32 = 500;
const MAX_ENTRIES: usize = 200_000;

// Result codes, from RFC 4511.
const SUCCESS: u32 = 0;
const NO_SUCH_OBJECT: u32 = 32;
/// Those that speak of the server, not of the user: errors and limits of its own, a need for TLS or for another kind
/// of bind, a referral, and being busy or down.
const FAULTS: [u32; 11] = [1, 2, 3, 7, 8, 10, 11, 13, 51, 52, 80];

pub struct Servers {
    pub config: LdapConfig,
    tls: OnceCell<Arc<ClientConfig>>,
}

/// One for each login, so that no bind outlives the check that it was for.
pub struct Connection {
    ldap: Ldap,
    uri: String,
    driver: AbortHandle,
}

impl Servers {
    pub fn new(config: &LdapConfig) -> Self {
        Self { config: config.clone(), tls: OnceCell::new() }
    }

    /// The first server that answers, bound as the master's own account if it has one.
    pub async fn connect(&self) -> Result<Connection, Refusal> {
        let (uris, mut failures) = (&self.config.uris, Vec::new());
        for (uri, left) in uris.iter().zip((0..uris.len()).rev()) {
            // One that hangs must leave time for the others. The last has what remains of the login's.
            let share = if left == 0 { self.config.timeout * 2 } else { self.config.timeout / uris.len() as u32 };
            match tokio::time::timeout(share, self.connect_to(uri)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(why)) => failures.push(why.to_string()),
                Err(_) => failures.push(format!("{uri}: no answer")),
            }
        }
        Err(unavailable(failures.join("; ")))
    }

    async fn connect_to(&self, uri: &str) -> Result<Connection, Refusal> {
        let connected = LdapConnAsync::with_settings(self.settings(uri).await?, uri).await;
        let (driver, ldap) = connected.map_err(|why| failed(uri, &why))?;
        let mut connection = Connection { ldap, uri: uri.into(), driver: tokio::spawn(driver.drive()).abort_handle() };
        match &self.config.searcher {
            Some(_) => connection.bind_as_searcher(&self.config).await?,
            // Any answer shows that the server is alive, before a password is staked on it.
            None if self.config.uris.len() > 1 => _ = connection.bind("", "").await?,
            None => {}
        }
        Ok(connection)
    }

    async fn settings(&self, uri: &str) -> Result<LdapConnSettings, Refusal> {
        let settings = LdapConnSettings::new().set_starttls(self.config.starttls);
        if !self.config.starttls && !uri.starts_with("ldaps://") {
            return Ok(settings);
        }
        if self.config.no_verify {
            // `ldap3` then makes its own config, with the process's provider.
            _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
            return Ok(settings.set_no_tls_verify(true));
        }
        let load = async || tls_config(self.config.ca_bundle.as_deref()).await.map(Arc::new);
        Ok(settings.set_config(self.tls.get_or_try_init(load).await?.clone()))
    }
}

impl Connection {
    pub async fn bind_as_user(&mut self, dn: &str, password: &str) -> Result<(), Refusal> {
        // With either empty the bind is anonymous, and many directories call that a success.
        if dn.is_empty() || password.is_empty() {
            return Err(wrong("the DN or the password is empty"));
        }
        match self.bind(dn, password).await? {
            LdapResult { rc: SUCCESS, .. } => Ok(()),
            result => Err(refused_bind(&self.uri, &result)),
        }
    }

    /// With no account of the master's own, the connection stays as it is.
    pub async fn bind_as_searcher(&mut self, config: &LdapConfig) -> Result<(), Refusal> {
        let Some((dn, password)) = &config.searcher else { return Ok(()) };
        match self.bind(dn, password.expose()).await? {
            LdapResult { rc: SUCCESS, .. } => Ok(()),
            result => Err(unavailable(format_args!("{} refused `auth.ldap.binddn`: {}", self.uri, told(&result)))),
        }
    }

    async fn bind(&mut self, dn: &str, password: &str) -> Result<LdapResult, Refusal> {
        self.ldap.simple_bind(dn, password).await.map_err(|why| failed(&self.uri, &why))
    }

    /// All that matches, or an error: never a part. A base that is not there has nothing below it. Referrals are not
    /// followed, since that would take passwords to servers that the config does not name.
    pub async fn search(
        &mut self,
        base: &str,
        scope: Scope,
        filter: &str,
        attributes: &[&str],
    ) -> Result<Vec<Entry>, Refusal> {
        let failed = |why: &dyn std::fmt::Display| unavailable(format_args!("{}, searching {base}: {why}", self.uri));
        let adapters: Vec<Box<dyn Adapter<_, _>>> =
            vec![Box::new(EntriesOnly::new()), Box::new(PagedResults::new(PAGE))];
        // No names would ask for every attribute; 1.1 asks for none.
        let attributes: Vec<String> =
            attributes.iter().chain(&["1.1"]).take(attributes.len().max(1)).map(|it| (*it).into()).collect();
        let stream = self.ldap.streaming_search_with(adapters, base, scope, filter, attributes).await;
        let (mut stream, mut entries) = (stream.map_err(|why| failed(&why))?, Vec::new());
        while let Some(entry) = stream.next().await.map_err(|why| failed(&why))? {
            check_room(entries.len()).map_err(|why| failed(&why))?;
            entries.push(Entry::from(SearchEntry::construct(entry)));
        }
        match stream.finish().await {
            LdapResult { rc: SUCCESS | NO_SUCH_OBJECT, .. } => Ok(entries),
            result => Err(failed(&told(&result))),
        }
    }

    /// Servers log a connection that ends without this as lost.
    pub async fn close(mut self) {
        _ = self.ldap.unbind().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn refused_bind(uri: &str, result: &LdapResult) -> Refusal {
    if FAULTS.contains(&result.rc) {
        return unavailable(format_args!("{uri}: {}", told(result)));
    }
    wrong(format_args!("the directory refused the password: {}", told(result)))
}

fn failed(uri: &str, why: &LdapError) -> Refusal {
    match why {
        LdapError::ResultRecv { .. } | LdapError::OpSend { .. } => {
            unavailable(format_args!("{uri}: the connection was lost"))
        }
        _ => unavailable(format_args!("{uri}: {}", cause(why))),
    }
}

/// The server's own words, fit for a log.
fn told(result: &LdapResult) -> String {
    let text = result.to_string().replace(", dn: \"\"", "").replace(", text: \"\"", "");
    text.chars().filter(|it| !it.is_control()).take(300).collect()
}

fn check_room(found: usize) -> Result<(), String> {
    if found < MAX_ENTRIES { Ok(()) } else { Err(format!("more than {MAX_ENTRIES} entries match")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_trouble_is_not_a_wrong_password() {
        for (rc, is_wrong) in [(7, false), (10, false), (11, false), (32, true), (49, true)] {
            let result = LdapResult { rc, matched: String::new(), text: String::new(), refs: vec![], ctrls: vec![] };
            assert_eq!(matches!(refused_bind("ldap://a", &result), Refusal::Wrong(_)), is_wrong, "{rc}");
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn entries() {
        at_limit(200_000, "more than 200000 entries", |n| check_room(n - 1));
    }
}
