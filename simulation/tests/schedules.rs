//! The quick set. `scripts/simulate --seed N` replays a schedule that fails here.

use sylvite_simulation::{Promise, Report, Sabotage, simulate};

fn check(seeds: impl IntoIterator<Item = u64>) -> Report {
    let mut total = Report::default();
    seeds.into_iter().for_each(|seed| total.add(simulate(seed, None, false)));
    assert_eq!(total.breaches, []);
    total
}

#[test]
fn no_promise_is_broken_and_every_kind_of_fault_comes() {
    let counts = check(0..120).counts;
    let kinds = "kills,kills just after a commit,power cuts,pauses,full disks,cut links,partitions,frozen links,\
        cancellations,jobs refused as late,jobs refused as repeats,runs that a minion's death interrupted";
    kinds.split(',').for_each(|kind| assert!(counts.contains_key(kind), "no {kind} in {counts:?}"));
}

/// Each needs a rare order of events.
#[test]
fn schedules_that_have_found_faults_pass() {
    check([447, 608, 667, 89763]);
}

#[test]
fn a_seed_replays_step_for_step() {
    for seed in 0..12 {
        let first = simulate(seed, None, true);
        assert!(!first.trace.is_empty());
        assert_eq!(first, simulate(seed, None, true));
        assert_eq!(first.counts, simulate(seed, None, false).counts);
    }
}

#[test]
fn each_safeguard_is_missed_when_it_is_taken_out() {
    for (sabotage, promise) in [
        (Sabotage::EarlyAcknowledgement, Promise::NoLostReturn),
        (Sabotage::NoAcknowledgement, Promise::NoLostReturn),
        (Sabotage::NoDeduplicationAtMinion, Promise::AtMostOneRun),
        (Sabotage::NoDeduplicationAtMaster, Promise::NoReturnTwice),
        (Sabotage::NoDeadline, Promise::NoSurprise),
        (Sabotage::NoTimeout, Promise::NoSilence),
    ] {
        let is_caught = |seed| simulate(seed, Some(sabotage), false).breaches.iter().any(|it| it.promise == promise);
        assert!((0..1000).any(is_caught), "{sabotage:?} does not break {promise:?}");
    }
}
