//! Bounds on checks: how many run, how many wait, and for how long.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Refusal;

const MAX_WAITING: usize = 256;

/// Each backend has its own, so one that hangs holds up no other.
pub struct Gate {
    /// Who is asked, for messages.
    whom: &'static str,
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    timeout: Duration,
}

impl Gate {
    pub fn new(whom: &'static str, at_once: usize, timeout: Duration) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { whom, admitted: places(at_once + MAX_WAITING), running: places(at_once), timeout }
    }

    /// The work is dropped when its time is up.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.in_turn(|turn| async move {
            let _turn = turn;
            work.await
        })
        .await
    }

    /// A thread cannot be stopped, so it keeps its turn until it ends.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let whom = self.whom;
        self.in_turn(move |turn| async move {
            let ended = tokio::task::spawn_blocking(move || (work(), turn).0).await;
            ended.map_err(|_| broke(whom))?
        })
        .await
    }

    /// In a task of its own, where a library's panic at a garbled answer is one refusal.
    async fn in_turn<T, F>(&self, work: impl FnOnce(OwnedSemaphorePermit) -> F + Send + 'static) -> Result<T, Refusal>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Refusal>> + Send,
    {
        let (whom, running) = (self.whom, self.running.clone());
        let admitted = self.admitted.clone().try_acquire_owned();
        let admitted = admitted.map_err(|_| Refusal::Unavailable(format!("too many are waiting for {whom}")))?;
        let task = tokio::spawn(tokio::time::timeout(self.timeout, async move {
            let _admitted = admitted;
            work(running.acquire_owned().await.map_err(|_| broke(whom))?).await
        }));
        let late = |_| Refusal::Unavailable(format!("{whom} gave no answer in {} s", self.timeout.as_secs_f64()));
        task.await.map_err(|_| broke(whom))?.map_err(late)?
    }
}

fn broke(whom: &str) -> Refusal {
    Refusal::Unavailable(format!("the answer of {whom} could not be read"))
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn one_runs_many_wait_and_the_next_is_refused() {
        let gate = Arc::new(Gate::new("it", 1, Duration::from_secs(3600)));
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        for _ in 0..=MAX_WAITING {
            let (gate, started) = (gate.clone(), started.clone());
            let work = async move {
                _ = started.send(());
                pending::<Result<(), Refusal>>().await
            };
            tokio::spawn(async move { gate.run(work).await });
        }
        starts.recv().await;
        while gate.admitted.available_permits() > 0 {
            tokio::task::yield_now().await;
        }
        let refusal = Refusal::Unavailable("too many are waiting for it".into());
        assert_eq!(gate.run(async { Ok(()) }).await, Err(refusal));
        assert!(starts.is_empty());
    }
}
