//! The events of a minion that is ahead of its rate. They wait here, so that its jobs and returns go on.

use std::collections::VecDeque;
use std::time::Duration;

use sylvite_common::entry::Entry;
use sylvite_transport::link::{Delivery, Time};

/// A little more than a minion leaves unacknowledged. With this much waiting, its link is not read.
const MAX_WAITING: usize = 10_000;

#[derive(Default)]
pub(super) struct Throttle {
    waiting: VecDeque<Delivery>,
    weight: usize,
    until: Time,
}

impl Throttle {
    /// Gives the delivery back if it need not wait.
    pub fn admit(&mut self, delivery: Delivery, pause: Duration) -> Option<Delivery> {
        if self.waiting.is_empty() && pause.is_zero() {
            return Some(delivery);
        }
        self.pause(pause);
        self.weight += weight(&delivery);
        self.waiting.push_back(delivery);
        None
    }

    pub fn pause(&mut self, pause: Duration) {
        self.until = Time::now() + pause;
    }

    pub fn has_room(&self) -> bool {
        self.weight < MAX_WAITING
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Delivery {
        if !self.waiting.is_empty() {
            Box::pin(tokio::time::sleep(self.until.remaining())).await;
        }
        let Some(delivery) = self.waiting.pop_front() else { return std::future::pending().await };
        self.weight -= weight(&delivery);
        delivery
    }
}

fn weight(delivery: &Delivery) -> usize {
    let of = |entry: &Entry| {
        if let Entry::Event { event, .. } = entry { event.weight() } else { entry.size().div_ceil(1024) }
    };
    delivery.entries.iter().map(of).sum()
}
