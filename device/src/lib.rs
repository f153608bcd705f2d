//! A proxied device: its connection, its profile and the functions that all devices share.
//!
//! A [`Driver`] moves bytes. A [`Profile`] is data that says what to ask one kind of device and how to read the answer.
//! A [`Device`] joins the two, keeps the connection, and lets one call at a time use it.

mod beacons;
mod device;
mod diff;
mod driver;
mod error;
mod fill;
mod history;
mod net;
mod pattern;
mod profile;
mod secrets;
mod settings;
mod states;
#[cfg(test)]
mod tests;
pub mod textfsm;

pub use beacons::BEACONS;
pub use device::{Device, Surroundings};
pub use diff::unified_diff;
pub use driver::{Configure, Connection, Context, Datastore, Driver, Fence, Kind};
pub use error::{DeviceError, Result};
pub use fill::fill;
pub use history::FUNCTIONS as HISTORY;
pub use history::drift::FUNCTIONS as DRIFT;
pub use net::FUNCTIONS;
pub use pattern::Pattern;
pub use profile::{Library, Profile, Recording, flag, section};
pub use settings::{Password, Settings};
pub use states::STATES;
pub use sylvite_common::capability::BoxFuture;

/// The most that one reply of a device may hold. A driver stops reading at this.
pub const MAX_REPLY: usize = 64 << 20;
