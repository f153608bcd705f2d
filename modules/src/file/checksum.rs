//! What a `source_hash` says: a hash, or where a file of hashes is.

use std::io::Read;

use sylvite_common::config::HashType;
use sylvite_common::function::Result;
use sylvite_files::digest;

use super::spot::Failing;
use crate::fetching::http::shown;

/// The digits of each.
const LENGTHS: [(usize, HashType); 6] = [
    (32, HashType::Md5),
    (40, HashType::Sha1),
    (56, HashType::Sha224),
    (64, HashType::Sha256),
    (96, HashType::Sha384),
    (128, HashType::Sha512),
];

#[derive(Clone)]
pub struct Checksum {
    kind: HashType,
    pub hex: String,
}

impl Checksum {
    /// From `HEX` or `KIND=HEX`.
    pub fn parse(text: &str) -> Result<Self> {
        let (named, hex) = text.split_once('=').map_or((None, text), |(kind, hex)| (Some(kind.trim()), hex));
        let hash = Self::of_hex(hex.trim()).ok_or_else(|| {
            let forms = "a hash (md5, sha1, sha224, sha256, sha384 or sha512), TYPE=HASH, or a file of hashes";
            format!("Source hash {} format is invalid. It must be {forms}", shown(text))
        })?;
        match named.filter(|name| !name.eq_ignore_ascii_case(hash.kind.name())) {
            Some(name) => Err(format!("Invalid length ({}) for hash type '{name}'", hash.hex.len()).into()),
            None => Ok(hash),
        }
    }

    /// From the line for the first of `names` that a file of hashes has, or else from its first hash.
    pub fn listed(text: &str, names: &[&str]) -> Option<Self> {
        let hash_in = |line: &str| line.split(|it: char| !it.is_ascii_alphanumeric()).find_map(Self::of_hex);
        let lines = || text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let named = |name: &&str| lines().filter(|line| is_about(line, name)).find_map(hash_in);
        names.iter().filter(|name| !name.is_empty()).find_map(named).or_else(|| lines().find_map(hash_in))
    }

    fn of_hex(hex: &str) -> Option<Self> {
        let (_, kind) = LENGTHS.into_iter().find(|(length, _)| *length == hex.len())?;
        hex.bytes().all(|it| it.is_ascii_hexdigit()).then(|| Self { kind, hex: hex.to_ascii_lowercase() })
    }

    pub fn is_of(&self, content: impl Read) -> bool {
        digest(self.kind, content).is_ok_and(|it| it.hex() == self.hex)
    }

    pub fn check(&self, content: impl Read, url: &str) -> Result<()> {
        let (url, kind, hex) = (shown(url), self.kind.name(), &self.hex);
        match digest(self.kind, content).or_cannot("read", url.as_ref())?.hex() {
            actual if actual == hex => Ok(()),
            actual => {
                Err(format!("Specified {kind} checksum for {url} ({hex}) does not match actual checksum ({actual})")
                    .into())
            }
        }
    }
}

/// As `sha256sum` writes it, as BSD does, or with the name first.
fn is_about(line: &str, name: &str) -> bool {
    line.strip_suffix(name).is_some_and(|before| before.ends_with([' ', '\t', '/', '\\', '*']))
        || line.strip_prefix(name).is_some_and(|after| after.starts_with([' ', '\t']))
        || line.contains(&format!("({name})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_line_of_a_file() {
        let [a, b, c, d] = ["a", "B", "c", "d"].map(|digit| digit.repeat(32));
        let text = format!("\u{feff}# all\r\n{a}  x-app.tar\r\n{b} *./app.tar  \r\nMD5 (bsd) = {c}\nfirst {d}");
        let found = |names: &[&str]| Checksum::listed(&text, names).unwrap().hex;
        assert_eq!([found(&["", "no", "app.tar"]), found(&["bsd"]), found(&["first"])], [b.to_lowercase(), c, d]);
        assert_eq!(found(&["no"]), a);
        assert!(Checksum::listed("<html>Not here</html>", &["a"]).is_none());
        assert!(Checksum::parse(&format!("md5 = {a}")).is_ok() && Checksum::parse(&format!("sha1={a}")).is_err());
    }
}
