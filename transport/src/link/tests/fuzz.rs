use std::fmt::Debug;
use std::task::{Context, Poll, Waker};

use base64::Engine;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256};
use sylvite_common::value::pack_salt;
use sylvite_common::yaml;
use sylvite_fuzz::{Fuzz, pieces};
use tokio::io::AsyncWriteExt;

use super::{at, pair, transmit};
use crate::keys::Succession;
use crate::link::{frame, *};
use crate::local::{Reply, Request, Socket};

/// Messages are written as YAML, in which a change leaves their lengths right.
const UP: [&str; 9] = [
    "deliver: {seq: 1, urgent: true, entries: [{returns: {jid: JID, returns: [{id: a, ran: 1000, outcomes: [{value: DATA, retcode: 2}]}]}}]}",
    "deliver: {seq: 2, entries: [{event: {event: {tag: t, data: DATA}, serial: 3}}, {missing: {jid: JID, ids: [a], why: {syndic_down: b}}}]}",
    "deliver: {seq: 3, entries: [{job: {job: JOB, origin: below, minions: [a]}}]}",
    "pillar: {number: 1, grains: DATA, hold: false, digests: {pillar: DATA}}",
    "file: {number: 1, request: {push: {name: a, size: 9, offset: 0, data: DATA}}}",
    "errand: {number: 1, errand: {publish: {target: {glob: '*'}, call: {fun: a.b}, timeout: SPAN, depth: 0}}}",
    "census: [{member: {id: a, path: [b], connected: true, grains: DATA}}, {gone: c}]",
    "answer: {number: 1, answer: {tree: TREE}}",
    "expect: {jid: JID, added: [a], dropped: [], settled: true}",
];
const DOWN: [&str; 6] = [
    "job: {deadline: 5, path: [a], only: [b]}",
    "ack: [1, 2]",
    "pillar: {number: 1, pillar: DATA, omitted: unchanged}",
    "lease: {version: 1, asked: 2, span: SPAN}",
    "assign: {version: 1, devices: [[a, 2]]}",
    "ask: {number: 1, within: SPAN, question: {matches: {target: {list: [a]}, path: []}}}",
];
const HELLO: &str = "{oldest: 1, newest: 1, id: a, role: proxy, device: b, clock: 5, heartbeat_ms: 1000, \
    petition: {enrol: {id: 1, secret: DATA}}, passes: {name: ann, is_operator: true}}";
const REQUESTS: [&str; 3] = [
    "publish: {target: {compound: a}, calls: [{fun: a.b, args: [DATA]}], timeout: SPAN, wait: true, follow: false, \
     batch: {size: {percent: 10.0}, wait: SPAN, from: 0, failhard: true}}",
    "as: {proof: {password: {eauth: pam, username: a, password: b}}, from: {V4: [10, 0, 0, 1]}}",
    "hook: {path: a, data: {!!binary oWs= : DATA}}",
];
const PARTS: [(&str, &str); 5] = [
    (
        "JOB",
        "{jid: JID, target: {grain: {expr: 'a:b', delimiter: ':'}}, user: u, calls: [{fun: a.b, args: [DATA], kwargs: {!!binary oWs= : DATA}}]}",
    ),
    (
        "TREE",
        "{minions: [], waiting_keys: 0, branches: [{syndic: s, connected: true, refused: [], tree: {minions: [], branches: [], waiting_keys: 1}}]}",
    ),
    ("JID", "'20260102030405060708'"),
    ("DATA", "!!binary gaFhkQE="),
    ("SPAN", "{secs: 5, nanos: 0}"),
];

fn whole(seed: &str) -> String {
    PARTS.iter().fold(seed.to_owned(), |text, (name, part)| text.replace(name, part))
}

fn packed(text: &str) -> Option<Vec<u8>> {
    yaml::load(text).ok().as_ref().map(pack_salt)
}

/// A message as its sender would encode it
fn encoded<M: Serialize + DeserializeOwned>(seed: &str) -> Vec<u8> {
    frame::encode(&frame::decode::<M>(&packed(&whole(seed)).unwrap()).unwrap()).unwrap()
}

/// Changes the bytes of messages, and then their content. Any that is taken must encode as it is read again.
fn check<M: Serialize + DeserializeOwned + Debug + 'static>(seeds: &[&str], touch: fn(M)) {
    let read = move |bytes: &[u8]| {
        let Ok(message) = frame::decode::<M>(bytes) else { return false };
        let again = frame::encode(&message).unwrap();
        assert!(frame::encode(&frame::decode::<M>(&again).unwrap()).unwrap() == again, "{message:?}");
        touch(message);
        true
    };
    Fuzz::new(seeds.iter().map(|seed| encoded::<M>(seed))).bytes(read);
    Fuzz::new(seeds.iter().map(|seed| whole(seed)))
        .cases(300)
        .text(move |text| packed(text).is_some_and(|it| read(&it)));
}

#[test]
fn messages_from_below() {
    check(&UP, |message| {
        if let Up::Deliver(delivery) = message {
            delivery.entries.iter().for_each(|entry| _ = (entry.size(), entry.count(), entry.masked()));
        }
    });
}

