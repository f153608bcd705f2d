//! Messages that are cut short, too large or too deep.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use sylvite_common::config::Transport;
use sylvite_common::value::pack_salt;
use sylvite_common::{Value as Load, map};
use sylvite_transport::classic::MAX_MESSAGE;
use sylvite_transport::classic::request::BAD_LOAD;

use super::peer::*;
use crate::support::*;

/// Far more than any of these tests should cost the master, and less than it would keep of them without its limits.
const MOST_GROWTH_MIB: f64 = 64.0;

const MORE: u8 = 1;
const COMMAND: u8 = 4;

/// Runs the test beside a real minion, which the master must go on serving.
fn unharmed(transport: Transport, options: &str, test: impl FnOnce(&Site)) {
    let site = Site::start(transport, options);
    let (_minion, master) = (site.minion("m1"), site.top.daemon("salt-master"));
    let before = master.private_mib();
    test(&site);
    assert_eq!(site.top.data("salt m1 test.ping"), json!({"m1": true}));
    assert!(master.private_mib() - before < MOST_GROWTH_MIB, "{} MiB", master.private_mib());
    assert!(!master.err().contains("panicked"));
}

fn send(port: u16, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(loopback(port)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).and(socket.set_write_timeout(Some(PATIENCE))).unwrap();
    _ = socket.write_all(bytes);
    socket
}

#[track_caller]
fn wait_until_closed(mut socket: TcpStream) {
    let end = socket.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
}

#[track_caller]
fn wait_for(text: &str, mut socket: TcpStream) -> TcpStream {
    let (mut heard, mut byte) = (Vec::new(), [0]);
    while !heard.ends_with(text.as_bytes()) {
        socket.read_exact(&mut byte).unwrap();
        heard.extend(byte);
    }
    socket
}

/// libzmq hangs up on a message that comes before its own side of the handshake has gone out.
fn send_as(kind: &str, port: u16, bytes: &[u8]) -> TcpStream {
    let mut socket = wait_for("READY", send(port, &handshake(kind, COMMAND, 1)));
    _ = socket.write_all(bytes);
    socket
}

fn head(flags: u8, len: usize) -> Vec<u8> {
    [&[flags | 2][..], &(len as u64).to_be_bytes()].concat()
}

fn frame(flags: u8, body: &[u8]) -> Vec<u8> {
    [&head(flags, body.len()), body].concat()
}

/// ZeroMQ's greeting, and a command with a property of `extra` bytes.
fn handshake(kind: &str, flags: u8, extra: usize) -> Vec<u8> {
    let property = |name: &str, value: &[u8]| {
        [&[name.len() as u8], name.as_bytes(), &(value.len() as u32).to_be_bytes(), value].concat()
    };
    let ready = [b"\x05READY".into(), property("Socket-Type", kind.as_bytes()), property("X-A", &vec![b'a'; extra])];
    [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL"[..], &[0; 48], &frame(flags, &ready.concat())].concat()
}

fn nested(depth: usize) -> Vec<u8> {
    [vec![0x91; depth], vec![0xc0]].concat()
}

#[test]
fn zeromq_is_shown_nothing_that_it_would_keep() {
    unharmed(Transport::ZeroMq, "", |site| {
        let Ports { ret, publish, .. } = *site.top.ports();
        for body in [&nested(100_000)[..], &nested(500), b"\xdd\xff\xff\xff\xff", b"\x82\xa3enc", b""] {
            wait_for(BAD_LOAD, send_as("DEALER", ret, &[frame(MORE, b""), frame(0, body)].concat()));
        }
        let large = vec![1; 1 << 20];
        let long_way_back = [frame(MORE, &large), frame(0, b"x")].concat();
        for bytes in [head(0, MAX_MESSAGE + 1), head(0, usize::MAX), frame(MORE, b"x").repeat(100_000), long_way_back] {
            wait_until_closed(send_as("DEALER", ret, &bytes));
        }
        for bytes in [frame(0, &large[..4000]), (0..100).flat_map(|topic| frame(0, &[1, topic])).collect()] {
            wait_until_closed(send_as("SUB", publish, &bytes));
        }
        for bytes in [handshake("DEALER", COMMAND, large.len()), handshake("DEALER", 0, large.len()), large] {
            wait_until_closed(send(ret, &bytes));
        }
        cut_short(|bytes| send_as("DEALER", ret, bytes), &head(0, 64 << 20));
    });
}

#[test]
fn tcp_ends_a_connection_that_sends_too_much() {
    unharmed(Transport::Tcp, "", |site| {
        let Ports { ret, publish, .. } = *site.top.ports();
        let sound = pack_salt(&map! { "head" => map! {}, "body" => map! { "id" => "m1" } }.into());
        wait_for(BAD_LOAD, send(ret, &sound));
        wait_until_closed(send(publish, &sound));
        wait_until_closed(send(publish, b"\xc5\x20\x00"));
        let blob = |len: usize| [&[0xc6][..], &(len as u32).to_be_bytes()].concat();
        for bytes in [&blob(MAX_MESSAGE)[..], &nested(100_000), &nested(500), b"\xdf\xff\xff\xff\xff", b"\xc1", b"\x80"]
        {
            [ret, publish].into_iter().for_each(|port| wait_until_closed(send(port, bytes)));
        }
        cut_short(|bytes| send(ret, bytes), &blob(64 << 20));
    });
}

/// Together they claim and send more than the master may grow by.
fn cut_short(send: impl Fn(&[u8]) -> TcpStream, start: &[u8]) {
    let bytes = [start, &vec![0; 4 << 20]].concat();
    for _ in 0..32 {
        let socket = send(&bytes);
        socket.shutdown(Shutdown::Write).unwrap();
        wait_until_closed(socket);
    }
}

#[test]
fn a_small_load_cannot_grow_into_a_large_one() {
    unharmed(Transport::Tcp, ABOVE_SYNDICS, |site| {
        let (mut member, names) = (site.join("rogue"), Load::from(vec!["test.echo"; 1000]));
        assert!(site.refuses(member.seal(with(event("wide"), "data", vec![Load::Null; 4 << 20]))));
        let answer = map! { "cmd" => "_return", "jid" => JID, "fun" => names.clone(), "return" => "x".repeat(2 << 20) };
        member.ask(answer);

        let result = |number: u32| (format!("id{number}").into(), map! { "return" => "x".repeat(4000) }.into());
        let results: sylvite_common::Map = (0..1000).map(result).collect();
        let relayed = map! { "cmd" => "_syndic_return", "jid" => JID, "fun" => names, "return" => results };
        assert!(site.refuses(member.seal(relayed)));
    });
}
