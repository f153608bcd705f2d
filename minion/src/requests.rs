//! What jobs ask of the master, under an agent and under `salt-call` alike.

use std::collections::HashMap;
use std::time::Duration;

use sylvite_common::capability::{BoxFuture, Rebuff};
use sylvite_common::served::{FileAnswer, FileRequest};
use sylvite_common::{Map, Packed};
use sylvite_transport::link::{Down, Up};
use tokio::sync::oneshot;

use crate::home::{Home, Notice};

/// How long a job that needs a file waits for a lost link to come back.
const PATIENCE: Duration = Duration::from_secs(60);

/// Those that are unanswered on one link. To drop a reply tells its job that there is no link.
#[derive(Default)]
pub(crate) struct Requests {
    number: u64,
    waiting: HashMap<u64, Reply>,
}

enum Reply {
    Pillar(oneshot::Sender<Map>),
    File(oneshot::Sender<FileAnswer>),
    Errand(oneshot::Sender<Result<Packed, Rebuff>>),
}

impl Requests {
    /// The message to send, if the notice is a request.
    pub fn handle_notice(&mut self, notice: Notice, home: &Home) -> Option<Up> {
        self.number += 1;
        let number = self.number;
        let (message, reply) = match notice {
            Notice::WantPillar(hold, from, reply) => {
                let grains = Packed::of_map(&home.grains());
                (Up::Pillar { number, grains, hold, from, digests: None }, Reply::Pillar(reply))
            }
            Notice::WantFile(request, reply) => (Up::File { number, request }, Reply::File(reply)),
            Notice::WantErrand(errand, reply) => (Up::Errand { number, by: None, errand }, Reply::Errand(reply)),
            _ => return None,
        };
        self.waiting.insert(number, reply);
        Some(message)
    }

    /// Returns whether the message was an answer.
    pub fn handle_message(&mut self, message: Down) -> bool {
        let (Down::Pillar { number, .. } | Down::File { number, .. } | Down::Errand { number, .. }) = message else {
            return false;
        };
        match (self.waiting.remove(&number), message) {
            (Some(Reply::Pillar(reply)), Down::Pillar { pillar, .. }) => {
                _ = reply.send(pillar.unpack().into_map().unwrap_or_default());
            }
            (Some(Reply::File(reply)), Down::File { answer, .. }) => _ = reply.send(*answer),
            (Some(Reply::Errand(reply)), Down::Errand { answer, .. }) => _ = reply.send(*answer),
            _ => {}
        }
        if self.waiting.is_empty() {
            self.waiting.shrink_to_fit();
        }
        true
    }

    pub fn handle_link(&mut self, is_up: bool, home: &Home) {
        home.is_linked.send_replace(is_up);
        self.waiting.clear();
    }
}

/// The master that has sent a job, or any.
pub(crate) struct Above(pub std::sync::Arc<Home>, pub Option<usize>);

impl sylvite_files::Upstream for Above {
    fn ask(&self, request: FileRequest) -> BoxFuture<'_, Option<FileAnswer>> {
        Box::pin(async {
            let (_turn, (reply, answer)) = (self.0.asking.acquire().await, oneshot::channel());
            self.0.ask_of(self.1, Notice::WantFile(Box::new(request), reply));
            answer.await.ok()
        })
    }

    fn relinked(&self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            tokio::time::timeout(PATIENCE, self.0.is_linked.subscribe().wait_for(|it| *it)).await.is_ok()
        })
    }
}
