//! Changes to a schedule, as plans that functions and states share.

use sylvite_common::capability::{Schedule, ScheduleOrder, ScheduleView};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;

use super::item::Item;
use super::{find, listed};

#[derive(Clone, Copy, FromArgs)]
pub struct Saving {
    /// Whether the schedule is saved, so that the change outlasts the minion.
    #[default(true)]
    pub persist: bool,
    /// Changes only the saved file, which the minion reads when it next starts.
    #[default(false)]
    pub offline: bool,
}

pub struct Change {
    /// Null removes an entry.
    pub entries: Map,
    pub would: Value,
    pub did: Value,
    pub changes: Map,
}

impl Change {
    fn of(name: &str, entry: impl Into<Value>, would: &str, did: String, change: impl Into<Value>) -> Self {
        let (entries, changes) = (map! { name => entry.into() }, map! { name => change.into() });
        Self { entries, would: format!("Job: {name} would be {would} schedule.").into(), did: did.into(), changes }
    }

    pub fn add(view: &ScheduleView, name: &str, item: Item) -> Result<Self, String> {
        if find(view, name).is_some() {
            return Err(format!("Job {name} already exists in schedule."));
        }
        let entry = item.entry(name, &view.whens)?;
        Ok(Self::of(name, entry, "added to", format!("Added job: {name} to schedule."), "added"))
    }

    /// `None` if it is right already.
    pub fn modify(view: &ScheduleView, name: &str, mut item: Item) -> Result<Option<Self>, String> {
        let old = listed(name, find(view, name).ok_or_else(|| format!("Job {name} does not exist in schedule."))?);
        item.function = item.function.or_else(|| old.get("function").map(Value::py_str));
        let new = item.entry(name, &view.whens)?;
        let mut completed = map! { "maxrunning" => 1, "jid_include" => true };
        completed.extend(old.clone());
        if Value::from(new.clone()).exposed() == Value::from(completed).exposed() {
            return Ok(None);
        }
        own(view, name)?;
        let change = map! { "old" => old, "new" => new.clone() };
        Ok(Some(Self::of(name, new, "modified in", format!("Modified job: {name} in schedule."), change)))
    }

    pub fn delete(view: &ScheduleView, name: &str) -> Result<Self, String> {
        own(view, name)?;
        Ok(Self::of(name, (), "deleted from", format!("Deleted Job {name} from schedule."), "removed"))
    }

    pub fn switch(view: &ScheduleView, name: &str, is_on: bool) -> Result<Self, String> {
        let (mut entry, (state, did)) = (own(view, name)?, words(is_on));
        entry.insert("enabled".into(), is_on.into());
        Ok(Self::of(name, entry, &format!("{state} in"), format!("{did} Job {name} in schedule."), state))
    }

    pub fn switch_all(is_on: bool) -> Self {
        let (state, did) = words(is_on);
        Self {
            entries: map! { "enabled" => is_on },
            would: format!("Schedule would be {state}.").into(),
            did: format!("{did} schedule on minion.").into(),
            changes: map! { "schedule" => state },
        }
    }

    /// Leaves out one run, and perhaps adds another.
    pub fn except(
        view: &ScheduleView,
        name: &str,
        skip: &str,
        add: Option<&str>,
        format: &str,
    ) -> Result<Self, String> {
        let entry = sylvite_schedule::with_exception(own(view, name)?, skip, add, format)?;
        sylvite_schedule::check(name, &entry.clone().into(), &view.whens)?;
        let (would, did) = if add.is_some() { ("postponed in", "Postponed") } else { ("skipped in", "Added Skip") };
        Ok(Self::of(name, entry, would, format!("{did} Job {name} in schedule."), ()))
    }

    pub async fn make(&self, schedule: &dyn Schedule, Saving { persist, offline }: Saving) -> Result<(), String> {
        schedule.ask(ScheduleOrder::Edit { changes: self.entries.clone(), persist }, offline).await.map(drop)
    }
}

pub fn words(is_on: bool) -> (&'static str, &'static str) {
    if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") }
}

/// The entry, if functions may change it.
pub fn own(view: &ScheduleView, name: &str) -> Result<Map, String> {
    match find(view, name) {
        None => Err(format!("Job {name} does not exist.")),
        Some(entry) if view.own.contains_key(name) => Ok(entry.as_map().cloned().unwrap_or_default()),
        Some(_) => Err(format!("Job {name} comes from the pillar, and can only be changed there.")),
    }
}
