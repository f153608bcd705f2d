//! LDAP: a bind as the user, their groups, and the computers below an entry.

mod connection;
mod entry;
mod groups;
mod minions;
mod names;

use std::sync::Arc;

use connection::{Connection, Servers};
use entry::Entry;
use ldap3::{Scope, ldap_escape};
use minions::Minions;
use names::Place;
use sylvite_common::config::{LdapConfig, LdapGroups, LdapLogin, LdapScope, NameTemplate};

use crate::gate::Gate;
use crate::support::wrong;
use crate::{Account, Refusal};

const AT_ONCE: usize = 32;

pub struct Directory {
    servers: Arc<Servers>,
    gate: Gate,
    minions: Minions,
}

/// Someone whose password the directory has taken.
struct Person {
    /// As the directory spells it.
    name: String,
    /// Unknown if the bind was not by a DN, or the entry cannot be read.
    dn: Option<String>,
}

impl Directory {
    pub fn new(config: &LdapConfig) -> Self {
        let servers = Arc::new(Servers::new(config));
        Self { gate: Gate::new("the directory", AT_ONCE, config.timeout), minions: Minions::new(&servers), servers }
    }

    pub async fn check(&self, name: &str, password: &str) -> Result<Account, Refusal> {
        let (servers, name, password) = (self.servers.clone(), names::folded(name)?, password.to_owned());
        self.gate.run(async move { log_in(&servers, &name, &password).await }).await
    }

    pub async fn minions_under(&self, base: &str) -> Result<Vec<String>, Refusal> {
        self.minions.under(base).await
    }
}

async fn log_in(servers: &Servers, name: &str, password: &str) -> Result<Account, Refusal> {
    let (config, mut connection) = (&servers.config, servers.connect().await?);
    let person = match &config.login {
        LdapLogin::Direct(template) => bind_directly(&mut connection, config, template, name, password).await?,
        LdapLogin::Search { filter, scope } => {
            let person = find(&mut connection, config, filter, *scope, name).await?;
            connection.bind_as_user(person.dn.as_deref().unwrap_or_default(), password).await?;
            connection.bind_as_searcher(config).await?;
            person
        }
    };
    let groups = groups::of(&person, &mut connection, config).await?;
    connection.close().await;
    Ok(Account::new(person.name.to_lowercase(), groups))
}

async fn find(
    connection: &mut Connection,
    config: &LdapConfig,
    filter: &NameTemplate,
    scope: LdapScope,
    name: &str,
) -> Result<Person, Refusal> {
    let scope = match scope {
        LdapScope::Base => Scope::Base,
        LdapScope::OneLevel => Scope::OneLevel,
        LdapScope::Subtree => Scope::Subtree,
    };
    let places = Place::all_in_filter(filter);
    let found =
        connection.search(&config.base, scope, &names::filter(filter, name), &Place::attributes(&places)).await?;
    let entry = only(found)?.ok_or_else(|| wrong("the directory has no such user"))?;
    Ok(Person { name: names::confirm(name, &places, Some(&entry))?, dn: Some(entry.dn) })
}

async fn bind_directly(
    connection: &mut Connection,
    config: &LdapConfig,
    template: &NameTemplate,
    name: &str,
    password: &str,
) -> Result<Person, Refusal> {
    let (bind_name, mut places) = (names::bind_name(template, name)?, Place::all_in_dn(template));
    connection.bind_as_user(&bind_name, password).await?;
    let found = if !places.is_empty() {
        connection.search(&bind_name, Scope::Base, "(objectClass=*)", &Place::attributes(&places)).await?
    } else if let LdapGroups::ActiveDirectory { person_class } = &config.groups {
        places.push(Place::whole(&config.account_attribute));
        let people = people_named(connection, config, person_class, name).await?;
        // Given nothing but the name, it takes an address, a display name and a SID as well.
        if people.is_empty() && bind_name == name {
            return Err(wrong("the name is not the account's `auth.ldap.accountattributename`"));
        }
        people
    } else {
        Vec::new()
    };
    let entry = only(found)?;
    Ok(Person { name: names::confirm(name, &places, entry.as_ref())?, dn: entry.map(|entry| entry.dn) })
}

/// Active Directory's entries for an account's name.
async fn people_named(
    connection: &mut Connection,
    config: &LdapConfig,
    class: &str,
    name: &str,
) -> Result<Vec<Entry>, Refusal> {
    let filter = format!("(&({}={})(objectClass={class}))", config.account_attribute, ldap_escape(name));
    connection.search(&config.base, Scope::Subtree, &filter, &[&config.account_attribute]).await
}

fn only(mut entries: Vec<Entry>) -> Result<Option<Entry>, Refusal> {
    if entries.len() > 1 { Err(wrong("the directory has several users of that name")) } else { Ok(entries.pop()) }
}

#[cfg(test)]
mod limits {

    use super::*;
    use crate::limits::{crowd, ldap};

    #[tokio::test(start_paused = true)]
    async fn at_once_and_for_how_long() {
        let backend = Directory::new(&ldap());
        assert_eq!(crowd(&backend.gate).await, (32, 7));
    }
}
