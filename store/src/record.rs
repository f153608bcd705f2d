//! An entry with its place in the journal.

use jiff::Timestamp;
use sylvite_common::entry::Entry;

/// A place in one journal. Numbers only grow, and none is used twice, even after a crash.
pub type Seq = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The last of the entry's [`Entry::count`] numbers.
    pub seq: Seq,
    pub time: Timestamp,
    pub entry: Entry,
}

impl Record {
    /// The cursor from which this record is read next.
    pub fn before(&self) -> Seq {
        self.seq.saturating_sub(self.entry.count())
    }

    /// Keeps only the returns numbered above `after` and up to `upto`.
    pub(crate) fn trimmed(mut self, after: Seq, upto: Seq) -> Self {
        let before = self.before();
        if let Entry::Returns { returns, .. } = &mut self.entry {
            self.seq = self.seq.min(upto);
            returns.truncate(self.seq.saturating_sub(before) as usize);
            returns.drain(..returns.len().min(after.saturating_sub(before) as usize));
        }
        self
    }
}

/// The jid by which an entry can be looked up. Only the master itself can use these tags.
pub(crate) fn filed_under(entry: &Entry) -> Option<&str> {
    match entry {
        Entry::Event { event, .. } => {
            let tag = event.tag.strip_suffix("/ret")?;
            tag.strip_prefix("salt/run/").or_else(|| tag.strip_prefix("salt/wheel/"))
        }
        _ => entry.jid().map(|jid| jid.as_str()),
    }
}
