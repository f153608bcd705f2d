//! The limits on what a peer is given, at their figures and one beyond.

use sylvite_common::job::Outcome;
use sylvite_common::testing::at_limit;

use crate::limits::x;

#[test]
fn a_runners_return() {
    let given = |n: usize| super::peer::value_of(Outcome::success(&x(n - 5).into()));
    at_limit(32 << 20, "more than 32 MiB", |n| given(n).map_err(|why| format!("{why:?}")));
}

#[test]
fn a_peers_timeout() {
    let used = |seconds| super::peer::patience(std::time::Duration::from_secs(seconds)).as_secs();
    assert_eq!([3599, 3600, 3601].map(used), [3599, 3600, 3600]);
}
