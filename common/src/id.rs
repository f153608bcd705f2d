//! Names that are checked once, where they are made.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::{Value, hex};

/// The id of a minion or a syndic. It is safe as a file name and on a terminal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MinionId(SmolStr);

/// A job's id: the time in UTC as 20 digits, and `_suffix` unless a top master made it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Jid(SmolStr);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{shown:?} is not a valid {what}: {why}")]
pub struct IdError {
    shown: String,
    what: &'static str,
    why: &'static str,
}

impl IdError {
    fn new(text: &str, what: &'static str, why: &'static str) -> Self {
        Self { shown: text.chars().take(64).collect(), what, why }
    }
}

impl FromStr for MinionId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let why = match text {
            "" => "it is empty",
            _ if text.len() > 255 => "it is longer than 255 bytes",
            _ if text.contains(['/', '\\']) => "it holds a slash",
            _ if text.starts_with('.') => "it starts with a dot",
            _ if text.contains(char::is_control) => "it holds a control character",
            _ => return Ok(Self(text.into())),
        };
        Err(IdError::new(text, "id", why))
    }
}

impl FromStr for Jid {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let (digits, suffix) = text.split_once('_').unwrap_or((text, "0"));
        let well_formed = digits.len() == 20
            && digits.bytes().all(|byte| byte.is_ascii_digit())
            && (1..=32).contains(&suffix.len())
            && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if well_formed {
            Ok(Self(text.into()))
        } else {
            Err(IdError::new(text, "job id", "it must be 20 digits, with an optional _suffix"))
        }
    }
}

impl Jid {
    /// A jid later than any that this process has made, even if the clock steps back.
    pub fn generate(suffix: Option<&str>) -> Self {
        static LAST: AtomicI64 = AtomicI64::new(0);
        let now = Timestamp::now().as_microsecond();
        let next = |last: i64| now.max(last + 1);
        let (Ok(last) | Err(last)) = LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(next(last)));
        let digits = Timestamp::from_microsecond(next(last)).unwrap_or_default().strftime("%Y%m%d%H%M%S%6f");
        Self(suffix.map_or_else(|| digits.to_string(), |suffix| format!("{digits}_{suffix}")).into())
    }

    /// The suffix of the jobs that a minion starts itself, which keeps it from taking another node's jid.
    pub fn suffix_of(minion: &MinionId) -> String {
        hex(&Sha256::digest(minion.as_str())[..6])
    }

    /// The same time, as a jid of that node's own.
    pub fn with_suffix_of(&self, node: &MinionId) -> Self {
        Self(format!("{}_{}", &self.0[..20], Self::suffix_of(node)).into())
    }

    pub fn suffix(&self) -> Option<&str> {
        self.0.get(21..)
    }

    /// The time in the jid as Salt shows it: `2026, Dec 25 10:05:08.123456`.
    pub fn start_time(&self) -> String {
        const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
        let [year, month, day, hour, minute, second, micros] =
            [0..4, 4..6, 6..8, 8..10, 10..12, 12..14, 14..20].map(|range| &self.0[range]);
        let month = month.parse::<usize>().ok().and_then(|n| MONTHS.get(n.checked_sub(1)?)).unwrap_or(&month);
        format!("{year}, {month} {day} {hour}:{minute}:{second}.{micros}")
    }
}

macro_rules! text_id {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl From<&$name> for Value {
            fn from(id: &$name) -> Self {
                id.as_str().into()
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.0)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string(Parsing(PhantomData))
            }
        }
    )*};
}

text_id!(MinionId, Jid);

/// Reads an id where it lies, with no copy in between.
struct Parsing<T>(PhantomData<T>);

impl<T: FromStr<Err = IdError>> Visitor<'_> for Parsing<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<T, E> {
        let text = str::from_utf8(bytes).map_err(|_| E::invalid_value(Unexpected::Bytes(bytes), &self))?;
        self.visit_str(text)
    }
}

/// Names one store or one run of a minion. It is random, so it differs even between copies of one machine image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch(pub u64);

impl Epoch {
    pub fn random() -> Self {
        Self(fastrand::u64(..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_be_a_path_or_a_control_code() {
        for bad in ["", "../x", "..", ".hidden", "a/b", "a\\b", "a\0", "a\n", "\x1b[2J", "\u{9b}", &"x".repeat(256)] {
            assert!(bad.parse::<MinionId>().is_err(), "{bad:?}");
        }
        for good in ["web1.example.com", "dépôt 7", "fe80::1", &"x".repeat(255)] {
            assert_eq!(good.parse::<MinionId>().unwrap().as_str(), good);
        }
    }

    #[test]
    fn jids_have_salts_form_and_never_repeat() {
        let jids: Vec<Jid> = (0..1000).map(|_| Jid::generate(None)).collect();
        assert!(jids.is_sorted_by(|a, b| a < b));
        assert_eq!(jids[0].as_str().parse(), Ok(jids[0].clone()));
        assert_eq!((jids[0].suffix(), Jid::generate(Some("ab")).suffix()), (None, Some("ab")));
        for bad in ["1", "2026122510050812345x", "20261225100508123456_", "20261225100508123456_../x"] {
            assert!(bad.parse::<Jid>().is_err(), "{bad}");
        }
        assert_eq!("20261225100508123456".parse::<Jid>().unwrap().start_time(), "2026, Dec 25 10:05:08.123456");
    }
}
