//! Requests and their replies, as they are inside any framing.

use sylvite_common::map;
use sylvite_device::{DeviceError, Result};

pub const IDENTIFY: u8 = 43;
pub const EXCEPTION: u8 = 0x80;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Read {
        table: Table,
        address: u16,
        count: u16,
    },
    /// `as_many` uses the function for several values even for one, since some units have no other.
    Write {
        table: Table,
        address: u16,
        values: Vec<u16>,
        as_many: bool,
    },
    /// Category 1 is the basic objects, and 2 the regular ones too.
    Identify {
        category: u8,
        from: u8,
    },
}

/// Numbered by the function that reads it. A bit is handled as a register that holds 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Coil = 1,
    Discrete = 2,
    Holding = 3,
    Input = 4,
}

impl Table {
    pub fn has_bits(self) -> bool {
        matches!(self, Self::Coil | Self::Discrete)
    }

    pub fn most_read(self) -> u16 {
        if self.has_bits() { 2000 } else { 125 }
    }

    fn bytes_for(self, count: u16) -> usize {
        if self.has_bits() { usize::from(count).div_ceil(8) } else { usize::from(count) * 2 }
    }
}

impl Request {
    /// The function code, then its data.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let head = |function: u8, a: u16, b: u16| [&[function][..], &a.to_be_bytes(), &b.to_be_bytes()].concat();
        Ok(match *self {
            Self::Read { table, address, count } => {
                head(table as u8, address, fits(address, count.into(), table.most_read())?)
            }
            Self::Write { table, address, ref values, as_many } => match (table.has_bits(), &values[..]) {
                (true, [bit]) if !as_many => head(5, address, if *bit == 0 { 0 } else { 0xff00 }),
                (false, [word]) if !as_many => head(6, address, *word),
                (has_bits, _) => {
                    let (function, most) = if has_bits { (15, 1968) } else { (16, 123) };
                    let data = pack(table, values);
                    [head(function, address, fits(address, values.len(), most)?), vec![data.len() as u8], data].concat()
                }
            },
            Self::Identify { category, from } => vec![IDENTIFY, 14, category, from],
        })
    }

    /// The byte count that the reply to a read must give.
    pub fn bytes_expected(&self) -> Option<usize> {
        if let Self::Read { table, count, .. } = self { Some(table.bytes_for(*count)) } else { None }
    }

    /// The data of a reply to this request, which was sent as `sent`.
    pub fn data_in<'r>(&self, sent: &[u8], reply: &'r [u8]) -> Result<&'r [u8]> {
        match (self, reply) {
            (_, [function, code]) if Some(&(function ^ EXCEPTION)) == sent.first() => return Err(self.exception(*code)),
            _ if reply.first() != sent.first() => {}
            (Self::Read { .. }, [_, count, data @ ..])
                if usize::from(*count) == data.len() && Some(data.len()) == self.bytes_expected() =>
            {
                return Ok(data);
            }
            (Self::Write { .. }, _) if Some(reply) == sent.get(..5) => return Ok(&[]),
            (Self::Identify { .. }, [_, 14, data @ ..]) => return Ok(data),
            _ => {}
        }
        Err(DeviceError::broken(format!("the reply does not fit {self}: {reply:02x?}")))
    }

    fn exception(&self, code: u8) -> DeviceError {
        let meaning = match code {
            1 => "it lacks that function",
            2 => "it lacks that address",
            3 => "it does not take that value",
            4 => "it failed while doing it",
            5 => "it has begun, and needs more time",
            6 => "it is busy",
            8 => "its memory is faulty",
            // These two come from a gateway, so they are no sign of life from the unit.
            10 => return DeviceError::broken("the gateway has no path to the unit (exception 10)"),
            11 => return DeviceError::broken("the unit did not answer the gateway (exception 11)"),
            _ => "it gave no known reason",
        };
        let why = format!("the unit refused {self}: {meaning} (exception {code})");
        DeviceError::Refused { why, details: map! { "exception" => u32::from(code) }.into() }
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verb, table, address, count) = match self {
            Self::Read { table, address, count } => ("read", table, address, usize::from(*count)),
            Self::Write { table, address, values, .. } => ("write", table, address, values.len()),
            Self::Identify { .. } => return f.write_str("the request to identify itself"),
        };
        let noun = match table {
            Table::Coil => "coil",
            Table::Discrete => "discrete input",
            Table::Holding => "holding register",
            Table::Input => "input register",
        };
        match count {
            1 => write!(f, "the {verb} of {noun} {address}"),
            _ => write!(f, "the {verb} of {count} {noun}s from {address}"),
        }
    }
}

fn fits(address: u16, count: usize, most: u16) -> Result<u16> {
    match u16::try_from(count).ok().filter(|count| (1..=most).contains(count)) {
        None => Err(DeviceError::invalid(format!("one request takes 1 to {most} values, not {count}"))),
        Some(count) if address.checked_add(count - 1).is_none() => Err(DeviceError::invalid("addresses end at 65535")),
        Some(count) => Ok(count),
    }
}

pub fn pack(table: Table, values: &[u16]) -> Vec<u8> {
    if table.has_bits() {
        values.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, bit| byte << 1 | u8::from(*bit != 0))).collect()
    } else {
        values.iter().flat_map(|word| word.to_be_bytes()).collect()
    }
}

pub fn unpack(table: Table, data: &[u8], count: u16) -> Vec<u16> {
    if table.has_bits() {
        data.iter().flat_map(|byte| (0..8).map(move |bit| u16::from(byte >> bit & 1))).take(count.into()).collect()
    } else {
        data.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)).collect()
    }
}

/// One reply to `Identify`.
pub struct Objects<'r> {
    pub found: Vec<(u8, &'r [u8])>,
    /// Where to go on, if there are more.
    pub next: Option<u8>,
    pub length: usize,
}

impl<'r> Objects<'r> {
    /// `None` if it is cut short. `data` begins after the function and its subcode.
    pub fn parse(data: &'r [u8]) -> Option<Self> {
        let (&[_, _, more, next, count], mut rest) = data.split_first_chunk()?;
        let mut found = Vec::new();
        for _ in 0..count {
            let (&[id, length], after) = rest.split_first_chunk()?;
            let (text, after) = after.split_at_checked(length.into())?;
            found.push((id, text));
            rest = after;
        }
        Some(Self { found, next: (more == 0xff).then_some(next), length: data.len() - rest.len() })
    }
}
