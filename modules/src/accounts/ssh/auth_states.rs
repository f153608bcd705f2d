//! `ssh_auth.*`.

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, StateFunction, states};

use super::authorized::{Authorized, Need, Trimmings, keys_in, missing};
use super::key::{Key, Options, key_and_comment};
use crate::states::whole::{arguments, later};
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::join;

pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>, Of<Manage>];

arguments!(Present(Given, Trimmings, Authorized));
arguments!(Absent(Given, Whatever, Authorized));
arguments!(Manage(All, Trimmings, Authorized));

#[derive(FromArgs)]
struct Given {
    /// A key, or its whole line.
    name: String,
    user: String,
    /// A file of keys, in place of `name`.
    source: Option<String>,
}

/// A key goes whatever these say of it.
#[derive(FromArgs)]
struct Whatever {
    _enc: Option<Value>,
    _comment: Option<Value>,
    _options: Option<Value>,
}

#[derive(FromArgs)]
struct All {
    _name: String,
    /// Keys, or their whole lines.
    ssh_keys: Vec<String>,
    user: String,
}

impl Given {
    fn source(&self) -> Option<&str> {
        self.source.as_deref().filter(|it| !it.is_empty())
    }
}

impl Whole for Present {
    const NAMES: &[&str] = &["ssh_auth.present"];
    const SUMMARY: &str = "Sees that a key may log in as a user.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(given, trimmings, file) = self;
        let (keys, name) = match given.source() {
            None => key_of(&given.name, &trimmings).map(|key| (vec![key.clone()], key.key))?,
            Some(source) => match keys_in(stage.place, source, stage.saltenv, &trimmings.options.0)? {
                Some(keys) => (keys, given.name.clone()),
                None if source.starts_with("salt://") => return Err(missing(source).into()),
                None => {
                    return later(format!("Keys for user {} are set to be added", given.user), missing(source).into());
                }
            },
        };
        let now = file.keys(&given.user)?;
        let need = Need::of_all(&keys, &now);
        let Some((verb, word)) = outcome(need) else { return right(already(&name, &given.user)) };
        let needs = keys.iter().map(|key| (Need::of(key, &now), &key.key)).filter(|it| it.0 != Need::Nothing);
        let would = match given.source() {
            Some(_) => needs.map(|(need, key)| format!("Set to {}: {key}\n", need.word())).collect(),
            None => format!("Key {name} for user {} is set to be {verb}", given.user),
        };
        change(would, move |place| {
            file.edit(place, &given.user, &keys, &[])?;
            done(format!("The authorized host key {name} for user {} was {verb}", given.user), map! { name => word })
        })
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["ssh_auth.absent"];
    const SUMMARY: &str = "Sees that a key may not log in as a user, whatever its type, options and comment.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Self(given, _whatever, file), mut warnings) = (self, Vec::new());
        let (mut found, name) = match given.source() {
            Some(source) => {
                let keys = keys_in(stage.place, source, stage.saltenv, "")?;
                warnings.extend(keys.is_none().then(|| missing(source)));
                (keys.into_iter().flatten().map(|it| it.key).collect(), given.name.clone())
            }
            None => {
                let key = Key::parse(one_line(&given.name)?).map_or(key_and_comment(&given.name).0.into(), |it| it.key);
                (vec![key.clone()], key)
            }
        };
        let now = file.keys(&given.user)?;
        found.retain(|key| now.iter().any(|it| it.key == *key));
        let would = match given.source() {
            _ if found.is_empty() => {
                return Ok(Planned::Settled(Report { warnings, ..Report::done("Key not present", Map::new()) }));
            }
            Some(_) => found.iter().map(|key| format!("Set to remove: {key}\n")).collect(),
            None => format!("Key {name} for user {} is set for removal", given.user),
        };
        change(would, move |place| {
            file.edit(place, &given.user, &[], &found)?;
            done("Key removed", map! { name => "Removed" })
        })
    }
}

impl Whole for Manage {
    const NAMES: &[&str] = &["ssh_auth.manage"];
    const SUMMARY: &str = "Sees that these keys, and no others, may log in as a user.";
    const LACKING: &[&str] = &["source"];
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(All { ssh_keys, user, .. }, trimmings, file) = self;
        let keys = ssh_keys.iter().map(|text| key_of(text, &trimmings)).collect::<Result<Vec<_>>>()?;
        let now = file.keys(&user)?;
        let others: Vec<String> =
            now.iter().filter(|it| Need::of(it, &keys) == Need::Add).map(|it| it.key.clone()).collect();
        let mut changes: Map = others.iter().map(|key| (key.into(), "Key removed".into())).collect();
        let mut would: Vec<String> = others.iter().map(|key| format!("{key} Key set for removal")).collect();
        let mut kept = Vec::new();
        for key in &keys {
            if let Some((verb, word)) = outcome(Need::of(key, &now)) {
                changes.insert((&key.key).into(), word.into());
                would.push(format!("Key {} for user {user} is set to be {verb}", key.key));
            } else {
                kept.push(already(&key.key, &user));
                would.extend(kept.last().cloned());
            }
        }
        if changes.is_empty() {
            return right(join(kept, "\n"));
        }
        change(join(would, "\n"), move |place| {
            file.edit(place, &user, &keys, &others)?;
            done(join(kept, "\n"), changes)
        })
    }
}

/// What the text lacks of a whole line comes from the arguments.
fn key_of(text: &str, trimmings: &Trimmings) -> Result<Key> {
    let whole = Key::parse(one_line(text)?);
    let (key, comment) = whole.as_ref().map_or(key_and_comment(text), |it| (&it.key, &it.comment));
    let mut found = trimmings.around(key)?;
    if !comment.is_empty() {
        found.comment = comment.into();
    }
    if let Some(Key { options, enc, .. }) = whole {
        found.enc = enc;
        if !options.is_empty() {
            found.options = Options::from_arg(options.into()).map_err(|why| format!("What is before the key {why}"))?.0;
        }
    }
    Ok(found)
}

fn one_line(text: &str) -> Result<&str> {
    let is_one = !text.trim().contains(['\n', '\r']);
    is_one.then_some(text).ok_or("A key must be one line; a file of several goes in 'source'".into())
}

/// For the comment, and for the `changes`.
fn outcome(need: Need) -> Option<(&'static str, &'static str)> {
    [None, Some(("added", "New")), Some(("updated", "Updated"))][need as usize]
}

fn already(name: &str, user: &str) -> String {
    format!("The authorized host key {name} is already present for user {user}")
}
