use std::collections::HashSet;

use super::*;
use crate::rollouts::spec::tests::spec;
use crate::rollouts::waves::tests::divided;

const NOW: SystemTime = SystemTime::UNIX_EPOCH;

fn rollout(written: &str) -> Rollout {
    let spec = spec(written).unwrap();
    let waves = divided("h1 h2 h3 h4 h5 h6", spec.steps).unwrap();
    Rollout::start(Plan { terms: spec.terms, waves, budget: spec.max_failures.of(6) })
}

/// `bad` names those that fail, and with `!` after them those that are down.
fn verdicts(ids: &[MinionId], bad: &str) -> Verdicts {
    let verdict = |id: &MinionId| match bad.split(' ').find(|word| word.starts_with(id.as_str())) {
        Some(word) if word.ends_with('!') => Verdict::Unreached("down".into()),
        Some(_) => Verdict::Failed("bad".into()),
        None => Verdict::Passed,
    };
    ids.iter().map(|id| (id.clone(), verdict(id))).collect()
}

/// Returns false if there was nothing to do.
fn step(it: &mut Rollout, bad: &str, unhealthy: &str) -> bool {
    match it.next() {
        Action::Open(_) => assert!(it.handle_sending(Jid::generate(None), NOW)),
        Action::Apply { wave, .. } => it.handle_results(verdicts(&wave.ids, bad), NOW),
        Action::Check { ids, .. } => it.handle_checks(verdicts(&ids, unhealthy), NOW),
        Action::Rest | Action::End => return false,
    }
    true
}

/// The status, and how many waves were sent, passed and failed.
fn run(it: &mut Rollout, bad: &str, unhealthy: &str) -> (Status, usize, usize, usize) {
    while step(it, bad, unhealthy) {}
    (it.course.status, it.tallies.len(), it.passes(), it.failures())
}

#[test]
fn it_stops_when_more_have_failed_than_the_budget() {
    for (written, bad, unhealthy, expected) in [
        ("{}", "", "", (Status::Done, 2, 6, 0)),
        ("{}", "h1", "", (Status::Halted, 1, 0, 1)),
        ("{}", "", "h1", (Status::Halted, 1, 0, 1)),
        ("{}", "h6!", "", (Status::Failed, 2, 5, 1)),
        ("{waves: 2, max_failures: 1}", "h2", "", (Status::Done, 3, 5, 1)),
        ("{waves: 2, max_failures: 33%}", "h2", "h3", (Status::Halted, 2, 2, 2)),
        ("{waves: 1, skip_offline: True}", "h2! h3!", "", (Status::Done, 6, 4, 0)),
        ("{waves: 2, skip_offline: True}", "", "h2!", (Status::Halted, 1, 1, 1)),
        ("{skip_offline: True}", "h1!", "", (Status::Halted, 1, 0, 0)),
        ("{max_failures: 5}", "h1", "", (Status::Halted, 1, 0, 1)),
    ] {
        assert_eq!(run(&mut rollout(written), bad, unhealthy), expected, "{written} with {bad}/{unhealthy}");
    }
}

#[test]
fn a_halted_one_goes_on_with_a_new_budget_and_a_paused_one_with_the_old() {
    let mut it = rollout("{waves: [2, {size: 1, hold: True}, 1], max_failures: 1}");
    assert_eq!(run(&mut it, "h2", ""), (Status::Paused, 2, 2, 1));
    it.resume().unwrap();
    assert_eq!(run(&mut it, "h4", ""), (Status::Halted, 3, 2, 2));
    assert_eq!(it.pause("ann"), Err("its status is halted".into()));
    it.resume().unwrap();
    assert_eq!(run(&mut it, "h5", ""), (Status::Done, 5, 3, 3));
    assert!(it.resume().is_err() && it.abort("ann").is_err());
}

#[test]
fn a_check_waits_out_the_soak_and_is_made_again_only_where_it_failed() {
    let mut it = rollout("{waves: 2, soak: 30, check: {fun: a.b, attempts: 2, interval: 5}}");
    let check = |ids: &[&str], seconds| Action::Check {
        ids: ids.iter().map(|id| id.parse().unwrap()).collect(),
        not_before: NOW + Duration::from_secs(seconds),
    };
    assert!(step(&mut it, "", "") && step(&mut it, "", ""));
    assert_eq!(it.next(), check(&["h1", "h2"], 30));
    step(&mut it, "", "h2");
    assert_eq!(it.next(), check(&["h2"], 5));
    assert_eq!(run(&mut it, "", "h3"), (Status::Halted, 2, 3, 1));
    assert_eq!(it.tallies[1].failed.values().collect::<Vec<_>>(), ["check: bad"]);
}

#[test]
fn a_pause_lets_the_wave_end_and_an_abort_does_not() {
    let mut it = rollout("waves: 2");
    step(&mut it, "", "");
    it.pause("ann").unwrap();
    assert_eq!(run(&mut it, "", ""), (Status::Paused, 1, 2, 0));
    assert!(!it.handle_sending(Jid::generate(None), NOW));
    it.resume().unwrap();
    step(&mut it, "", "");
    it.abort("ann").unwrap();
    it.handle_results(verdicts(&it.plan.waves[1].ids, "h3"), NOW);
    assert_eq!(run(&mut it, "", ""), (Status::Aborted, 2, 2, 0));
    let (paused, aborted) = (News::Became(Status::Paused), News::Became(Status::Aborted));
    let expected = [News::Started, News::Sent(0), paused, News::Ended(0), News::Resumed, News::Sent(1), aborted];
    assert_eq!(it.poll_news(), expected);
}

#[test]
fn whatever_is_ordered_and_however_often_it_restarts_a_wave_keeps_its_jid_and_each_minion_counts_once() {
    for seed in 0..500 {
        let (mut random, mut sent) = (fastrand::Rng::with_seed(seed), HashSet::new());
        let mut it = rollout("{waves: [1, {size: 2, hold: True}, 2], max_failures: 1, check: {fun: a.b, attempts: 2}}");
        while !it.course.status.is_final() {
            let (before, status, bad) = (it.tallies.len(), it.course.status, format!("h{}", random.u8(1..9)));
            match random.u8(..8) {
                0 => _ = it.pause("ann"),
                1 => _ = it.resume(),
                2 => it = Rollout::restore(it.plan, it.course, it.tallies).unwrap(),
                3 if it.tallies.last().is_some_and(|last| sent.iter().all(|(_, jid)| *jid != last.jid)) => {
                    it.handle_refusal("the disk is full");
                }
                _ => {
                    if let Action::Apply { wave, jid, .. } = it.next() {
                        sent.extend(wave.ids.into_iter().map(|id| (id, jid.clone())));
                    }
                    step(&mut it, &bad, &bad);
                }
            }
            assert!(it.tallies.len() <= before || status == Status::Running, "seed {seed}");
        }
        assert_eq!((sent.len(), it.passes() + it.failures()), (6, 6), "seed {seed}");
    }
}
