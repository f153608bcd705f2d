//! What a master does with peers that break the rules.

mod forgeries;
mod peer;
mod strangers;
