//! Commits for later. The config waits on the proxy's disk, and the device's schedule starts the job that loads it.

use std::time::Duration;

use sylvite_common::capability::Capabilities;
use sylvite_common::{Map, map};
use sylvite_macros::function;

use super::apply::{Applying, call, check_result};
use super::desk::{Book, Postponed, Turn};
use super::load::report;
use super::steps::refusal;
use super::terms::{now, shown};
use super::{ChangeId, Hider, WEAKER};
use crate::{Device, DeviceError, Result};

const MAX_POSTPONED: usize = 16;

/// One whose time was missed can be started by hand for this long.
const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

impl Applying<'_> {
    pub async fn postpone(&mut self, mut postponed: Postponed) -> Result<String> {
        self.device.desk.check_can_remember()?;
        let tested = self.test(postponed.text.clone(), postponed.replace, postponed.terms.is_some()).await?;
        if self.diff.is_empty() {
            return Ok("Already configured.".into());
        }
        let mut turn = Turn::take(self.device).await?;
        self.take_unused_id(&turn);
        let missed = make_room(&turn.book, now())?;
        // The test took time, and the schedule has only whole seconds and runs nothing that is past.
        postponed.commit_at = postponed.commit_at.max(now() + Duration::from_secs(2));
        let (change, at) = (&self.change, shown(postponed.commit_at));
        turn.write(|book| {
            book.postponed.retain(|it, _| !missed.contains(it));
            book.postponed.insert(change.clone(), postponed);
        })
        .await?;
        let entry = map! {
            "name" => entry_name(change),
            "function" => "net.commit_postponed",
            "job_kwargs" => map! { "jid" => change },
            "once" => &at,
        };
        let added = call(self.place, "schedule.add", entry).await;
        if let Err(why) = added.and_then(|it| check_result(&it).map_err(DeviceError::invalid)) {
            return turn.write(|book| _ = book.postponed.remove(change)).await.and(Err(why));
        }
        for change in missed {
            unschedule(self.place, &change).await;
        }
        self.extras.insert("commit_id".into(), change.into());
        let (id, warning) = (&self.device.context().id, if tested.contains(WEAKER) { WEAKER } else { "" });
        let comment = format!(
            "The commit ID is: {change}.\nNothing is changed until {at}. To call it off:\n\n\
             salt {id} net.cancel_commit {change}\n\n{warning}"
        );
        Ok(comment.trim_end().into())
    }
}

/// Makes a commit that `commit_in` or `commit_at` has postponed. The schedule calls it when the time has come.
#[function("net.commit_postponed", example = "salt sw1 net.commit_postponed 20300101120000000000")]
pub async fn commit_postponed(place: &dyn Capabilities, device: &Device, jid: ChangeId) -> Map {
    let (change, mut applying) = (&jid.0, Applying::new(place, device));
    applying.change.clone_from(change);
    let done = async {
        let mut turn = Turn::take(device).await?;
        let Postponed { text, replace, terms, .. } =
            turn.book.postponed.get(change).cloned().ok_or_else(|| refusal(change, turn.book.outcome(change)))?;
        // It is tried once at most, even if the proxy dies meanwhile.
        turn.write(|book| _ = book.postponed.remove(change)).await?;
        drop(turn);
        match terms {
            Some(terms) => applying.on_trial(text, replace, &terms).await,
            None => applying.at_once(text, replace, true, false).await,
        }
    };
    let done = done.await;
    unschedule(place, change).await;
    report(applying, &Hider::new(place, device), done, None)
}

/// An entry that stays finds no config, and so does no harm.
pub(super) async fn unschedule(place: &dyn Capabilities, change: &str) {
    if let Err(why) = call(place, "schedule.delete", map! { "name" => entry_name(change) }).await {
        tracing::warn!("{why}");
    }
}

/// As in Salt.
fn entry_name(change: &str) -> String {
    format!("__napalm_commit_{change}")
}

/// The commits that were missed so long ago that they give way.
fn make_room(book: &Book, now: Duration) -> Result<Vec<String>> {
    let missed = book.postponed.iter().filter(|(_, it)| it.commit_at + KEPT < now);
    let missed: Vec<String> = missed.map(|(change, _)| change.clone()).collect();
    if book.postponed.len() - missed.len() >= MAX_POSTPONED {
        return Err(DeviceError::invalid(format!("{MAX_POSTPONED} commits are postponed already")));
    }
    Ok(missed)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, up_to};

    use super::*;

    #[test]
    fn postponed_commits() {
        let room = |others: usize, seconds: usize| {
            let (mut book, (commit_at, text, replace, terms)) = (Book::default(), Default::default());
            let commit = Postponed { commit_at, text, replace, terms };
            book.postponed.extend((0..others).map(|it| (it.to_string(), commit.clone())));
            make_room(&book, Duration::from_secs(seconds as u64))
        };
        at_limit(16, "16 commits are postponed", |n| room(n - 1, 0));
        up_to(7 * 86_400, |n| room(1, n).unwrap().is_empty());
    }
}
