//! `mysql_grants`.

use std::collections::BTreeSet;

use sylvite_common::Value;
use sylvite_common::function::{Error, Result};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Mysql, account, literal, name};
use crate::databases::step::{Finding, Step, declare};

declare! {
    Mysql => Mysql; Warned;
    /// An account has privileges on a database or a table.
    Present(Grant), "mysql_grants.present", |grant, mysql, place| grant.present(mysql, place);
    /// An account has none of these privileges on a database or a table.
    Absent(Grant), "mysql_grants.absent", |grant, mysql, place| grant.absent(mysql, place);
}

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";

/// MySQL 8 spells `ALL` on `*.*` out, as at least this many.
const SPELT_OUT: usize = 30;

/// Each in upper case, and with at most one column, as in ``SELECT (`id`)``.
type Privileges = BTreeSet<String>;

#[derive(FromArgs)]
struct Grant {
    name: String,
    /// With commas between them, as in `select, update (price)`.
    grant: String,
    /// As in `shop.*`.
    database: String,
    user: String,
    #[default("localhost")]
    host: String,
    #[default(false)]
    grant_option: bool,
    /// With False, `database` may have backticks, and `_` in it is a wildcard.
    #[default(true)]
    escape: bool,
    /// Where a privilege is missing, take away all others there first.
    #[default(false)]
    revoke_first: bool,
    /// A list of `SSL: True`, `X509: True`, `SUBJECT: TEXT`, `ISSUER: TEXT` and `CIPHER: TEXT`, set with the grant.
    ssl_option: Option<Value>,
}

/// The lines of `SHOW GRANTS` without any password's hash, or `None` if there is no such account.
pub fn shown(user: &str, host: &str, mysql: &Mysql, place: &Place) -> Result<Option<Vec<String>>> {
    let without_hash = |line: String| match line.split_once(" IDENTIFIED ") {
        Some((start, rest)) if rest.contains("WITH GRANT OPTION") => format!("{start} WITH GRANT OPTION"),
        Some((start, _)) => start.into(),
        None => line,
    };
    match mysql.rows(place, &format!("SHOW GRANTS FOR {}", account(user, host))) {
        Err(why) if why.to_string().starts_with("MySQL Error 1141:") => Ok(None),
        rows => Ok(Some(rows?.into_iter().flatten().map(without_hash).collect())),
    }
}

impl Grant {
    fn present(&self, mysql: &Mysql, place: &Place) -> Result<Finding> {
        let (wanted, object, requires) = (self.wanted()?, self.object()?, self.requirements()?);
        let (account, title) = (account(&self.user, &self.host), self.title("to"));
        // MariaDB would make the account, with no password.
        let held = self.held(mysql, place)?.ok_or_else(|| format!("There is no user {}@{}", self.user, self.host))?;
        if wanted.iter().all(|it| covers(&held, it)) {
            return Ok(Finding::Right(format!("{title} is already present")));
        }
        let mut sql = if self.revoke_first { revoke(&held, &object, &account) } else { String::new() };
        let (option, listed) = (
            if self.grant_option { " WITH GRANT OPTION" } else { "" },
            wanted.iter().filter(|it| *it != GRANT_OPTION || !self.grant_option),
        );
        sql += &format!("GRANT {} ON {object} TO {account}{option};", listed.cloned().collect::<Vec<_>>().join(", "));
        sql.extend(requires.map(|it| format!("ALTER USER {account} REQUIRE {it}")));
        let comments = [format!("MySQL grant {} is set to be created", self.name), format!("{title} has been added")];
        Ok(Finding::Step(Step::new(&self.name, "Present", comments, sql)))
    }

    fn absent(&self, mysql: &Mysql, place: &Place) -> Result<Finding> {
        let (mut unwanted, held) = (self.wanted()?, self.held(mysql, place)?.unwrap_or_default());
        let has_any = held.iter().any(|it| !["USAGE", GRANT_OPTION].contains(&it.as_str()));
        unwanted.retain(|it| it != "USAGE" && (covers(&held, it) || (it == ALL && has_any)));
        let comments = [
            format!("MySQL grant {} is set to be revoked", self.name),
            format!("{} has been revoked", self.title("for")),
        ];
        let sql = revoke(&unwanted, &self.object()?, &account(&self.user, &self.host));
        Ok(match unwanted.is_empty() {
            true => Finding::Right(format!("{} is not present, so it cannot be revoked", self.title("to"))),
            false => Finding::Step(Step::new(&self.name, "Absent", comments, sql)),
        })
    }

    fn title(&self, link: &str) -> String {
        format!("Grant {} on {} {link} {}@{}", self.grant, self.database, self.user, self.host)
    }

