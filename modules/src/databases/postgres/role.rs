//! `postgres_user` and `postgres_group`, which are both roles.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Psql, Row, clause, literal, name};
use super::password::{self, Method};
use crate::databases::step::{Finding, Step, declare};

declare! {
    super::client::Reach => Psql; Refused;
    /// A role that can log in exists, with these rights. It keeps any other groups that it has.
    UserPresent(Role), "postgres_user.present", |role, psql, place| role.find(psql, place, "User");
    /// A user does not exist.
    UserAbsent(Named), "postgres_user.absent", |role, psql, place| role.find(psql, place, "User");
    /// A role that cannot log in exists, with these rights.
    GroupPresent(Role), "postgres_group.present", |role, psql, place| role.find(psql, place, "Group");
    /// A group does not exist.
    GroupAbsent(Named), "postgres_group.absent", |role, psql, place| role.find(psql, place, "Group");
}

pub const ROLES: &str =
    "SELECT rolname AS name, rolsuper AS superuser, rolinherit AS inherit, rolcreaterole AS createroles,
    rolcreatedb AS createdb, rolcanlogin AS login, rolreplication AS replication, rolconnlimit AS connections,
    rolvaliduntil::timestamp(0) AS expiry, rolconfig AS settings,
    array_to_json(ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid)) AS groups
    FROM pg_roles r";

const HASHES: &str = "SELECT rolname AS name, rolpassword FROM pg_authid";

#[derive(FromArgs)]
pub struct Named {
    pub name: String,
}

#[derive(FromArgs)]
struct Role {
    name: String,
    createdb: Option<bool>,
    createroles: Option<bool>,
    /// How a new password is kept: `md5`, which is the default, `scram-sha-256`, or False for the server's choice.
    encrypted: Option<Method>,
    superuser: Option<bool>,
    replication: Option<bool>,
    inherit: Option<bool>,
    login: Option<bool>,
    /// In the clear, or as its hash.
    password: Option<String>,
    /// The password of a role that has to be made, which is not looked at again.
    default_password: Option<String>,
    /// Set the password without reading the old one, which only a superuser can.
    refresh_password: Option<bool>,
    valid_until: Option<String>,
    /// A list, or names with commas between them.
    groups: Option<Vec<String>>,
}

impl Named {
    pub fn find(&self, psql: &Psql, place: &Place, noun: &str) -> Result<Finding> {
        let sql = format!("DROP ROLE {}", name(&self.name));
        Ok(removal(psql.named(place, ROLES, &self.name)?.is_some(), noun, &self.name, sql))
    }
}

/// As Salt words it for most kinds of thing.
pub fn removal(exists: bool, noun: &str, name: &str, sql: String) -> Finding {
    let comments = ["is set to be removed", "has been removed"].map(|it| format!("{noun} {name} {it}"));
    match exists {
        true => Finding::Step(Step::new(name, "Absent", comments, sql)),
        false => Finding::Right(format!("{noun} {name} is not present, so it cannot be removed")),
    }
}

pub fn groups_of(role: &Row) -> Vec<String> {
    serde_json::from_str(role.text("groups")).unwrap_or_default()
}

impl Role {
    fn find(&self, psql: &Psql, place: &Place, noun: &str) -> Result<Finding> {
        let (old, role) = (psql.named(place, ROLES, &self.name)?, &self.name);
        let (mut changes, mut options) = self.rights(old.as_ref(), noun == "User");
        let password = self.password.as_ref().or(self.default_password.as_ref().filter(|_| old.is_none()));
        if let Some(password) = password.filter(|it| !it.is_empty())
            && !(old.is_some() && self.has_password(psql, place, password)?)
        {
            changes.insert("password".into(), true.into());
            options += &format!(" PASSWORD {}", literal(&password::hashed(role, password, self.encrypted)?));
        }
        if let Some(until) = &self.valid_until {
            let wanted =
                psql.rows(place, &format!("SELECT {}::timestamptz::timestamp(0) AS expiry", literal(until)))?;
            if old.as_ref().map(|it| it.text("expiry")) != wanted.first().map(|it| it.text("expiry")) {
                changes.insert("valid_until".into(), until.into());
                options += &clause("VALID UNTIL", &self.valid_until, literal);
            }
        }
        let (held, wanted) = (old.as_ref().map(groups_of).unwrap_or_default(), self.groups.iter().flatten());
        let missing: Vec<_> = wanted
            .flat_map(|it| it.split(','))
            .filter(|it| !it.is_empty() && !held.iter().any(|held| held == it))
            .collect();
        let grants: String = missing.iter().map(|group| format!(" GRANT {} TO {};", name(group), name(role))).collect();
        changes.extend((!missing.is_empty()).then(|| ("groups".into(), missing.into())));

        let [verb, command] = if old.is_some() { ["updated", "ALTER"] } else { ["created", "CREATE"] };
        let comments = [
            format!("{noun} {role} is set to be {verb}"),
            format!("The {} {role} has been {verb}", noun.to_lowercase()),
        ];
        let sql = format!("BEGIN; {command} ROLE {}{options};{grants} COMMIT", name(role));
        Ok(match old {
            None => Finding::Step(Step::new(role, "Present", comments, sql)),
            Some(_) if changes.is_empty() => Finding::Right(format!("{noun} {role} is already present")),
            Some(_) => Finding::Step(Step {
                foreseen: map! { role => changes.clone() },
                ..Step::new(role, changes, comments, sql)
            }),
        })
    }

    /// Those that differ, and the options that set them.
    fn rights(&self, old: Option<&Row>, is_user: bool) -> (Map, String) {
        let rights = [
            ("createdb", "CREATEDB", self.createdb),
            ("inherit", "INHERIT", self.inherit),
            ("login", "LOGIN", self.login.or(old.is_none().then_some(is_user))),
            ("createroles", "CREATEROLE", self.createroles),
            ("replication", "REPLICATION", self.replication),
            ("superuser", "SUPERUSER", self.superuser),
        ];
        let (mut changes, mut options) = (Map::new(), String::new());
        for (key, keyword, wanted) in rights {
            if let Some(wanted) = wanted.filter(|wanted| old.is_none_or(|old| old.flag(key) != *wanted)) {
                changes.insert(key.into(), wanted.into());
                options += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
            }
        }
        (changes, options)
    }

    fn has_password(&self, psql: &Psql, place: &Place, password: &str) -> Result<bool> {
        let is_kept = |row: Row| password::is_kept(&self.name, password, row.text("rolpassword"), self.encrypted);
        Ok(self.refresh_password != Some(true) && psql.named(place, HASHES, &self.name)?.is_some_and(is_kept))
    }
}
