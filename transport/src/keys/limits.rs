//! The limits of keys and their successions, at their figures and one beyond.

use sylvite_common::testing::up_to;

use super::{KeyPool, Office, PublicKey, Succession};

#[test]
fn statements() {
    let dir = tempfile::tempdir().unwrap();
    let pool = KeyPool::load_or_create(dir.path(), 3).unwrap();
    // Two keys take turns after the first.
    let keys = [0, 1, 2].map(|index| pool.key(index).unwrap());
    let key = |at: usize| &keys[if at == 0 { 0 } else { 1 + at % 2 }];
    up_to(20, |n| {
        let mut succession = Succession::default();
        (0..n).for_each(|at| succession.hand_over(key(at), key(at + 1).public(), Office::Master).unwrap());
        succession.leading_to(key(n).public().clone(), Office::Master).former.contains(key(0).public())
    });
}

#[test]
fn the_size_of_a_key() {
    let is_usable = |bytes: usize| {
        let number = |content: &[u8]| wrapped(2, content);
        let numbers = [number(&[vec![0], vec![0xff; bytes]].concat()), number(&[1, 0, 1])].concat();
        let kind = wrapped(0x30, b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00");
        let der = wrapped(0x30, &[kind, wrapped(3, &[vec![0], wrapped(0x30, &numbers)].concat())].concat());
        PublicKey::from_der(&der).is_some_and(|it| it.is_usable())
    };
    up_to(8192 / 8, is_usable);
    assert_eq!([2048 / 8, 2048 / 8 - 1].map(is_usable), [true, false]);
}

/// An item of DER.
fn wrapped(tag: u8, content: &[u8]) -> Vec<u8> {
    let [high, low] = (content.len() as u16).to_be_bytes();
    [&if high == 0 { vec![tag, low] } else { vec![tag, 0x82, high, low] }, content].concat()
}
