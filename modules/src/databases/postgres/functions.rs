//! `postgres.*`.

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::client::{Psql, Row};
use super::database::{self, DATABASES, Database};
use super::role::{Named, ROLES, groups_of};
use crate::databases::step::take;

pub const FUNCTIONS: &[Function] =
    functions![version, psql_query, db_list, db_exists, db_create, db_remove, user_list, user_exists, user_remove];

/// Returns the server's version.
#[function("postgres.version", example = "salt '*' postgres.version", read_only)]
fn version(
    place: &Place,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<Option<String>> {
    Ok(psql.rows(place, "SELECT current_setting('server_version') AS it")?.first().map(|row| row.text("it").into()))
}

/// Returns the rows of a query, each as a map of texts.
#[function("postgres.psql_query", example = "salt '*' postgres.psql_query 'SELECT now()'")]
fn psql_query(
    place: &Place,
    query: String,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<Vec<Map>> {
    Ok(psql.rows(place, &query)?.into_iter().map(|row| row.0).collect())
}

/// Returns each database with its owner, encoding, locale and tablespace.
#[function("postgres.db_list", example = "salt '*' postgres.db_list", read_only)]
fn db_list(place: &Place, #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql) -> Result<Map> {
    let entry = |Row(mut row)| Some((row.shift_remove("name")?, row.into()));
    Ok(psql.rows(place, DATABASES)?.into_iter().filter_map(entry).collect())
}

/// Returns whether there is such a database.
#[function("postgres.db_exists", example = "salt '*' postgres.db_exists app", read_only)]
fn db_exists(
    place: &Place,
    name: String,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<bool> {
    Ok(psql.named(place, DATABASES, &name)?.is_some())
}

/// Makes a database. Returns False if there is one already.
#[function("postgres.db_create", example = "salt '*' postgres.db_create app owner=ann")]
fn db_create(
    place: &Place,
    #[flatten(name)] database: Database,
    #[flatten(user, host, port, maintenance_db, password)] psql: Psql,
) -> Result<bool> {
    Ok(psql.named(place, DATABASES, &database.name)?.is_none() && take(&psql, place, database.find(&psql, place)?)?)
}

/// Ends a database's sessions and removes it. Returns False if there is none.
#[function("postgres.db_remove", example = "salt '*' postgres.db_remove app")]
fn db_remove(
    place: &Place,
    name: String,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<bool> {
    take(&psql, place, database::absent(&name, &psql, place)?)
}

/// Returns each role with its rights and groups.
#[function("postgres.user_list", example = "salt '*' postgres.user_list", read_only)]
fn user_list(place: &Place, #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql) -> Result<Map> {
    let described = |role: &Row| {
        map! {
            "superuser" => role.flag("superuser"),
            "inherits privileges" => role.flag("inherit"),
            "can create roles" => role.flag("createroles"),
            "can create databases" => role.flag("createdb"),
            "can update system catalogs" => Value::Null,
            "can login" => role.flag("login"),
            "replication" => role.flag("replication"),
            "connections" => role.text("connections").parse::<u32>().ok(),
            "expiry time" => Some(role.text("expiry")).filter(|it| it.starts_with(char::is_numeric)),
            "defaults variables" => role.text("settings"),
            "groups" => groups_of(role),
        }
    };
    Ok(psql.rows(place, ROLES)?.iter().map(|role| (role.text("name").into(), described(role).into())).collect())
}

/// Returns whether there is such a role.
#[function("postgres.user_exists", example = "salt '*' postgres.user_exists ann", read_only)]
fn user_exists(
    place: &Place,
    name: String,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<bool> {
    Ok(psql.named(place, ROLES, &name)?.is_some())
}

/// Removes a role. Returns False if there is none.
#[function("postgres.user_remove", example = "salt '*' postgres.user_remove ann")]
fn user_remove(
    place: &Place,
    username: String,
    #[flatten(user, host, port, maintenance_db, password, runas)] psql: Psql,
) -> Result<bool> {
    take(&psql, place, Named { name: username }.find(&psql, place, "User")?)
}
