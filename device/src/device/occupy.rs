//! A call that takes far longer than the device's timeout.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Device;
use crate::{BoxFuture, Connection, DeviceError, Result};

impl Device {
    /// As [`Self::call`], but the work has `limit`. The connection is then closed, since the device may have restarted.
    pub async fn occupy<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        let (usual, mut slot) = (self.context.timeout, self.turn().await?);
        self.check_unclaimed()?;
        if slot.candidate_until.is_some() {
            return Err(DeviceError::invalid("the device holds a candidate config; commit or discard that first"));
        }
        // One that is silent must fail in the usual time.
        self.use_slot(&mut slot, Instant::now() + usual, |connection| connection.ping()).await?;
        let late = move |_| Err(DeviceError::broken(format!("it did not end within {limit:?}")));
        let done = self.use_slot(&mut slot, Instant::now() + usual + limit, |connection| {
            let work = timeout(limit, work(connection));
            Box::pin(async move { work.await.unwrap_or_else(late) })
        });
        let result = done.await;
        slot.connection = None;
        self.is_connected.store(false, Ordering::Relaxed);
        result
    }
}
