//! The limits of a candidate, at their figures and one beyond.

use sylvite_common::testing::at_limit;

#[test]
fn sections() {
    let nested = |n| (0..n).map(|it| " ".repeat(it) + "a\n").collect::<String>();
    at_limit(32, "more than 32 sections deep", |n| super::lines::parse(&nested(n), &super::Rules::default()));
}

#[test]
fn a_candidate() {
    at_limit(50_000, "at most 50000 lines", |n| super::check_length(1, &"a\n".repeat(n - 1)));
}
