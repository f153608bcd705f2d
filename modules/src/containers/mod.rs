//! Docker and Podman, through the Engine API on their socket.

mod attachments;
mod compose;
mod container;
mod definition;
mod engine;
mod functions;
mod image;
mod states;
mod values;

pub use states::STATES;
use sylvite_common::function::Function;

pub const FUNCTIONS: &[Function] = joined![functions::FUNCTIONS, compose::FUNCTIONS];
