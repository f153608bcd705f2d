//! The sending end of XMODEM and YMODEM.

use std::io;
use std::time::Duration;

use serde::Deserialize;
use sylvite_device::{DeviceError, Result};
use sylvite_firmware::Image;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::port::Port;

const SOH: u8 = 0x01;
const STX: u8 = 0x02;
const EOT: u8 = 0x04;
const ACK: u8 = 0x06;
const NAK: u8 = 0x15;
const CAN: u8 = 0x18;
const PADDING: u8 = 0x1a;
const WANTS_CRC: u8 = b'C';

const SHORT: usize = 128;
const LONG: usize = 1024;
const READ_AT_ONCE: usize = 64 * LONG;

const MAX_TRIES: usize = 10;

/// A `C` that more follows within this time is a letter of a banner.
const QUIET: Duration = Duration::from_millis(100);

/// What ends a transfer, with backspaces in case a prompt gets it.
pub const CANCEL: &[u8] = b"\x18\x18\x18\x18\x18\x18\x18\x18\x08\x08\x08\x08\x08\x08\x08\x08";

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Protocol {
    #[serde(rename = "xmodem")]
    Xmodem,
    #[serde(rename = "xmodem-1k")]
    Xmodem1k,
    #[serde(rename = "ymodem")]
    Ymodem,
}

pub struct Sender<'p, 'w> {
    port: &'p mut Port<'w>,
    /// For each answer of the receiver.
    patience: Duration,
    uses_crc: bool,
}

enum Answer {
    Taken,
    Again,
    Silence,
}

impl<'p, 'w> Sender<'p, 'w> {
    pub fn new(port: &'p mut Port<'w>, patience: Duration) -> Self {
        Self { port, patience, uses_crc: true }
    }

    pub async fn send(&mut self, protocol: Protocol, image: &Image) -> Result<()> {
        self.transfer(protocol, image.name(), image.size(), |offset| image.read(offset, READ_AT_ONCE)).await
    }

    /// `read` gives the file's bytes from an offset, in whole blocks up to the last.
    pub async fn transfer(
        &mut self,
        protocol: Protocol,
        name: &str,
        length: u64,
        read: impl Fn(u64) -> JoinHandle<io::Result<Vec<u8>>>,
    ) -> Result<()> {
        self.await_invitation().await?;
        if protocol == Protocol::Ymodem {
            let header = format!("{name}\0{length}");
            self.deliver(&self.frame(0, header.as_bytes(), SHORT, 0), true, "the file's name").await?;
            self.await_invitation().await?;
        }
        // A receiver that knows no CRC knows no long blocks either.
        let size = if protocol != Protocol::Xmodem && self.uses_crc { LONG } else { SHORT };
        let (mut offset, mut number) = (0, 0_u8);
        while offset < length {
            let read = read(offset).await.map_err(DeviceError::broken)?;
            for data in read.map_err(|why| DeviceError::broken(format!("cannot read the image: {why}")))?.chunks(size) {
                number = number.wrapping_add(1);
                let frame = self.frame(number, data, if data.len() > SHORT { LONG } else { SHORT }, PADDING);
                self.deliver(&frame, offset == 0, &format!("the block at byte {offset} of {length}")).await?;
                offset += data.len() as u64;
            }
        }
        self.deliver(&[EOT], false, "the end of the file").await?;
        if protocol == Protocol::Ymodem {
            self.end_batch().await?;
        }
        Ok(())
    }

    /// The file is whole by now, and many loaders start it without another word.
    async fn end_batch(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.patience;
        match self.port.read(deadline).await? {
            Some(WANTS_CRC | NAK) => {}
            _ => return Ok(()),
        }
        for _ in 0..MAX_TRIES {
            self.port.write(&self.frame(0, &[], SHORT, 0)).await?;
            if self.port.read_within(self.patience).await? != Some(NAK) {
                break;
            }
        }
        Ok(())
    }

