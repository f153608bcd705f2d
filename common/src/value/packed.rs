//! A [`Value`] as MessagePack.

use std::sync::LazyLock;

use bytes::Bytes;
use rmp::Marker;
use rmp::encode::{self, ByteBuf};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{MASK, MAX_DEPTH, Map, Value};

/// The MessagePack extension type that wraps a secret.
const SECRET: i8 = 83;

/// What stands in for the part of a value that lies below [`MAX_DEPTH`].
const TOO_DEEP: &str = "<nested too deeply>";

/// A value that is known to be well formed and stays encoded, so that a master can store and relay a return
/// at the cost of its bytes alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Packed {
    bytes: Bytes,
    has_secret: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PackError {
    #[error("the value ends early")]
    Truncated,
    #[error("bytes follow the value")]
    Trailing,
    #[error("the value nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("a string is not UTF-8")]
    NotText,
    #[error("the value has an unknown type")]
    UnknownType,
    #[error("the value has too many items")]
    TooMany,
}

/// Reads MessagePack as Salt does: whatever is UTF-8 is text, and anything else is bytes. An extension, which Salt
/// uses for dates, reads as its content. `max_items` bounds the memory that a few bytes can claim.
pub fn unpack_salt(bytes: &[u8], max_items: usize) -> Result<Value, PackError> {
    Reader { salt_items: Some(max_items), ..Reader::new(bytes, true) }.whole(0)
}

/// MessagePack that Salt can read, and so with every secret in the clear.
pub fn pack_salt(value: &Value) -> Vec<u8> {
    let mut writer = Writer { exposes: true, ..Writer::default() };
    writer.value(value, 0);
    writer.out.into_vec()
}

/// How many items the lists and maps of the first value hold, without recursion. The bytes of a secret each count as one.
pub(super) fn items(bytes: &[u8]) -> Result<usize, PackError> {
    let (mut reader, mut all, mut unread) = (Reader::new(bytes, false), 0_usize, 1_usize);
    while unread > 0 {
        let (inner, hidden) = reader.skip()?;
        (all, unread) = (all.saturating_add(inner + hidden), (unread - 1).saturating_add(inner));
    }
    Ok(all)
}

impl Packed {
    pub fn new(value: &Value) -> Self {
        Self::written(|writer| writer.value(value, 0))
    }

    /// Spares the copy that a `Value` of a borrowed map would be.
    pub fn of_map(map: &Map) -> Self {
        Self::written(|writer| writer.map(map, 0))
    }

    fn written(write: impl FnOnce(&mut Writer)) -> Self {
        let mut writer = Writer::default();
        write(&mut writer);
        let bytes = writer.out.into_vec();
        Self { bytes: single(&bytes).unwrap_or_else(|| bytes.into_boxed_slice().into()), has_secret: writer.has_secret }
    }

    /// Checks bytes from a peer without building the value.
    pub fn parse(bytes: Bytes) -> Result<Self, PackError> {
        let mut reader = Reader::new(&bytes, false);
        reader.whole(0)?;
        let has_secret = reader.has_secret;
        Ok(Self { bytes, has_secret })
    }

    pub fn unpack(&self) -> Value {
        // Both constructors admit only what reads back.
        Reader::new(&self.bytes, true).whole(0).unwrap_or_default()
    }

    /// For a peer's value of any size. It fails if its lists and maps have more than `most` items.
    pub fn unpack_within(&self, most: usize) -> Result<Value, PackError> {
        if self.size() <= most || self.items() <= most { Ok(self.unpack()) } else { Err(PackError::TooMany) }
    }

    /// It is not unpacked for this, which could take many times its size.
    pub fn masked(&self) -> Self {
        if !self.has_secret {
            return self.clone();
        }
        let (mut reader, mut writer, mut rest) = (Reader::new(&self.bytes, false), Writer::default(), &*self.bytes);
        while let Ok((_, hidden)) = reader.skip() {
            match hidden {
                0 => writer.out.as_mut_vec().extend_from_slice(&rest[..rest.len() - reader.rest.len()]),
                _ => writer.text(MASK),
            }
            rest = reader.rest;
        }
        Self { bytes: writer.out.into_vec().into_boxed_slice().into(), has_secret: false }
    }

