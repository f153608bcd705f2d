//! `cron.*`.

mod crontab;
mod edits;
mod states;
mod table;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use self::crontab::Crontab;
use self::edits::{Notes, Outcome, Special, Time, Times, Trimmed, When};
use self::table::{Job, Table};
use super::words::{Name, Word};

pub use states::STATES;

pub const FUNCTIONS: &[Function] =
    functions![raw_cron, list_tab, get_entry, set_job, set_special, rm_job, rm_special, set_env, rm_env];

/// Returns the text of a user's crontab.
#[function("cron.raw_cron", example = "salt '*' cron.raw_cron root", read_only)]
fn raw_cron(place: &Place, user: Name) -> Result<String> {
    Ok(Crontab::open(place, user)?.text)
}

/// Returns a user's own lines, and the jobs and variables that are managed.
#[function("cron.list_tab", alias = "cron.ls", example = "salt '*' cron.list_tab root", read_only)]
fn list_tab(place: &Place, user: Name) -> Result<Map> {
    Ok(Crontab::open(place, user)?.table.describe())
}

/// Returns the job with an identifier, or else with a command, or False.
#[function("cron.get_entry", example = "salt '*' cron.get_entry root identifier=backup", read_only)]
fn get_entry(place: &Place, user: Name, identifier: Option<String>, cmd: Option<String>) -> Result<Value> {
    let is_it =
        |it: &&Job| if identifier.is_some() { it.identifier == identifier } else { Some(&it.command) == cmd.as_ref() };
    Ok(Crontab::open(place, user)?.table.jobs.iter().find(is_it).map_or(false.into(), |it| it.describe().into()))
}

/// Adds or changes a job, and returns `new`, `updated` or `present`.
#[function("cron.set_job", example = "salt '*' cron.set_job root 0 3 '*' '*' '*' /usr/local/bin/backup")]
fn set_job(
    place: &Place,
    user: Name,
    #[flatten(minute, hour, daymonth, month, dayweek)] times: Times,
    #[default("")] cmd: Trimmed,
    #[flatten(commented, comment)] notes: Notes,
    identifier: Option<Trimmed>,
) -> Result<&'static str> {
    set(place, user, |table| table.set_job(When::Times(times), &cmd.0, text(&identifier), notes))
}

/// Adds or changes a job that runs at a time such as `@daily`.
#[function("cron.set_special", example = "salt '*' cron.set_special root @daily /usr/local/bin/backup")]
fn set_special(
    place: &Place,
    user: Name,
    special: Special,
    cmd: Trimmed,
    #[flatten(commented, comment)] notes: Notes,
    identifier: Option<Trimmed>,
) -> Result<&'static str> {
    set(place, user, |table| table.set_job(When::Special(special), &cmd.0, text(&identifier), notes))
}

/// Removes a job, if it has any times that are given, and returns `removed` or `absent`.
#[function("cron.rm_job", alias = "cron.rm", example = "salt '*' cron.rm_job root /usr/local/bin/backup")]
fn rm_job(
    place: &Place,
    user: Name,
    cmd: Trimmed,
    minute: Option<Time>,
    hour: Option<Time>,
    daymonth: Option<Time>,
    month: Option<Time>,
    dayweek: Option<Time>,
    identifier: Option<Trimmed>,
) -> Result<&'static str> {
    let times = [minute, hour, daymonth, month, dayweek];
    let is_meant = |job: &Job| {
        !job.is_special()
            && times.iter().zip(&job.when).all(|(time, field)| time.as_ref().is_none_or(|it| it.admits(field)))
    };
    remove(place, user, |table| table.remove_job(&cmd.0, text(&identifier), is_meant))
}

/// Removes a job that runs at a time such as `@daily`.
#[function("cron.rm_special", example = "salt '*' cron.rm_special root /usr/local/bin/backup")]
fn rm_special(
    place: &Place,
    user: Name,
    cmd: Trimmed,
    special: Option<Special>,
    identifier: Option<Trimmed>,
) -> Result<&'static str> {
    let is_meant = |job: &Job| job.is_special() && special.as_ref().is_none_or(|it| job.when == [&*it.0]);
    remove(place, user, |table| table.remove_job(&cmd.0, text(&identifier), is_meant))
}

/// Sets a variable in a user's crontab.
#[function("cron.set_env", example = "salt '*' cron.set_env root MAILTO ops@example.com")]
fn set_env(place: &Place, user: Name, name: Word, value: Option<Trimmed>) -> Result<&'static str> {
    set(place, user, |table| table.set_variable(&name, value.as_ref()))
}

/// Removes a variable from a user's crontab.
#[function("cron.rm_env", example = "salt '*' cron.rm_env root MAILTO")]
fn rm_env(place: &Place, user: Name, name: String) -> Result<&'static str> {
    remove(place, user, |table| table.remove_variable(&name))
}

fn set(place: &Place, user: Name, edit: impl FnOnce(&mut Table) -> Result<Outcome>) -> Result<&'static str> {
    let mut crontab = Crontab::open(place, user)?;
    let outcome = edit(&mut crontab.table)?;
    if outcome != Outcome::Present {
        crontab.save(place)?;
    }
    Ok(outcome.word())
}

fn remove(place: &Place, user: Name, edit: impl FnOnce(&mut Table) -> bool) -> Result<&'static str> {
    let mut crontab = Crontab::open(place, user)?;
    if edit(&mut crontab.table) { crontab.save(place).map(|()| "removed") } else { Ok("absent") }
}

fn text(given: &Option<Trimmed>) -> Option<&str> {
    given.as_ref().map(|it| &*it.0)
}
