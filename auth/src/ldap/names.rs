//! A user's name on its way into DNs and filters, and back out of an entry.
//!
//! A directory takes many spellings for one name: any case, more blanks, wide letters, and in Active Directory accents.
//! Rules know one. So case is folded, and any other spelling than the entry's own is refused.

use ldap3::{dn_escape, ldap_escape};
use sylvite_common::config::NameTemplate;

use super::entry::{Entry, alike};
use crate::Refusal;
use crate::support::wrong;

/// Where a template compares the name with an attribute, as in `mail={{ username }}@example.com`.
pub struct Place {
    attribute: String,
    before: String,
    after: String,
}

/// The directory is asked for this form too, so that where it does mind case, `Alice` cannot pass for `alice`.
pub fn folded(name: &str) -> Result<String, Refusal> {
    if name.contains("  ") { Err(wrong("the name has two blanks in a row")) } else { Ok(name.to_lowercase()) }
}

pub fn filter(template: &NameTemplate, name: &str) -> String {
    fill(template, |so_far| {
        // As in `(member=uid={{ username }},cn=users)`.
        let is_in_dn = so_far.rsplit('(').next().is_some_and(|item| item.matches('=').count() > 1);
        ldap_escape(if is_in_dn { dn_escape(name) } else { name.into() }).into_owned()
    })
}

/// A DN, or one of Active Directory's `NAME@DOMAIN` and `DOMAIN\NAME`, which have no escapes.
pub fn bind_name(template: &NameTemplate, name: &str) -> Result<String, Refusal> {
    let around = template.pieces().concat();
    if around.contains('=') {
        return Ok(fill(template, |_| dn_escape(name).into_owned()));
    }
    if name.contains('=') || (!around.is_empty() && name.contains(['@', '\\'])) {
        return Err(wrong("the name would change the form of `auth.ldap.binddn`"));
    }
    Ok(fill(template, |_| name.into()))
}

fn fill(template: &NameTemplate, escaped: impl Fn(&str) -> String) -> String {
    let filled =
        template.pieces().iter().cloned().reduce(|so_far, piece| format!("{so_far}{}{piece}", escaped(&so_far)));
    filled.unwrap_or_default()
}

/// The entry's own name. Where a filter takes several attributes, such as an address as well, that is the first one's.
pub fn confirm(name: &str, places: &[Place], entry: Option<&Entry>) -> Result<String, Refusal> {
    let is_shown = |entry: &&Entry| places.iter().any(|place| entry.values(&place.attribute).next().is_some());
    let (Some(entry), Some(first)) = (entry.filter(is_shown), places.first()) else {
        // With nothing to compare it with, only ASCII is sure to have one spelling.
        let why = "the name is not ASCII, and the directory does not show how it is spelt";
        return if name.is_ascii() { Ok(name.into()) } else { Err(wrong(why)) };
    };
    let spelt = |place: &Place| place.names(entry).into_iter().find(|it| alike(it, name));
    let by_another = || places.iter().find_map(spelt).and_then(|_| first.names(entry).into_iter().next());
    spelt(first).or_else(by_another).ok_or_else(|| wrong("the directory spells the name differently"))
}

impl Place {
    pub fn whole(attribute: &str) -> Self {
        Self { attribute: attribute.into(), before: String::new(), after: String::new() }
    }

    pub fn all_in_filter(template: &NameTemplate) -> Vec<Self> {
        Self::all_in(template, '(', ')')
    }

    pub fn all_in_dn(template: &NameTemplate) -> Vec<Self> {
        Self::all_in(template, ',', ',')
    }

    fn all_in(template: &NameTemplate, open: char, close: char) -> Vec<Self> {
        let place = |pair: &[String]| {
            let (attribute, before) = pair[0].rsplit(open).next()?.split_once('=')?;
            // Without the marks of `~=` and of a matching rule.
            let attribute = attribute.split([':', '~', '<', '>']).next()?.trim();
            Some(Self {
                attribute: attribute.into(),
                before: before.into(),
                after: pair[1].split(close).next()?.into(),
            })
        };
        template.pieces().windows(2).filter_map(place).collect()
    }

    pub fn attributes(places: &[Self]) -> Vec<&str> {
        places.iter().map(|place| place.attribute.as_str()).collect()
    }

    fn names(&self, entry: &Entry) -> Vec<String> {
        let within = |value: &str| {
            let (before, rest) = value.split_at_checked(self.before.len())?;
            let (name, after) = rest.split_at_checked(rest.len().checked_sub(self.after.len())?)?;
            (alike(before, &self.before) && alike(after, &self.after)).then(|| name.to_owned())
        };
        entry.values(&self.attribute).filter_map(within).collect()
    }
}
