//! Turns the core's notes into what a caller is told.

use std::sync::Arc;

use sylvite_common::entry::Entry;
use sylvite_store::{Journal, Seq};
use sylvite_transport::local::Progress;

use crate::core::{Inbox, Note};

/// About the most that one reply holds, unless one return is larger.
const REPLY_BYTES: usize = 1 << 20;

pub(super) struct Watch {
    journal: Arc<Journal>,
    inbox: Inbox<Note>,
    /// The part of the journal that holds returns which the caller has yet to see.
    unread: (Seq, Seq),
    /// The note that came after those.
    next: Option<Note>,
}

impl Watch {
    pub fn new(journal: Arc<Journal>, inbox: Inbox<Note>) -> Self {
        Self { journal, inbox, unread: (0, 0), next: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Progress, String> {
        loop {
            if self.unread.0 < self.unread.1 {
                return self.read().await;
            }
            let note = match self.next.take() {
                Some(note) => note,
                None => self.inbox.next().await.ok_or("the master is stopping")?,
            };
            match note {
                Note::Progress(progress) => return Ok(progress),
                Note::Returns { after, upto } => self.unread = (after, upto),
            }
        }
    }

    async fn read(&mut self) -> Result<Progress, String> {
        while self.next.is_none() {
            match self.inbox.try_next() {
                Some(Note::Returns { after, upto }) if after == self.unread.1 => self.unread.1 = upto,
                None => break,
                other => self.next = other,
            }
        }
        let read = self.journal.read(self.unread.0, self.unread.1, REPLY_BYTES).await;
        let (records, cursor) = read.map_err(|error| error.to_string())?;
        self.unread.0 = cursor;
        let mut all = Vec::new();
        for record in records {
            if let Entry::Returns { returns, .. } = &record.entry {
                all.extend_from_slice(returns);
            }
        }
        Ok(Progress::Returns(all))
    }
}
