//! Reading a trail back, with no master.

use std::path::{Path, PathBuf};

use super::chain::{self, Head, Link};

/// A chain that holds.
pub struct Verified {
    pub first: u64,
    pub head: Head,
}

/// Checks a trail's folder, or one file of its records. Each of `known` has to be in it.
///
/// It has to start with record 1, with one that it says it has removed up to, or with `from`.
pub fn verify_trail(path: &Path, from: Option<u64>, known: &[Head]) -> Result<Verified, String> {
    let mut walk = Walk { known, first: None, head: Head::default(), removed: 0, hashes: Vec::new() };
    for file in files_of(path)? {
        let (mut number, mut fault) = (0, None);
        let read = chain::each_line(&file, 0, |line| {
            number += 1;
            fault = walk.step(line).err();
            fault.is_none()
        });
        read.map_err(|why| format!("cannot read {}: {why}", file.display()))?;
        fault.map_or(Ok(()), |why| Err(format!("{}:{number}: {why}", file.display())))?;
    }
    let (place, Walk { first, head, removed, .. }) = (path.display(), walk);
    let first = first.ok_or_else(|| format!("{place}: it has no records"))?;
    let expected = from.unwrap_or(removed + 1);
    if first > expected {
        return Err(format!("{place}: the records from {expected} to {} are missing", first - 1));
    }
    match known.iter().find(|it| it.n > head.n || it.n < first) {
        Some(it) if it.n > head.n => Err(format!("{place}: it ends with record {}, and should reach {}", head.n, it.n)),
        Some(it) => Err(format!("{place}: it starts with record {first}, so {} cannot be compared", it.n)),
        None => Ok(Verified { first, head }),
    }
}

/// Gives each line until `take` returns false.
pub fn read_trail(path: &Path, mut take: impl FnMut(&[u8]) -> bool) -> Result<(), String> {
    let mut goes_on = true;
    for file in files_of(path)? {
        let read = chain::each_line(&file, 0, |line| {
            goes_on = goes_on && take(line);
            goes_on
        });
        read.map_err(|why| format!("cannot read {}: {why}", file.display()))?;
    }
    Ok(())
}

fn files_of(path: &Path) -> Result<Vec<PathBuf>, String> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let files = chain::files(path).map_err(|why| format!("cannot read {}: {why}", path.display()))?;
    Ok(files.into_iter().map(|it| it.1).collect())
}

struct Walk<'a> {
    known: &'a [Head],
    first: Option<u64>,
    head: Head,
    removed: u64,
    /// The start of each record's hash, since a sink may be sent some twice.
    hashes: Vec<u64>,
}

impl Walk<'_> {
    fn step(&mut self, line: &[u8]) -> Result<(), String> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let link = Link::read(line).ok_or("it is not a record")?;
        let (n, before, first) = (link.n, self.head.n, *self.first.get_or_insert(link.n));
        let short = link.hash.get(..16).and_then(|it| u64::from_str_radix(it, 16).ok()).unwrap_or_default();
        if link.v != 1 {
            return Err(format!("record {n} is from a newer release of Sylvite"));
        } else if !link.is_whole(line) || self.known.iter().any(|it| it.n == n && it.hash != link.hash) {
            return Err(format!("record {n} has been changed"));
        } else if n.checked_sub(first).and_then(|at| self.hashes.get(at as usize)) == Some(&short) {
            return Ok(());
        } else if !self.hashes.is_empty() && n.saturating_sub(before) > 1 {
            return Err(format!("the records from {} to {} are missing", before + 1, n - 1));
        } else if !self.hashes.is_empty() && (n <= before || link.prev != self.head.hash) {
            return Err(format!("record {n} does not follow record {before}, so one of them has been replaced"));
        }
        self.removed = self.removed.max(if link.kind == "removed" { link.upto.min(n) } else { 0 });
        self.hashes.push(short);
        self.head = Head { n, hash: link.hash };
        Ok(())
    }
}
