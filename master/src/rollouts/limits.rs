//! The limits of rollouts, at their figures and one beyond.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_common::{Jid, MinionId};

use super::course::{News, Tally};
use super::spec::tests::spec;
use super::waves::tests::divided;
use super::{Handle, Plan, Rollout};
use crate::limits::{Bench, x};
use crate::master::Asker;

#[test]
fn what_is_written() {
    at_limit(200, "longer than 200 bytes", |n| spec(&format!("name: {}", x(n))));
    at_limit(1000, "from 1 to 1000", |n| spec(&format!("check: {{fun: a.b, attempts: {n}}}")));
    for key in ["soak", "grace", "job_timeout"] {
        at_limit(30 * 86_400, "expected seconds", |n| spec(&format!("{key}: {n}")));
    }
    let ids = |n| (0..n).map(|it| format!("h{it}")).collect::<Vec<_>>().join(" ");
    at_limit(1000, "the most is 1000", |n| divided(&ids(n), spec("waves: 1").unwrap().steps));
}

#[test]
fn those_that_have_not_ended() {
    let Bench { master, runtime, .. } = &Bench::start();
    let _inside = runtime.enter();
    let start = || {
        // One that is taken goes on to wait for the disk.
        match pin!(master.rollouts.start(master, Asker::user("me"), plan()))
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(started) => started.map(drop),
            Poll::Pending => Ok(()),
        }
    };
    at_limit(100, "100 rollouts have yet to end", nth(start));
}

fn plan() -> Plan {
    let spec = spec("").unwrap();
    Plan { terms: spec.terms, waves: divided("h1", spec.steps).unwrap(), budget: 0 }
}

#[test]
fn those_that_have_ended() {
    let Bench { master, runtime, .. } = &Bench::start();
    let (_inside, mut first) = (runtime.enter(), None);
    let has_first = || {
        _ = pin!(master.rollouts.start(master, Asker::user("me"), plan()))
            .poll(&mut Context::from_waker(Waker::noop()));
        let newest = master.rollouts.list().pop().unwrap();
        newest.lock().abort("me").unwrap();
        master.rollouts.find(first.get_or_insert(newest).id.as_str()).is_ok()
    };
    up_to(100, nth(has_first));
}

#[test]
fn minions_that_an_event_names() {
    let named = |n: usize| {
        let (jid, mut rollout) = (Jid::generate(None), Rollout::start(plan()));
        let skipped: Vec<MinionId> = (0..n).map(|it| format!("m{it}").parse().unwrap()).collect();
        let failed = skipped.iter().map(|id| (id.clone(), x(1))).collect();
        rollout.tallies.push(Tally { jid: jid.clone(), passed: 0, failed, skipped });
        let handle = Handle::new(jid, Asker::user("me"), rollout);
        let (_, data) = super::report::event(&handle, &handle.lock(), News::Ended(0));
        [
            data["failures"].as_map().unwrap().len(),
            data["offline"].as_list().unwrap().len(),
            data["failed"].as_int().unwrap() as usize,
        ]
    };
    assert_eq!([500, 501].map(named), [[500; 3], [500, 500, 501]]);
}
