//! The mailbox of a link. A master has one for each minion, and a channel of tokio's would take a kilobyte.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use super::Order;

/// The core's end. Dropping it ends the link, once that has taken what is there.
pub(super) struct Mailbox(Arc<Mutex<Shared>>);

/// The link's end.
pub(crate) struct Orders(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    waiting: VecDeque<Order>,
    reader: Option<Waker>,
    is_closed: bool,
}

pub(super) fn mailbox() -> (Mailbox, Orders) {
    let shared = Arc::<Mutex<Shared>>::default();
    (Mailbox(shared.clone()), Orders(shared))
}

impl Mailbox {
    pub fn send(&self, order: Order) {
        self.change(|shared| shared.waiting.push_back(order));
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = lock(&self.0);
        if !shared.is_closed {
            change(&mut shared);
        }
        let reader = shared.reader.take();
        drop(shared);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.change(|shared| shared.is_closed = true);
    }
}

impl Orders {
    /// `None` at the end. Safe to cancel.
    pub async fn next(&self) -> Option<Order> {
        std::future::poll_fn(|cx| self.poll(cx.waker())).await
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Option<Order>> {
        let mut shared = lock(&self.0);
        let order = shared.waiting.pop_front();
        if order.is_some() || shared.is_closed {
            return Poll::Ready(order);
        }
        shared.waiting.shrink_to(4);
        shared.reader.get_or_insert_with(|| waker.clone()).clone_from(waker);
        Poll::Pending
    }

    /// Whether [`Self::next`] would end at once.
    pub fn is_ready(&self) -> bool {
        let shared = lock(&self.0);
        !shared.waiting.is_empty() || shared.is_closed
    }
}

/// Whoever waits for the answer to a question that is still here learns that none will come.
impl Drop for Orders {
    fn drop(&mut self) {
        let mut shared = lock(&self.0);
        (shared.waiting, shared.reader, shared.is_closed) = (VecDeque::new(), None, true);
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
