//! One open port or socket, on which the units behind it take turns.

pub mod framing;
mod line;
pub mod wire;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

use line::{Failure, Line};
use sylvite_common::lock;
use sylvite_device::{DeviceError, Fence, Result};
use tokio::time::sleep_until;
use wire::{Mode, Place, Wire};

use crate::pdu::Request;

static BUSES: LazyLock<Mutex<HashMap<Place, Weak<Bus>>>> = LazyLock::new(Mutex::default);

/// It is closed with its last holder. One that has failed is never reopened, because by then its name may belong to
/// another adapter: each unit looks its own up again.
pub struct Bus {
    mode: Mode,
    /// The lock is fair, and is held for one request.
    line: tokio::sync::Mutex<Option<Line>>,
    has_failed: AtomicBool,
}

/// A unit as the bus sees it.
#[derive(Clone)]
pub struct Member {
    pub unit: u8,
    pub reply_timeout: Duration,
    /// How long a unit is left alone after it has missed its turn, so that a late reply meets no request.
    pub late_wait: Duration,
    /// The least silence before a request.
    pub gap: Duration,
    pub fence: Fence,
}

impl Bus {
    /// Opens it, unless another unit has.
    pub async fn join(place: &Place, mode: Mode) -> Result<Arc<Self>> {
        let place = place.resolved().await.map_err(DeviceError::broken)?;
        let bus = Self::at(&place, mode);
        if bus.mode != mode {
            return Err(DeviceError::invalid(format!("another unit uses it with {}, not {mode}", bus.mode)));
        }
        let mut line = bus.line.lock().await;
        if line.is_none() && !bus.has_failed.load(Ordering::Relaxed) {
            *line = Some(Line::new(Wire::open(&place, mode).await.map_err(DeviceError::broken)?, mode));
        }
        drop(line);
        Ok(bus)
    }

    fn at(place: &Place, mode: Mode) -> Arc<Self> {
        let mut buses = lock(&BUSES);
        buses.get(place).and_then(Weak::upgrade).filter(|bus| bus.is_open()).unwrap_or_else(|| {
            let bus = Arc::new(Self { mode, line: None.into(), has_failed: false.into() });
            buses.retain(|_, bus| bus.strong_count() > 0);
            buses.insert(place.clone(), Arc::downgrade(&bus));
            bus
        })
    }

    pub fn is_open(&self) -> bool {
        if let Ok(mut line) = self.line.try_lock()
            && line.as_mut().is_some_and(|line| matches!(line.discard_waiting(), Err(Failure::Wire(_))))
        {
            self.close(&mut line);
        }
        !self.has_failed.load(Ordering::Relaxed)
    }

    /// At once, so that an adapter which comes back can have its old name.
    fn close(&self, line: &mut Option<Line>) {
        *line = None;
        self.has_failed.store(true, Ordering::Relaxed);
    }

    /// The data of the reply, or `None` if the unit stayed silent.
    pub async fn ask(&self, member: &Member, request: &Request) -> Result<Option<Vec<u8>>> {
        let (pdu, mut guard) = (request.encode()?, self.line.lock().await);
        while let Some(until) = guard.as_mut().and_then(|line| line.left_alone_until(member.unit)) {
            drop(guard);
            sleep_until(until).await;
            guard = self.line.lock().await;
        }
        let line = guard.as_mut().ok_or_else(|| DeviceError::broken("the line was lost"))?;
        match line.exchange(member, request, &pdu).await {
            Ok(reply) => Ok(Some(request.data_in(&pdu, &reply)?.to_vec())),
            Err(Failure::Silence) => Ok(None),
            Err(Failure::Call(error)) => Err(error),
            Err(Failure::Wire(why)) => {
                self.close(&mut guard);
                Err(DeviceError::broken(format!("the line was lost: {why}")))
            }
        }
    }
}
