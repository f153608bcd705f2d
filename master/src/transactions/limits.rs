//! The limits of transactions, at their figures and one beyond.

use sylvite_common::map;
use sylvite_common::testing::{at_limit, nth, up_to};

use super::{Phase, Terms, Then, shortened};
use crate::limits::{Bench, x};
use crate::master::Asker;

#[test]
fn transactions() {
    let Bench { master, runtime, .. } = &Bench::start();
    let _inside = runtime.enter();
    let start = |devices| {
        let terms = Terms::read(map! { "tgt" => "*", "text" => "a" }, Then::Commit).unwrap();
        let ids = (0..devices).map(|it| format!("d{it}").parse().unwrap()).collect();
        master.transactions.start(master, Asker::user("me"), terms, ids)
    };
    at_limit(10_000, "from 1 to 10000", start);
    let mut after_that = nth(|| start(1));
    at_limit(100, "100 transactions have yet to end", |n| after_that(n - 1));
    up_to(32 << 10, |n| shortened(x(n)) == x(n));
}

#[test]
fn those_that_are_kept() {
    let Bench { master, runtime, .. } = &Bench::start();
    let _inside = runtime.enter();
    let end = |phase| {
        let terms = Terms::read(map! { "tgt" => "*", "text" => "a" }, Then::Commit).unwrap();
        let handle = master.transactions.start(master, Asker::user("me"), terms, vec!["d".parse().unwrap()]).unwrap();
        handle.lock().course.phase = phase;
        handle.id.clone()
    };
    let is_kept = |id| master.transactions.list().iter().any(|it| it.id == id);
    let (mixed, first) = (end(Phase::Mixed), end(Phase::Committed));
    (2..100).for_each(|_| _ = [Phase::Mixed, Phase::Committed].map(end));
    let kept = [100, 101].map(|_| {
        _ = [Phase::Mixed, Phase::Committed].map(end);
        [mixed.clone(), first.clone()].map(is_kept)
    });
    assert_eq!(kept, [[true; 2], [false; 2]]);
}
