//! This master as a branch of the one above. The syndic holds the connection and passes its frames through.

mod express;
mod feed;
#[cfg(test)]
mod limits;
mod ranked;
mod relay;
mod rounds;

use std::sync::Arc;
use std::time::Duration;

use crate::errands::Forwarded;
use bytes::Bytes;
pub(crate) use ranked::Ranked;
pub(crate) use rounds::{Rounds, Tier};
use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Seq};
use sylvite_topology::Selection;
use sylvite_transport::link::{Down, Incoming, Link, LinkError, Side, Terms, Time, Up, encode_message};
use tokio::net::UnixStream;
use tokio::task::JoinSet;

use crate::core::{Core, Upper};
use crate::files::Asked;
use crate::master::Master;
use crate::survey;

/// How long after one batch the next is made, so that entries can share it. The last return of a job does not wait.
const LINGER: Duration = Duration::from_millis(2);

/// While each batch has this many entries, that time doubles, up to the most.
const MANY: Seq = 32;
const MAX_LINGER: Duration = Duration::from_millis(16);

/// The size of one batch of the journal or the census, and how much may be queued before the next is made.
const BATCH_BYTES: usize = 256 << 10;

pub(crate) async fn serve(master: Arc<Master>, stream: UnixStream, terms: Terms, upper: Upper) {
    let result = async { Uplink::open(&master, Link::new(stream, terms, Side::Lower), &upper).await?.serve().await };
    match result.await {
        Err(error @ LinkError::Refused(_)) => tracing::error!("refused the link to the master above: {error}"),
        Err(error) => tracing::warn!("lost the link to the master above: {error}"),
        Ok(()) => tracing::warn!("another syndic has taken over the link to the master above"),
    }
}

impl Tier for Arc<Master> {
    fn journal(&self) -> &Journal {
        &self.journal
    }

    fn step<T>(&self, step: impl FnOnce(&mut Core) -> T) -> T {
        self.with(step)
    }

    async fn recall(&self, jid: &Jid) -> Result<bool, LinkError> {
        Master::recall(self, jid).await
    }

    fn admit(&self, job: &Job, selection: Selection<'_>) -> Result<Option<Vec<MinionId>>, String> {
        self.admit_from_above(job, selection)
    }
}

struct Uplink<'a> {
    master: &'a Arc<Master>,
    link: Link<UnixStream>,
    rounds: Rounds,
    last_round: tokio::time::Instant,
    files: Asked,
    errands: Forwarded,
}

impl<'a> Uplink<'a> {
    async fn open(master: &'a Arc<Master>, mut link: Link<UnixStream>, upper: &Upper) -> Result<Self, LinkError> {
        let Incoming::Message(Down::Above(above), _) = link.next().await? else {
            return Err(LinkError::Protocol("it did not start by saying who is above"));
        };
        let rounds = Rounds::open(master, &mut link, upper, above, master.config().events.forwarded.clone())?;
        tracing::info!("linked to the master above");
        let (files, errands) = (master.files().line.attach(upper.place), master.upward.attach(upper.place));
        tokio::spawn(master.clone().survey_files_above());
        Ok(Self { master, link, rounds, last_round: tokio::time::Instant::now(), files, errands })
    }

    /// Returns without an error when another uplink has taken this one's place.
    async fn serve(&mut self) -> Result<(), LinkError> {
        let (mut send_at, mut linger, mut encoding) = (None, LINGER, JoinSet::new());
        loop {
            if let Some((seq, message)) = self.rounds.large.pop_front_if(|_| encoding.is_empty()) {
                encoding.spawn_blocking(move || (seq, encode_message(&message)));
            }
            let can_send = self.link.queued_in_order() < BATCH_BYTES;
            if !can_send {
                self.link.report_drain();
            }
            let unread = self.rounds.unread();
            tokio::select! {
                incoming = self.link.next() => match incoming? {
                    Incoming::Message(message, body) => self.handle(message, body).await?,
                    Incoming::Drained => {}
                },
                () = self.rounds.hurry.notified(), if can_send => {
                    (send_at, self.last_round) = (None, tokio::time::Instant::now());
                    if !self.rounds.send(self.master, &mut self.link).await? {
                        return Ok(());
                    }
                    let had_many = self.rounds.unread() >= unread + MANY;
                    linger = if had_many { MAX_LINGER.min(2 * linger) } else { LINGER };
                }
                Some(encoded) = encoding.join_next() => {
                    let (seq, encoded) = encoded.map_err(std::io::Error::other)?;
                    self.rounds.send_large(&mut self.link, seq, encoded);
                }
                Some(request) = self.files.next() => self.link.send(&request)?,
                Some(errand) = self.errands.next(), if can_send => {
                    self.rounds.pass(self.master, &mut self.link, &errand)?;
                }
                Some(message) = self.rounds.inbox.next(), if can_send => {
                    self.rounds.pass(self.master, &mut self.link, &message)?;
                }
                () = self.master.journal.grown_past(unread), if can_send && send_at.is_none() => {
                    send_at = Some(self.last_round + linger);
                    if self.last_round.elapsed() >= linger {
                        self.rounds.hurry.notify_one();
                    }
                }
                () = async { tokio::time::sleep_until(send_at.unwrap_or_else(tokio::time::Instant::now)).await },
                    if send_at.is_some() =>
                {
                    send_at = None;
                    self.rounds.hurry.notify_one();
                }
            }
        }
    }

    async fn handle(&mut self, message: Down, body: Bytes) -> Result<(), LinkError> {
        match message {
            Down::Job(dispatch) => {
                let (master, has_passed) = (self.master, |deadline| Time::now() >= deadline);
                self.rounds.relay(master, dispatch, body, has_passed, |it| master.launch(it)).await?;
            }
            Down::Withdraw { jid, ids } => {
                self.master.recall(&jid).await?;
                self.master.with(|core| core.handle_withdrawal(&jid, ids));
            }
            Down::Ack(seqs) => self.rounds.handle_acks(self.master, seqs),
            Down::Pillar { .. } | Down::Disown(_) | Down::Assign(_) | Down::Lease { .. } => {
                return Err(LinkError::Protocol("it sent a message that is not for a syndic"));
            }
            Down::File { number, answer } => self.files.handle_answer(number, *answer),
            Down::Errand { number, answer } => self.errands.handle_answer(number, *answer),
            Down::Above(above) => self.master.with(|core| core.handle_above(self.rounds.number, above))?,
            Down::Ask { number, within, question } => {
                let (master, sink) = (self.master.clone(), self.rounds.sink.clone());
                tokio::spawn(async move {
                    sink.send(Up::Answer { number, answer: survey::answer(&master, question, within).await });
                });
            }
        }
        Ok(())
    }
}

impl Drop for Uplink<'_> {
    fn drop(&mut self) {
        self.master.with(|core| core.detach_uplink(self.rounds.number));
    }
}
