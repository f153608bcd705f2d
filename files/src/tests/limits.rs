//! The limits of the file server, at their figures and one beyond.

use sylvite_common::testing::up_to;

#[test]
fn a_path() {
    up_to(4096, |n| crate::Inside::new(&"x".repeat(n)).is_some());
}
