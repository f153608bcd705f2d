//! Reads the trail backwards, a bounded part at a time.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use sylvite_common::{Map, Value, map};

use super::chain;

/// How much of the trail one search reads, and how much of it is given.
const MAX_READ: u64 = 32 << 20;
const MAX_FOUND: usize = 2 << 20;
const WINDOW: u64 = 256 << 10;

pub(crate) struct Search {
    pub kind: Option<String>,
    pub user: Option<String>,
    /// Anywhere in a record's line.
    pub text: Option<String>,
    pub limit: usize,
}

/// The first record of a file, and a byte in that file.
type Place = (u64, u64);

#[derive(Default)]
struct Found {
    records: Vec<Value>,
    bytes: usize,
    read: u64,
}

impl Search {
    /// Gives `records`, newest first, and as `older` the place to go on from. It blocks.
    pub fn run(&self, dir: &Path, before: Option<&str>) -> Result<Map, String> {
        let read = |text: &str| text.split_once(':').and_then(|it| it.0.parse().ok().zip(it.1.parse().ok()));
        let before =
            before.map(|it| read(it).ok_or("`before` must be the `older` of an earlier answer")).transpose()?;
        let mut found = Found::default();
        let older = self.walk(dir, before.unwrap_or((u64::MAX, 0)), &mut found);
        let older = older.map_err(|why| format!("cannot read the audit trail: {why}"))?;
        Ok(map! { "records" => found.records, "older" => older.map(|(file, byte)| format!("{file}:{byte}")) })
    }

    fn walk(&self, dir: &Path, before: Place, found: &mut Found) -> io::Result<Option<Place>> {
        for (first, path) in chain::files(dir)?.into_iter().rev().filter(|it| it.0 <= before.0) {
            let file = File::open(path)?;
            let mut end = file.metadata()?.len().min(if first == before.0 { before.1 } else { u64::MAX });
            while end > 0 {
                for line in lines_before(&file, end)?.split_inclusive(|byte| *byte == b'\n').rev() {
                    if found.records.len() >= self.limit || found.bytes >= MAX_FOUND || found.read >= MAX_READ {
                        return Ok(Some((first, end)));
                    }
                    (end, found.read) = (end - line.len() as u64, found.read + line.len() as u64);
                    if let Some(record) = self.read(line) {
                        found.records.push(record);
                        found.bytes += line.len();
                    }
                }
            }
        }
        Ok(None)
    }

    fn read(&self, line: &[u8]) -> Option<Value> {
        let line = std::str::from_utf8(line).ok()?;
        // Most lines are ruled out without being parsed.
        let is_possible = [&self.kind, &self.text].into_iter().flatten().all(|text| line.contains(text.as_str()));
        let record: Value = serde_json::from_str(is_possible.then_some(line)?).ok()?;
        let has = |name, wanted: &Option<String>| {
            wanted.is_none() || record.get(name).and_then(Value::as_str) == wanted.as_deref()
        };
        (has("kind", &self.kind) && has("user", &self.user)).then_some(record)
    }
}

/// The bytes up to `end` from the start of some line. They are never none.
fn lines_before(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let mut length = WINDOW;
    loop {
        let start = end.saturating_sub(length);
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        match bytes.iter().position(|byte| *byte == b'\n').filter(|at| at + 1 < bytes.len()) {
            _ if start == 0 || length >= MAX_READ => return Ok(bytes),
            Some(at) => return Ok(bytes.split_off(at + 1)),
            None => length *= 2,
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn one_search() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("1.jsonl"), "{}\n{}\n").unwrap();
        up_to((32 << 20) - 1, |n| {
            let (search, mut found) = (
                Search { kind: None, user: None, text: None, limit: 9 },
                Found { read: n as u64 - 3, ..Found::default() },
            );
            search.walk(dir.path(), (u64::MAX, 0), &mut found).unwrap().is_none()
        });
    }
}
