//! `psql`, and quoting for it.

use std::path::Path;
use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use crate::data::option;
use crate::databases::step::{Server, whole_text};
use crate::host::Tool;

/// How a function reaches the server. Each default is that of the option `postgres.NAME`.
#[derive(FromArgs)]
pub struct Psql {
    /// The role to log in as.
    pub user: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    /// The database to connect to: by default, `postgres`.
    pub maintenance_db: Option<String>,
    pub password: Option<String>,
    /// The system's user to run `psql` as: for a local server, by default `postgres`.
    pub runas: Option<String>,
}

/// The same, as a state says it.
#[derive(FromArgs)]
pub struct Reach {
    /// The system's user to run `psql` as: for a local server, by default `postgres`.
    user: Option<String>,
    /// The database to connect to: by default, `postgres`.
    maintenance_db: Option<String>,
    db_user: Option<String>,
    db_password: Option<String>,
    db_host: Option<String>,
    db_port: Option<String>,
}

/// Its fields as `psql` prints them, by the names of their columns.
pub struct Row(pub Map);

impl From<Reach> for Psql {
    fn from(Reach { user, maintenance_db, db_user, db_password, db_host, db_port }: Reach) -> Self {
        Self { user: db_user, host: db_host, port: db_port, maintenance_db, password: db_password, runas: user }
    }
}

impl Psql {
    pub fn rows(&self, place: &Place, query: &str) -> Result<Vec<Row>> {
        let query = query.trim().trim_end_matches(';');
        let copy = literal(&format!("COPY ({query}\n) TO STDOUT WITH CSV HEADER"));
        // As a value, the query goes to the server whole: `psql` would run a `\!` in it with a shell.
        let text = self.execute(place, &format!("SELECT {copy} \\gexec"))?;
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let names: Vec<Value> = reader.headers().into_iter().flatten().map(Value::from).collect();
        let row = |fields: csv::StringRecord| Row(names.iter().cloned().zip(fields.iter().map(Value::from)).collect());
        let rows = reader.records().map(|fields| fields.map(row)).collect::<Result<_, _>>();
        Ok(rows.map_err(|why| format!("Cannot read what psql printed: {why}"))?)
    }

    /// The row of a query that has this in its column `name`.
    pub fn named(&self, place: &Place, query: &str, name: &str) -> Result<Option<Row>> {
        // The server cuts a long name short, and so does the cast.
        Ok(self.rows(place, &format!("SELECT * FROM ({query}) t WHERE name = {}::name", literal(name)))?.pop())
    }
}

impl Server for Psql {
    fn execute(&self, place: &Place, sql: &str) -> Result<String> {
        let setting = |given: &Option<String>, name: &str| {
            option(place, &format!("postgres.{name}"))
                .map(|configured| given.clone().filter(|it| !it.is_empty()).or(configured))
        };
        let host = setting(&self.host, "host")?;
        let runas = self.runas.as_deref().or(host.as_ref().is_none_or(|it| it.starts_with('/')).then_some("postgres"));
        let database = setting(&self.maintenance_db, "maintenance_db")?.unwrap_or("postgres".into());
        let variables = [
            ("PGHOST", host),
            ("PGPORT", setting(&self.port, "port")?),
            ("PGUSER", setting(&self.user, "user")?),
            ("PGPASSWORD", setting(&self.password, "pass")?),
            ("PGDATABASE", Some(database)),
            ("PGCLIENTENCODING", Some("UTF8".into())),
            ("PGDATESTYLE", Some("ISO, MDY".into())),
            ("PGCONNECT_TIMEOUT", Some("30".into())),
        ];
        let own =
            option(place, "postgres.bins_dir")?.map(|it| format!("{it}/psql")).filter(|it| Path::new(it).exists());
        // A terse error does not quote its statement, which may hold a password.
        let psql = Tool::new(own.unwrap_or("psql".into())).args(["-qwX", "-vON_ERROR_STOP=1", "-vVERBOSITY=terse"]);
        let psql = variables
            .into_iter()
            .fold(psql, |psql, (name, value)| value.into_iter().fold(psql, |it, value| it.env(name, value)));
        let limit =
            option(place, "postgres.timeout")?.and_then(|it| Duration::try_from_secs_f64(it.parse().ok()?).ok());
        psql.user(runas).timeout(limit).stdin(whole_text(sql)?).run(place)
    }
}

impl Row {
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn flag(&self, column: &str) -> bool {
        self.text(column) == "t"
    }
}

pub fn name(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// This form means the same under any `standard_conforming_strings`.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// The keyword and the quoted value, if there is a value.
pub fn clause(keyword: &str, value: &Option<String>, quote: fn(&str) -> String) -> String {
    value.as_deref().map(|value| format!(" {keyword} {}", quote(value))).unwrap_or_default()
}
