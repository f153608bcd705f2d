//! How a point's value lies in registers.

use sylvite_common::Value;
use sylvite_device::flag;

use super::{Order, Point, Type, Written};
use crate::pdu::Table;

impl Point {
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
            Type::Bool => flag(&value.py_str()).ok_or("expected True or False")?.into(),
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
