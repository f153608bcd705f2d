//! One point, and how its value lies in registers.

use serde::Deserialize;
use sylvite_common::{Map, Value};

use crate::pdu::Table;

#[derive(Debug)]
pub struct Point {
    pub table: Table,
    /// As on the wire, from 0.
    pub address: u16,
    pub count: u16,
    kind: Type,
    word_order: Order,
    byte_order: Order,
    written: Written,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Written {
    coil: Option<u32>,
    discrete: Option<u32>,
    holding: Option<u32>,
    input: Option<u32>,
    r#type: Option<Type>,
    /// The length of a text.
    registers: Option<u16>,
    /// One bit of a register, from 0 for the lowest.
    bit: Option<u8>,
    word_order: Option<Order>,
    byte_order: Option<Order>,
    /// The value is the device's number times this, plus `offset`.
    scale: Option<f64>,
    offset: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    #[serde(default)]
    read_only: bool,
    /// What the device's numbers mean.
    #[serde(default)]
    values: Map,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Type {
    Bool,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    Text,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Big,
    Little,
}

impl Point {
    pub fn new(written: Written, options: &super::Options) -> Result<Self, String> {
        let Written { coil, discrete, holding, input, .. } = written;
        let places =
            [(Table::Coil, coil), (Table::Discrete, discrete), (Table::Holding, holding), (Table::Input, input)];
        let mut places = places.into_iter().filter_map(|(table, address)| Some((table, address?)));
        let (Some((table, address)), None) = (places.next(), places.next()) else {
            return Err("it needs one of `coil`, `discrete`, `holding` and `input`".into());
        };
        let kind =
            written.r#type.unwrap_or(if table.has_bits() || written.bit.is_some() { Type::Bool } else { Type::U16 });
        let count = match (kind, written.registers) {
            (Type::Text, Some(count @ 1..=123)) => count,
            (Type::Text, _) => return Err("a text needs `registers`, from 1 to 123".into()),
            (_, Some(_)) => return Err("`registers` is only for a text".into()),
            (Type::Bool | Type::U16 | Type::I16, _) => 1,
            (Type::U32 | Type::I32 | Type::F32, _) => 2,
            (Type::U64 | Type::I64 | Type::F64, _) => 4,
        };
        let base = u32::from(options.address_base);
        let address = address.checked_sub(base).and_then(|it| u16::try_from(it).ok());
        let address = address.filter(|it| it.checked_add(count - 1).is_some());
        let address = address.ok_or_else(|| format!("its addresses must lie from {base} to {}", 65_535 + base))?;
        let word_order = written.word_order.unwrap_or(if kind == Type::Text { Order::Big } else { options.word_order });
        let byte_order = written.byte_order.unwrap_or(options.byte_order);
        Self { table, address, count, kind, word_order, byte_order, written }.checked().map_err(str::to_owned)
    }

    fn checked(self) -> Result<Self, &'static str> {
        let Written { bit, scale, offset, min, max, ref values, .. } = self.written;
        let numbers = [scale, offset, min, max];
        Err(match self.kind {
            kind if self.table.has_bits() && (kind != Type::Bool || bit.is_some()) => {
                "a coil or discrete input is a bool"
            }
            kind if bit.is_some_and(|bit| bit > 15 || kind != Type::Bool) => "`bit` is from 0 to 15, and gives a bool",
            Type::Bool | Type::Text if numbers.iter().any(Option::is_some) || !values.is_empty() => {
                "`scale`, `offset`, `min`, `max` and `values` are for numbers"
            }
            Type::F32 | Type::F64 if !values.is_empty() => "`values` is for whole numbers",
            _ if values.keys().any(|key| key.as_int().is_none()) => "the keys of `values` are whole numbers",
            _ if numbers.iter().flatten().any(|it| !it.is_finite()) => "its numbers must be finite",
            _ if scale == Some(0.0) => "`scale` cannot be 0",
            _ if min.zip(max).is_some_and(|(min, max)| min > max) => "`min` is above `max`",
            _ => return Ok(self),
        })
    }

    /// The address after its last.
    pub fn end(&self) -> u32 {
        u32::from(self.address) + u32::from(self.count)
    }

    /// Turns the device's order into big-endian, and back.
    fn reorder(&self, mut words: Vec<u16>) -> Vec<u16> {
        if self.word_order == Order::Little {
            words.reverse();
        }
        if self.byte_order == Order::Little && !self.table.has_bits() {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        words
    }

    /// `words` are this point's alone. A float that is no number, as meters say "no reading", is null.
    pub fn decode(&self, words: &[u16]) -> Result<Value, String> {
        let words = self.reorder(words.to_vec());
        let bits = words.iter().fold(0, |bits: u64, word| bits << 16 | u64::from(*word));
        let whole: i128 = match self.kind {
            Type::Text => return text(&words),
            Type::Bool => return Ok((self.written.bit.map_or(bits, |bit| bits >> bit & 1) != 0).into()),
            // By way of its shortest digits, so that 0.1 stays 0.1.
            Type::F32 => return Ok(self.scaled(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN))),
            Type::F64 => return Ok(self.scaled(f64::from_bits(bits))),
            Type::I16 => (bits as i16).into(),
            Type::I32 => (bits as i32).into(),
            Type::I64 => (bits as i64).into(),
            Type::U16 | Type::U32 | Type::U64 => bits.into(),
        };
        let (scale, offset) = self.scaling();
        let exact = whole.checked_mul(scale as i128).and_then(|it| it.checked_add(offset as i128));
        let exact = exact.filter(|_| scale.fract() == 0.0 && offset.fract() == 0.0).map(Value::Int);
        Ok(self.written.values.get(&Value::Int(whole)).cloned().or(exact).unwrap_or_else(|| self.scaled(whole as f64)))
    }

    fn scaling(&self) -> (f64, f64) {
        (self.written.scale.unwrap_or(1.0), self.written.offset.unwrap_or(0.0))
    }

    fn scaled(&self, raw: f64) -> Value {
        let value = match self.scaling() {
            (1.0, 0.0) => raw,
            (scale, offset) => tidy_sum(raw * scale, offset),
        };
        value.is_finite().then_some(value).into()
    }

    pub fn encode(&self, value: &Value) -> Result<Vec<u16>, String> {
        if self.written.read_only || self.written.bit.is_some() || matches!(self.table, Table::Discrete | Table::Input)
        {
            return Err("it is read-only".into());
        }
        let bits = match self.kind {
            Type::Text => return self.encode_text(value).map(|words| self.reorder(words)),
            Type::Bool => flag(value).ok_or("expected True or False")?.into(),
            Type::F32 => {
                Some(self.unscaled(value)? as f32).filter(|it| it.is_finite()).ok_or(NO_ROOM)?.to_bits().into()
            }
            Type::F64 => self.unscaled(value)?.to_bits(),
            _ => self.whole(value)? as u64,
        };
        Ok(self.reorder((0..self.count).rev().map(|index| (bits >> (16 * index)) as u16).collect()))
    }

    fn encode_text(&self, value: &Value) -> Result<Vec<u16>, String> {
        let room = usize::from(self.count) * 2;
        let mut bytes = match value {
            Value::Str(_) | Value::Int(_) => value.py_str().into_bytes(),
            _ => return Err("expected text, so put it in quotes".into()),
        };
        if bytes.len() > room {
            return Err(format!("it holds at most {room} bytes"));
        }
        bytes.resize(room, 0);
        Ok(crate::pdu::unpack(self.table, &bytes, self.count))
    }

    fn whole(&self, value: &Value) -> Result<i128, String> {
        let Written { values, min, max, .. } = &self.written;
        let whole = match values.iter().find_map(|(raw, meaning)| raw.as_int().filter(|_| meaning == value)) {
            Some(raw) => raw,
            None if !values.is_empty() && min.or(*max).is_none() => {
                return Err(format!(
                    "expected one of {}",
                    values.values().map(Value::py_str).collect::<Vec<_>>().join(", ")
                ));
            }
            None => match (self.unscaled(value)?, value) {
                // A float has too few digits for 64 bits.
                (_, Value::Int(exact)) if self.scaling() == (1.0, 0.0) => *exact,
                (raw, _) if (raw - raw.round()).abs() < 1e-6 => raw.round() as i128,
                _ => return Err(format!("it goes in steps of {}", self.scaling().0.abs())),
            },
        };
        let size = 1_i128 << (16 * self.count);
        let least = if matches!(self.kind, Type::I16 | Type::I32 | Type::I64) { -size / 2 } else { 0 };
        if (least..least + size).contains(&whole) { Ok(whole) } else { Err(NO_ROOM.into()) }
    }

    fn unscaled(&self, value: &Value) -> Result<f64, String> {
        let number = value.py_str().parse().ok().filter(|it: &f64| it.is_finite()).ok_or("expected a number")?;
        match (self.written.min, self.written.max, self.scaling()) {
            (Some(min), ..) if number < min => Err(format!("the least is {min}")),
            (_, Some(max), _) if number > max => Err(format!("the most is {max}")),
            (.., (scale, offset)) => Some((number - offset) / scale).filter(|it| it.is_finite()).ok_or(NO_ROOM.into()),
        }
    }
}

const NO_ROOM: &str = "it does not fit the point's type";

fn text(words: &[u16]) -> Result<Value, String> {
    let bytes = words.iter().flat_map(|word| word.to_be_bytes()).take_while(|byte| *byte != 0).collect();
    String::from_utf8(bytes).map(|text| text.trim_end().into()).map_err(|_| "its bytes are not UTF-8".into())
}

/// Without the error that binary fractions add, so that 401 tenths less 40 are 0.1.
fn tidy_sum(a: f64, b: f64) -> f64 {
    let places = (13.0 - a.abs().max(b.abs()).log10().floor()).clamp(0.0, 300.0) as usize;
    format!("{:.places$}", a + b).parse().unwrap_or(a + b)
}

fn flag(value: &Value) -> Option<bool> {
    match value.py_str().to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
