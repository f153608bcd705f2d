//! The limits of a session key, at their figures and one beyond.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sylvite_common::testing::{nth, up_to};
use sylvite_common::{Map, Value, map};
use sylvite_transport::classic::Handler;
use sylvite_transport::classic::request::Envelope;

use super::{Classic, Keyring};
use crate::limits::Bench;

#[test]
fn requests() {
    let bench = Bench::start();
    let (own, mut nonces) = (bench.master.gate.own().keys.elder.clone(), 0..);
    let mut keyring = Keyring::new(&own).unwrap();
    let key = keyring.issue(bench.accept("m1").into(), &own).unwrap().session;
    let is_admitted = || {
        let load = key.seal(&map! { "id" => "m1", "nonce" => format!("{:032}", nonces.next().unwrap()) }.into(), "");
        let envelope = map! { "enc" => "aes", "version" => 3, "id" => "m1", "load" => Value::Bytes(load.unwrap()) };
        let Ok(Envelope::Sealed(sealed)) = Envelope::read(envelope.into()) else { panic!("it is not sealed") };
        keyring.admit(&sealed.open(key.clone()).unwrap(), &key).is_ok()
    };
    up_to(2048, nth(is_admitted));
}

#[test]
fn what_waits_and_what_is_remembered() {
    let Bench { master, runtime, .. } = &Bench::start();
    let config = crate::limits::config("").0.classic.clone().unwrap();
    let (classic, _publications) = Classic::new(master.clone(), config, 1).unwrap();
    let _inside = runtime.enter();
    let handle = |envelope: Map| {
        let handled = classic.handle(envelope.into(), ([127, 0, 0, 1], 1).into());
        pin!(handled).poll(&mut Context::from_waker(Waker::noop()))
    };
    up_to(16_384, |n| {
        let _others = (classic.knocks.try_acquire_many(n as u32 - 1).unwrap(), classic.signing.try_acquire().unwrap());
        let load = map! { "cmd" => "_auth", "id" => "m1", "nonce" => "a", "pub" => classic.key().pair.public().pem() };
        handle(map! { "enc" => "clear", "version" => 3, "load" => load }) != Poll::Ready(None)
    });
    up_to(16_777_216, |n| {
        let _others = classic.items.try_acquire_many(n as u32 - 100_000).unwrap();
        handle(map! { "enc" => "aes", "version" => 3, "id" => "m1", "load" => Value::Bytes(vec![0; 100_000]) })
            .is_ready()
    });
    let (east, mut numbers) = ("east".parse().unwrap(), 0..);
    let is_syndic = || {
        let id = format!("s{}", numbers.next().unwrap()).parse().unwrap();
        classic.handle_nested(&east, &id);
        classic.heard().nested.contains(&id)
    };
    up_to(10_000, nth(is_syndic));
}
