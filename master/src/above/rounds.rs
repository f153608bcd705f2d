//! What a region says to one master above, and in what order. It has no socket and no clock.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use sylvite_common::config::TagFilter;
use sylvite_common::entry::Entry;
use sylvite_common::id::Epoch;
use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Seq};
use sylvite_topology::Selection;
use sylvite_transport::link::{LinkError, Session, Up};
use tokio::sync::Notify;

use super::BATCH_BYTES;
use super::express::Express;
use super::feed::Feed;
use crate::core::{Core, Inbox, Peer, Sink, Upper, mailbox};

/// As much of a master as its links need.
pub(crate) trait Tier {
    fn journal(&self) -> &Journal;

    /// Runs one step on the core.
    fn step<T>(&self, step: impl FnOnce(&mut Core) -> T) -> T;

    /// Whether the job is known, here or in the journal.
    async fn recall(&self, jid: &Jid) -> Result<bool, LinkError>;

    /// For a job from above: the only minions that it may run on, if it is limited here.
    fn admit(&self, job: &Job, selection: Selection<'_>) -> Result<Option<Vec<MinionId>>, String>;

    /// Whether a delivery, from a node that has other masters, is the return of a job that one of those has sent.
    async fn is_stray(&self, peer: &Peer, entries: &[Entry]) -> Result<bool, LinkError> {
        let [Entry::Returns { jid, .. }] = entries else { return Ok(false) };
        Ok(!self.recall(jid).await? || self.step(|core| core.is_stray(peer, jid)))
    }
}

pub(crate) struct Rounds {
    /// The core's number for the link.
    pub number: u64,
    /// Rings when a round is to be sent at once.
    pub hurry: Arc<Notify>,
    /// What is said in passing, ahead of the journal.
    pub sink: Sink<Up>,
    pub inbox: Inbox<Up>,
    /// Deliveries that take long to encode, each with its number. They come back to [`Self::send_large`].
    pub large: VecDeque<(Seq, Up)>,
    feed: Feed,
    express: Express,
    census_complete: bool,
}

impl Rounds {
    /// `above` is the first thing that the master above has said.
    pub fn open(
        tier: &impl Tier,
        link: &mut Session,
        upper: &Upper,
        above: Vec<Epoch>,
        events: TagFilter,
    ) -> Result<Self, LinkError> {
        link.send(&Up::Journal(tier.journal().epoch()))?;
        let (hurry, (sink, inbox)) = (Arc::new(Notify::new()), mailbox());
        let (number, cursor) = tier.step(|core| core.attach_uplink(&hurry, upper, above))?;
        hurry.notify_one();
        let (feed, express) = (Feed::new(cursor, events), Express::new(tier.journal().head()));
        Ok(Self { number, hurry, sink, inbox, large: VecDeque::new(), feed, express, census_complete: false })
    }

    /// A round has something to send when the journal has grown past this.
    pub fn unread(&self) -> Seq {
        if self.feed.has_room() { self.feed.read() } else { self.express.read() }
    }

    /// The job has come on this link.
    pub(super) fn handle_job(&mut self, jid: &Jid) {
        self.express.add(jid);
    }

    pub fn handle_acks(&mut self, tier: &impl Tier, seqs: Vec<Seq>) {
        seqs.into_iter().for_each(|seq| self.feed.handle_ack(seq));
        self.save_cursor(tier);
    }

    /// Between rounds. The census goes first, since the message may name a minion that is new.
    pub fn pass(&mut self, tier: &impl Tier, link: &mut Session, message: &Up) -> Result<(), LinkError> {
        self.send_census(tier, link)?;
        say(link, message)
    }

    /// One batch of each kind. What led to an entry was queued before it, and so is sent before it.
    /// Returns whether this is still the uplink.
    pub async fn send(&mut self, tier: &impl Tier, link: &mut Session) -> Result<bool, LinkError> {
        let head = tier.journal().head();
        let Some(share) = tier.step(|core| core.share_of(self.number, head)) else { return Ok(false) };
        self.send_census(tier, link)?;
        while let Some(message) = self.inbox.try_next() {
            say(link, &message)?;
        }
        if self.feed.has_room() && self.feed.read() < head {
            let read = tier.journal().read(self.feed.read(), head, BATCH_BYTES).await;
            let (records, read) = read.map_err(std::io::Error::other)?;
            for (delivery, is_loose) in self.feed.handle_records(&records, read, &share) {
                let (seq, message) = (delivery.seq, Up::Deliver(delivery));
                if is_loose {
                    self.large.push_back((seq, message));
                } else {
                    self.skip_if_failed(seq, link.send(&message));
                }
            }
            self.save_cursor(tier);
            if read < head {
                self.hurry.notify_one();
            }
        }
        self.send_express(tier, link, head).await.map(|()| true)
    }

    pub fn send_large(&mut self, link: &mut Session, seq: Seq, encoded: Result<Vec<u8>, LinkError>) {
        self.skip_if_failed(seq, encoded.and_then(|bytes| link.send_encoded(bytes, Bytes::new())));
    }

    /// What no link can carry must not hold up all that comes after it.
    fn skip_if_failed(&mut self, seq: Seq, sent: Result<(), LinkError>) {
        if let Err(error) = sent {
            tracing::error!("part of the journal stays in this region: {error}");
            self.feed.handle_ack(seq);
        }
    }

    /// While the feed is behind, the results of the jobs that came on this link go ahead of it.
    async fn send_express(&mut self, tier: &impl Tier, link: &mut Session, head: Seq) -> Result<(), LinkError> {
        if let Some(after) = self.express.poll_read(self.feed.read(), head) {
            let (records, read) = tier.journal().read(after, head, BATCH_BYTES).await.map_err(std::io::Error::other)?;
            self.express.handle_records(&records, read).map_or(Ok(()), |delivery| link.send(&Up::Deliver(delivery)))?;
            if read < head {
                self.hurry.notify_one();
            }
        }
        if self.express.read() >= head && self.express.has_many() {
            tier.step(|core| self.express.retain(|jid| core.is_running(jid)));
        }
        Ok(())
    }

    /// The core hurries it for as long as there is more to tell.
    fn send_census(&mut self, tier: &impl Tier, link: &mut Session) -> Result<(), LinkError> {
        let polled = tier.step(|core| {
            let changes = core.is_uplink(self.number).then(|| core.census.poll_changes(self.number, BATCH_BYTES));
            changes.zip(Some(core.census.has_untold(self.number)))
        });
        let Some((changes, has_more)) = polled else { return Ok(()) };
        if !changes.is_empty() {
            link.send(&Up::Census(changes))?;
        }
        if !has_more && !std::mem::replace(&mut self.census_complete, true) {
            link.send(&Up::CensusComplete)?;
        }
        Ok(())
    }

    fn save_cursor(&self, tier: &impl Tier) {
        tier.step(|core| core.set_cursor(self.number, self.feed.cursor()));
    }
}

fn say(link: &mut Session, message: &Up) -> Result<(), LinkError> {
    match message {
        Up::Answer { .. } => link.send_loose(message, Bytes::new()),
        _ => link.send(message),
    }
}
