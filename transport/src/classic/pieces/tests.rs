use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::*;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// The whole messages of a stream that arrives `step` bytes at a time.
pub(in crate::classic) fn cut_up(
    mut framing: impl Framing,
    stream: &[u8],
    step: usize,
) -> Result<Vec<Vec<u8>>, ClassicError> {
    let (mut buffer, mut pieces) = (Vec::new(), Vec::new());
    for chunk in stream.chunks(step) {
        buffer.extend_from_slice(chunk);
        while let len = framing.measure(&buffer)?
            && len <= buffer.len()
        {
            assert!(len > 0);
            pieces.push(buffer.drain(..len).collect());
        }
    }
    Ok(pieces)
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        (any::<i64>(), 0..64u32).prop_map(|(number, shift)| (number >> shift).into()),
        any::<f64>().prop_map(Value::from),
        (0..300usize).prop_map(|len| "x".repeat(len).into()),
        prop_oneof![9 => 0..300usize, 1 => Just(70_000)].prop_map(|len| Value::Bytes(vec![0xdd; len])),
    ];
    leaf.prop_recursive(2, 40, 18, |inner| {
        let keyed = |items: Vec<Value>| (0..).map(|at: i64| Value::from(at)).zip(items).collect::<Map>().into();
        let items = prop::collection::vec(inner, 0..18);
        prop_oneof![items.clone().prop_map(Value::List), items.prop_map(keyed)]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn values_are_found_however_the_stream_is_cut(values in prop::collection::vec(values(), 1..4), step in 1..200usize) {
        let packed: Vec<_> = values.iter().map(pack_salt).collect();
        prop_assert_eq!(cut_up(MessagePack::default(), &packed.concat(), step).unwrap(), packed);
    }

    #[test]
    fn noise_gives_the_same_result_however_it_is_cut(noise in any::<Vec<u8>>(), step in 1..20usize) {
        let cut = |step| cut_up(MessagePack::default(), &noise, step).ok();
        prop_assert_eq!(cut(step), cut(usize::MAX));
    }
}

#[test]
fn too_many_items_are_refused_as_they_are_announced() {
    for bytes in [&b"\xdd\xff\xff\xff\xff"[..], b"\xde\x02\x01", &[0x91; MAX_ENVELOPE_ITEMS + 1]] {
        assert!(matches!(cut_up(MessagePack::default(), bytes, 1), Err(ClassicError::Malformed(_))));
    }
}

/// The first message of a connection that carries these bytes and ends.
async fn first(bytes: Vec<u8>, budget: &Arc<Semaphore>) -> Result<Vec<u8>, ClassicError> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut sender = TcpStream::connect(listener.local_addr()?).await?;
    tokio::spawn(async move { sender.write_all(&bytes).await });
    let (reader, _writer) = listener.accept().await?.0.into_split();
    Pieces::new(reader, MessagePack::default(), 8 * SMALL, Some(budget.clone())).next().await
}

#[tokio::test]
async fn a_large_message_needs_the_budget_and_gives_it_back() {
    let (budget, blob) = (Arc::new(Semaphore::new(3 * SMALL)), |len| pack_salt(&Value::Bytes(vec![0; len])));
    assert!(matches!(first(blob(5 * SMALL), &budget).await, Err(ClassicError::Busy)));
    assert!(matches!(first(blob(8 * SMALL)[..5].into(), &budget).await, Err(ClassicError::TooLarge(_))));
    assert!(matches!(first(blob(3 * SMALL)[..2 * SMALL].into(), &budget).await, Err(ClassicError::Closed)));
    assert!(first(blob(2 * SMALL), &budget).await.unwrap() == blob(2 * SMALL));
    assert_eq!(budget.available_permits(), 3 * SMALL);
    assert!(first(blob(SMALL / 2), &Arc::new(Semaphore::new(0))).await.is_ok());
}
