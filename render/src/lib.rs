//! From SLS files to data. It knows no one function or state.

mod pillar;
mod place;
mod sls;
#[cfg(test)]
mod tests;
mod top;

pub use pillar::{PillarTree, includes};
pub use place::{Place, STACK};
pub use {sls::render, top::parse as parse_top};
