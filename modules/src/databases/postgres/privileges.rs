//! `postgres_privileges`.

use sylvite_common::function::{Error, Result};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Psql, literal, name};
use crate::databases::step::{Finding, Step, declare};

declare! {
    super::client::Reach => Psql; Refused;
    /// A role has privileges on something, or is a member of a group.
    Present(Grant), "postgres_privileges.present", |grant, psql, place| grant.find(psql, place, true);
    /// A role has none of these privileges on something, or is no member of a group.
    Absent(Grant), "postgres_privileges.absent", |grant, psql, place| grant.find(psql, place, false);
}

/// Each type of object, the privileges that it has, and the query for the SQL name, owner, list and list's kind of each.
const TYPES: [(&str, &str, &str); 7] = [
    (
        "database",
        "CREATE CONNECT TEMPORARY",
        "quote_ident(datname), datdba, datacl, 'd' FROM pg_database WHERE datname = $name",
    ),
    ("schema", "CREATE USAGE", "quote_ident(nspname), nspowner, nspacl, 'n' FROM pg_namespace WHERE nspname = $name"),
    ("tablespace", "CREATE", "quote_ident(spcname), spcowner, spcacl, 't' FROM pg_tablespace WHERE spcname = $name"),
    ("language", "USAGE", "quote_ident(lanname), lanowner, lanacl, 'l' FROM pg_language WHERE lanname = $name"),
    (
        "table",
        "INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER",
        "oid::regclass::text, relowner, relacl, 'r' FROM pg_class WHERE relkind IN ('r', 'v', 'm', 'f', 'p') AND $relation",
    ),
    (
        "sequence",
        "SELECT UPDATE USAGE",
        "oid::regclass::text, relowner, relacl, 's' FROM pg_class WHERE relkind = 'S' AND $relation",
    ),
    (
        "function",
        "EXECUTE",
        "oid::regprocedure::text, proowner, proacl, 'f' FROM pg_proc WHERE pronamespace = $schema
         AND $name IN (proname::text, proname || '(' || oidvectortypes(proargtypes) || ')')",
    ),
];

#[derive(FromArgs)]
struct Grant {
    /// The role, or `public`.
    name: String,
    /// For tables and sequences, `ALL` is each one in the schema.
    object_name: String,
    /// `database`, `schema`, `table`, `sequence`, `function`, `language`, `tablespace` or `group`.
    object_type: String,
    /// Such as `[SELECT, INSERT]` or `[ALL]`.
    privileges: Option<Vec<String>>,
    /// The role may pass them on. To take them away, only that right is taken.
    #[default(false)]
    grant_option: bool,
    /// The schema of a table, a sequence or a function.
    #[default("public")]
    prepend: String,
}

impl Grant {
    fn find(&self, psql: &Psql, place: &Place, is_wanted: bool) -> Result<Finding> {
        let (role, is_group) = (&self.name, self.object_type.eq_ignore_ascii_case("group"));
        let sql =
            if is_group { self.membership(psql, place, is_wanted)? } else { self.rights(psql, place, is_wanted)? };
        let listed =
            if is_group { self.object_name.clone() } else { self.privileges.clone().unwrap_or_default().join(",") };
        let [word, verb, right] = match is_wanted {
            true => ["Present", "granted to", "already set"],
            false => ["Absent", "revoked from", "not set so cannot be revoked"],
        };
        let comments =
            ["are set to be", "have been"].map(|it| format!("The privilege(s): {listed} {it} {verb} {role}"));
        Ok(match sql.is_empty() {
            true => Finding::Right(format!("The requested privilege(s) are {right}")),
            false => Finding::Step(Step::new(role, word, comments, format!("BEGIN; {sql} COMMIT"))),
        })
    }

    fn membership(&self, psql: &Psql, place: &Place, is_wanted: bool) -> Result<String> {
        if self.privileges.is_some() {
            return Err(Error::Invocation("The privileges option should not be set for object_type group".into()));
        }
        let (group, role) = (literal(&self.object_name), literal(&self.name));
        let query = format!(
            "SELECT admin_option FROM pg_auth_members WHERE pg_get_userbyid(roleid) = {group} AND pg_get_userbyid(member) = {role}"
        );
        let is_held = psql.rows(place, &query)?.iter().any(|it| it.flag("admin_option") || !self.grant_option);
        Ok(if is_held == is_wanted {
            String::new()
        } else {
            self.statement(&name(&self.object_name), "ADMIN", is_wanted)
        })
    }

    /// A statement for each object that is not as wanted.
    fn rights(&self, psql: &Psql, place: &Place, is_wanted: bool) -> Result<String> {
        let unknown = || Error::Invocation(format!("Invalid object_type: {} provided", self.object_type));
        let (kind, all, objects) =
            TYPES.iter().find(|it| it.0.eq_ignore_ascii_case(&self.object_type)).ok_or_else(unknown)?;
        let (named, is_all) =
            (self.named(kind, all)?, self.object_name.eq_ignore_ascii_case("all") && objects.contains("$relation"));
        let relation = if is_all { "relnamespace = $schema" } else { "relnamespace = $schema AND relname = $name" };
        let objects = objects
            .replace("$relation", relation)
            .replace("$schema", "(SELECT oid FROM pg_namespace WHERE nspname = p.schema)");
        let query = format!(
            "SELECT o.object, (SELECT string_agg(privilege_type, ' ') FROM aclexplode(coalesce(o.acl, acldefault(o.kind::\"char\", o.owner)))
                WHERE CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END = p.role
                AND (is_grantable OR grantee = o.owner OR NOT {})) AS held
             FROM (VALUES ({}, {}, {})) p (role, schema, name), LATERAL (SELECT {}) o (object, owner, acl, kind)",
            self.grant_option,
            literal(&self.name),
            literal(&self.prepend),
            literal(&self.object_name),
            objects.replace("$name", "p.name"),
        );
        let mut found = psql.rows(place, &query)?;
        if found.is_empty() && is_wanted && !is_all {
            return Err(format!("There is no {kind} {}", self.object_name).into());
        }
        let checked: Vec<&str> = if named.iter().any(|it| it == "ALL") {
            all.split(' ').collect()
        } else {
            named.iter().map(String::as_str).collect()
        };
        found.retain(|it| {
            checked.iter().any(|right| it.text("held").split(' ').any(|held| held == *right) != is_wanted)
        });
        let statement =
            |object: &str| self.statement(&format!("{} ON {kind} {object}", named.join(", ")), "GRANT", is_wanted);
        Ok(found.iter().map(|it| statement(it.text("object"))).collect())
    }

    fn named(&self, kind: &str, all: &str) -> Result<Vec<String>> {
        let written = self.privileges.iter().flatten().flat_map(|it| it.split(','));
        let named: Vec<_> = written.map(|it| it.trim().to_uppercase()).collect();
        if named.is_empty() || named.iter().any(|it| it != "ALL" && !all.split(' ').any(|known| known == it)) {
            return Err(Error::Invocation(format!(
                "Invalid privilege(s): {} provided for object {kind}",
                named.join(",")
            )));
        }
        Ok(named)
    }

    fn statement(&self, what: &str, option: &str, is_wanted: bool) -> String {
        let role = name(&self.name);
        match (is_wanted, self.grant_option) {
            (true, false) => format!("GRANT {what} TO {role};"),
            (true, true) => format!("GRANT {what} TO {role} WITH {option} OPTION;"),
            (false, false) => format!("REVOKE {what} FROM {role};"),
            (false, true) => format!("REVOKE {option} OPTION FOR {what} FROM {role};"),
        }
    }
}
