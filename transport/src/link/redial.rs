//! Dials for ever, with back-off: one master, or each of several in turn.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_common::config::Several;

use super::dial::METERED_LOOK;
use super::siblings::{Siblings, Ticket};
use super::{Backoff, DialError, Dialer, Outbound, Terms, Time, clock, vitals};
use crate::once::OncePerStart;

/// How often a link that is not needed looks whether its address still leads to the same master as another's.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// On a metered link, the looks at a first master that stays away grow this far apart.
const RAREST_FAILBACK: Duration = Duration::from_secs(3600);

static ANNOUNCING: OncePerStart = OncePerStart::new();

/// It logs each reason for failing once.
pub struct Redialer {
    dialers: Vec<Dialer>,
    /// The place of the first of them in the node's list of masters.
    first: usize,
    /// The one that is linked, or is tried next.
    at: usize,
    backoff: Backoff,
    up_since: Option<Time>,
    counted: Option<vitals::Counted>,
    starting: bool,
    failback: Option<Duration>,
    siblings: Option<Arc<Siblings>>,
    ticket: Option<Box<Ticket>>,
}

impl Redialer {
    /// For one link at a time, however many masters there are.
    pub fn new(dialer: Dialer) -> Self {
        let failback = if let Several::Failover { failback } = dialer.upstream.several { failback } else { None };
        let backoff = Backoff::new(&dialer.upstream, fastrand::u64(..));
        let (up_since, siblings, ticket, starting) = (None, None, None, ANNOUNCING.is_due(dialer.name()));
        let dialers = dialer.each();
        Self { dialers, first: 0, at: 0, backoff, up_since, counted: None, starting, failback, siblings, ticket }
    }

    /// One for each link that the node is to keep.
    pub fn all(dialer: Dialer) -> Vec<Self> {
        if dialer.upstream.others.is_empty() || dialer.upstream.several != Several::AllAtOnce || dialer.device.is_some()
        {
            return vec![Self::new(dialer)];
        }
        let siblings = Some(Siblings::new());
        dialer
            .each()
            .into_iter()
            .enumerate()
            .map(|(first, it)| Self { first, siblings: siblings.clone(), ..Self::new(it) })
            .collect()
    }

    pub fn master(&self) -> String {
        self.dialers[self.at].master()
    }

    /// That master's place in the node's list.
    pub fn place(&self) -> usize {
        self.first + self.at
    }

    /// The link has ended. The next is to the following master, or with `to_first` to the first.
    pub fn handle_lost(&mut self, to_first: bool) {
        if self.dialers[self.at].device.is_none() {
            vitals::set_trouble(format!("it has lost the link to the master {}", self.master()));
        }
        self.counted = None;
        self.at = if to_first { 0 } else { (self.at + 1) % self.dialers.len() };
        if let (Some(_), Some(siblings)) = (self.ticket.take().map(drop), &self.siblings) {
            siblings.losses.send_replace(());
        }
    }

    /// Under `master_failback`, for a link to any but the first master: ends when that one answers again.
    pub(super) fn first_is_back(&self) -> Option<BoxFuture<'static, ()>> {
        let (mut every, first) = (self.failback.filter(|_| self.at > 0)?, self.dialers[0].clone());
        Some(Box::pin(async move {
            tokio::time::sleep(every).await;
            while !first.would_welcome().await {
                if first.upstream.is_metered {
                    every = every.max(RAREST_FAILBACK.min(every * 2));
                }
                tokio::time::sleep(every).await;
            }
        }))
    }

    /// The next link. Fails only for a proxy that should ask in its other role, and for a key that every master has
    /// rejected, without `rejected_retry`.
    pub async fn next(&mut self) -> Result<(Outbound, Terms), DialError> {
        if let Some(since) = self.up_since.take() {
            self.backoff.handle_lost(Time::now().since(since));
            clock::sleep(self.backoff.next_wait()).await;
        }
        let (count, mut rejections) = (self.dialers.len(), 0);
        let mut told = vec![String::new(); count];
        let mut attempts = 0;
        loop {
            let (dialer, told) = (&self.dialers[self.at], &mut told[self.at]);
            let losses = self.siblings.as_ref().map(|it| it.losses.subscribe());
            let ticket = self.siblings.as_ref().map(|it| Box::new(it.ticket()));
            let sibling = ticket.as_ref().map(|it| Box::new(it.sibling.clone()));
            // A key that waits at one master must not keep the node from the next.
            let on_waiting = |error| (count == 1).then(|| tell(dialer, &error, told)).ok_or(error);
            // On the heap, so that the room for a handshake is given back when it ends.
            let error = match Box::pin(dialer.attempt(self.starting, sibling, on_waiting)).await {
                Ok(link) => {
                    ANNOUNCING.handle_done(dialer.name());
                    (self.up_since, self.starting, self.ticket) = (Some(Time::now()), false, ticket);
                    self.counted = Some(vitals::Counted::new());
                    return Ok(link);
                }
                Err(error) => error,
            };
            drop(ticket);
            let refusal = if let DialError::Refused(refusal) = &error { Some(refusal) } else { None };
            rejections = if refusal.is_some_and(|it| it.rejected) { rejections + 1 } else { 0 };
            if error.is_for_other_role() || (rejections >= count && !dialer.upstream.rejected_retry) {
                return Err(error);
            } else if let Some(mut losses) = losses.filter(|_| refusal.is_some_and(|it| it.twice)) {
                (self.starting, self.backoff) = (false, Backoff::new(&dialer.upstream, fastrand::u64(..)));
                let wait = if dialer.upstream.is_metered { METERED_LOOK } else { LOOK_AGAIN };
                _ = tokio::time::timeout(wait, losses.changed()).await;
            } else {
                tell(dialer, &error, told);
            }
            (self.at, attempts) = ((self.at + 1) % count, (attempts + 1) % count);
            if attempts == 0 {
                clock::sleep(self.backoff.next_wait()).await;
            }
        }
    }
}

fn tell(dialer: &Dialer, error: &DialError, told: &mut String) {
    // A master repeats that a key waits, within one attempt.
    if !matches!(error, DialError::Waiting(_)) || error.to_string() != *told {
        vitals::count_failure(error);
    }
    if dialer.device.is_none() {
        vitals::set_trouble(format!("{} has no link to the master {}: {error}", dialer.name(), dialer.master()));
    }
    if error.to_string() != *told {
        *told = error.to_string();
        let (id, master) = (dialer.name(), dialer.master());
        tracing::warn!(%id, master, "{id} has no link to the master {master}, and keeps trying: {error}");
    }
}
