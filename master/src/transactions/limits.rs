//! The limits of transactions, at their figures and one beyond.

use sylvite_common::map;
use sylvite_common::testing::{at_limit, nth, up_to};

use super::{Terms, Then, shortened};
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
