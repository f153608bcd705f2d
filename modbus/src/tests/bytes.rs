//! Frames and values, with no I/O.

use super::*;
use crate::bus::framing::{Framing, rtu_frame};
use crate::pdu::{Objects, Request, Table};
use crate::points::{Point, section};

fn point(written: &str) -> Point {
    Point::new(
        section("point", &data(&format!("{{holding: 0, {written}}}"))).unwrap(),
        &section("", &data("{}")).unwrap(),
    )
    .unwrap()
}

#[test]
fn a_frame_ends_in_its_crc() {
    assert_eq!(rtu_frame(1, &[3, 0, 0, 0, 10]), [1, 3, 0, 0, 0, 10, 0xc5, 0xcd]);
}

#[test]
fn a_reply_is_found_byte_by_byte_behind_noise_an_echo_and_another_units_reply() {
    let (request, reply) = ([3, 0, 0, 0, 1], [3, 2, 0, 7]);
    for before in [vec![], vec![0, 1, 0xff], rtu_frame(1, &request), rtu_frame(2, &[3, 2, 0, 9])] {
        let mut framing = Framing::new(true);
        framing.begin(1, &request, Some(2));
        let bytes = [before, rtu_frame(1, &reply)].concat();
        let found: Vec<_> = bytes.iter().filter_map(|byte| framing.handle(&[*byte]).unwrap()).collect();
        assert_eq!(found, [reply]);
    }
}

#[test]
fn noise_is_never_a_reading() {
    let mut random = fastrand::Rng::with_seed(7);
    let read = Request::Read { table: Table::Input, address: 0, count: 1 };
    for round in 0..4000 {
        let request = if round % 4 < 2 { read.clone() } else { Request::Identify { category: 1, from: 0 } };
        let (mut framing, pdu) = (Framing::new(round % 2 == 0), request.encode().unwrap());
        framing.begin(1, &pdu, request.bytes_expected());
        let noise: Vec<u8> = (0..40).filter_map(|_| random.choice([0, 1, 2, 4, 14, 43, 0x84, 0xff])).collect();
        let reply = framing.handle(&noise).ok().flatten();
        assert!(reply.is_none_or(|reply| request.data_in(&pdu, &reply).is_err()), "{noise:?}");
        assert!(Objects::parse(&noise).is_none_or(|objects| objects.length <= noise.len()));
    }
}

#[test]
fn values_go_both_ways() {
    for (written, words, value) in [
        ("type: i16, scale: 0.1", &[0xff85][..], "-12.3"),
        ("scale: 0.1, offset: -40", &[401], "0.1"),
        ("scale: 10", &[7], "70"),
        ("type: u32", &[1, 2], "65538"),
        ("type: u32, word_order: little", &[2, 1], "65538"),
        ("type: u32, word_order: little, byte_order: little", &[0x200, 0x100], "65538"),
        ("type: i64", &[0x8000, 0, 0, 1], "-9223372036854775807"),
        ("type: u64", &[0xffff; 4], "18446744073709551615"),
        ("type: f32", &[0x3dcc, 0xcccd], "0.1"),
        ("type: f64, word_order: little", &[0, 0, 0, 0x3ff8], "1.5"),
        ("type: text, registers: 3", &[0x4142, 0x4300, 0], "ABC"),
        ("type: text, registers: 2, byte_order: little", &[0x4241, 0x0043], "ABC"),
        ("values: {0: idle, 2: heat}", &[2], "heat"),
        ("type: bool", &[1], "true"),
    ] {
        assert_eq!(point(written).decode(words), Ok(data(value)), "{written}");
        assert_eq!(point(written).encode(&data(value)).as_deref(), Ok(words), "{written}");
    }
    assert_eq!(point("type: f32").decode(&[0x7fc0, 0]), Ok(Value::Null));
    assert_eq!(point("bit: 3").decode(&[8]), Ok(true.into()));
    has(point("type: text, registers: 1").decode(&[0xfffe]).err(), "not UTF-8");
}

#[test]
fn a_wrong_value_is_refused() {
    for (written, value, expected) in [
        ("", "-1", "does not fit"),
        ("type: i16", "32768", "does not fit"),
        ("type: f32", "1.0e+40", "does not fit"),
        ("type: f32", ".nan", "expected a number"),
        ("", "true", "expected a number"),
        ("scale: 0.5", "1.2", "steps of 0.5"),
        ("min: 5", "4", "the least is 5"),
        ("read_only: true", "1", "read-only"),
        ("bit: 0", "true", "read-only"),
        ("values: {0: idle, 2: heat}", "1", "expected one of idle, heat"),
        ("type: text, registers: 1", "abc", "at most 2 bytes"),
    ] {
        has(point(written).encode(&data(value)).err(), expected);
    }
}
