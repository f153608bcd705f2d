//! `postgres_database`.

use sylvite_common::function::{Result, Unsupported};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Psql, clause, literal, name};
use super::role::{Named, removal};
use crate::databases::step::{Finding, Step, declare};

declare! {
    super::client::Reach => Psql; Refused;
    /// A database exists. Its owner and tablespace can be changed later, and its encoding and locale cannot.
    Present(Database), "postgres_database.present", |database, psql, place| database.find(psql, place);
    /// A database does not exist. Its sessions are ended.
    Absent(Named), "postgres_database.absent", |database, psql, place| absent(&database.name, psql, place);
}

pub const DATABASES: &str = r#"SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner",
    pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
    datacl AS "Access privileges", (SELECT spcname FROM pg_tablespace WHERE oid = dattablespace) AS "Tablespace"
    FROM pg_database"#;

#[derive(FromArgs)]
pub struct Database {
    pub name: String,
    tablespace: Option<String>,
    encoding: Option<String>,
    lc_collate: Option<String>,
    lc_ctype: Option<String>,
    owner: Option<String>,
    _owner_recurse: Unsupported,
    template: Option<String>,
}

impl Database {
    pub fn find(&self, psql: &Psql, place: &Place) -> Result<Finding> {
        let (title, database) = (&self.name, name(&self.name));
        let Some(old) = psql.named(place, DATABASES, title)? else {
            let names = [("TABLESPACE", &self.tablespace), ("OWNER", &self.owner), ("TEMPLATE", &self.template)];
            let texts = [("ENCODING", &self.encoding), ("LC_COLLATE", &self.lc_collate), ("LC_CTYPE", &self.lc_ctype)];
            let options = [names.map(|it| clause(it.0, it.1, name)), texts.map(|it| clause(it.0, it.1, literal))];
            let comments =
                [format!("Database {title} is set to be created"), format!("The database {title} has been created")];
            let sql = format!("CREATE DATABASE {database}{}", options.concat().concat());
            return Ok(Finding::Step(Step::new(title, "Present", comments, sql)));
        };
        // `UTF-8` and `utf8` are one encoding, in a locale's name too.
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
        let fixed = [("Encoding", &self.encoding), ("Collate", &self.lc_collate), ("Ctype", &self.lc_ctype)];
        if fixed.iter().any(|(column, wanted)| wanted.as_deref().is_some_and(|it| plain(it) != plain(old.text(column))))
        {
            return Ok(Finding::Wrong(format!(
                "Database {title} has wrong parameters which couldn't be changed on fly."
            )));
        }
        let alter = |(column, keyword, wanted): (_, _, &Option<String>)| {
            let wanted = wanted.as_deref().filter(|it| *it != old.text(column))?;
            Some(format!("ALTER DATABASE {database} {keyword} {};", name(wanted)))
        };
        let parts = [("Owner", "OWNER TO", &self.owner), ("Tablespace", "SET TABLESPACE", &self.tablespace)];
        let comments = [
            format!("Database {title} exists, but parameters need to be changed"),
            format!("Parameters for database {title} have been changed"),
        ];
        Ok(match parts.into_iter().filter_map(alter).collect::<String>() {
            sql if sql.is_empty() => Finding::Right(format!("Database {title} is already present")),
            sql => Finding::Step(Step::new(title, "Parameters changed", comments, sql)),
        })
    }
}

pub fn absent(title: &str, psql: &Psql, place: &Place) -> Result<Finding> {
    let others = format!("datname = {} AND pid <> pg_backend_pid()", literal(title));
    let sql =
        format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}; DROP DATABASE {}", name(title));
    Ok(removal(psql.named(place, DATABASES, title)?.is_some(), "Database", title, sql))
}
