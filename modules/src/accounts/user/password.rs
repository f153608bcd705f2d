//! What `user.present` asks of /etc/shadow.

use sylvite_common::function::{FromArg, Result, Unsupported};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use crate::accounts::change_account;
use crate::accounts::hashing::hash_like;
use crate::accounts::shadow::{self, Days};
use crate::host::Tool;
use crate::system::words::{Field, Name};

pub const REDACTED: &str = "XXX-REDACTED-XXX";

#[derive(FromArgs)]
pub struct Password {
    /// A hash, unless `hash_password` is set.
    password: Option<String>,
    #[default(false)]
    hash_password: bool,
    /// False sets the password only if the user has none yet.
    #[default(true)]
    enforce_password: bool,
    #[default(false)]
    empty_password: bool,
    password_lock: Option<bool>,
    /// Of the password's last change, in days since 1970.
    date: Option<Days>,
    mindays: Option<Days>,
    maxdays: Option<Days>,
    inactdays: Option<Days>,
    warndays: Option<Days>,
    /// In days since 1970, or as YYYY-MM-DD. -1 is never.
    expire: Option<Days>,
}

/// One of the ages that are given.
struct Age {
    argument: &'static str,
    field: &'static str,
    /// Of `chage`.
    option: &'static str,
    days: i64,
}

impl Password {
    pub fn check(&self) -> Result<()> {
        let hash = self.password.as_ref().filter(|_| !self.hash_password);
        let checked = hash.map(|it| Field::from_arg(it.into())).transpose();
        Ok(checked.map(drop).map_err(|why| format!("Argument 'password' is a hash, and {why}"))?)
    }

    /// As a dry run lists them.
    pub fn differences(&self, name: &str) -> Result<Map> {
        let (entry, mut found) = (self.entry(name)?, Map::new());
        let (stored, hash) = (hash_in(&entry), self.new_hash(&entry)?);
        match hash.as_deref() {
            Some("") => found.insert("empty_password".into(), true.into()),
            Some(_) => found.insert("passwd".into(), REDACTED.into()),
            None => None,
        };
        found.extend(self.other_ages(&entry).map(|age| (age.argument.into(), age.days.into())));
        found.extend(self.other_lock(stored).map(|lock| ("password_lock".into(), lock.into())));
        Ok(found)
    }

    /// Returns the fields of /etc/shadow that it changed.
    pub fn mend(&self, place: &Place, name: &Name) -> Result<Map> {
        let before = self.entry(name)?;
        match self.new_hash(&before)? {
            Some(hash) if hash.is_empty() => shadow::del_password(place, name.clone(), Unsupported)?,
            Some(hash) => shadow::set_password(place, name.clone(), Field(hash), false, Unsupported)?,
            None => false,
        };
        // A new password has a new date, and no lock.
        let now = self.entry(name)?;
        match self.other_lock(hash_in(&now)) {
            Some(true) => shadow::lock_password(place, name.clone(), Unsupported)?,
            Some(false) => shadow::unlock_password(place, name.clone(), Unsupported)?,
            None => false,
        };
        let words: Vec<_> = self.other_ages(&now).flat_map(|age| [age.option.into(), age.days.to_string()]).collect();
        if !words.is_empty() {
            change_account(place, Tool::new("chage").args(words), name)?;
        }
        let mut changed = self.entry(name)?;
        changed.retain(|key, value| before.get(key) != Some(value));
        changed.entry("passwd".into()).and_modify(|hash| *hash = REDACTED.into());
        Ok(changed)
    }

    /// What the `changes` of a new user say of it.
    pub fn given(&self) -> Map {
        let password = if self.empty_password { Some("") } else { self.password().map(|_| REDACTED) };
        let ages = self.ages().filter(|age| age.days != 0 || age.argument == "date");
        let ages = ages.map(|age| (age.argument.into(), age.days.into()));
        password.map(|it| ("password".into(), it.into())).into_iter().chain(ages).collect()
    }

    fn password(&self) -> Option<&str> {
        self.password.as_deref().filter(|it| !it.is_empty())
    }

    /// Only root can read the file, so it is left alone unless something is asked of it.
    fn entry(&self, name: &str) -> Result<Map> {
        let is_asked = self.password().is_some() || self.empty_password || self.password_lock.is_some();
        Ok(if is_asked || self.ages().next().is_some() { shadow::find(name)? } else { None }.unwrap_or_default())
    }

    fn new_hash(&self, entry: &Map) -> Result<Option<String>> {
        let stored = hash_in(entry);
        let is_unset = matches!(stored, "!" | "!!");
        // Otherwise the lock and the password would undo each other on every run.
        let bare = if self.password_lock == Some(true) { stored.trim_start_matches('!') } else { stored };
        let wanted = match self.password() {
            _ if self.empty_password => String::new(),
            Some(password) if self.enforce_password || is_unset => match self.hash_password {
                true => hash_like(password, bare)?,
                false => password.to_owned(),
            },
            _ => return Ok(None),
        };
        Ok(Some(wanted).filter(|it| it != stored && it != bare))
    }

    fn other_lock(&self, stored: &str) -> Option<bool> {
        self.password_lock.filter(|lock| *lock != stored.starts_with('!'))
    }

    fn ages(&self) -> impl Iterator<Item = Age> {
        let all = [
            ("date", "lstchg", "-d", self.date),
            ("mindays", "min", "-m", self.mindays),
            ("maxdays", "max", "-M", self.maxdays),
            ("inactdays", "inact", "-I", self.inactdays),
            ("warndays", "warn", "-W", self.warndays),
            ("expire", "expire", "-E", self.expire.filter(|it| it.0 != 0)),
        ];
        all.into_iter()
            .filter_map(|(argument, field, option, days)| Some(Age { argument, field, option, days: days?.0 }))
    }

    fn other_ages(&self, entry: &Map) -> impl Iterator<Item = Age> {
        self.ages().filter(|age| entry.get(age.field) != Some(&age.days.into()))
    }
}

fn hash_in(entry: &Map) -> &str {
    entry.get("passwd").and_then(Value::as_str).unwrap_or("!")
}
