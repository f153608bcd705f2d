//! Whatever a receiver answers, a transfer ends, and succeeds only if it has taken each block in its order.

use std::time::Duration;

use sylvite_fuzz::Fuzz;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::modem::{Protocol, Sender};
use super::port::Port;

const LENGTH: usize = 1100;
const ACK: u8 = 6;

/// Says each part of the script, up to a `|`, and waits for a frame. Returns the frames.
async fn receive(mut wire: DuplexStream, script: &[u8]) -> Vec<Vec<u8>> {
    let (mut parts, mut frames, mut buffer) = (script.split(|it| *it == b'|'), Vec::new(), [0; 2048]);
    loop {
        _ = wire.write_all(parts.next().unwrap_or_default()).await;
        let Ok(count @ 1..) = wire.read(&mut buffer).await else { return frames };
        frames.push(buffer[..count].to_vec());
    }
}

async fn transfer(protocol: Protocol, script: &[u8]) -> bool {
    let (image, (mut wire, far)) =
        (Vec::from_iter((0..=250).cycle().take(LENGTH)), crate::wire::limits::after(&[]).await);
    let read = |offset| tokio::spawn(std::future::ready(Ok(image[offset as usize..].to_vec())));
    let send = async move {
        let mut port = Port::new(&mut wire);
        let mut sender = Sender::new(&mut port, Duration::from_secs(1));
        let sent = tokio::time::timeout(Duration::from_secs(200), sender.transfer(protocol, "a", LENGTH as u64, read));
        sent.await.expect("it does not end").is_ok()
    };
    let (is_sent, mut frames) = tokio::join!(send, receive(far, script));
    frames.retain(|frame| frame.len() > 128 && frame[1] != 0);
    frames.dedup();
    assert!(frames.iter().zip(1..).all(|(frame, number)| frame[1..3] == [number, !number]));
    let data: Vec<u8> = frames.iter().flat_map(|frame| &frame[3..3 + frame.len() / 128 * 128]).copied().collect();
    assert!(data.iter().zip(&image).all(|(sent, own)| sent == own));
    assert!(!is_sent || (data.len() >= LENGTH && script.iter().filter(|it| **it == ACK).count() > frames.len()));
    is_sent
}

#[test]
fn a_receivers_answers() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let seeds = [
        format!("0\x15{}", "|\x06".repeat(10)),
        "1## Ready\r\nC|C|\x06|\x15||\x06\x06|\x06".into(),
        "2C|\x06C|\x06|\x06|\x15|\x06C|\x15|\x06".into(),
    ];
    Fuzz::new(seeds).words("\x18\x18 |\x06 |\x15 ||||").cases(1000).bytes(move |bytes| {
        let Some((first, script)) = bytes[..bytes.len().min(2000)].split_first() else { return false };
        let protocol = [Protocol::Xmodem, Protocol::Xmodem1k, Protocol::Ymodem][usize::from(*first) % 3];
        runtime.block_on(transfer(protocol, script))
    });
}
