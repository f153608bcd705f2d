//! The limits of a YANG path, at their figures and one beyond.

use sylvite_common::testing::at_limit;

#[test]
fn steps() {
    at_limit(48, "more than 48 steps", |n| super::path::Path::parse(&"/m:a".repeat(n)));
}
