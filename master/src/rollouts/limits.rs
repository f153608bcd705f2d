//! The limits of rollouts, at their figures and one beyond.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sylvite_common::testing::{at_limit, nth};

use super::Plan;
use super::spec::tests::spec;
use super::waves::tests::divided;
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
        let spec = spec("").unwrap();
        let plan = Plan { terms: spec.terms, waves: divided("h1", spec.steps).unwrap(), budget: 0 };
        // One that is taken goes on to wait for the disk.
        match pin!(master.rollouts.start(master, Asker::user("me"), plan)).poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(started) => started.map(drop),
            Poll::Pending => Ok(()),
        }
    };
    at_limit(100, "100 rollouts have yet to end", nth(start));
}
