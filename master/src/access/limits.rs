//! The limits on logins and rules, at their figures and one beyond.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use sylvite_common::target::Target;
use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_store::Table;

use super::throttle::{Throttle, Try};
use super::tokens::{Token, Tokens, now};
use crate::limits::Bench;

#[test]
fn logins_from_one_source() {
    let (throttle, attempt, mut turns) = (Throttle::default(), Try::new("192.0.2.1", "me"), Vec::new());
    let take_turn = || match pin!(throttle.turn(&attempt)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(turn) => turn.map(|it| turns.push(it)).is_some(),
        Poll::Pending => false,
    };
    up_to(8, nth(take_turn));
    for (free, names) in [(5, 1), (30, usize::MAX)] {
        let (throttle, now, mut numbers) = (Throttle::default(), Instant::now(), (0..names).cycle());
        let fail = || {
            let attempt = Try::new("192.0.2.1", &format!("user{}", numbers.next().unwrap()));
            let is_at_once = throttle.wait(&attempt, now).is_zero();
            throttle.failed(attempt, now);
            is_at_once
        };
        up_to(free, nth(fail));
    }
}

#[test]
fn targets_and_tokens() {
    let Bench { master, runtime, .. } = &Bench::start();
    let regexes = |n| Target::Compound((0..n).map(|it| format!("E@a{it}")).collect::<Vec<_>>().join(" or "));
    at_limit(8, "at most 8 regular expressions", |n| super::verdict::weigh(master, &regexes(n)));

    let token = |number: u32| {
        let (name, eauth, groups, from) = Default::default();
        Token { hash: number.to_string(), name, eauth, groups, from, start: number.into(), expire: now() + 1e6 }
    };
    (1..10_000).for_each(|it| master.journal.batch().set(Table::Tokens, &format!("1/{it}"), Some(&token(it))));
    runtime.block_on(master.journal.commit(master.fire(crate::events::now("a", Default::default())))).unwrap();
    let tokens = Tokens::restore(&master.journal).unwrap();
    up_to(10_000, |n| {
        runtime.block_on(tokens.add(master, token(n as u32))).map(|_| tokens.all()[0].hash == "1").unwrap()
    });
}
