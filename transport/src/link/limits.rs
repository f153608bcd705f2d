//! The limits of the link, at their figures and one beyond.

use std::time::Duration;

use bytes::Bytes;
use sylvite_common::entry::Entry;
use sylvite_common::job::{Call, Job, Outcome, Return};
use sylvite_common::target::Target;
use sylvite_common::testing::{at_limit, at_limit_async, up_to};
use sylvite_common::{Jid, Value};

use super::frame::{Header, Lane};
use super::*;

fn session() -> Session {
    let hello = Hello::new(&"m1".parse().unwrap(), Role::Minion, Duration::ZERO, Time::default());
    Session::new(hello.negotiate().unwrap().1, Side::Lower, Time::default())
}

#[tokio::test]
async fn greetings() {
    let nil = |n: usize| [&(n as u16).to_be_bytes()[..], &vec![0xc0; n]].concat();
    at_limit_async(2 << 10, "larger than", async |n| read_greeting::<()>(&mut &nil(n)[..]).await).await;
    at_limit_async(44 << 10, "larger than", async |n| read_long_greeting::<()>(&mut &nil(n)[..]).await).await;
}

#[test]
fn jobs() {
    let job = |calls, user: usize| {
        Job::new(Jid::generate(None), Target::Glob("*".into()), vec![Call::new("a.b"); calls], "x".repeat(user))
    };
    at_limit(64, "from 1 to 64 functions", |n| encode_job(&job(n, 1)));
    let around = encode_job(&job(1, 1 << 20)).unwrap().len() - (1 << 20);
    at_limit(16 << 20, "larger than 16 MiB", |n| encode_job(&job(1, n - around)));
    at_limit(16 << 20, "larger than", |n| decode_job(&frame::encode(&job(1, n - around))?));
}

#[test]
fn messages_that_are_sent() {
    at_limit(32 << 20, "larger than", |n| session().send(&Bytes::from(vec![0; n - 5])));
    at_limit(272 << 20, "larger than", |n| session().send_loose(&(), vec![0; n - 1].into()));
}

/// Passes the start of a message, and lets the session give credit for it if it should.
fn receive(lane: Lane, mut left: usize, gives_credit: bool) -> Result<(), LinkError> {
    let mut session = session();
    while let len @ 1.. = left.min(16_380) {
        let header = Header { lane, last: false, compressed: false, len }.bytes();
        session.handle_input(&[&header[..], &[0; 16_380][..len]].concat(), Time::default())?;
        if gives_credit {
            session.poll_transmit(&mut Vec::new(), Time::default())?;
        }
        left -= len;
    }
    Ok(())
}

#[test]
fn messages_that_arrive() {
    at_limit(16_380, "too long", |n| Header::parse([1, 0, (n >> 8) as u8, n as u8]));
    at_limit(256, "larger than", |n| receive(Lane::Control, n, true));
    at_limit(32 << 20, "larger than", |n| receive(Lane::Main, n, true));
    at_limit(272 << 20, "larger than", |n| receive(Lane::Bulk, n, true));
    at_limit(256 << 10, "more than its credit", |n| receive(Lane::Bulk, n, false));
    at_limit(4 << 20, "too large", |n| frame::decompress(&frame::compress(&vec![0; n]).unwrap()));
}

#[test]
fn an_outbox() {
    let entry = |value: Value| {
        let returns = vec![Return::new("m".parse().unwrap(), vec![Outcome::success(&value)])];
        Entry::Returns { jid: Jid::generate(None), returns }
    };
    let around = entry("x".repeat(1 << 19).into()).size() - (1 << 19);
    let (small, mebibyte) = (entry(Value::Null), entry("x".repeat((1 << 20) - around).into()));
    for (entry, most) in [(small, 4096), (mebibyte, 512)] {
        // Whether it has room for the nth.
        let before = |n: usize| {
            let mut outbox = Outbox::default();
            (1..n).for_each(|_| outbox.push_spooled(vec![entry.clone()]));
            outbox
        };
        up_to(most, |n| !before(n).is_full());
        up_to(most / 2, |n| !before(n).is_half_full());
    }
}

#[test]
fn tickets() {
    use rustls::server::StoresServerSessions;
    // The one that is forgotten soonest is the last of its generation.
    up_to(16_384, |later| {
        let (stubs, ticket) = (resumption::Stubs::default(), |number: usize| number.to_be_bytes().to_vec());
        (1..=16_384 + later).for_each(|it| _ = stubs.put(ticket(it), Vec::new()));
        stubs.take(&ticket(16_384)).is_some()
    });
}
