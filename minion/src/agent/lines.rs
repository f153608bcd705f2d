//! An agent's links: one, or one to each of its masters. A master is named by its place in the list.

use std::task::Poll;

use sylvite_transport::link::{DialError, Down, Heard, Redialer, Up, Wire};

use super::thrift::Thrift;
use crate::home::Home;
use crate::requests::Requests;

pub(super) struct Lines {
    all: Vec<Line>,
    /// How many have been rejected.
    closed: usize,
}

pub(super) struct Line {
    pub wire: Wire,
    /// Whom it is linked to.
    pub master: Option<usize>,
    /// The number of its link, until the minion is ready for jobs on it.
    pub settling: Option<u64>,
    pub requests: Requests,
    /// While it has a metered link.
    thrift: Option<Box<Thrift>>,
}

impl Lines {
    pub fn new(redialers: Vec<Redialer>) -> Self {
        let line = |it| Line {
            wire: Wire::new(Some(it)),
            master: None,
            settling: None,
            requests: Requests::default(),
            thrift: None,
        };
        Self { all: redialers.into_iter().map(line).collect(), closed: 0 }
    }

    /// Those that are up, the one to the first master first.
    pub fn up(&mut self) -> impl Iterator<Item = &mut Line> {
        self.all.iter_mut().filter(|line| line.master.is_some())
    }

    pub fn is_up(&self) -> bool {
        self.all.iter().any(|line| line.master.is_some())
    }

    pub fn to(&mut self, master: usize) -> Option<&mut Line> {
        self.all.iter_mut().find(|line| line.master == Some(master))
    }

    /// The line to that master if it is up, and otherwise any.
    pub fn best(&mut self, master: Option<usize>) -> Option<&mut Line> {
        self.up().min_by_key(|line| line.master != master)
    }

    /// The first master that can be sent jobs' events.
    pub fn first_ready(&self) -> Option<usize> {
        self.all.iter().filter(|line| line.settling.is_none()).find_map(|line| line.master)
    }

    /// With no link to that master, the message is dropped.
    pub fn send(&mut self, master: Option<usize>, message: &Up) {
        if let Some(line) = master.and_then(|it| self.to(it)) {
            line.wire.send(message);
        }
    }

    /// What was heard, and from which master. Fails when every master has rejected the key. Safe to cancel.
    pub async fn next(&mut self) -> Result<(usize, Heard), DialError> {
        std::future::poll_fn(|cx| {
            let count = self.all.len();
            for line in &mut self.all {
                match line.wire.poll_next(cx) {
                    Poll::Pending => {}
                    Poll::Ready(Ok(heard)) => return Poll::Ready(Ok((line.note(&heard), heard))),
                    Poll::Ready(Err(error)) if self.closed + 1 < count && !error.is_for_other_role() => {
                        tracing::error!("one of the masters is given up: {error}");
                        self.closed += 1;
                    }
                    Poll::Ready(Err(error)) => return Poll::Ready(Err(error)),
                }
            }
            Poll::Pending
        })
        .await
    }
}

impl Line {
    /// For what names the minion's grains, which keeps its order.
    pub fn send_naming(&mut self, message: Up, home: &Home) {
        let message =
            if let Some(thrift) = &mut self.thrift { thrift.shorten(message, &home.pillar()) } else { message };
        self.wire.send(&message);
    }

    /// Returns whether the message was an answer.
    pub fn take_answer(&mut self, message: Down, home: &Home) -> bool {
        match if let Some(thrift) = &mut self.thrift { thrift.lengthen(message) } else { Ok(message) } {
            Ok(message) => self.requests.handle_message(message),
            Err(again) => {
                // A master that lacks the grains may lack the mine too.
                home.sent_mine.forget();
                self.wire.send(&again);
                true
            }
        }
    }

    /// Returns the master that it is about.
    fn note(&mut self, heard: &Heard) -> usize {
        match heard {
            Heard::Linked(master) => {
                self.thrift = self.wire.is_metered().then(Box::default);
                Some(*self.master.insert(*master))
            }
            Heard::Lost => {
                (self.settling, self.requests) = (None, Requests::default());
                self.master.take()
            }
            Heard::Drained | Heard::Message(..) => self.master,
        }
        .unwrap_or_default()
    }
}
