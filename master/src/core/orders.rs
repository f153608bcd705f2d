//! The mailbox of a link. A master has one for each minion, and a channel of tokio's would take a kilobyte.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use sylvite_common::lock;

use super::Order;

/// The core's end. Dropping it ends the link, once that has taken what is there.
pub(super) struct Mailbox(Arc<Mutex<Shared>>);

/// The link's end.
pub(crate) struct Orders(Arc<Mutex<Shared>>);

/// Tells whether the core still has its end.
#[derive(Clone)]
pub(super) struct Lifeline(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    /// There is seldom a second, so the first takes no memory of its own.
    first: Option<Order>,
    later: VecDeque<Order>,
    reader: Option<Waker>,
    is_ended: bool,
    is_unread: bool,
}

pub(super) fn mailbox() -> (Mailbox, Orders) {
    let shared = Arc::<Mutex<Shared>>::default();
    (Mailbox(shared.clone()), Orders(shared))
}

impl Mailbox {
    pub fn send(&self, order: Order) {
        self.change(|shared| match shared.first {
            _ if shared.is_unread => {}
            None => shared.first = Some(order),
            Some(_) => shared.later.push_back(order),
        });
    }

    pub fn lifeline(&self) -> Lifeline {
        Lifeline(self.0.clone())
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = lock(&self.0);
        change(&mut shared);
        let reader = shared.reader.take();
        drop(shared);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.change(|shared| shared.is_ended = true);
    }
}

impl Lifeline {
    pub fn holds(&self) -> bool {
        !lock(&self.0).is_ended
    }
}

impl Orders {
    /// `None` at the end. Safe to cancel.
    pub async fn next(&self) -> Option<Order> {
        std::future::poll_fn(|cx| self.poll(cx.waker())).await
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Option<Order>> {
        let mut shared = lock(&self.0);
        let second = shared.later.pop_front();
        let order = std::mem::replace(&mut shared.first, second);
        if order.is_some() || shared.is_ended {
            return Poll::Ready(order);
        }
        shared.later.shrink_to_fit();
        shared.reader.get_or_insert_with(|| waker.clone()).clone_from(waker);
        Poll::Pending
    }

    /// Whether [`Self::next`] would end at once.
    pub fn is_ready(&self) -> bool {
        let shared = lock(&self.0);
        shared.first.is_some() || shared.is_ended
    }
}

/// Whoever waits for the answer to a question that is still here learns that none will come.
impl Drop for Orders {
    fn drop(&mut self) {
        let mut shared = lock(&self.0);
        (shared.first, shared.later, shared.reader, shared.is_unread) = (None, VecDeque::new(), None, true);
    }
}
