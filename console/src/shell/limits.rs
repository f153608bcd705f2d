//! The limits of a shell's reply, at their figures and one beyond.

use sylvite_common::testing::at_limit;

use super::transcript::Transcript;

#[test]
fn a_line() {
    let transcript = || Transcript::new(Default::default(), Default::default());
    at_limit(1 << 20, "a line is longer than 1 MiB", |n| transcript().handle(&vec![b'x'; n]));
}
