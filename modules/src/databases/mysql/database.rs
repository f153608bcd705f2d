//! `mysql_database`.

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Mysql, literal, name};
use crate::databases::step::{Finding, Step, declare};

declare! {
    Mysql => Mysql; Warned;
    /// A database exists, with this character set and collation.
    Present(Database), "mysql_database.present", |database, mysql, place| database.find(mysql, place);
    /// A database does not exist.
    Absent(Named), "mysql_database.absent", |database, mysql, place| absent(&database.name, mysql, place);
}

#[derive(FromArgs)]
pub struct Database {
    pub name: String,
    pub character_set: Option<String>,
    pub collate: Option<String>,
}

#[derive(FromArgs)]
struct Named {
    name: String,
}

/// Its character set and its collation.
pub fn look(database: &str, mysql: &Mysql, place: &Place) -> Result<Option<Vec<String>>> {
    let columns = "default_character_set_name, default_collation_name";
    let query = format!("SELECT {columns} FROM information_schema.schemata WHERE schema_name = {}", literal(database));
    Ok(mysql.rows(place, &query)?.pop())
}

impl Database {
    pub fn find(&self, mysql: &Mysql, place: &Place) -> Result<Finding> {
        let parts = [("character_set", "CHARACTER SET", &self.character_set), ("collate", "COLLATE", &self.collate)];
        let options =
            parts.iter().filter_map(|(_, keyword, wanted)| Some(format!(" {keyword} {}", literal(wanted.as_ref()?))));
        let (title, sql) = (&self.name, format!("DATABASE {}{}", name(&self.name), options.collect::<String>()));
        let Some(old) = look(title, mysql, place)? else {
            let comments = [
                format!("Database {title} is not present and needs to be created"),
                format!("The database {title} has been created"),
            ];
            return Ok(Finding::Step(Step::new(title, "Present", comments, format!("CREATE {sql}"))));
        };
        // Newer servers say `utf8mb3` for what they are given as `utf8`.
        let plain = |text: &str| text.to_lowercase().replace("utf8mb3", "utf8");
        let (mut changes, mut lines) = (Map::new(), Vec::new());
        for ((key, _, wanted), old) in parts.iter().zip(&old) {
            if let Some(wanted) = wanted.as_ref().filter(|it| plain(it) != plain(old)) {
                changes.insert((*key).into(), map! { "before" => old, "now" => wanted }.into());
                lines.push(format!("Database {} {wanted} != {old} needs to be updated", key.replace('_', " ")));
            }
        }
        let (would, done, foreseen) = (lines.join("\n"), lines.join("\n"), Map::new());
        Ok(match changes.is_empty() {
            true => Finding::Right(format!("Database {title} is already present")),
            false => Finding::Step(Step { would, done, foreseen, changes, sql: format!("ALTER {sql}") }),
        })
    }
}

pub fn absent(title: &str, mysql: &Mysql, place: &Place) -> Result<Finding> {
    if ["mysql", "information_schema"].contains(&title) {
        return Err(Error::Invocation(format!("The database {title} is the server's own, and is never removed")));
    }
    let comments =
        ["is present and needs to be removed", "has been removed"].map(|it| format!("Database {title} {it}"));
    Ok(match look(title, mysql, place)? {
        Some(_) => Finding::Step(Step::new(title, "Absent", comments, format!("DROP DATABASE {}", name(title)))),
        None => Finding::Right(format!("Database {title} is not present, so it cannot be removed")),
    })
}