#[test]
fn messages_from_above() {
    check::<Down>(&DOWN, drop);
}

#[test]
fn jobs() {
    check(&["JOB"], |job: sylvite_common::job::Job| _ = (job.size(), job.arg(), job.target.check()));
}

#[test]
fn hellos() {
    check(&[HELLO], |hello: Hello| {
        if let Ok((_, terms)) = hello.negotiate() {
            let upper = Session::new(terms.check().unwrap(), Side::Upper { theirs: hello.clock, ours: at(1) }, at(1));
            upper.on_their_clock(upper.poll_timeout());
        }
    });
}

#[test]
fn frames_give_the_same_messages_however_they_are_cut() {
    let stream = |count: usize| {
        let (mut upper, _) = pair();
        upper.handle_timeout(at(0)).unwrap();
        upper.send(&vec!["compressible"; count]).unwrap();
        upper.send_loose(&["head"], "body".into()).unwrap();
        transmit(&mut upper, at(0))
    };
    let control = |text| [&[0, 1, 0, packed(text).unwrap().len() as u8][..], &packed(text).unwrap()].concat();
    let lanes = [
        control("pong: [1, 2]"),
        control("credit: 9"),
        b"\x02\0\0\x01\x92\x01\x01\0\x01\x90\x02\x01\0\x03\xa1a\xa0".into(),
    ];
    // A compressed message may state 4 MiB.
    Fuzz::new([stream(1), stream(50), lanes.concat()]).mebibytes(8).bytes(|bytes| {
        let read = |pieces: &mut dyn Iterator<Item = &[u8]>| {
            let (_, mut lower) = pair();
            for piece in pieces {
                lower.handle_input(piece, at(1)).ok()?;
            }
            transmit(&mut lower, at(2));
            std::iter::from_fn(|| lower.poll_message::<Vec<String>>().transpose()).collect::<Result<Vec<_>, _>>().ok()
        };
        let messages = read(&mut [bytes].into_iter());
        assert_eq!(messages, read(&mut pieces(bytes)));
        messages.is_some_and(|it| !it.is_empty())
    });
}

fn greeting<M: DeserializeOwned>(mut bytes: &[u8]) -> Option<M> {
    match std::pin::pin!(read_long_greeting(&mut bytes)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(read) => read.ok(),
        Poll::Pending => panic!("it waits for more than there is"),
    }
}

#[test]
fn greetings_and_the_relays_frames() {
    let bodies = [
        encoded::<Hello>(HELLO),
        encoded::<Greeting>("welcome: {version: 1, heartbeat_ms: 100, compress: true, store: 7}"),
        encoded::<Succession>("[{key: DATA, signature: DATA}]"),
        encoded::<crate::relay::Call>(&format!("{{ticket: {:?}, from: {{V4: [[10, 0, 0, 1], 80]}}}}", [7; 16])),
    ];
    Fuzz::new(bodies.map(|body| [&(body.len() as u16).to_be_bytes()[..], &body].concat())).bytes(|bytes| {
        greeting::<Hello>(bytes).is_some()
            | greeting::<Greeting>(bytes).is_some()
            | greeting::<Succession>(bytes).is_some()
            | greeting::<Option<crate::relay::Call>>(bytes).is_some()
    });
}

#[test]
fn requests_on_a_unix_socket() {
    check::<Request>(&REQUESTS, drop);
}

#[test]
fn frames_on_a_unix_socket() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let bodies = REQUESTS.map(encoded::<Request>).into_iter().chain([encoded::<Reply>("tree: TREE")]);
    // Each input is sent twice behind its right length, so that changes reach the message, and then with none.
    Fuzz::new(bodies).cases(500).bytes(move |body| {
        let head = (body.len() as u32).to_be_bytes();
        runtime.block_on(async {
            let (mut near, far) = tokio::net::UnixStream::pair().unwrap();
            let send = async move { _ = near.write_all(&[&head, body, &head, body, body].concat()).await };
            let receive = async move {
                let mut socket = Socket::new(far);
                let is_taken = socket.receive::<Request>().await.is_ok() | socket.receive::<Reply>().await.is_ok();
                _ = socket.receive::<Request>().await;
                is_taken
            };
            tokio::join!(send, receive).1
        })
    });
}

#[tokio::test]
async fn a_request_that_nests_deeply_in_an_unknown_field_is_refused() {
    for (depth, is_taken) in [(100, true), (1000, false)] {
        let body = [&b"\x81\xa6events\x81\xa1x"[..], &vec![0x91; depth], &[0]].concat();
        let (mut near, far) = tokio::net::UnixStream::pair().unwrap();
        near.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat()).await.unwrap();
        assert_eq!(Socket::new(far).receive::<Request>().await.is_ok(), is_taken);
    }
}

#[test]
fn enrolment_tokens() {
    // The check is made right, or no change would get past it.
    Fuzz::new([packed(&format!("[[1, secret], {}, 'm.example:4507', web1]", "f".repeat(32))).unwrap()]).bytes(|body| {
        let word = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode([&Sha256::digest(body)[..4], body].concat());
        Token::decode(&format!("sylvite1-{word}")).map(|token| token.finger()).is_ok()
    });
}
