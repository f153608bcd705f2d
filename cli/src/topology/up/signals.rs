//! The signals that a running fleet answers to.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    pub stop: Stop,
    /// Asks for the stopped daemons to be started again.
    pub revive: Signal,
}

pub struct Stop(Vec<Signal>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let stops = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
        let stop = Stop(stops.into_iter().map(signal).collect::<io::Result<_>>()?);
        Ok(Self { stop, revive: signal(SignalKind::user_defined1())? })
    }
}

impl Stop {
    pub async fn recv(&mut self) {
        poll_fn(
            |cx| if self.0.iter_mut().any(|it| it.poll_recv(cx).is_ready()) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
    }
}
