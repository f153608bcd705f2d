//! A region's requests for files, on their way to the task that holds the link above.

use std::collections::HashMap;
use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_common::served::{FileAnswer, FileRequest};
use sylvite_files::{MAX_REQUESTS, Upstream};
use sylvite_transport::link::Up;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::above::Ranked;

/// How long a transfer that has begun waits for a lost link to come back.
const PATIENCE: Duration = Duration::from_secs(60);

type Request = (Box<FileRequest>, oneshot::Sender<FileAnswer>);

pub(crate) struct Line {
    link: watch::Sender<Ranked<Request>>,
    turns: Semaphore,
}

/// One link's end of the line. When it is dropped, all who wait hear that there is no link.
pub(crate) struct Asked {
    requests: mpsc::UnboundedReceiver<Request>,
    number: u64,
    waiting: HashMap<u64, oneshot::Sender<FileAnswer>>,
}

impl Default for Line {
    fn default() -> Self {
        Self { link: watch::Sender::default(), turns: Semaphore::new(MAX_REQUESTS) }
    }
}

impl Line {
    pub fn attach(&self, place: usize) -> Asked {
        let mut requests = mpsc::unbounded_channel().1;
        self.link.send_modify(|links| requests = links.attach(place));
        Asked { requests, number: 0, waiting: HashMap::new() }
    }
}

impl Upstream for Line {
    fn ask(&self, request: FileRequest) -> BoxFuture<'_, Option<FileAnswer>> {
        Box::pin(async {
            let (_turn, (reply, answer)) = (self.turns.acquire().await, oneshot::channel());
            self.link.borrow().first()?.send((Box::new(request), reply)).ok()?;
            answer.await.ok()
        })
    }

    fn relinked(&self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            let mut link = self.link.subscribe();
            let is_up = link.wait_for(|link| link.first().is_some());
            tokio::time::timeout(PATIENCE, is_up).await.is_ok()
        })
    }
}

impl Asked {
    /// The next message to send. Safe to cancel.
    pub async fn next(&mut self) -> Option<Up> {
        let (request, reply) = self.requests.recv().await?;
        self.number += 1;
        self.waiting.insert(self.number, reply);
        Some(Up::File { number: self.number, request })
    }

    pub fn handle_answer(&mut self, number: u64, answer: FileAnswer) {
        _ = self.waiting.remove(&number).map(|reply| reply.send(answer));
    }
}

#[cfg(test)]
mod limits {
    use std::task::{Context, Waker};

    use sylvite_common::testing::{nth, up_to};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn what_a_region_asks_above() {
        let line = Line::default();
        assert_eq!(crate::limits::timed(line.relinked()).await, (60, false));
        let (asked, mut waiting) = (line.attach(0), Vec::new());
        let is_sent = || {
            let mut answer = line.ask(FileRequest::Options);
            assert!(answer.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            waiting.push(answer);
            asked.requests.len() == waiting.len()
        };
        up_to(32, nth(is_sent));
    }
}
