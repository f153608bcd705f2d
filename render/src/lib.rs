//! From SLS files to data. It knows no one function or state.

mod pillar;
mod sls;
#[cfg(test)]
mod tests;
mod top;

pub use pillar::{PillarTree, includes};
pub use {sls::render, top::parse as parse_top};
