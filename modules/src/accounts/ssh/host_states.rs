//! `ssh_known_hosts.*`.

use sylvite_common::function::Result;
use sylvite_common::map;
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Report, Stage, StateFunction, states};

use super::host_key::{HostKey, describe};
use super::key::Hash;
use super::known_hosts::{Known, Wanted};
use crate::states::whole::{arguments, later};
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::Word;

pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>];

arguments!(Present(Whose, Wanted));

#[derive(FromArgs)]
struct Whose {
    name: Word,
    user: Option<String>,
}

#[derive(FromArgs)]
struct Absent {
    name: Word,
    user: Option<String>,
    config: Option<String>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["ssh_known_hosts.present"];
    const SUMMARY: &str = "Sees that a user, or the whole system, knows a host's keys.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Whose { name, user }, wanted) = &self;
        wanted.check()?;
        let known = Known::new(user.clone(), wanted.config.clone(), name.clone(), wanted.port);
        let (stored, config) = (known.keys()?, &known.config);
        // A host that does not answer fails only a real run, since an earlier state may start it.
        let fetched = (!stored.is_empty()).then(|| wanted.fetch(stage.place, &known, &stored));
        let would = match fetched {
            Some(Ok(None)) => return right(format!("{name} already exists in {config}")),
            Some(_) => format!("Key for {name} is set to be updated in {config}"),
            None => format!("Key for {name} is set to be added to {config}"),
        };
        change(would, move |place| {
            let keys = fetched.unwrap_or_else(|| self.1.fetch(place, &known, &stored))?;
            self.save(place, &known, &stored, &keys.unwrap_or_default())
        })
    }
}

impl Present {
    fn save(&self, place: &Place, known: &Known, old: &[HostKey], new: &[HostKey]) -> Result<Report> {
        let (Self(Whose { name, .. }, wanted), config) = (self, &known.config);
        known.replace(place, wanted.enc.as_ref(), new)?;
        let (hash, key) = (wanted.fingerprint_hash_type, new.first().map_or("", |it| &it.key));
        let comment = match (&wanted.key, &wanted.fingerprint, &wanted.enc) {
            (Some(_), ..) => format!("{name}'s key saved to {config} (key: {key})"),
            (_, Some(_), _) => format!("{name}'s key saved to {config} (fingerprint: {})", hash.fingerprint(key)),
            (.., Some(enc)) => format!("{name}'s {} key saved to {config} (key: {key})", enc.0),
            _ => format!("{name}'s key(s) saved to {config}"),
        };
        done(comment, wanted.changes(old, new))
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["ssh_known_hosts.absent"];
    const SUMMARY: &str = "Sees that a user, or the whole system, does not know a host.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let known = Known::new(self.user, self.config, self.name.clone(), None);
        let stored = known.keys()?;
        let would = format!("Key for {} is set to be removed from {}", self.name, known.config);
        if let Err(why) = known.check_user() {
            return later(would, why);
        } else if stored.is_empty() {
            return right("Host is already absent");
        }
        change(would, move |place| {
            done(known.replace(place, None, &[])?, map! { "old" => describe(&stored, Some(Hash::SHA256)), "new" => () })
        })
    }
}
