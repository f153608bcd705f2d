//! The two clocks, and word of when they have moved apart.

use std::sync::Once;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::{ClockId, clock_gettime};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

#[derive(Clone)]
pub(crate) struct Now {
    pub wall: Timestamp,
    /// It counts time spent suspended, and nobody can set it.
    pub uptime: SignedDuration,
    pub zone: TimeZone,
}

impl Now {
    pub fn read() -> Self {
        let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default();
        Self { wall: Timestamp::now(), uptime: uptime.try_into().unwrap_or_default(), zone: TimeZone::system() }
    }
}

/// It stops at the ends of time.
pub(crate) fn shifted(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(if by.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

/// Ends when the clock is set or the host resumes, neither of which ends a sleep. One thread serves a whole process.
pub(crate) fn stepped() -> Notified<'static> {
    static STEPPED: Notify = Notify::const_new();
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let complain = |error: &dyn std::error::Error| tracing::warn!("a change of the clock is noticed late: {error}");
        let watch = move || watch(&STEPPED).unwrap_or_else(|error| complain(&error));
        _ = std::thread::Builder::new().name("clock".into()).spawn(watch).inspect_err(|error| complain(error));
    });
    STEPPED.notified()
}

fn watch(stepped: &Notify) -> nix::Result<()> {
    let timer = TimerFd::new(timerfd::ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC)?;
    let flags = TimerSetTimeFlags::TFD_TIMER_ABSTIME | TimerSetTimeFlags::TFD_TIMER_CANCEL_ON_SET;
    loop {
        let tomorrow = clock_gettime(ClockId::CLOCK_REALTIME)? + TimeSpec::new(86_400, 0);
        match timer.set(Expiration::OneShot(tomorrow), flags) {
            Ok(()) | Err(nix::Error::ECANCELED) => {}
            Err(error) => return Err(error),
        }
        // After the timer is set again, so that no step falls between the two.
        stepped.notify_waiters();
        timer.wait()?;
    }
}
