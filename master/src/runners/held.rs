//! `jobs.held` and `jobs.cancel_held`: the jobs that wait for minions.

use std::sync::Arc;

use jiff::Timestamp;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::glob::Glob;
use sylvite_common::job::Job;
use sylvite_common::{Jid, Map, MinionId, functions, map};
use sylvite_macros::function;

use super::Runner;
use super::jobs::describe;
use crate::core::{Kept, Way};

pub(super) const FUNCTIONS: &[Function] = functions![held, cancel_held];

/// A held job, as far as it is one user's to read.
struct Shown {
    job: Arc<Job>,
    until: Timestamp,
    minions: Vec<(MinionId, String)>,
}

/// Lists the jobs that are held for minions, oldest first, and how far each is with each of them.
#[function("jobs.held", example = "salt-run jobs.held 'sensor*'", read_only)]
fn held(
    runner: &Runner,
    /// A glob over ids.
    #[default("*")]
    tgt: String,
) -> Map {
    let listed = |Shown { job, until, minions }: Shown| {
        let mut listed = describe(
            &job,
            Some(minions.into_iter().map(|(id, state)| ((&id).into(), state.into())).collect::<Map>().into()),
        );
        listed.insert("Until".into(), format!("{until:.0}").into());
        listed.extend(job.hold.iter().flat_map(|hold| hold.name.as_ref()).map(|name| ("Name".into(), name.into())));
        ((&job.jid).into(), listed.into())
    };
    shown(runner, None, &tgt).into_iter().map(listed).collect()
}

/// Holds a job no longer. Says for each minion whether it is certain that the job will not run there.
#[function("jobs.cancel_held", example = "salt-run jobs.cancel_held 20260102030405060708")]
async fn cancel_held(
    runner: &Runner,
    jid: Jid,
    /// A glob over ids.
    #[default("*")]
    tgt: String,
) -> Result<Map> {
    let ids: Vec<MinionId> =
        shown(runner, Some(&jid), &tgt).into_iter().flat_map(|it| it.minions).map(|it| it.0).collect();
    if ids.is_empty() {
        return Err(Error::new(format!("Job {jid} is held for no minion that matches '{tgt}'")));
    }
    let master = &runner.master;
    let withdrawn = master.with(|core| core.withdraw(&jid, &ids));
    let stored = master
        .journal
        .commit(master.fire(runner.who.event(format!("sylvite/held/{jid}/cancelled"), map! { "jid" => &jid })));
    stored.await.map_err(|error| Error::new(format!("A restart may undo it: {error}")))?;
    let verdict = |was_sent| if was_sent { "sent already: the job cache will have its outcome" } else { "cancelled" };
    Ok(withdrawn.into_iter().map(|(id, was_sent)| ((&id).into(), verdict(was_sent).into())).collect())
}

fn shown(runner: &Runner, jid: Option<&Jid>, tgt: &str) -> Vec<Shown> {
    let (glob, sight) = (Glob::new(tgt), runner.sight());
    let show = |Kept { job, until, minions, .. }: &Kept| {
        let matches = minions.iter().filter(|(id, _)| glob.matches(id.as_str())).map(|(id, progress)| {
            let state = match &progress.sent {
                _ if progress.is_withdrawn => "being cancelled".into(),
                None => "waiting".into(),
                Some(Way::Own) => "sent".into(),
                Some(Way::Syndic(syndic)) => format!("waiting at {syndic}"),
            };
            (id.clone(), state)
        });
        Shown {
            job: job.clone(),
            until: Timestamp::now().saturating_add(until.remaining()).unwrap_or_default(),
            minions: matches.collect(),
        }
    };
    let mut all: Vec<Shown> = runner
        .master
        .with(|core| core.held_jobs().filter(|it| jid.is_none_or(|jid| it.job.jid == *jid)).map(show).collect());
    for Shown { job, minions, .. } in &mut all {
        let hidden = sight
            .map(|sight| sight.hidden(job, &Vec::from_iter(minions.iter().map(|it| it.0.clone()))))
            .unwrap_or_default();
        minions.retain(|it| !hidden.contains(&it.0));
    }
    all.retain(|it| !it.minions.is_empty());
    all
}
