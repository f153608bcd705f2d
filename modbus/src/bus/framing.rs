//! Wraps a request for the wire, and finds its reply among what comes back. It does no I/O.

use crate::pdu::{EXCEPTION, IDENTIFY, Objects};

/// The most that may arrive, beside whole TCP frames, without the reply being in it.
pub const MAX_NOISE: usize = 2048;

pub struct Framing {
    pub is_rtu: bool,
    received: Vec<u8>,
    sent: Vec<u8>,
    bytes_expected: Option<usize>,
    transaction: u16,
    /// Whether the adapter repeats what is sent. The first read shows it, which a write cannot: its reply may be a
    /// copy of it.
    echoes: Option<bool>,
    saw_bad_crc: bool,
}

impl Framing {
    pub fn new(is_rtu: bool) -> Self {
        let (received, sent) = Default::default();
        Self { is_rtu, received, sent, bytes_expected: None, transaction: 0, echoes: None, saw_bad_crc: false }
    }

    /// The bytes to send. The reply to any earlier request is no longer wanted.
    pub fn begin(&mut self, unit: u8, pdu: &[u8], bytes_expected: Option<usize>) -> &[u8] {
        (self.bytes_expected, self.saw_bad_crc) = (bytes_expected, false);
        self.transaction = self.transaction.wrapping_add(1);
        if self.is_rtu {
            self.received.clear();
            self.sent = rtu_frame(unit, pdu);
        } else {
            self.sent = tcp_frame(self.transaction, unit, pdu);
        }
        &self.sent
    }

    /// Takes bytes from the wire, and gives the reply if they complete it.
    pub fn handle(&mut self, bytes: &[u8]) -> Result<Option<Vec<u8>>, &'static str> {
        self.received.extend(bytes);
        if !self.is_rtu {
            return self.tcp_reply();
        }
        if self.received.len() > MAX_NOISE {
            self.received.clear();
            return Err("the line is flooded with bytes that are no reply");
        }
        Ok(self.rtu_reply())
    }

    /// What came in place of a reply, if anything did.
    pub fn instead(&self) -> Option<String> {
        let stray = self.received.len() - self.echo_end().unwrap_or(0);
        match stray {
            _ if self.saw_bad_crc => Some("a reply with a bad CRC".into()),
            0 => None,
            _ => Some(format!("{stray} bytes that are no whole reply to it")),
        }
    }

    fn tcp_reply(&mut self) -> Result<Option<Vec<u8>>, &'static str> {
        while let Some(&[high, low, a, b, c, length]) = self.received.first_chunk() {
            if [a, b, c] != [0; 3] || length < 2 {
                return Err("what it sends is not Modbus TCP; a terminal server needs `framing: rtu`");
            }
            let end = 6 + usize::from(length);
            let Some(pdu) = self.received.get(7..end).map(<[u8]>::to_vec) else { break };
            self.received.drain(..end);
            if u16::from_be_bytes([high, low]) == self.transaction {
                return Ok(Some(pdu));
            }
        }
        Ok(None)
    }

    fn echo_end(&self) -> Option<usize> {
        let may_echo = self.is_rtu && self.echoes != Some(false) && !self.sent.is_empty();
        let start = may_echo.then(|| self.received.windows(self.sent.len()).position(|it| it == self.sent))??;
        Some(start + self.sent.len())
    }

    /// Passes over noise and the late replies of other units.
    fn rtu_reply(&mut self) -> Option<Vec<u8>> {
        let (echo_end, &[unit, function]) = (self.echo_end(), self.sent.first_chunk()?);
        let awaits_echo = self.echoes.unwrap_or_else(|| self.sent.starts_with(&self.received));
        for start in echo_end.or((!awaits_echo).then_some(0))?..self.received.len() {
            let rest = self.received.get(start..)?;
            let length = match *rest {
                [from, code, ..] if from != unit || code & !EXCEPTION != function => continue,
                [_, code, ..] if code & EXCEPTION != 0 => 5,
                [_, IDENTIFY, _, ref data @ ..] => 5 + Objects::parse(data)?.length,
                [_, _, count, ..] => match self.bytes_expected {
                    Some(expected) if expected != usize::from(count) => continue,
                    Some(expected) => 5 + expected,
                    None => 8,
                },
                _ => return None,
            };
            match rtu_pdu(rest.get(..length)?) {
                Some(pdu) => {
                    self.echoes = Some(echo_end.is_some());
                    return Some(pdu.to_vec());
                }
                None => self.saw_bad_crc = true,
            }
        }
        None
    }
}

pub fn tcp_frame(transaction: u16, unit: u8, pdu: &[u8]) -> Vec<u8> {
    [&transaction.to_be_bytes()[..], &[0, 0, 0, pdu.len() as u8 + 1, unit], pdu].concat()
}

pub fn rtu_frame(unit: u8, pdu: &[u8]) -> Vec<u8> {
    let mut frame = [&[unit], pdu].concat();
    frame.extend(crc(&frame));
    frame
}

/// What a frame carries, if its CRC is right.
pub fn rtu_pdu(frame: &[u8]) -> Option<&[u8]> {
    let (covered, check) = frame.split_last_chunk()?;
    covered.get(1..).filter(|_| crc(covered) == *check)
}

fn crc(bytes: &[u8]) -> [u8; 2] {
    let shift = |crc: u16, _| if crc & 1 == 0 { crc >> 1 } else { crc >> 1 ^ 0xa001 };
    bytes.iter().fold(0xffff, |crc, byte| (0..8).fold(crc ^ u16::from(*byte), shift)).to_le_bytes()
}
