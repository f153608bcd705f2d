//! The web console's part of `docs/limits.md`. In the size of a value, each item counts 24 bytes.

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Job, Outcome, Return};
use sylvite_common::testing::up_to;
use sylvite_common::{Map, Packed, Value, map};
use sylvite_topology::Change;
use sylvite_transport::local::Account;

use super::clip::Clip;
use crate::access::Caller;
use crate::limits::{Bench, job, x};

pub(super) fn look(Bench { master, runtime, .. }: &Bench, view: &str, query: &[(&str, &str)]) -> Value {
    runtime.block_on(async {
        let who = Caller::verify(master, Account { name: "root".into(), is_operator: true }, None).await;
        let query = query.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        super::show(master, &who.map_err(|it| it.to_string()).unwrap(), view, query).await.unwrap()
    })
}

fn entry(job: Job) -> Entry {
    Entry::Job(JobEntry { job: job.into(), origin: Origin::Here, minions: Vec::new(), syndics: Vec::new() })
}

fn is_whole(shown: Value) -> bool {
    !shown.py_str().contains(" more")
}

#[test]
fn what_is_cut() {
    let bench = Bench::start();
    let returned = |view, bytes: usize, query: &[(&str, &str)]| {
        let (job, outcomes) = (job(), vec![Outcome::success(&x(bytes - 24).into())]);
        let (jid, returns) = (job.jid.clone(), vec![Return::new("m1".parse().unwrap(), outcomes)]);
        bench.master.journal.append(entry(job));
        bench.master.journal.append(Entry::Returns { jid: jid.clone(), returns });
        look(&bench, view, &[&[("jid", jid.as_str())][..], query].concat())
    };
    up_to(16 << 10, |n| is_whole(returned("job", n, &[])));
    up_to(1 << 20, |n| is_whole(returned("return", n, &[("id", "m1")])));
    up_to(256 << 10, |n| {
        let (east, id, (path, connected, mine, key)) =
            ("east".parse().unwrap(), "m1".parse().unwrap(), Default::default());
        let grains = Some(Packed::new(&map! { "a" => x(n - 2 * 24 - 1) }.into()));
        bench.master.with(|core| {
            core.census.add_branch(&east, None);
            core.census.apply(&east, Change::Member { id, path, connected, grains, mine, key })
        });
        is_whole(look(&bench, "minion", &[("id", "m1")]))
    });
    up_to(4 << 10, |n| is_whole(Clip::brief(x(n - 24).into())));
    up_to(20, |n| is_whole(Clip::brief(vec![1; n].into())));
    up_to(100, |n| {
        let (after, tag) = (bench.master.journal.head().to_string(), format!("a/{n}"));
        (0..n).for_each(|_| _ = bench.master.fire(crate::events::now(&*tag, Map::new())));
        !look(&bench, "events", &[("after", &after), ("tag", &tag)]).get("skipped").unwrap().is_truthy()
    });
}

#[test]
fn one_search_for_a_job() {
    let bench = Bench::start();
    let add = |entry| _ = bench.master.journal.append(entry);
    let is_found = |user| look(&bench, "jobs", &[("search", user)]).get("jobs").unwrap().is_truthy();
    add(entry(Job { user: "first".into(), ..job() }));
    (2..5000).for_each(|_| add(entry(job())));
    up_to(5000, |_| {
        add(entry(job()));
        is_found("first")
    });
    let large = |len| entry(Job { metadata: Some(x(len).into()), ..job() });
    let wrapping = large(1 << 16).size() - (1 << 16);
    up_to((32 << 20) - 1, |n| {
        add(entry(Job { user: "second".into(), ..job() }));
        add(large(n - wrapping));
        is_found("second")
    });
}
