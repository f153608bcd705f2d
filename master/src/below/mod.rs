//! Links from the nodes below: from a stranger's connection to a session.

mod admit;
mod budget;
mod door;
mod grains;
#[cfg(test)]
mod limits;
mod lines;
mod lobby;
mod serve;
mod throttle;

pub(crate) use budget::Budget;
pub(crate) use door::Door;
