//! Other people's implementations, for the drivers to be tested against.

mod frr;
mod netconfd;
mod postgres;
mod pymodbus;
mod sshd;
mod sushy;

pub use frr::Frr;
pub use netconfd::Netconfd;
pub use postgres::Postgres;
pub use pymodbus::Pymodbus;
pub use sshd::Sshd;
pub use sushy::Sushy;

/// The Python that `scripts/python-peers` prints.
fn python() -> std::process::Command {
    std::process::Command::new(std::env::var_os("PEERS_PYTHON").expect("set PEERS_PYTHON, or run scripts/test"))
}
