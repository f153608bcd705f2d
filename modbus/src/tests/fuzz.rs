use sylvite_common::value::from_value;
use sylvite_common::yaml;
use sylvite_fuzz::{Fuzz, pieces};

use crate::bus::framing::{Framing, MAX_NOISE, rtu_frame, tcp_frame};
use crate::pdu::{Objects, Request, Table, unpack};
use crate::points::Point;

/// Requests, each with a reply to it
fn exchanges() -> [(Request, &'static [u8]); 5] {
    let read = |table, count| Request::Read { table, address: 1, count };
    [
        (read(Table::Holding, 2), b"\x03\x04\0\x01\0\x02"),
        (read(Table::Coil, 9), b"\x01\x02\xff\x01"),
        (read(Table::Input, 1), b"\x84\x02"),
        (Request::Write { table: Table::Holding, address: 1, values: vec![2, 3], as_many: true }, b"\x10\0\x01\0\x02"),
        (Request::Identify { category: 1, from: 0 }, b"\x2b\x0e\x01\x01\xff\x02\x02\0\x02ab\x01\x01c"),
    ]
}

fn check_framing(is_rtu: bool, frame: fn(&[u8], &[u8]) -> Vec<u8>) {
    let seeds = exchanges().map(|(request, reply)| frame(&request.encode().unwrap(), reply));
    Fuzz::new(seeds).bytes(move |bytes| {
        let answers = |(request, _): &(Request, _)| {
            let read = |pieces: &mut dyn Iterator<Item = &[u8]>| {
                let mut framing = Framing::new(is_rtu);
                framing.begin(7, &request.encode().unwrap(), request.bytes_expected());
                let reply = pieces.filter_map(|piece| framing.handle(piece).transpose()).next();
                framing.instead();
                reply
            };
            let (whole, cut) = (read(&mut [bytes].into_iter()), read(&mut pieces(bytes)));
            // On a serial line, a reply ends the wait before an echo or a flood that follows it can be seen.
            assert!(whole == cut || (is_rtu && (matches!(cut, Some(Ok(_))) || bytes.len() > MAX_NOISE)));
            matches!(whole, Some(Ok(_)))
        };
        exchanges().iter().filter(|it| answers(it)).count() > 0
    });
}

#[test]
fn replies_over_tcp() {
    check_framing(false, |_, reply| [tcp_frame(0, 7, b"\x83\x04"), tcp_frame(1, 7, reply)].concat());
}

#[test]
fn replies_on_a_serial_line() {
    check_framing(true, |sent, reply| [vec![0], rtu_frame(7, sent), vec![0xff], rtu_frame(7, reply)].concat());
}

#[test]
fn a_read_gives_as_many_values_as_it_asked_for() {
    Fuzz::new(exchanges().into_iter().map(|it| it.1).filter(|reply| reply.len() > 2)).bytes(|reply| {
        let fits = |(request, _): &(Request, _)| match (request, request.data_in(&request.encode().unwrap(), reply)) {
            (_, Err(_)) => false,
            (&Request::Read { table, count, .. }, Ok(data)) => {
                assert_eq!(unpack(table, data, count).len(), usize::from(count));
                true
            }
            (_, Ok(data)) => data.is_empty() || Objects::parse(data).is_some(),
        };
        exchanges().iter().any(fits)
    });
}

#[test]
fn a_point_decodes_any_registers() {
    let seeds = [
        "{holding: 1, type: i32, scale: 0.1, offset: -40, min: -5, max: 90, word_order: little}",
        "{holding: 65532, type: u64, scale: 2, values: {0: a}}",
        "{input: 2, type: text, registers: 3, byte_order: little}",
        "{holding: 0, bit: 15}",
        "{coil: 9}",
    ];
    Fuzz::new(seeds).words("u16 i16 u32 i64 f32 f64 bool discrete").cases(600).text(|text| {
        let options = from_value(&super::data("{}")).unwrap();
        let written = yaml::load(text).ok().and_then(|it| from_value(&it).ok());
        let Some(point) = written.and_then(|it| Point::new(it, &options).ok()) else { return false };
        for word in [0, 1, 0x7ff0, 0x8000, 0xffff] {
            let words = point.decode(&vec![word; point.count.into()]).and_then(|value| point.encode(&value));
            assert!(words.ok().is_none_or(|it| it.len() == usize::from(point.count)));
        }
        true
    });
}
