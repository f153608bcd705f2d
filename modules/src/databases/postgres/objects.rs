//! `postgres_schema`, `postgres_extension` and `postgres_tablespace`.

use sylvite_common::function::{Result, Unsupported};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Psql, clause, literal, name};
use super::role::{Named, removal};
use crate::databases::step::{Finding, Step, declare};

declare! {
    super::client::Reach => Psql; Refused;
    /// A database has a schema. `owner` is for one that has to be made.
    SchemaPresent(Schema), "postgres_schema.present", Schema::present;
    /// A database lacks a schema. One that holds anything is an error.
    SchemaAbsent(SchemaName), "postgres_schema.absent", SchemaName::absent;
    /// The database `maintenance_db` has an extension.
    ExtensionPresent(Extension), "postgres_extension.present", |it, psql, place| it.find(psql, place);
    /// The database `maintenance_db` lacks an extension.
    ExtensionAbsent(Unwanted), "postgres_extension.absent", |it, psql, place| it.find(psql, place);
    /// A tablespace exists in a folder.
    TablespacePresent(Tablespace), "postgres_tablespace.present", |it, psql, place| it.find(psql, place);
    /// A tablespace does not exist.
    TablespaceAbsent(Named), "postgres_tablespace.absent", |it, psql, place| {
        let sql = format!("DROP TABLESPACE {}", name(&it.name));
        Ok(removal(psql.named(place, TABLESPACES, &it.name)?.is_some(), "Tablespace", &it.name, sql))
    };
}

const SCHEMAS: &str = "SELECT nspname AS name FROM pg_namespace";

const EXTENSIONS: &str = "SELECT extname AS name, extversion, extrelocatable,
    (SELECT nspname FROM pg_namespace WHERE oid = extnamespace) FROM pg_extension";

const TABLESPACES: &str = "SELECT spcname AS name, pg_get_userbyid(spcowner) AS owner,
    array_to_string(spcoptions, ' ') AS options, pg_tablespace_location(oid) AS location FROM pg_tablespace";

#[derive(FromArgs)]
struct Schema {
    dbname: String,
    name: String,
    owner: Option<String>,
}

#[derive(FromArgs)]
struct SchemaName {
    dbname: String,
    name: String,
}

#[derive(FromArgs)]
struct Extension {
    name: String,
    /// Do not fail if another has made it meanwhile.
    #[default(true)]
    if_not_exists: bool,
    schema: Option<String>,
    ext_version: Option<String>,
    _from_version: Unsupported,
}

#[derive(FromArgs)]
struct Unwanted {
    name: String,
    #[default(false)]
    if_exists: bool,
    /// Fail if anything depends on it.
    #[default(false)]
    restrict: bool,
    /// Remove what depends on it too.
    #[default(true)]
    cascade: bool,
}

#[derive(FromArgs)]
struct Tablespace {
    name: String,
    directory: String,
    /// Such as `{seq_page_cost: 1.1}`.
    options: Option<Map>,
    owner: Option<String>,
}

impl Schema {
    fn present(&self, psql: &mut Psql, place: &Place) -> Result<Finding> {
        let Self { dbname, name: title, owner } = self;
        psql.maintenance_db = Some(dbname.clone());
        if psql.named(place, SCHEMAS, title)?.is_some() {
            return Ok(Finding::Right(format!("Schema {title} already exists in database {dbname}")));
        }
        let comments = [
            format!("Schema {title} is set to be created in database {dbname}."),
            format!("Schema {title} has been created in database {dbname}"),
        ];
        let sql = format!("CREATE SCHEMA {}{}", name(title), clause("AUTHORIZATION", owner, name));
        Ok(Finding::Step(Step::new(title, "Present", comments, sql)))
    }
}

impl SchemaName {
    fn absent(&self, psql: &mut Psql, place: &Place) -> Result<Finding> {
        let Self { dbname, name: title } = self;
        psql.maintenance_db = Some(dbname.clone());
        let comments =
            ["is set to be", "has been"].map(|it| format!("Schema {title} {it} removed from database {dbname}"));
        Ok(match psql.named(place, SCHEMAS, title)? {
            Some(_) => Finding::Step(Step::new(title, "Absent", comments, format!("DROP SCHEMA {}", name(title)))),
            None => {
                Finding::Right(format!("Schema {title} is not present in database {dbname}, so it cannot be removed"))
            }
        })
    }
}

