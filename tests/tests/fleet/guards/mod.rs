//! What a master does with peers that break the rules.

mod classic;
mod forgeries;
pub mod peer;
mod strangers;
