use std::sync::Arc;

use sylvite_common::entry::Origin;
use sylvite_common::job::{Job, Return};
use sylvite_common::target::Target;

use super::*;
use crate::BranchRoute;

fn id(text: &str) -> MinionId {
    text.parse().unwrap()
}

fn ids(text: &str) -> Vec<MinionId> {
    text.split_whitespace().map(id).collect()
}

fn change(added: &str, dropped: &str) -> Amendment {
    Amendment { added: ids(added), dropped: ids(dropped) }
}

/// a and b are here and `off` is not connected; e1 and e2 are behind east; w1 is behind west, which is down.
fn tracker() -> Tracker {
    let branch =
        |name, connected, behind| BranchRoute { syndic: id(name), connected, ids: ids(behind), confined: false };
    let branches = vec![branch("east", true, "e1 e2"), branch("west", false, "w1")];
    Tracker::new(&Route { minions: ids("a b"), absent: ids("off"), branches, ..Route::default() })
}

#[test]
fn the_syndic_has_the_last_word_on_who_should_answer() {
    let (mut tracker, east) = (tracker(), id("east"));
    assert_eq!(tracker.handle_expect(&east, change("e2 e3 a", ""), false), change("e3", "e1"));
    for (from, minion) in [(None, "a"), (None, "b"), (Some(&east), "e2"), (Some(&east), "e3")] {
        assert_eq!(tracker.handle_return(from, &id(minion)), Verdict::Awaited);
    }
    assert!(!tracker.is_done(), "a syndic below east may still add to the list");
    assert_eq!(tracker.handle_expect(&east, change("e4", "e2"), true), change("e4", ""));
    assert!(!tracker.is_done());
    assert_eq!(tracker.handle_expect(&east, change("e5", "e4"), false), change("", "e4"));
    assert!(tracker.is_done());
}

#[test]
fn a_return_counts_once_and_only_from_someone_who_was_sent_the_job() {
    let (mut tracker, east, west) = (tracker(), id("east"), id("west"));
    assert_eq!(tracker.handle_missing(None, ids("b e1"), &Silence::Lost), ids("b"));
    assert_eq!(tracker.handle_missing(Some(&east), ids("e2 a"), &Silence::NotConnected), ids("e2"));
    let mut check = |from, minion, verdict| assert_eq!(tracker.handle_return(from, &id(minion)), verdict, "{minion}");
    check(None, "a", Verdict::Awaited);
    check(None, "a", Verdict::Repeat);
    check(None, "b", Verdict::Late);
    check(None, "b", Verdict::Repeat);
    check(None, "e1", Verdict::NotSent);
    check(None, "off", Verdict::NotSent);
    check(None, "stranger", Verdict::NotSent);
    check(Some(&east), "e2", Verdict::NotSent);
    check(Some(&east), "new", Verdict::Late);
    check(Some(&west), "w1", Verdict::NotSent);
    check(Some(&west), "w2", Verdict::NotSent);
}

#[test]
fn the_timeout_spares_a_minion_that_has_started_and_a_syndic_that_has_answered() {
    let mut silent = tracker();
    silent.handle_started(&id("a"));
    let expected = [(Silence::NoResponse, ids("b")), (Silence::SyndicSilent(id("east")), ids("e1 e2"))];
    assert_eq!(silent.handle_timeout(), expected);
    assert_eq!(silent.handle_expect(&id("east"), change("e3", ""), true), Amendment::default());
    assert!(!silent.is_done() && silent.handle_declined(None, &id("a")) && silent.is_done());

    let mut answered = tracker();
    answered.handle_expect(&id("east"), change("e1 e2", ""), false);
    assert_eq!(answered.handle_timeout(), [(Silence::NoResponse, ids("a b"))]);
    assert_eq!(answered.close_branch(&id("east")), ids("e1 e2"));
    assert!(answered.is_done() && !answered.all_returned());
}

#[test]
fn the_journal_gives_back_who_may_still_return() {
    let (jid, target) = ("20260101000000000000".parse().unwrap(), Target::Glob("*".into()));
    let job = Arc::new(Job::new(jid, target, Vec::new(), ""));
    let results = [
        Entry::Returns { jid: job.jid.clone(), returns: vec![Return::new(id("a"), Vec::new())] },
        Entry::Missing { jid: job.jid.clone(), ids: ids("a b"), why: Silence::Lost },
        Entry::Missing { jid: job.jid.clone(), ids: ids("off"), why: Silence::NotConnected },
    ];
    let entry = JobEntry { job, origin: Origin::Here, minions: ids("a b c off"), syndics: Vec::new() };
    let mut tracker = Tracker::replay(&entry, &results);
    let verdicts = ["a", "b", "c", "off", "x"].map(|minion| tracker.handle_return(None, &id(minion)));
    assert_eq!(verdicts, [Verdict::Repeat, Verdict::Late, Verdict::Late, Verdict::NotSent, Verdict::NotSent]);
    assert!(tracker.is_done());
}
