//! One point, as a profile writes it and once it is checked.

mod value;

use serde::Deserialize;
use sylvite_common::Map;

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
}
