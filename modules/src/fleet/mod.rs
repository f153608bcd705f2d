//! Functions that reach beyond the minion: events, the mine and peer publishing.

mod event;
mod mine;
mod publish;

pub use event::STATES;
use sylvite_common::Value;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::target::Target;

pub const FUNCTIONS: &[Function] = joined![event::FUNCTIONS, mine::FUNCTIONS, publish::FUNCTIONS];

fn target(tgt: &Value, kind: &str) -> Result<Target> {
    Target::of_type(kind, tgt).ok_or_else(|| Error::Invocation(format!("There is no matcher '{kind}'")))
}