impl Extension {
    fn find(&self, psql: &Psql, place: &Place) -> Result<Finding> {
        let (title, extension) = (&self.name, name(&self.name));
        let step = |word: &str, sql| {
            let verb = word.to_lowercase();
            let comments =
                [format!("Extension {title} is set to be {verb}"), format!("The extension {title} has been {verb}")];
            Finding::Step(Step::new(title, word, comments, sql))
        };
        let Some(old) = psql.named(place, EXTENSIONS, title)? else {
            let options = clause("SCHEMA", &self.schema, name) + &clause("VERSION", &self.ext_version, literal);
            let guard = if self.if_not_exists { "IF NOT EXISTS " } else { "" };
            return Ok(step("Installed", format!("CREATE EXTENSION {guard}{extension}{options}")));
        };
        let numbers = |version: &str| version.split('.').map(|it| it.parse().unwrap_or(0)).collect::<Vec<u64>>();
        let schema = self.schema.as_deref().filter(|it| old.flag("extrelocatable") && *it != old.text("nspname"));
        let version = self.ext_version.as_deref().filter(|it| numbers(it) > numbers(old.text("extversion")));
        let parts = [
            schema.map(|it| format!("SET SCHEMA {}", name(it))),
            version.map(|it| format!("UPDATE TO {}", literal(it))),
        ];
        Ok(match parts.iter().flatten().map(|it| format!("ALTER EXTENSION {extension} {it};")).collect::<String>() {
            sql if sql.is_empty() => Finding::Right(format!("Extension {title} is already present")),
            sql => step("Upgraded", sql),
        })
    }
}

impl Unwanted {
    fn find(&self, psql: &Psql, place: &Place) -> Result<Finding> {
        let guard = if self.if_exists { "IF EXISTS " } else { "" };
        let reach = if self.cascade && !self.restrict { "CASCADE" } else { "RESTRICT" };
        let sql = format!("DROP EXTENSION {guard}{} {reach}", name(&self.name));
        Ok(removal(psql.named(place, EXTENSIONS, &self.name)?.is_some(), "Extension", &self.name, sql))
    }
}

impl Tablespace {
    fn find(&self, psql: &Psql, place: &Place) -> Result<Finding> {
        let (title, tablespace, old) = (&self.name, name(&self.name), psql.named(place, TABLESPACES, &self.name)?);
        let held = old.as_ref().map_or("", |it| it.text("options"));
        let mut options = self.options.clone().unwrap_or_default();
        options.retain(|key, value| !held.split(' ').any(|it| it == format!("{}={}", key.py_str(), value.py_str())));
        let set = |(key, value): (&Value, &Value)| {
            format!("ALTER TABLESPACE {tablespace} SET ({} = {});", name(&key.py_str()), literal(&value.py_str()))
        };
        let mut sql: String = options.iter().map(set).collect();
        let Some(old) = old else {
            let comments = [
                format!("Tablespace {title} is set to be created"),
                format!("The tablespace {title} has been created"),
            ];
            let (owner, location) = (clause("OWNER", &self.owner, name), literal(&self.directory));
            let sql = format!("CREATE TABLESPACE {tablespace}{owner} LOCATION {location}; {sql}");
            return Ok(Finding::Step(Step::new(title, "Present", comments, sql)));
        };
        if old.text("location") != self.directory.trim_end_matches('/') {
            return Ok(Finding::Wrong(format!(
                "Tablespace {title} is in {}, and cannot be moved",
                old.text("location")
            )));
        }
        let (mut changes, what) = (Map::new(), if options.is_empty() { "owner" } else { "opts" });
        if let Some(owner) = self.owner.as_ref().filter(|it| *it != old.text("owner")) {
            sql += &format!("ALTER TABLESPACE {tablespace} OWNER TO {};", name(owner));
            changes.insert("owner".into(), owner.into());
        }
        changes.extend((!options.is_empty()).then(|| ("options".into(), options.into())));
        let comments = ["to be altered", "changed"].map(|it| format!("Tablespace {title} {what} {it}"));
        Ok(match changes.is_empty() {
            true => Finding::Right(format!("Tablespace {title} is already present")),
            false => Finding::Step(Step::new(title, changes, comments, sql)),
        })
    }
}