    fn wanted(&self) -> Result<Privileges> {
        let is_plain = self.grant.chars().all(|c| c.is_alphanumeric() || " _,()`".contains(c));
        let mut wanted = privileges(&self.grant);
        if !is_plain
            || wanted.is_empty()
            || wanted.iter().any(|it| it.split(' ').any(|word| ["ON", "TO"].contains(&word)))
        {
            return Err(Error::Invocation(format!(
                "Argument 'grant' must be a list of privileges, not '{}'",
                self.grant
            )));
        }
        wanted.extend(self.grant_option.then(|| GRANT_OPTION.into()));
        Ok(wanted)
    }

    /// As `SHOW GRANTS` spells it.
    fn object(&self) -> Result<String> {
        let parts =
            self.database.rsplit_once('.').filter(|(database, table)| !database.is_empty() && !table.is_empty());
        let (database, table) =
            parts.ok_or_else(|| Error::Invocation("Argument 'database' must be DATABASE.TABLE, as shop.*".into()))?;
        let database = if self.escape && table == "*" { database.replace('_', "\\_") } else { database.into() };
        let quoted = |part: &str| {
            if part == "*" { part.into() } else { name(if self.escape { part } else { part.trim_matches('`') }) }
        };
        Ok(format!("{}.{}", quoted(&database), quoted(table)))
    }

    fn held(&self, mysql: &Mysql, place: &Place) -> Result<Option<Privileges>> {
        let middle = format!(" ON {} TO ", self.object()?);
        let of_line = |line: &String| {
            let (listed, rest) = line.strip_prefix("GRANT ")?.split_once(&middle)?;
            Some(privileges(listed).into_iter().chain(rest.contains(" WITH GRANT OPTION").then(|| GRANT_OPTION.into())))
        };
        Ok(shown(&self.user, &self.host, mysql, place)?
            .map(|lines| lines.iter().filter_map(of_line).flatten().collect()))
    }

    fn requirements(&self) -> Result<Option<String>> {
        let Some(given) = self.ssl_option.as_ref().filter(|it| it.is_truthy()) else { return Ok(None) };
        let options = given.as_list().and_then(|it| it.iter().map(Value::as_map).collect::<Option<Vec<_>>>());
        let options = options
            .ok_or_else(|| Error::Invocation("Argument 'ssl_option' must be a list of maps, as [SSL: True]".into()))?;
        let clause = |(key, value): (&Value, &Value)| match key.py_str().to_uppercase().trim() {
            key @ ("SSL" | "X509") => Ok(key.to_owned()),
            key @ ("CIPHER" | "ISSUER" | "SUBJECT") => Ok(format!("{key} {}", literal(&value.py_str()))),
            key => Err(Error::Invocation(format!("Invalid SSL option : '{key}'"))),
        };
        let clauses =
            options.into_iter().flatten().filter(|it| it.1.is_truthy()).map(clause).collect::<Result<Vec<_>>>()?;
        Ok(Some(clauses.join(" AND ")).filter(|it| !it.is_empty()))
    }
}

fn privileges(listed: &str) -> Privileges {
    let (mut found, mut within) = (Privileges::new(), None);
    for part in listed.split(',').map(str::trim).filter(|it| !it.is_empty()) {
        let (privilege, column) =
            part.split_once('(').map_or((within.unwrap_or(part), within.map(|_| part)), |it| (it.0, Some(it.1)));
        within = Some(privilege).filter(|_| column.is_some_and(|it| !it.ends_with(')')));
        let privilege = privilege.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase().replace('`', "");
        found.insert(match column.map(|it| it.trim_matches([' ', '`', ')']).to_lowercase()) {
            Some(column) => format!("{privilege} ({})", name(&column)),
            None if privilege == "ALL" => ALL.into(),
            None => privilege,
        });
    }
    found
}

fn covers(held: &Privileges, privilege: &str) -> bool {
    // MariaDB shows these two under new names.
    let renamed = [("REPLICATION CLIENT", "BINLOG MONITOR"), ("REPLICATION REPLICA", "REPLICATION SLAVE")];
    held.contains(privilege)
        || privilege == "USAGE"
        || renamed.iter().any(|(old, new)| privilege == *old && held.contains(*new))
        || (privilege != GRANT_OPTION && (held.contains(ALL) || (privilege == ALL && held.len() >= SPELT_OUT)))
}

/// One at a time, since `ALL` takes no other beside it.
fn revoke(privileges: &Privileges, object: &str, account: &str) -> String {
    privileges.iter().filter(|it| *it != "USAGE").map(|it| format!("REVOKE {it} ON {object} FROM {account};")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_is_read_by_privilege_and_column() {
        let found: Vec<_> = super::privileges("all,  lock   tables, select (A, `b`), update(c)").into_iter().collect();
        assert_eq!(found, ["ALL PRIVILEGES", "LOCK TABLES", "SELECT (`a`)", "SELECT (`b`)", "UPDATE (`c`)"]);
    }
}
