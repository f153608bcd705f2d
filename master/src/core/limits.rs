//! The limits on held jobs and on followed output, at their figures and one beyond.

use std::sync::Arc;

use sylvite_common::entry::Origin;
use sylvite_common::id::Epoch;
use sylvite_common::job::{Call, Job, Output, Stream};
use sylvite_common::metrics::Report;
use sylvite_common::target::Target;
use sylvite_common::testing::{at_limit, nth, up_to};
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Memory};
use sylvite_topology::{Census, Selection, Tracker};

use super::audience::{Audience, Teller, mailbox};
use super::holds::{Kept, Progress, Shelf};
use super::jobs::{Launch, Open};
use crate::limits::Bench;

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

#[test]
fn branches_and_open_jobs() {
    let Bench { master, runtime, .. } = &Bench::start();
    let _inside = runtime.enter();
    up_to(1024, |n| {
        let mut report = Report::new(true);
        master.with(|core| {
            (1..=n).for_each(|it| core.census.add_branch(&format!("s{it:04}").parse().unwrap(), None));
            core.measure(&mut report);
        });
        report.into_figures().contains(&format!("s{n:04}"))
    });

    let (job, matcher) = (Arc::new(crate::limits::job()), Target::Glob("nobody".into()).compile().unwrap());
    let (origin, selection) = (Origin::Here, || Selection { matcher: &matcher, above: &[], only: None });
    master.with(|core| {
        let route = Arc::new(Census::default().route(selection()));
        let open = || {
            let (job, (body, deadline)) = (job.clone(), Default::default());
            let launch =
                Launch { job: job.clone(), body, selection: selection(), deadline, origin, audience: Audience::Nobody };
            let (jid, (opened, held, away, alive)) =
                (format!("{:020}", core.open.len()).parse().unwrap(), Default::default());
            let verdict = if core.open.len() < 99_999 { Ok(()) } else { core.open_job(launch).map(drop) };
            let (tracker, teller) = (Tracker::new(&route), Teller::new(job.jid.clone(), Audience::Nobody));
            core.open.insert(jid, Open { job, origin, opened, tracker, teller, held, away, alive });
            verdict
        };
        at_limit(100_000, "100000 are still running", nth(open));
        core.open.clear();
    });
}