    pub(super) fn items(&self) -> usize {
        items(&self.bytes).unwrap_or(usize::MAX)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

impl std::fmt::Debug for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.unpack().fmt(f)
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(deserializer.deserialize_byte_buf(Copying)?).map_err(serde::de::Error::custom)
    }
}

struct Copying;

impl serde::de::Visitor<'_> for Copying {
    type Value = Bytes;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
        Ok(single(bytes).unwrap_or_else(|| Bytes::copy_from_slice(bytes)))
    }
}

/// Most returns are `True`, `None` or a small number, and those need no memory of their own.
fn single(bytes: &[u8]) -> Option<Bytes> {
    static ALL: LazyLock<[u8; 256]> = LazyLock::new(|| std::array::from_fn(|byte| byte as u8));
    let [byte] = *bytes else { return None };
    Some(Bytes::from_static(std::slice::from_ref(&ALL[usize::from(byte)])))
}

/// Writing to memory cannot fail, which is why the results of `rmp` are dropped here.
#[derive(Default)]
struct Writer {
    out: ByteBuf,
    has_secret: bool,
    exposes: bool,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) {
        let out = &mut self.out;
        match value {
            Value::Secret(secret) if self.exposes => self.value(secret.expose(), depth),
            Value::List(_) | Value::Map(_) | Value::Secret(_) if depth >= MAX_DEPTH => self.text(TOO_DEEP),
            Value::Null => _ = encode::write_nil(out),
            Value::Bool(flag) => _ = encode::write_bool(out, *flag),
            Value::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(signed), _) => _ = encode::write_sint(out, signed),
                (_, Ok(unsigned)) => _ = encode::write_uint(out, unsigned),
                _ => self.text(&number.to_string()),
            },
            Value::Float(number) => _ = encode::write_f64(out, *number),
            Value::Str(text) => self.text(text),
            Value::Bytes(bytes) => _ = encode::write_bin(out, bytes),
            Value::List(items) => {
                _ = encode::write_array_len(out, items.len() as u32);
                items.iter().for_each(|item| self.value(item, depth + 1));
            }
            Value::Map(map) => self.map(map, depth),
            Value::Secret(secret) => {
                let mut inner = Self::default();
                inner.value(secret.expose(), depth + 1);
                _ = encode::write_ext_meta(out, inner.out.as_slice().len() as u32, SECRET);
                out.as_mut_vec().extend_from_slice(inner.out.as_slice());
                self.has_secret = true;
            }
        }
    }

    fn map(&mut self, map: &Map, depth: usize) {
        _ = encode::write_map_len(&mut self.out, map.len() as u32);
        map.iter().flat_map(|(key, item)| [key, item]).for_each(|item| self.value(item, depth + 1));
    }

    fn text(&mut self, text: &str) {
        _ = encode::write_str(&mut self.out, text);
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// When false, nothing is allocated and every string, list and map reads as null.
    build: bool,
    has_secret: bool,
    /// For bytes from Salt, how many more items they may hold.
    salt_items: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a [u8], build: bool) -> Self {
        Self { rest, build, has_secret: false, salt_items: None }
    }

    fn whole(&mut self, depth: usize) -> Result<Value, PackError> {
        let value = self.value(depth)?;
        if self.rest.is_empty() { Ok(value) } else { Err(PackError::Trailing) }
    }

    fn value(&mut self, depth: usize) -> Result<Value, PackError> {
        let marker = Marker::from_u8(self.array::<1>()?[0]);
        let (len, is_salts) = (self.length(marker)?, self.salt_items.is_some());
        Ok(match marker {
            Marker::Null => Value::Null,
            Marker::True => Value::Bool(true),
            Marker::False => Value::Bool(false),
            Marker::FixPos(number) => Value::Int(number.into()),
            Marker::FixNeg(number) => Value::Int(number.into()),
            Marker::U8 => Value::Int(u8::from_be_bytes(self.array()?).into()),
            Marker::U16 => Value::Int(u16::from_be_bytes(self.array()?).into()),
            Marker::U32 => Value::Int(u32::from_be_bytes(self.array()?).into()),
            Marker::U64 => Value::Int(u64::from_be_bytes(self.array()?).into()),
            Marker::I8 => Value::Int(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Value::Int(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Value::Int(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Value::Int(i64::from_be_bytes(self.array()?).into()),
            Marker::F32 => Value::Float(f32::from_be_bytes(self.array()?).into()),
            Marker::F64 => Value::Float(f64::from_be_bytes(self.array()?)),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 if is_salts => self.text_or_bytes(len)?,
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 if is_salts => self.text_or_bytes(len)?,
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                let text = str::from_utf8(self.take(len)?).map_err(|_| PackError::NotText)?;
                if self.build { text.into() } else { Value::Null }
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
                let bytes = self.take(len)?;
                if self.build { Value::Bytes(bytes.to_vec()) } else { Value::Null }
            }
            Marker::Reserved => return Err(PackError::UnknownType),
            _ if depth >= MAX_DEPTH => return Err(PackError::TooDeep),
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => self.list(len, depth + 1)?,
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => self.map(len, depth + 1)?,
            _ if is_salts => self.take(1).and_then(|_| self.text_or_bytes(len))?,
            _ => self.secret(len, depth + 1)?,
        })
    }

    /// Passes a marker and its bytes. Returns how many items it announces, and the size of its secret if it is one.
    fn skip(&mut self) -> Result<(usize, usize), PackError> {
        use Marker::*;
        let marker = Marker::from_u8(self.array::<1>()?[0]);
        let len = self.length(marker)?;
        let (skipped, inner, hidden) = match marker {
            FixArray(_) | Array16 | Array32 => (0, len, 0),
            FixMap(_) | Map16 | Map32 => (0, len.saturating_mul(2), 0),
            U8 | I8 => (1, 0, 0),
            U16 | I16 => (2, 0, 0),
            U32 | I32 | F32 => (4, 0, 0),
            U64 | I64 | F64 => (8, 0, 0),
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => (len.saturating_add(1), 0, len),
            _ => (len, 0, 0),
        };
        self.take(skipped).map(|_| (inner, hidden))
    }

    /// The number of bytes or items that follow a marker; 0 for a marker that has no length.
    fn length(&mut self, marker: Marker) -> Result<usize, PackError> {
        use Marker::*;
        Ok(match marker {
            FixStr(len) | FixArray(len) | FixMap(len) => len.into(),
            Str8 | Bin8 | Ext8 => u8::from_be_bytes(self.array()?).into(),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => u16::from_be_bytes(self.array()?).into(),
            Str32 | Bin32 | Ext32 | Array32 | Map32 => u32::from_be_bytes(self.array()?) as usize,
            FixExt1 => 1,
            FixExt2 => 2,
            FixExt4 => 4,
            FixExt8 => 8,
            FixExt16 => 16,
            _ => 0,
        })
    }

    fn text_or_bytes(&mut self, len: usize) -> Result<Value, PackError> {
        let bytes = self.take(len)?;
        Ok(str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.to_vec()), Value::from))
    }

    /// Comes before room is made for the items.
    fn count(&mut self, items: usize) -> Result<(), PackError> {
        self.salt_items = self.salt_items.map(|left| left.checked_sub(items).ok_or(PackError::TooMany)).transpose()?;
        Ok(())
    }

    /// Salt's lengths have not been checked yet, and five bytes can announce millions of items.
    fn room_for(&self, len: usize) -> usize {
        if self.salt_items.is_some() { len.min(64) } else { len }
    }

    fn list(&mut self, len: usize, depth: usize) -> Result<Value, PackError> {
        self.count(len)?;
        let mut items = Vec::with_capacity(if self.build { self.room_for(len) } else { 0 });
        for _ in 0..len {
            let item = self.value(depth)?;
            if self.build {
                items.push(item);
            }
        }
        Ok(Value::List(items))
    }

    fn map(&mut self, len: usize, depth: usize) -> Result<Value, PackError> {
        // An empty map takes memory of its own.
        self.count(len.saturating_add(1).saturating_mul(2))?;
        let mut map = self.build.then(|| Map::with_capacity(self.room_for(len)));
        for _ in 0..len {
            let (key, item) = (self.value(depth)?, self.value(depth)?);
            if let Some(map) = &mut map {
                map.insert(key, item);
            }
        }
        Ok(map.into())
    }

    fn secret(&mut self, len: usize, depth: usize) -> Result<Value, PackError> {
        if i8::from_be_bytes(self.array()?) != SECRET {
            return Err(PackError::UnknownType);
        }
        self.has_secret = true;
        Reader::new(self.take(len)?, self.build).whole(depth).map(Value::secret)
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8], PackError> {
        self.rest.split_off(..len).ok_or(PackError::Truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], PackError> {
        self.take(N)?.try_into().map_err(|_| PackError::Truncated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    fn nested(depth: usize) -> Bytes {
        [vec![0x91; depth], vec![0xc0]].concat().into()
    }

    #[test]
    fn every_kind_reads_back() {
        let numbers = vec![Value::from(i64::MIN), u64::MAX.into(), (-1).into(), 0.5.into()];
        let value = Value::from(map! { "z" => numbers, 7 => Value::Bytes(vec![0xff]), () => Value::secret("é") });
        let packed = Packed::parse(Packed::new(&value).bytes).unwrap();
        assert_eq!(packed.unpack(), value);
        assert_eq!(packed.unpack().as_map().unwrap().first().unwrap().0, &Value::from("z"));
    }

    #[test]
    fn a_secret_from_a_peer_is_masked_and_never_printed() {
        let packed = Packed::parse(Packed::new(&vec![Value::secret("hunter2")].into()).bytes).unwrap();
        assert_eq!(packed.masked().unpack(), vec!["**********"].into());
        assert!(!format!("{packed:?}").contains("hunter2"));
    }

    #[test]
    fn masking_the_bytes_is_masking_the_value() {
        let secrets = vec![Value::secret(()), 300.into(), Value::secret(vec![Value::secret("x".repeat(300))])];
        let value = Value::from(map! { "a" => secrets, Value::secret("key") => 0.5, 7 => Value::Bytes(vec![0xd4]) });
        assert_eq!(Packed::new(&value).masked(), Packed::new(&value.masked()));
    }

    #[test]
    fn a_number_too_wide_travels_as_digits() {
        assert_eq!(Packed::new(&Value::Int(20261225100508123456)).unpack(), "20261225100508123456".into());
    }

    #[test]
    fn malformed_bytes_are_refused() {
        let check = |bytes: &'static [u8], error| assert_eq!(Packed::parse(bytes.into()), Err(error));
        check(b"", PackError::Truncated);
        check(b"\xdd\xff\xff\xff\xff", PackError::Truncated);
        check(b"\xc0\xc0", PackError::Trailing);
        check(b"\xa1\xff", PackError::NotText);
        check(b"\xd4\x01\x00", PackError::UnknownType);
        assert!(Packed::parse(nested(MAX_DEPTH)).is_ok());
        assert_eq!(Packed::parse(nested(MAX_DEPTH + 1)), Err(PackError::TooDeep));
    }

    #[test]
    fn salts_strings_are_text_or_bytes_by_their_content() {
        let read = unpack_salt(b"\x94\xa1\xff\xc4\x01a\xd5\x4e20\xd4\x53\xc0", 4).unwrap();
        assert_eq!(read, vec![Value::Bytes(vec![0xff]), "a".into(), "20".into(), Value::Bytes(vec![0xc0])].into());
        assert_eq!(unpack_salt(&pack_salt(&vec![Value::secret("a")].into()), 1), Ok(vec!["a"].into()));
        assert_eq!(unpack_salt(b"\x92\x91\x01\x01", 2), Err(PackError::TooMany));
        assert_eq!(unpack_salt(b"\xdf\xff\xff\xff\xff", 1000), Err(PackError::TooMany));
        assert_eq!(unpack_salt(&nested(MAX_DEPTH + 1), 1000), Err(PackError::TooDeep));
    }

    #[test]
    fn what_is_written_can_always_be_read() {
        let deep = (0..MAX_DEPTH + 5).fold(Value::Null, |inner, _| vec![inner].into());
        let packed = Packed::parse(Packed::new(&deep).bytes).unwrap();
        assert!(format!("{packed:?}").contains(TOO_DEEP));
    }
}
