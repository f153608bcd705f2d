//! `beacon.*`.

use sylvite_common::beacon::{Config, Order, entries};
use sylvite_common::capability::Beacons;
use sylvite_common::function::{FromArgs, Result};
use sylvite_common::{Map, Value, files, map, yaml};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Stage, StateFunction, states};

use super::functions::{Known, changes, file_of, refusal, set, switched, write};
use crate::system::plan::{Of, Plan, Whole, change, done, right};

pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>, Of<Enabled>, Of<Disabled>];

#[derive(FromArgs)]
struct Present {
    name: String,
    /// Also write the minion's beacons to its config.
    #[default(false)]
    save: bool,
}

#[derive(FromArgs)]
struct Absent {
    name: String,
    /// Also write the minion's beacons to its config.
    #[default(false)]
    save: bool,
}

#[derive(FromArgs)]
struct Enabled {
    name: String,
}

#[derive(FromArgs)]
struct Disabled {
    name: String,
}

/// What is to be done to one beacon, and what to say of it.
struct Step {
    order: Order,
    would: String,
    did: String,
    changes: Map,
}

impl Whole for Present {
    const NAMES: &[&str] = &["beacon.present"];
    const SUMMARY: &str = "Sees that the minion has a beacon, whose config is the state's other arguments.";
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Self { name, save }, place) = (self, stage.place);
        let (known, options) = (known(place)?, crate::states::others(stage, Self::PARAMS));
        let config: Value = options.iter().map(|(key, it)| Map::from([(key.clone(), it.clone())])).collect();
        let old = known.get(&name);
        if old.and_then(entries).is_some_and(|old| Map::from_iter(old) == options) {
            return finish(place, &name, save, Err(format!("Job {name} in correct state")));
        }
        let verb = if old.is_some() { "modifying" } else { "adding" };
        if let Some(why) = place.wait(refusal(place.get()?, &name, &config, verb))?.or(known.fixed("modify", &name)) {
            return Err(why.into());
        }
        let (would, did) = match old {
            Some(_) => (format!("Beacon: {name} would be modified."), format!("Modifying {name} in beacons")),
            None => (format!("Beacon: {name} would be added."), format!("Adding {name} to beacons")),
        };
        let changes = old.map_or_else(|| map! { name.as_str() => "added" }, |old| changes(old, &config));
        finish(place, &name, save, Ok(Step { order: set(name.clone(), config), would, did, changes }))
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["beacon.absent"];
    const SUMMARY: &str = "Sees that the minion has no beacon of a name.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Self { name, save }, known) = (self, known(stage.place)?);
        known.fixed("delete", &name).map_or(Ok(()), Err)?;
        let step = known.get(&name).map(|_| Step {
            order: Order::Set { name: name.clone(), config: Value::Null },
            would: format!("Beacon: {name} would be deleted."),
            did: format!("Removed {name} from beacons"),
            changes: map! { name.as_str() => "removed" },
        });
        finish(stage.place, &name, save, step.ok_or_else(|| format!("{name} not configured in beacons")))
    }
}

impl Whole for Enabled {
    const NAMES: &[&str] = &["beacon.enabled"];
    const SUMMARY: &str = "Sees that a beacon, if it is configured, runs.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = &self.name;
        switch(
            stage.place,
            name,
            true,
            [format!("Enabled {name} from beacons"), format!("{name} not a configured beacon")],
        )
    }
}

impl Whole for Disabled {
    const NAMES: &[&str] = &["beacon.disabled"];
    const SUMMARY: &str = "Sees that a beacon does not run.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = &self.name;
        switch(stage.place, name, false, [format!("Disabled beacon {name}."), format!("Job {name} is not configured.")])
    }
}

fn switch(place: &Place, name: &str, is_on: bool, [did, missing]: [String; 2]) -> Result<Plan> {
    let (known, verb) = (known(place)?, if is_on { "enable" } else { "disable" });
    let Some(old) = known.get(name) else { return right(missing) };
    if Config::new(name, old)?.is_enabled == is_on {
        return right(format!("Beacon {name} is already {verb}d."));
    }
    known.fixed(verb, name).map_or(Ok(()), Err)?;
    let (order, would) = (set(name.into(), switched(old, is_on)), format!("Beacon {name} would be {verb}d."));
    finish(place, name, false, Ok(Step { order, would, did, changes: map! { name => format!("{verb}d") } }))
}

fn known(place: &Place) -> Result<Known> {
    place.wait(Known::of(place.get()?))
}

/// The error is the comment where the running minion is as it should be.
fn finish(place: &Place, name: &str, save: bool, step: Result<Step, String>) -> Result<Plan> {
    let text = file_of(place.get()?).ok().and_then(|path| files::read_text(&path).ok());
    let saved = text.and_then(|text| yaml::load(&text).ok()?.get("beacons")?.get(name).cloned());
    let (step, comment) = match step {
        Err(comment) if !save || known(place)?.own.get(name).map(Value::exposed) == saved => return right(comment),
        Err(comment) => (None, comment),
        Ok(step) => (Some(step), String::new()),
    };
    let [would, did] = step.as_ref().map_or([comment.clone(), comment], |it| [it.would.clone(), it.did.clone()]);
    let (tail, name) =
        (|words: &str| if save { format!("\nBeacon {name} {words}") } else { String::new() }, name.to_owned());
    let did = did + &tail("saved");
    change(would + &tail("would be saved"), move |place| {
        let (beacons, mut changes) = (place.get::<dyn Beacons>()?, map! { name => "saved" });
        if let Some(step) = step {
            place.wait(beacons.ask(step.order))?;
            changes = step.changes;
        }
        if save {
            place.wait(write(place.get()?, beacons))?;
        }
        done(did, changes)
    })
}
