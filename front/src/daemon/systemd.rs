//! Tells systemd when a daemon is ready, when it reloads and when it stops.

use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

pub const NOTIFY_SOCKET: &str = "NOTIFY_SOCKET";

pub struct Systemd(Option<OsString>);

impl Systemd {
    /// Takes the socket out of the environment, so that the commands of a job cannot speak for the daemon.
    /// It must be called while the process has one thread.
    #[allow(unsafe_code)]
    pub fn take_from_env() -> Self {
        let socket = std::env::var_os(NOTIFY_SOCKET).filter(|it| !it.is_empty());
        // SAFETY: no other thread exists to read the environment.
        unsafe { std::env::remove_var(NOTIFY_SOCKET) };
        Self(socket)
    }

    /// The time is how `Type=notify-reload` tells this reload from an earlier one.
    pub fn notify_reloading(&self) {
        let now = clock_gettime(ClockId::CLOCK_MONOTONIC).map(Duration::from).unwrap_or_default();
        self.notify(&format!("RELOADING=1\nMONOTONIC_USEC={}", now.as_micros()));
    }

    pub fn notify(&self, state: &str) {
        if let Some(Err(error)) = self.0.as_ref().map(|socket| send(socket, state)) {
            tracing::warn!("Cannot reach systemd at ${NOTIFY_SOCKET}: {error}");
        }
    }
}

fn send(socket: &OsString, state: &str) -> io::Result<usize> {
    let address = match socket.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(socket)?,
    };
    UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address)
}
