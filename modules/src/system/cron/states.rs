//! The states of `cron`.

use std::path::Path;

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Stage, StateFunction, states};

use super::crontab::Crontab;
use super::edits::{Notes, Outcome, Special, Times, Trimmed, When};
use crate::file::proof::{Proof, Purpose};
use crate::file::source::{Sources, Template, variables};
use crate::file::{diff, text};
use crate::states::whole::arguments;
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::{Name, Word};

pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>, Of<EnvPresent>, Of<EnvAbsent>, Of<File>];

arguments!(Present(Which, Times, Notes));
arguments!(Absent(Which));
arguments!(File(Content, Proof));

#[derive(FromArgs)]
struct Which {
    /// The command.
    name: Trimmed,
    #[default("root")]
    user: Name,
    /// What the job is known by when its command changes. By default it is the command.
    #[default(false)]
    identifier: Identifier,
    /// Such as `@daily`, in place of the five fields.
    special: Option<Special>,
}

enum Identifier {
    Command,
    Given(Option<Trimmed>),
}

#[derive(FromArgs)]
struct EnvPresent {
    name: Word,
    value: Option<Trimmed>,
    #[default("root")]
    user: Name,
}

#[derive(FromArgs)]
struct EnvAbsent {
    name: Trimmed,
    #[default("root")]
    user: Name,
}

#[derive(FromArgs)]
struct Content {
    /// The source of the whole crontab.
    name: Sources,
    #[default("root")]
    user: Name,
    #[default(())]
    template: Template,
    context: Option<Map>,
    defaults: Option<Map>,
    /// False leaves a crontab that is not empty.
    #[default(true)]
    replace: bool,
}

impl Whole for Present {
    const NAMES: &[&str] = &["cron.present"];
    const SUMMARY: &str = "Sees that a user's crontab has a job.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Which { name, user, identifier, special }, times, notes) = self;
        let (mut crontab, when) =
            (Crontab::open(stage.place, user)?, special.map_or(When::Times(times), When::Special));
        let outcome = crontab.table.set_job(when, &name.0, identifier.of(&name), notes)?;
        setting(crontab, "Cron", name.0, outcome)
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["cron.absent"];
    const SUMMARY: &str = "Sees that a user's crontab does not have a job.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Which { name, user, identifier, special }) = self;
        let mut crontab = Crontab::open(stage.place, user)?;
        let was_there = crontab
            .table
            .remove_job(&name.0, identifier.of(&name), |job| special.as_ref().is_none_or(|it| job.when == [&*it.0]));
        removing(crontab, "Cron", name.0, was_there)
    }
}

impl Whole for EnvPresent {
    const NAMES: &[&str] = &["cron.env_present"];
    const SUMMARY: &str = "Sees that a user's crontab sets a variable.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let mut crontab = Crontab::open(stage.place, self.user)?;
        let outcome = crontab.table.set_variable(&self.name, self.value.as_ref())?;
        setting(crontab, "Cron env", self.name.0, outcome)
    }
}

impl Whole for EnvAbsent {
    const NAMES: &[&str] = &["cron.env_absent"];
    const SUMMARY: &str = "Sees that a user's crontab does not set a variable.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let mut crontab = Crontab::open(stage.place, self.user)?;
        let was_there = crontab.table.remove_variable(&self.name.0);
        removing(crontab, "Cron env", self.name.0, was_there)
    }
}

impl Whole for File {
    const NAMES: &[&str] = &["cron.file"];
    const SUMMARY: &str = "Sees that a user's whole crontab is as a source has it.";
    const LACKING: &[&str] = &["backup"];
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Content { name, user, template, context, defaults, replace }, proof) = self;
        let found = proof.find(stage.place, &name, stage.saltenv, Purpose::Text(Path::new("crontab")))?;
        let given = map! { "source" => &found.url, "user" => &user };
        let new = if template.0 {
            found.render(stage.renderer, &variables(given, defaults, context))?
        } else {
            found.text()?
        };
        // cron would take a carriage return for part of the command.
        let new = text::terminated(&new.trim_start_matches('\u{feff}').replace("\r\n", "\n"), "\n");
        let crontab = Crontab::open(stage.place, user.clone())?;
        if !replace && !crontab.text.trim().is_empty() {
            return right(format!("User {user} already has a crontab. No changes made"));
        } else if new == crontab.text {
            return right(format!("Crontab for user {user} is in the correct state"));
        }
        let diff = diff::unified(&crontab.text, &new);
        change(format!("Crontab for user {user} is set to be updated:\n{diff}"), move |place| {
            crontab.replace(place, new)?;
            done(format!("Crontab for user {user} was updated"), map! { "diff" => diff })
        })
    }
}

impl Identifier {
    fn of<'a>(&'a self, command: &'a Trimmed) -> Option<&'a str> {
        match self {
            Self::Command => Some(&command.0),
            Self::Given(given) => super::text(given),
        }
    }
}

impl FromArg for Identifier {
    fn from_arg(value: Value) -> Result<Self, String> {
        if value.as_bool() == Some(false) { Ok(Self::Command) } else { Option::from_arg(value).map(Self::Given) }
    }
}

fn setting(crontab: Crontab, title: &str, name: String, outcome: Outcome) -> Result<Plan> {
    let (would, did) = match outcome {
        Outcome::Present => return right(format!("{title} {name} already present")),
        Outcome::New => ("added", format!("added to {}'s crontab", crontab.user)),
        Outcome::Updated => ("updated", "updated".into()),
    };
    saving(crontab, format!("{title} {name}"), name, would, did)
}

fn removing(crontab: Crontab, title: &str, name: String, was_there: bool) -> Result<Plan> {
    let (subject, did) = (format!("{title} {name}"), format!("removed from {}'s crontab", crontab.user));
    if was_there { saving(crontab, subject, name, "removed", did) } else { right(format!("{subject} already absent")) }
}

fn saving(crontab: Crontab, subject: String, name: String, would: &str, did: String) -> Result<Plan> {
    change(format!("{subject} is set to be {would}"), move |place| {
        let user = &crontab.user;
        crontab.save(place).map_err(|why| format!("{subject} for user {user} failed to commit with error \n{why}"))?;
        done(format!("{subject} {did}"), map! { user => name })
    })
}
