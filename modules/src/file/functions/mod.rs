//! `file.*`. All that touches the disk runs off the agent's one thread.

mod changing;
mod editing;
mod looking;
mod naming;

pub use changing::FUNCTIONS as CHANGING;
pub use editing::FUNCTIONS as EDITING;
pub use looking::FUNCTIONS as LOOKING;
pub use naming::FUNCTIONS as NAMING;
