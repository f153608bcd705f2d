//! `mysql_user`.

use sha1::{Digest, Sha1};
use sylvite_common::function::{Error, Result};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::client::{Mysql, account, literal};
use crate::databases::step::{Finding, Step, declare};

declare! {
    Mysql => Mysql; Warned;
    /// An account exists, and logs in in this way.
    Present(User), "mysql_user.present", User::find;
    /// An account does not exist.
    Absent(Account), "mysql_user.absent", |it, mysql, place| absent(&it.name, &it.host, mysql, place);
}

const NATIVE: &str = "mysql_native_password";

#[derive(FromArgs)]
struct User {
    name: String,
    #[default("localhost")]
    host: String,
    password: Option<String>,
    password_hash: Option<String>,
    #[default(false)]
    allow_passwordless: bool,
    /// It logs in as the system's user of its name.
    #[default(false)]
    unix_socket: bool,
    /// The column of `mysql.user` that has the hash. By default it is whichever has one.
    password_column: Option<String>,
    /// Only a password of the default one can be checked. Under any other, a password is set once.
    #[default(NATIVE)]
    auth_plugin: String,
}

#[derive(FromArgs)]
struct Account {
    name: String,
    #[default("localhost")]
    host: String,
}

/// An account's row of `mysql.user`, by its columns' names in lower case.
pub struct Kept(Vec<(String, String)>);

pub fn look(user: &str, host: &str, mysql: &Mysql, place: &Place) -> Result<Option<Kept>> {
    let query = format!("SELECT * FROM mysql.user WHERE User = {} AND Host = {}", literal(user), literal(host));
    let mut table = mysql.table(place, &query)?.into_iter();
    let pairs =
        |(names, row): (Vec<String>, Vec<String>)| Kept(names.iter().map(|it| it.to_lowercase()).zip(row).collect());
    Ok(table.next().zip(table.next()).map(pairs))
}

impl Kept {
    fn get(&self, column: &str) -> Option<&str> {
        self.0.iter().find(|it| it.0 == column).map(|it| it.1.as_str()).filter(|it| !["", "NULL"].contains(it))
    }

    pub fn hash(&self, column: Option<&str>) -> &str {
        let usual = || self.get("authentication_string").or(self.get("password"));
        column.map_or_else(usual, |it| self.get(&it.to_lowercase())).unwrap_or_default()
    }
}

pub fn native_hash(password: &str) -> String {
    Sha1::digest(Sha1::digest(password)).iter().fold("*".into(), |text, byte| format!("{text}{byte:02X}"))
}

impl User {
    fn find(&self, mysql: &mut Mysql, place: &Place) -> Result<Finding> {
        let [password, hash] =
            [&self.password, &self.password_hash].map(|it| it.as_deref().filter(|it| !it.is_empty()));
        if password.or(hash).is_none() && !self.allow_passwordless && !self.unix_socket {
            let why = "Either password or password_hash must be specified, unless allow_passwordless is True";
            return Err(Error::Invocation(why.into()));
        }
        let (title, old) = (format!("{}@{}", self.name, self.host), self.look(mysql, place)?);
        if let Some(how) = old.as_ref().and_then(|old| self.is_right(old, password, hash)) {
            return Ok(Finding::Right(format!("User {title} is already present{how}")));
        }
        let sql =
            format!("USER {} {}", account(&self.name, &self.host), self.identified(mysql, place, password, hash)?);
        if old.is_some() {
            let verb = if password.or(hash).is_some() { "changed" } else { "cleared" };
            let comments = ["is set to be", "has been"].map(|it| format!("Password for user {title} {it} {verb}"));
            return Ok(Finding::Step(Step::new(&self.name, "Updated", comments, format!("ALTER {sql}"))));
        }
        let ways = [(self.allow_passwordless, " with passwordless login"), (self.unix_socket, " using unix_socket")];
        let how: String = ways.iter().filter(|it| it.0).map(|it| it.1).collect();
        let comments =
            [format!("User {title} is set to be added{how}"), format!("The user {title} has been added{how}")];
        Ok(Finding::Step(Step::new(&self.name, "Present", comments, format!("CREATE {sql}"))))
    }

    /// An earlier run may have changed the very password that this logs in with.
    fn look(&self, mysql: &mut Mysql, place: &Place) -> Result<Option<Kept>> {
        let denied = format!("MySQL Error 1045: Access denied for user '{}'@", self.name);
        match look(&self.name, &self.host, mysql, place) {
            Err(why) if self.password.is_some() && why.to_string().starts_with(&denied) => {
                mysql.connection_pass.clone_from(&self.password);
                look(&self.name, &self.host, mysql, place)
            }
            found => found,
        }
    }

    /// The end of the comment, if it is.
    fn is_right(&self, old: &Kept, password: Option<&str>, hash: Option<&str>) -> Option<&'static str> {
        let (kept, plugin) = (old.hash(self.password_column.as_deref()), old.get("plugin").unwrap_or(NATIVE));
        let open = if self.allow_passwordless { " with passwordless login" } else { "" };
        match (password, hash) {
            _ if self.unix_socket => plugin.ends_with("_socket").then_some(open),
            (Some(_), _) if self.auth_plugin != NATIVE => {
                (plugin == self.auth_plugin).then_some(". Unable to verify password.")
            }
            (Some(password), _) => (kept == native_hash(password)).then_some(" with the desired password"),
            (None, Some(hash)) => (kept == hash).then_some(" with the desired password hash"),
            (None, None) => kept.is_empty().then_some(open),
        }
    }

    /// The two servers spell this apart.
    fn identified(&self, mysql: &Mysql, place: &Place, password: Option<&str>, hash: Option<&str>) -> Result<String> {
        let is_maria = mysql.version(place)?.contains("MariaDB");
        let plugin = literal(&self.auth_plugin);
        Ok(match (password, hash) {
            _ if self.unix_socket => {
                format!("IDENTIFIED WITH {}", if is_maria { "unix_socket" } else { "auth_socket" })
            }
            (Some(password), _) if self.auth_plugin == NATIVE => {
                format!("IDENTIFIED WITH {plugin} AS '{}'", native_hash(password))
            }
            (Some(password), _) if is_maria => format!("IDENTIFIED WITH {plugin} AS PASSWORD({})", literal(password)),
            (Some(password), _) => format!("IDENTIFIED WITH {plugin} BY {}", literal(password)),
            (None, Some(hash)) => format!("IDENTIFIED WITH {plugin} AS {}", literal(hash)),
            (None, None) => "IDENTIFIED BY ''".into(),
        })
    }
}

pub fn absent(user: &str, host: &str, mysql: &Mysql, place: &Place) -> Result<Finding> {
    let comments = ["is set to be", "has been"].map(|it| format!("User {user}@{host} {it} removed"));
    Ok(match look(user, host, mysql, place)? {
        Some(_) => Finding::Step(Step::new(user, "Absent", comments, format!("DROP USER {}", account(user, host)))),
        None => Finding::Right(format!("User {user}@{host} is not present, so it cannot be removed")),
    })
}