    /// The receiver chooses between a checksum and a CRC.
    async fn await_invitation(&mut self) -> Result<()> {
        let (deadline, mut last) = (Instant::now() + self.patience, None);
        loop {
            let is_invited = matches!(last, Some(WANTS_CRC | NAK));
            let until = if is_invited { deadline.min(Instant::now() + QUIET) } else { deadline };
            match self.port.read(until).await? {
                Some(CAN) if last == Some(CAN) => return Err(self.failure("the device cancelled before it began")),
                Some(byte) => last = Some(byte),
                None if is_invited => {
                    self.uses_crc = last == Some(WANTS_CRC);
                    return Ok(());
                }
                None => return Err(self.failure(&format!("the device asked for no file within {:?}", self.patience))),
            }
        }
    }

    /// Until the first block has arrived, a receiver that wants it again repeats its invitation.
    async fn deliver(&mut self, frame: &[u8], is_first: bool, what: &str) -> Result<()> {
        let cancelled = format!("the device cancelled at {what}");
        let mut may_answer_twice = false;
        for _ in 0..MAX_TRIES {
            // An answer has no number, so one that is left over would be taken for this frame's.
            if self.port.drain()?.windows(2).any(|pair| pair == [CAN, CAN]) {
                return Err(self.failure(&cancelled));
            }
            self.port.write(frame).await?;
            match self.answer(is_first, &cancelled).await? {
                Answer::Taken if may_answer_twice && frame[0] != EOT && frame[1] != 0 => {
                    return self.answer(false, &cancelled).await.map(drop);
                }
                Answer::Taken => return Ok(()),
                Answer::Again => {}
                Answer::Silence => may_answer_twice = true,
            }
        }
        Err(self.failure(&format!("the device did not take {what} in {MAX_TRIES} tries")))
    }

    async fn answer(&mut self, is_first: bool, cancelled: &str) -> Result<Answer> {
        let (deadline, mut last) = (Instant::now() + self.patience, None);
        loop {
            // A repeated invitation may have crossed the block on the line, so an answer may still follow it.
            let is_invited = is_first && last == Some(WANTS_CRC);
            let until = if is_invited { deadline.min(Instant::now() + Duration::from_secs(2)) } else { deadline };
            match self.port.read(until).await? {
                Some(ACK) => return Ok(Answer::Taken),
                Some(NAK) => return Ok(Answer::Again),
                Some(CAN) if last == Some(CAN) => return Err(self.failure(cancelled)),
                Some(byte) => last = Some(byte),
                None if is_invited => return Ok(Answer::Again),
                None => return Ok(Answer::Silence),
            }
        }
    }

    fn frame(&self, number: u8, data: &[u8], size: usize, padding: u8) -> Vec<u8> {
        let mut frame = [&[if size == LONG { STX } else { SOH }, number, !number], data].concat();
        frame.resize(3 + size, padding);
        match self.uses_crc {
            true => frame.extend(crc(&frame[3..]).to_be_bytes()),
            false => frame.push(frame[3..].iter().fold(0, |sum, byte| sum.wrapping_add(*byte))),
        }
        frame
    }

    fn failure(&self, why: &str) -> DeviceError {
        DeviceError::refused(format!("{why}{}", self.port.last_words()))
    }
}

/// CRC-16 with the polynomial 0x1021, from 0.
fn crc(data: &[u8]) -> u16 {
    let shift = |crc: u16, _| if crc & 0x8000 == 0 { crc << 1 } else { (crc << 1) ^ 0x1021 };
    data.iter().fold(0, |crc, byte| (0..8).fold(crc ^ (u16::from(*byte) << 8), shift))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn tries_for_one_block() {
        at_limit_async(10, "in 10 tries", async |n| {
            let (mut wire, mut far) = crate::wire::limits::after(&[]).await;
            tokio::spawn(async move {
                for answer in [vec![NAK; n - 1], vec![ACK]].concat() {
                    far.read_u8().await?;
                    far.write_u8(answer).await?;
                }
                std::io::Result::Ok(())
            });
            Sender::new(&mut Port::new(&mut wire), Duration::from_secs(1)).deliver(&[EOT], false, "the end").await
        })
        .await;
    }
}
