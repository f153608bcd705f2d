//! The limits on Salt's messages, at their figures and one beyond.

use sylvite_common::map;
use sylvite_common::testing::{at_limit, at_limit_async, up_to};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::pieces::{MessagePack, Pieces};
use super::request::Envelope;
use super::*;

/// A connection on which these bytes have arrived, and its other end.
async fn receiving(bytes: &[u8]) -> (Pieces<MessagePack>, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut sender = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    sender.write_all(bytes).await.unwrap();
    let (reader, writer) = listener.accept().await.unwrap().0.into_split();
    writer.forget();
    reader.readable().await.unwrap();
    (Pieces::new(reader, MessagePack::default(), MAX_MESSAGE, None), sender)
}

#[tokio::test(start_paused = true)]
async fn the_size_and_the_time_of_a_message() {
    at_limit_async(96 << 20, "larger than", async |n| {
        let (mut pieces, _sender) = receiving(&[&[0xc6][..], &(n as u32 - 5).to_be_bytes()].concat()).await;
        let start = tokio::time::Instant::now();
        let Err(ClassicError::Timeout(_)) = pieces.next().await else { return pieces.next().await.map(drop) };
        assert_eq!(start.elapsed().as_secs(), 120);
        Ok(())
    })
    .await;
}

#[cfg(feature = "zeromq")]
#[test]
fn the_frames_of_zeromq() {
    let handshake = [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL"[..], &[0; 48], b"\x04\x00"].concat();
    let read = |rest: Vec<u8>| pieces::tests::cut_up(zmtp::Zmtp::default(), &[&handshake[..], &rest].concat(), 64);
    at_limit(4, "too many frames", |n| read([[1, 0].repeat(n - 1), vec![0, 0]].concat()));
    for flags in [3, 6] {
        at_limit(512, "larger than", |n| read([&[flags][..], &(n as u64).to_be_bytes()].concat()));
    }
}

#[test]
fn the_items_of_a_message() {
    let list = |n: usize| [&[0xdd][..], &(n as u32).to_be_bytes(), &vec![0xc0; n]].concat();
    at_limit(1024, "too many items", |n| unpack_envelope(&list(n)));
    at_limit(1024, "too many items", |n| pieces::tests::cut_up(MessagePack::default(), &list(n), 64));
    at_limit(100, "100 levels", |n| unpack_envelope(&[vec![0x91; n], vec![0xc0]].concat()));
    let key = AesKey::generate().unwrap();
    at_limit(4 << 20, "too many items", |n| key.open(&key.seal(&Value::List(vec![Value::Null; n]), "")?, ""));
}

#[test]
fn a_large_load_weighs_as_much_as_the_items_that_it_may_hold() {
    let weight = |len| {
        let envelope = map! { "enc" => "aes", "version" => 3, "id" => "m1", "load" => Value::Bytes(vec![0; len]) };
        let Ok(Envelope::Sealed(sealed)) = Envelope::read(envelope.into()) else { panic!("it is not sealed") };
        sealed.weight() as usize
    };
    up_to(64 << 10, |n| weight(n) == 0);
    up_to(4 << 20, |n| weight(n) == n);
}

#[test]
fn one_value_for_several_functions() {
    up_to(4 << 10, |n| {
        let result = map! { "return" => "x".repeat(n - 3) }.into();
        loads::outcomes(Some(&vec!["a.a", "b.b"].into()), &result).iter().all(|it| it.value.size() == n)
    });
}

#[test]
fn a_map_counts_as_two_more_items() {
    let with_a_map = |n: usize| [&[0xdd][..], &(n as u32 - 2).to_be_bytes(), &[0x80], &vec![0xc0; n - 3]].concat();
    at_limit(1024, "too many items", |n| unpack_envelope(&with_a_map(n)));
}
