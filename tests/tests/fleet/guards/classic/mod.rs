//! Peers that break the rules of Salt's wire.

mod files;
mod forgeries;
mod malformed;
mod mock_master;
mod peer;
mod rotation;
mod strangers;
