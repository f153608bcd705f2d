//! Errands that a region hands to the master above, which sees more of the fleet.

use std::collections::HashMap;
use std::sync::Mutex;

use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::{MinionId, Packed, Value, lock};
use sylvite_transport::link::Up;
use tokio::sync::{mpsc, oneshot};

use crate::above::Ranked;

type Reply = oneshot::Sender<Result<Packed, Rebuff>>;

#[derive(Default)]
pub(crate) struct Upward(Mutex<Ranked<(MinionId, Errand, Reply)>>);

/// One link's end. When it is dropped, all who wait hear that the link is lost.
pub(crate) struct Forwarded {
    errands: mpsc::UnboundedReceiver<(MinionId, Errand, Reply)>,
    number: u64,
    waiting: HashMap<u64, Reply>,
}

impl Upward {
    pub fn attach(&self, place: usize) -> Forwarded {
        let errands = lock(&self.0).attach(place);
        Forwarded { errands, number: 0, waiting: HashMap::new() }
    }

    /// `None` if it is certain that nothing was done above: there is no link, or no rule there allows it.
    pub async fn ask(&self, by: &MinionId, errand: Errand) -> Option<Result<Value, Rebuff>> {
        let (reply, answer) = oneshot::channel();
        lock(&self.0).first()?.send((by.clone(), errand, reply)).ok()?;
        match answer.await {
            Ok(Err(Rebuff::Forbidden(_))) => None,
            Ok(answer) => Some(answer.map(|packed| packed.unpack())),
            Err(_) => Some(Err(Rebuff::Failed("the link to the master above was lost, so it may have run".into()))),
        }
    }
}

impl Forwarded {
    /// The next message to send. Safe to cancel.
    pub async fn next(&mut self) -> Option<Up> {
        let (by, errand, reply) = self.errands.recv().await?;
        self.number += 1;
        self.waiting.insert(self.number, reply);
        Some(Up::Errand { number: self.number, by: Some(by), errand: Box::new(errand) })
    }

    pub fn handle_answer(&mut self, number: u64, answer: Result<Packed, Rebuff>) {
        _ = self.waiting.remove(&number).map(|reply| reply.send(answer));
    }
}
