//! Docker and Podman, through the Engine API on their socket.

mod attachments;
mod container;
mod definition;
mod engine;
mod functions;
mod image;
mod states;
mod values;

pub use functions::FUNCTIONS;
pub use states::STATES;
