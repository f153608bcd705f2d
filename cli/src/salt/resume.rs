//! Carries a waiting command across a restart of its master.

use std::collections::BTreeSet;
use std::time::Duration;

use sylvite_common::{Jid, MinionId};
use sylvite_transport::local::{Client, LocalError, Progress, Publish, Reply, Request};
use tokio::time::Instant;

use crate::login::Line;
use crate::output::note;

/// How long the master gets to come back.
const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The replies to one job or batch, on however many connections.
pub struct Replies<'a> {
    line: &'a Line,
    publish: Publish,
    client: Option<Client>,
    jids: Vec<Jid>,
    /// Who was expected and who has ended. They are compared only if the master goes away.
    expected: Vec<MinionId>,
    ended: Vec<MinionId>,
    /// Until the master is heard again.
    give_up_at: Option<Instant>,
}

impl<'a> Replies<'a> {
    pub async fn start(line: &'a Line, publish: Publish) -> Result<Self, LocalError> {
        let client = Some(line.request(&Request::Publish(publish.clone())).await?);
        Ok(Self { line, publish, client, jids: Vec::new(), expected: Vec::new(), ended: Vec::new(), give_up_at: None })
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Reply, LocalError> {
        loop {
            let error = match self.receive().await {
                Ok(reply) => {
                    self.note(&reply);
                    return Ok(reply);
                }
                Err(error @ (LocalError::Closed | LocalError::Io(_) | LocalError::NotRunning(_))) => error,
                Err(error) => return Err(error),
            };
            if self.jids.is_empty() || !self.publish.wait || self.give_up_at.is_some_and(|at| at <= Instant::now()) {
                return Err(error);
            }
            self.client = None;
            self.give_up_at.get_or_insert_with(|| {
                note(format_args!("The master has gone. Waiting up to {PATIENCE:?} for it to come back."));
                Instant::now() + PATIENCE
            });
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn receive(&mut self) -> Result<Reply, LocalError> {
        let client = match &mut self.client {
            Some(client) => client,
            none => {
                let ended = BTreeSet::from_iter(&self.ended);
                let left = self.expected.iter().filter(|id| !ended.contains(id)).cloned().collect();
                let request = Request::Resume { publish: self.publish.clone(), jids: self.jids.clone(), left };
                none.insert(self.line.request(&request).await?)
            }
        };
        client.next().await
    }

    fn note(&mut self, reply: &Reply) {
        let Reply::Job(progress) = reply else { return };
        self.give_up_at = None;
        match progress {
            Progress::Expected { ids, .. } => self.expected.extend_from_slice(ids),
            Progress::Published(jid) | Progress::Wave { jid, .. } => self.jids.push(jid.clone()),
            Progress::Dropped(ids) | Progress::Missing { ids, .. } => self.ended.extend_from_slice(ids),
            Progress::Returns(returns) => self.ended.extend(returns.iter().map(|it| it.id.clone())),
            Progress::Output(_) | Progress::Done => {}
        }
    }
}
