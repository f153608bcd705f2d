//! Fleets of Salt and Sylvite together. The `needs_` modules list the pairings, and `scenario` is what each must do.

mod flat;
mod handover;
mod needs_salt;
mod needs_salt_3008;
mod scenario;
mod site;
mod tiers;
mod wire;

use site::Site;
use wire::Wire;

use crate::support::*;

fn ours() -> Commands {
    Commands::sylvite()
}
