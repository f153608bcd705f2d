//! The limits on held jobs and on followed output, at their figures and one beyond.

use std::sync::Arc;

use sylvite_common::id::Epoch;
use sylvite_common::job::{Call, Job, Output, Stream};
use sylvite_common::target::Target;
use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Memory};

use super::audience::{Audience, Teller, mailbox};
use super::holds::{Kept, Progress, Shelf};

#[test]
fn held_jobs() {
    let mut shelf = Shelf::restore(Arc::new(Journal::in_memory(&Memory::new(Epoch(1))).unwrap())).unwrap();
    let job = |user| Job::new(Jid::generate(None), Target::Glob("*".into()), vec![Call::new("a.b")], user);
    let (full, small, id) = ("a master holds at most", job(String::new()), "m".parse::<MinionId>().unwrap());
    at_limit(1_000_000, full, |n| shelf.check_room(&small, &vec![id.clone(); n]));
    at_limit(256 << 20, full, |n| shelf.check_room(&job(String::from_utf8(vec![0; n - small.size()]).unwrap()), &[]));
    let add = || {
        let job = Arc::new(job(String::new()));
        let minions = [(job.jid.as_str().parse().unwrap(), Progress::default())].into();
        let room = shelf.check_room(&job, &[]);
        room.map(|()| shelf.add(Kept { job, path: Vec::new(), until: Default::default(), minions }, 0))
    };
    at_limit(10_000, full, nth(add));
}

#[test]
fn followed_output() {
    let (sink, mut inbox) = mailbox();
    let mut teller = Teller::new(Jid::generate(None), Audience::Caller(sink));
    // A line counts for 64 bytes more.
    let lines = vec!["x".repeat((1 << 20) - 64)];
    up_to(4, |mebibytes| {
        let output = Output { id: "m".parse().unwrap(), stream: Stream::Stdout, lines: lines.clone(), skipped: 0 };
        (0..mebibytes).for_each(|_| teller.output(output.clone()));
        std::iter::from_fn(|| inbox.try_next()).count() == mebibytes
    });
}

/// A larger piece might not fit in a message to the master above.
#[test]
fn one_piece_of_followed_output() {
    let (sink, mut inbox) = mailbox();
    let mut teller = Teller::new(Jid::generate(None), Audience::Above(sink));
    up_to(4 << 20, |bytes| {
        let lines = vec!["x".repeat(bytes - 64)];
        teller.output(Output { id: "m".parse().unwrap(), stream: Stream::Stdout, lines, skipped: 0 });
        inbox.try_next().is_some()
    });
}
