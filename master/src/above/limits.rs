//! The limits on what is unacknowledged to the master above, at their figures and one beyond.

use std::sync::Arc;

use sylvite_common::entry::Entry;
use sylvite_common::job::{Outcome, Return};
use sylvite_common::testing::{nth, up_to};
use sylvite_common::{Jid, Value};
use sylvite_store::Record;

use super::feed::Feed;

fn returned(size: usize) -> Entry {
    let with = |len| {
        let outcomes = vec![Outcome::success(&Value::Bytes(vec![0; len]))];
        Entry::Returns { jid: Jid::generate(None), returns: vec![Return::new("m".parse().unwrap(), outcomes)] }
    };
    with(size - (with(size).size() - size))
}

/// Returns whether it travels alone.
fn send(feed: &mut Feed, entry: Entry) -> bool {
    let seq = feed.read() + 1;
    feed.handle_records(&[Arc::new(Record { seq, time: Default::default(), entry })], seq, &Default::default())[0].1
}

#[test]
fn windows() {
    let feed = || Feed::new(0, Default::default());
    up_to(512 << 10, |n| !send(&mut feed(), returned(n)));
    for (window, size) in [(8 << 20, 256 << 10), (256 << 20, 1 << 20)] {
        let (mut feed, entry) = (feed(), returned(size));
        up_to(window / size, nth(|| feed.has_room().then(|| send(&mut feed, entry.clone())).is_some()));
    }
}
