//! Takes returns to a master that the minion has left, when the one that it has now does not know their jobs.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_transport::link::{Backoff, Delivery, DialError, Dialer, Down, Incoming, Link, Role, Side, Up};

use super::Agent;
use crate::home::{Home, Notice};

/// For one visit. What was acknowledged by then counts.
const PATIENCE: Duration = Duration::from_secs(600);

/// It lasts for as long as there is such a return.
pub(super) struct Courier {
    backoff: Backoff,
    round: BoxFuture<'static, ()>,
}

impl Agent {
    /// Starts a round if one is needed and none is under way.
    pub(super) fn send_courier(&mut self, has_returned: bool) {
        if !self.outbox.has_strays() {
            return self.courier = None;
        } else if self.courier.is_some() && !has_returned {
            return;
        }
        let config = &self.home.config;
        let mut backoff = self
            .courier
            .take()
            .map_or_else(|| Backoff::new(&config.upstream, std::process::id().into()), |it| it.backoff);
        let dialers = Dialer::new(&config.node, &config.upstream, &config.id, Role::Caller, self.key.clone()).each();
        let unlinked = dialers.into_iter().enumerate().filter(|(master, _)| self.lines.to(*master).is_none());
        let visits: Vec<_> = unlinked.map(|(master, dialer)| (master, dialer, self.outbox.strays(master))).collect();
        let (home, wait) = (self.home.clone(), backoff.next_wait());
        let round = Box::pin(async move {
            tokio::time::sleep(wait).await;
            for (master, dialer, strays) in visits.into_iter().filter(|it| !it.2.is_empty()) {
                if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, visit(&home, master, &dialer, strays)).await {
                    tracing::debug!("cannot take returns to the master {}: {error}", dialer.master());
                }
            }
        });
        self.courier = Some(Box::new(Courier { backoff, round }));
    }
}

/// Ends with the round, if there is one. Safe to cancel.
pub(super) async fn returned(courier: &mut Option<Box<Courier>>) {
    match courier {
        Some(courier) => courier.round.as_mut().await,
        None => std::future::pending().await,
    }
}

async fn visit(home: &Arc<Home>, master: usize, dialer: &Dialer, strays: Vec<Delivery>) -> Result<(), DialError> {
    let ((stream, terms), mut left) = (dialer.dial().await?, strays.len());
    let mut link = Link::new(stream, terms, Side::Lower);
    strays.into_iter().try_for_each(|it| link.send_loose(&Up::Deliver(it), Default::default()))?;
    while left > 0 {
        let Incoming::Message(message, _) = link.next().await? else { continue };
        left = left.saturating_sub(match &message {
            Down::Ack(seqs) => seqs.len(),
            Down::Disown(_) => 1,
            _ => continue,
        });
        home.tell(Notice::Receipt(master, Box::new(message)));
    }
    Ok(())
}
