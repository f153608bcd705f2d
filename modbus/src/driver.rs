//! A unit's settings, and its hold on the bus.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::lock;
use sylvite_device::{BoxFuture, Connection, Context, DeviceError, Driver, Profile, Result, Settings};

use crate::bus::wire::{self, Mode, Place};
use crate::bus::{Bus, Member};
use crate::points::Points;
use crate::unit::Unit;

/// Some units need 600 ms.
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);

struct Modbus {
    place: Place,
    mode: Mode,
    member: Member,
    profile: Arc<Profile>,
    /// Keeps the port open between connections, since opening it raises DTR, which resets many boards.
    held: Mutex<Option<Arc<Bus>>>,
}

pub fn make(settings: &mut Settings, context: Context) -> Result<Box<dyn Driver>> {
    let (place, mode) = wire::from_settings(settings)?;
    let unit = settings.take("unit")?.unwrap_or(1);
    if mode != Mode::Tcp && !(1..=247).contains(&unit) {
        return Err(DeviceError::invalid("the proxy option `unit` is wrong: on a serial bus it is from 1 to 247"));
    }
    let reply_timeout = settings.take_seconds("reply_timeout")?.unwrap_or(REPLY_TIMEOUT);
    let late_wait = settings.take_seconds("late_wait")?.unwrap_or(reply_timeout.max(REPLY_TIMEOUT));
    let gap = settings.take_seconds("request_gap")?.unwrap_or_default();
    let member = Member { unit, reply_timeout, late_wait, gap, fence: context.fence };
    Ok(Box::new(Modbus { place, mode, member, profile: context.profile, held: Mutex::default() }))
}

impl Driver for Modbus {
    fn address(&self) -> String {
        self.place.to_string()
    }

    /// An open port says nothing of the unit, so it is asked. That also shows whether the adapter echoes.
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            let bus = Bus::join(&self.place, self.mode).await?;
            *lock(&self.held) = Some(bus.clone());
            let mut unit = Unit { bus, member: self.member.clone(), points: Points::of(&self.profile)? };
            unit.ping().await?;
            Ok(Box::new(unit) as _)
        })
    }
}
