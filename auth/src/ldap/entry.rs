//! Entries and their DNs.

use ldap3::SearchEntry;

pub struct Entry {
    pub dn: String,
    attributes: Vec<(String, Vec<String>)>,
}

impl Entry {
    /// A server spells an attribute's name its own way.
    pub fn values<'a>(&'a self, attribute: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.attributes.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(attribute));
        named.flat_map(|(_, values)| values).map(String::as_str)
    }

    pub fn common_name(&self) -> Option<&str> {
        self.values("cn").next()
    }
}

impl From<SearchEntry> for Entry {
    fn from(entry: SearchEntry) -> Self {
        Self { dn: entry.dn, attributes: entry.attrs.into_iter().collect() }
    }
}

pub fn alike(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// The value that a DN starts with, unescaped; or the text itself, if it is no DN. Cutting at commas and equals signs
/// would make `admins` of both `cn=admins\, retired` and `cn=x\=admins`.
pub fn leaf(dn: &str) -> String {
    let Some((_, rest)) = dn.split_once('=') else { return dn.into() };
    let (mut rest, mut value) = (rest.as_bytes(), Vec::new());
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    loop {
        let (byte, length) = match rest {
            [] | [b',', ..] => return String::from_utf8_lossy(&value).into_owned(),
            [b'\\', first, more @ ..] => match digit(first).zip(more.first().and_then(digit)) {
                Some((high, low)) => (high << 4 | low, 3),
                None => (*first, 2),
            },
            [byte, ..] => (*byte, 1),
        };
        value.push(byte);
        rest = &rest[length..];
    }
}
