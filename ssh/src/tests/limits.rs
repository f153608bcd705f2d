//! The limits of a target, at their figures and one beyond.

use sylvite_common::testing::at_limit;

#[test]
fn jump_hosts() {
    let host = "host: a, username: u, password: p";
    at_limit(8, "8 at most", |n| super::target(&format!("{host}, jump_host: [{}]", format!("{{{host}}}, ").repeat(n))));
}
