//! The limits of a line device's reply, at their figures and one beyond.

use sylvite_common::map;
use sylvite_common::testing::at_limit;

use super::protocol::Protocol;
use super::reply::{Lines, Reply};
use crate::text::section;

#[test]
fn a_reply() {
    at_limit(64 << 10, "a line is longer than 64 KiB", |n| Lines::default().handle(&vec![b'x'; n]));
    let protocol: Protocol = section("", &map! { "ping" => "a", "quiet" => 1, "echo" => false }.into()).unwrap();
    at_limit(64 << 20, "the reply is longer than 64 MiB", |n| {
        let mut reply = Reply::new(&protocol, "a", None);
        [1, n - 2].into_iter().try_for_each(|len| reply.handle_line(&vec![b'x'; len], &Default::default()))
    });
}
