//! The limits on a console's commands and unasked lines, at their figures and one beyond.

use std::sync::atomic::Ordering;

use sylvite_common::testing::{at_limit, nth, up_to};

use crate::text::{Unsolicited, one_line};

#[test]
fn lines() {
    at_limit(4000, "at most 4000 bytes", |n| one_line(&"x".repeat(n)).map(drop));
    let unsolicited = Unsolicited::default();
    let mut ear = unsolicited.listen();
    up_to(4000, |n| {
        unsolicited.tell(&"x".repeat(n));
        ear.lines.try_recv().unwrap().len() == n
    });
    let is_heard = || {
        unsolicited.tell("x");
        !ear.has_missed.load(Ordering::Relaxed)
    };
    up_to(4096, nth(is_heard));
}

#[test]
fn what_is_left_of_a_long_line() {
    let unsolicited = Unsolicited::default();
    let mut ear = unsolicited.listen();
    // A word counts with the space after it.
    up_to(400, |n| {
        unsolicited.tell(&format!("a {} {}", "x".repeat(n - 3), "y".repeat(4000)));
        ear.lines.try_recv().unwrap().ends_with('x')
    });
}
