//! The limits of the audit trail, at their figures and one beyond.

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Call, Job};
use sylvite_common::target::Target;
use sylvite_common::testing::{nth, up_to};
use sylvite_common::{Jid, Map};
use sylvite_store::Record;

use super::{Shared, records};
use crate::limits::x;

pub(super) fn shared() -> Shared {
    let (cursor, failure, counts, spent, lost) = Default::default();
    Shared { cursor, failure, counts, spent, lost }
}

#[test]
fn what_one_source_can_have_recorded() {
    let one = shared();
    up_to(120, nth(|| one.count(x(1))));
    up_to(256 << 10, |n| shared().spend("me", n));
    // Whether the one after `n` others still has a share. All beyond the limit have one between them.
    let others = |n: usize| (0..n).map(|it| it.to_string());
    up_to(256, |n| {
        let all = shared();
        others(n).for_each(|name| (0..120).for_each(|_| _ = all.count(name.clone())));
        all.count(x(1))
    });
    up_to(32, |n| {
        let all = shared();
        others(n).for_each(|name| _ = all.spend(&name, 256 << 10));
        all.spend("me", 1)
    });
}

#[test]
fn the_arguments_in_a_record() {
    // As JSON, they take `n` bytes.
    let calls = |n: usize| vec![Call { args: vec![" ".repeat(n - 4).into()], ..Call::new("test.echo") }];
    let is_whole = |fields: &Map| fields["arg"].as_list().is_some();
    up_to(2 << 10, |n| is_whole(&records::asked("job", &calls(n), None)));
    up_to(64 << 10, |n| {
        let job = Job::new(Jid::generate(None), Target::Glob("*".into()), calls(n), "root").into();
        let entry = Entry::Job(JobEntry { job, origin: Origin::Here, minions: Vec::new(), syndics: Vec::new() });
        let mut facts = Vec::new();
        records::of_journal(&[Record { seq: 1, time: Default::default(), entry }.into()], &shared(), &mut facts);
        is_whole(&facts[0].fields)
    });
}
