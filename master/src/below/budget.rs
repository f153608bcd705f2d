//! The memory for large messages that are on their way in, which all links share.
//!
//! A link borrows it step by step as a message grows. When all is lent, every borrower may be half way, so one at a time
//! may overdraw until it has finished.

use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_transport::link::LinkError;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

/// Each link has one of its own.
pub(super) const STEP: usize = 1 << 20;
const MAX_STEPS: usize = 512;

/// Others may be waiting, so a link that has overdrawn has this long for each step.
const MAX_STEP_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Budget {
    steps: Semaphore,
    overdraft: Semaphore,
}

/// What one link has borrowed. Dropping it gives that back.
#[derive(Default)]
pub(super) struct Loan<'a> {
    steps: Vec<SemaphorePermit<'a>>,
    overdraft: Option<Box<Overdraft<'a>>>,
    /// Keeps its place in the queue.
    asking: Option<BoxFuture<'a, Loan<'a>>>,
}

struct Overdraft<'a> {
    _turn: SemaphorePermit<'a>,
    steps: usize,
    until: Instant,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: Semaphore::new(MAX_STEPS), overdraft: Semaphore::new(1) }
    }
}

impl Budget {
    async fn lend(&self) -> Loan<'_> {
        tokio::select! {
            biased;
            Ok(step) = self.steps.acquire() => Loan { steps: vec![step], ..Loan::default() },
            Ok(turn) = self.overdraft.acquire() => {
                let overdraft = Overdraft { _turn: turn, steps: 1, until: Instant::now() + MAX_STEP_TIME };
                Loan { overdraft: Some(Box::new(overdraft)), ..Loan::default() }
            }
        }
    }
}

impl<'a> Loan<'a> {
    /// The bytes that the link may hold.
    pub fn room(&self) -> usize {
        STEP * (1 + self.steps.len() + self.overdraft.as_ref().map_or(0, |it| it.steps))
    }

    /// Ends with one more step, if one `is_needed`. Safe to cancel.
    pub async fn widen(&mut self, budget: &'a Budget, is_needed: bool) -> Result<(), LinkError> {
        match (&mut self.overdraft, is_needed) {
            (None, false) => std::future::pending().await,
            (None, true) => {
                let lent = self.asking.get_or_insert_with(|| Box::pin(budget.lend())).await;
                self.steps.extend(lent.steps);
                (self.overdraft, self.asking) = (lent.overdraft, None);
            }
            (Some(it), true) => (it.steps, it.until) = (it.steps + 1, Instant::now() + MAX_STEP_TIME),
            (Some(it), false) => {
                Box::pin(sleep_until(it.until)).await;
                return Err(LinkError::Refused("its large message comes too slowly while memory is short".into()));
            }
        }
        Ok(())
    }

    /// A message has been taken, and the link still holds this many bytes. Returns the part that goes with the message.
    pub fn split(&mut self, held: usize) -> Self {
        let needed = held / STEP;
        if needed > self.steps.len() {
            self.overdraft.iter_mut().for_each(|it| it.steps = it.steps.min(needed - self.steps.len()));
            return Self::default();
        }
        let steps = self.steps.split_off(needed);
        self.steps.shrink_to_fit();
        self.asking = None;
        Self { steps, overdraft: self.overdraft.take(), asking: None }
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    /// Whether it got a step at once.
    fn widen<'a>(loan: &mut Loan<'a>, budget: &'a Budget) -> bool {
        std::pin::pin!(tokio::task::coop::unconstrained(loan.widen(budget, true)))
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready()
    }

    #[tokio::test(start_paused = true)]
    async fn beyond_the_budget_one_link_at_a_time_goes_on_and_must_not_dawdle() {
        let budget = Budget::default();
        let [mut first, mut second, mut third] = <[Loan; 3]>::default();
        assert!((0..512).all(|_| widen(&mut first, &budget)) && first.overdraft.is_none());
        assert!((0..300).all(|_| widen(&mut second, &budget)) && !widen(&mut third, &budget));
        assert_eq!([&first, &second, &third].map(|it| it.room() >> 20), [513, 301, 1]);

        let began = Instant::now();
        assert!(second.widen(&budget, false).await.is_err());
        assert_eq!(began.elapsed(), Duration::from_secs(60));

        drop(second.split(200 << 20));
        assert!(!widen(&mut third, &budget));
        let with_message = first.split(511 << 20);
        assert!(!widen(&mut third, &budget));
        drop(with_message);
        assert!(widen(&mut third, &budget) && third.overdraft.is_none());
        drop(second.split(0));
        assert!(widen(&mut third, &budget) && third.overdraft.is_some());
        assert_eq!([&first, &second, &third].map(|it| it.room() >> 20), [512, 1, 3]);
    }
}
