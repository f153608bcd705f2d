//! A user's groups, in the three ways that Salt knows.

use ldap3::{Scope, ldap_escape};
use sylvite_common::config::{LdapConfig, LdapGroups};

use super::connection::Connection;
use super::entry::{Entry, alike, leaf};
use super::{Person, names, people_named};
use crate::Refusal;

pub async fn of(person: &Person, connection: &mut Connection, config: &LdapConfig) -> Result<Vec<String>, Refusal> {
    let attributes = [&*config.account_attribute, &*config.group_attribute, "cn"];
    match &config.groups {
        LdapGroups::OpenLdap { base } => {
            // `memberUid` minds case, though `uid` does not.
            let spellings = [person.name.clone(), person.name.to_lowercase()];
            let is_member = spellings.map(|name| format!("({}={})", config.account_attribute, ldap_escape(name)));
            let filter = format!("(&(|{})(objectClass={}))", is_member.concat(), config.group_class);
            let entries = connection.search(base, Scope::Subtree, &filter, &attributes).await?;
            Ok(entries.iter().flat_map(|entry| named_by(entry, person, config)).collect())
        }
        LdapGroups::ActiveDirectory { person_class } => {
            let people = people_named(connection, config, person_class, &person.name).await?;
            let is_own = |entry: &&Entry| person.dn.as_ref().map_or(people.len() == 1, |dn| alike(dn, &entry.dn));
            let Some(own) = people.iter().find(is_own) else { return Ok(Vec::new()) };
            let filter = format!("(&(member={})(objectClass={}))", ldap_escape(&own.dn), config.group_class);
            let entries = connection.search(&config.base, Scope::Subtree, &filter, &["cn"]).await?;
            Ok(entries.iter().filter_map(Entry::common_name).map(str::to_owned).collect())
        }
        LdapGroups::FreeIpa { base, filter } => {
            let filter = names::filter(filter, &person.name);
            let entries = connection.search(base, Scope::Subtree, &filter, &attributes).await?;
            let has_person = |entry: &&Entry| {
                let mut members = entry.values(&config.account_attribute).chain(entry.values(&config.group_attribute));
                members.any(|member| person.is(member))
            };
            Ok(entries.iter().filter(has_person).map(|entry| leaf(&entry.dn)).collect())
        }
    }
}

/// A group that lists the user gives its name. The user's own entry gives those that it is a member of, and not its
/// `cn`, which people can often change for themselves.
fn named_by(entry: &Entry, person: &Person, config: &LdapConfig) -> Vec<String> {
    let is_own = person.dn.as_ref().map_or_else(|| person.is(&entry.dn), |dn| alike(dn, &entry.dn));
    if is_own {
        return entry.values(&config.group_attribute).map(leaf).collect();
    }
    let lists_person = entry.values(&config.account_attribute).any(|member| alike(member, &person.name));
    entry.common_name().filter(|_| lists_person).map(str::to_owned).into_iter().collect()
}

impl Person {
    /// Whether a member, by name or by DN, is this person, and not a group of the same name.
    fn is(&self, member: &str) -> bool {
        let kind = |dn: &str| dn.split_once('=').map(|(attribute, _)| attribute.to_ascii_lowercase());
        let kinds = self.dn.as_deref().and_then(kind).zip(kind(member));
        alike(&leaf(member), &self.name) && kinds.is_none_or(|(own, its)| own == its)
    }
}
