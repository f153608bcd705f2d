//! `shadow.*`: passwords and their ageing.

use sylvite_common::function::{Error, FromArg, Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::change_account;
use super::hashing::Scheme;
use crate::host::Tool;
use crate::system::config;
use crate::system::words::{Field, Name};

pub const FUNCTIONS: &[Function] = functions![
    info,
    list_users,
    default_hash,
    gen_password,
    set_password,
    del_password,
    lock_password,
    unlock_password,
    set_date,
    set_mindays,
    set_maxdays,
    set_warndays,
    set_inactdays,
    set_expire,
];

/// In the order of /etc/shadow.
const AGES: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

/// A number of days, or a date as the days since 1970. -1 is none.
#[derive(Clone, Copy)]
pub struct Days(pub i64);

impl FromArg for Days {
    fn from_arg(value: Value) -> Result<Self, String> {
        let Some(date) = value.as_str().filter(|it| it.len() == 10).and_then(|it| it.parse::<jiff::civil::Date>().ok())
        else {
            return Some(i64::from_arg(value)?).filter(|it| *it >= -1).map(Self).ok_or("must be -1 or more".into());
        };
        Ok(Self(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24))
    }
}

/// Returns a user's password hash and its ages in days. All are empty if there is no such user.
#[function("shadow.info", example = "salt '*' shadow.info root", read_only)]
fn info(_place: &Place, name: String, _root: Unsupported) -> Result<Map> {
    let empty = || ["name", "passwd"].iter().chain(&AGES).map(|key| ((*key).into(), "".into())).collect();
    Ok(find(&name)?.unwrap_or_else(empty))
}

/// Lists the users in /etc/shadow.
#[function("shadow.list_users", example = "salt '*' shadow.list_users", read_only)]
fn list_users(_place: &Place, _root: Unsupported) -> Result<Vec<String>> {
    let lines = config::read("/etc/shadow")?;
    let mut names: Vec<String> = lines.iter().filter_map(|line| Some(line.split_once(':')?.0.into())).collect();
    names.sort_unstable();
    Ok(names)
}

/// Returns what stands for a password that was never set.
#[function("shadow.default_hash", example = "salt '*' shadow.default_hash", read_only)]
fn default_hash() -> &'static str {
    "!"
}

/// Returns the hash of a password.
#[function("shadow.gen_password", example = "salt-call --local shadow.gen_password 'a secret'", read_only)]
fn gen_password(
    _place: &Place,
    password: String,
    /// Random by default. `rounds=N$` may come before it.
    crypt_salt: Option<String>,
    /// `sha512` or `sha256`.
    #[default("sha512")]
    algorithm: String,
) -> Result<String> {
    let scheme = match algorithm.as_str() {
        "sha512" => Scheme::Sha512,
        "sha256" => Scheme::Sha256,
        _ => return Err(Error::Invocation(format!("The algorithm '{algorithm}' is not supported by Sylvite"))),
    };
    scheme.hash(&password, crypt_salt.as_deref())
}

/// Sets a user's password hash.
#[function("shadow.set_password", example = "salt '*' shadow.set_password ann '$6$salt$...'")]
pub fn set_password(
    place: &Place,
    name: Name,
    password: Field,
    /// Either way `chpasswd` does it, which keeps the hash off a command line.
    #[default(false)]
    _use_usermod: bool,
    _root: Unsupported,
) -> Result<bool> {
    let set = Tool::new("chpasswd").arg("-e").stdin(format!("{name}:{password}\n")).run(place);
    // Some versions quote a hash that they refuse.
    let masked = |why: String| if password.len() > 8 { why.replace(&*password, "<hash>") } else { why };
    set.map(|_| true).map_err(|why| masked(why.to_string()).into())
}

/// Declares functions that are one option of `passwd`.
macro_rules! by_passwd {
    ($($function:ident, $name:tt, $option:tt, $doc:tt, $example:tt;)*) => {$(
        #[doc = $doc]
        #[function($name, example = $example)]
        pub fn $function(place: &Place, name: Name, _root: Unsupported) -> Result<bool> {
            change_account(place, Tool::new("passwd").arg($option), &name)
        }
    )*};
}

by_passwd! {
    del_password, "shadow.del_password", "-d", "Empties a user's password.", "salt '*' shadow.del_password ann";
    lock_password, "shadow.lock_password", "-l", "Locks a user's password.", "salt '*' shadow.lock_password ann";
    unlock_password, "shadow.unlock_password", "-u", "Unlocks a user's password.",
        "salt '*' shadow.unlock_password ann";
}

/// Declares functions that are one option of `chage`.
macro_rules! by_chage {
    ($($function:ident($days:ident), $name:tt, $option:tt, $doc:tt, $example:tt;)*) => {$(
        #[doc = $doc]
        #[function($name, example = $example)]
        fn $function(place: &Place, name: Name, $days: Days, _root: Unsupported) -> Result<bool> {
            change_account(place, Tool::new("chage").option($option, Some($days.0)), &name)
        }
    )*};
}

by_chage! {
    set_date(date), "shadow.set_date", "-d", "Sets the day on which a password was last changed.",
        "salt '*' shadow.set_date ann 0";
    set_mindays(mindays), "shadow.set_mindays", "-m", "Sets the days before a password may be changed again.",
        "salt '*' shadow.set_mindays ann 1";
    set_maxdays(maxdays), "shadow.set_maxdays", "-M", "Sets the days for which a password is valid.",
        "salt '*' shadow.set_maxdays ann 90";
    set_warndays(warndays), "shadow.set_warndays", "-W", "Sets the days of warning before a password expires.",
        "salt '*' shadow.set_warndays ann 7";
    set_inactdays(inactdays), "shadow.set_inactdays", "-I", "Sets the days for which an expired password still works.",
        "salt '*' shadow.set_inactdays ann 7";
    set_expire(expire), "shadow.set_expire", "-E", "Sets the day on which an account expires, or -1 for never.",
        "salt '*' shadow.set_expire ann 2031-01-01";
}

/// A user's line of /etc/shadow, by Salt's names for its fields.
pub fn find(name: &str) -> Result<Option<Map>> {
    let entry = |line: &String| {
        let mut fields = line.strip_prefix(name)?.strip_prefix(':')?.split(':');
        let mut entry = map! { "name" => name, "passwd" => fields.next()? };
        let mut days = || fields.next().and_then(|it| it.trim().parse::<i64>().ok()).unwrap_or(-1);
        entry.extend(AGES.map(|key| (key.into(), days().into())));
        Some(entry)
    };
    Ok(config::read("/etc/shadow")?.iter().find_map(entry))
}
