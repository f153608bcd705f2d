//! From SLS data to an ordered plan, and the running of that plan. It knows no one state.
//!
//! All of it blocks, and so belongs on the thread that [`sylvite_render::Place::run`] gives.

mod compile;
mod run;
mod settings;
mod stage;
mod state;

pub use compile::{Chunk, Errors, High, Matches, Plan, Tree};
pub use run::{Runner, run_alone};
pub use settings::Settings;
pub use stage::{Stage, runas};
pub use state::{Others, Planned, Report, State, StateFunction, States};
