//! `mysql.*`.

use std::time::Instant;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::client::Mysql;
use super::database::{self, Database};
use super::{grants, user};
use crate::databases::step::take;

pub const FUNCTIONS: &[Function] = functions![
    version,
    query,
    db_list,
    db_exists,
    db_create,
    db_remove,
    user_list,
    user_exists,
    user_remove,
    user_grants
];

/// Returns the server's version.
#[function("mysql.version", example = "salt '*' mysql.version", read_only)]
fn version(place: &Place, #[flatten] mysql: Mysql) -> Result<String> {
    mysql.version(place)
}

/// Runs one statement. Returns its rows as texts, or how many it affected.
#[function("mysql.query", example = "salt '*' mysql.query shop 'SELECT count(*) FROM orders'")]
fn query(place: &Place, database: String, query: String, #[flatten] mut mysql: Mysql) -> Result<Map> {
    mysql.connection_db = Some(database);
    let (query, started) = (query.trim().trim_end_matches(';'), Instant::now());
    let is_reading = ["SELECT", "SHOW", "DESC"].iter().any(|it| query.to_uppercase().starts_with(it));
    let mut table = mysql.table(place, &format!("{query}\n;{}", if is_reading { "" } else { "SELECT ROW_COUNT()" }))?;
    let took = started.elapsed().as_secs_f64();
    let mut answer =
        map! { "query time" => map! { "human" => format!("{:.1}ms", took * 1e3), "raw" => format!("{took:.5}") } };
    if is_reading {
        let rows = table.split_off(table.len().min(1));
        answer.extend(map! { "rows returned" => rows.len(), "columns" => table.concat(), "results" => rows });
    } else {
        answer.insert("rows affected".into(), table.pop().and_then(|row| row.concat().parse::<i64>().ok()).into());
    }
    Ok(answer)
}

/// Lists the databases.
#[function("mysql.db_list", example = "salt '*' mysql.db_list", read_only)]
fn db_list(place: &Place, #[flatten] mysql: Mysql) -> Result<Vec<String>> {
    Ok(mysql.rows(place, "SHOW DATABASES")?.concat())
}

/// Returns whether there is such a database.
#[function("mysql.db_exists", example = "salt '*' mysql.db_exists shop", read_only)]
fn db_exists(place: &Place, name: String, #[flatten] mysql: Mysql) -> Result<bool> {
    Ok(database::look(&name, &mysql, place)?.is_some())
}

/// Makes a database. Returns False if there is one already.
#[function("mysql.db_create", example = "salt '*' mysql.db_create shop utf8mb4")]
fn db_create(
    place: &Place,
    #[flatten(name, character_set, collate)] wanted: Database,
    #[flatten] mysql: Mysql,
) -> Result<bool> {
    Ok(database::look(&wanted.name, &mysql, place)?.is_none() && take(&mysql, place, wanted.find(&mysql, place)?)?)
}

/// Removes a database. Returns False if there is none.
#[function("mysql.db_remove", example = "salt '*' mysql.db_remove shop")]
fn db_remove(place: &Place, name: String, #[flatten] mysql: Mysql) -> Result<bool> {
    take(&mysql, place, database::absent(&name, &mysql, place)?)
}

/// Lists the accounts, each with its `User` and `Host`.
#[function("mysql.user_list", example = "salt '*' mysql.user_list", read_only)]
fn user_list(place: &Place, #[flatten] mysql: Mysql) -> Result<Vec<Map>> {
    let account = |row: Vec<String>| {
        ["User", "Host"].map(Value::from).into_iter().zip(row.into_iter().map(Value::from)).collect()
    };
    Ok(mysql.rows(place, "SELECT User, Host FROM mysql.user")?.into_iter().map(account).collect())
}

/// Returns whether there is such an account, with that password if one is given.
#[function("mysql.user_exists", example = "salt '*' mysql.user_exists ann localhost", read_only)]
fn user_exists(
    place: &Place,
    user: String,
    #[default("localhost")] host: String,
    password: Option<String>,
    password_hash: Option<String>,
    #[flatten] mysql: Mysql,
) -> Result<bool> {
    let hash = password.as_deref().map(user::native_hash).or(password_hash);
    Ok(user::look(&user, &host, &mysql, place)?.is_some_and(|kept| hash.is_none_or(|it| it == kept.hash(None))))
}

/// Removes an account. Returns False if there is none.
#[function("mysql.user_remove", example = "salt '*' mysql.user_remove ann localhost")]
fn user_remove(
    place: &Place,
    user: String,
    #[default("localhost")] host: String,
    #[flatten] mysql: Mysql,
) -> Result<bool> {
    take(&mysql, place, user::absent(&user, &host, &mysql, place)?)
}

/// Lists an account's grants, or returns False if there is no such account.
#[function("mysql.user_grants", example = "salt '*' mysql.user_grants ann localhost", read_only)]
fn user_grants(
    place: &Place,
    user: String,
    #[default("localhost")] host: String,
    #[flatten] mysql: Mysql,
) -> Result<Value> {
    Ok(grants::shown(&user, &host, &mysql, place)?.map_or(false.into(), Value::from))
}
