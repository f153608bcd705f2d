//! Messages in few words, and without the times of day that would differ from run to run.

use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_transport::link::{Down, Up, decode_job};

pub(crate) fn said_up(message: &Up) -> String {
    match message {
        Up::Deliver(it) => format!("deliver {} {:?}", short(it.seq), Vec::from_iter(it.entries.iter().map(entry))),
        Up::Grains(_) => "grains".into(),
        Up::Census(changes) => format!("{} changes to the census", changes.len()),
        Up::Started(jid) => format!("started {}", job(jid)),
        Up::Expect { jid, added, dropped, settled, .. } => {
            format!("expect {} +{added:?} -{dropped:?} settled={settled}", job(jid))
        }
        other => format!("{other:?}"),
    }
}

pub(crate) fn said_down(message: &Down, body: &[u8]) -> String {
    match (message, decode_job(body)) {
        (Down::Job(dispatch), Ok(it)) => format!("{} only={:?}", job(&it.jid), dispatch.only),
        (Down::Ack(seqs), _) => format!("ack {:?}", Vec::from_iter(seqs.iter().copied().map(short))),
        (Down::Withdraw { jid, ids }, _) => format!("withdraw {} {ids:?}", job(jid)),
        (Down::Above(_), _) => "above".into(),
        (other, _) => format!("{other:?}"),
    }
}

pub(crate) fn entry(entry: &Entry) -> String {
    match entry {
        Entry::Job(it) => format!("{} for {:?}", job(&it.job.jid), it.minions),
        Entry::Returns { jid, returns } => {
            format!("{} returned by {:?}", job(jid), Vec::from_iter(returns.iter().map(|it| &it.id)))
        }
        Entry::Missing { jid, ids, why } => format!("{} misses {ids:?}: {why:?}", job(jid)),
        Entry::Dropped { jid, ids } => format!("{} drops {ids:?}", job(jid)),
        Entry::Event { event, .. } => event.tag.replace("000000", ""),
    }
}

pub(crate) fn job(jid: &Jid) -> String {
    format!("job#{}", &jid.as_str()[18..20])
}

/// Its place among those of one run of a master.
fn short(seq: u64) -> u32 {
    seq as u32
}
