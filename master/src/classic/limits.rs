//! The limits of a session key, at their figures and one beyond.

use sylvite_common::testing::{nth, up_to};
use sylvite_common::{Value, map};
use sylvite_transport::classic::request::Envelope;

use super::Keyring;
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
