//! Other people's implementations, for the drivers to be tested against.

mod frr;
mod netconfd;

pub use frr::Frr;
pub use netconfd::Netconfd;
