//! The limits of a change, at their figures and one beyond.

use sylvite_common::function::FromArg;
use sylvite_common::testing::{at_limit, up_to};

use super::ChangeId;
use super::desk::{Book, Outcome};
use super::terms::{MAX_DELAY, wait};

#[test]
fn a_change() {
    at_limit(128, "1 to 128 letters", |n| ChangeId::from_arg("x".repeat(n).into()));
    at_limit(86_400 - 1, "less than a day", |n| super::terms::seconds("hold", n as f64));
    up_to(64, |n| {
        let mut book = Book::default();
        (0..n).for_each(|it| book.end(&it.to_string(), Outcome::Confirmed));
        book.knows("0")
    });
}

#[test]
fn how_far_ahead_a_commit_is() {
    let from = jiff::ZonedDateTime::now();
    at_limit(366 * 86_400, "hours away", |n| wait("commit", &format!("{n}s").into(), &().into(), &from, MAX_DELAY));
}
