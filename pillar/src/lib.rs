//! A minion's pillar, from SLS files, commands, folders, git and Vault.

mod external;
mod sdb;
mod sls;
#[cfg(test)]
mod tests;
mod tree;
mod vault;

pub use sdb::{FUNCTIONS, resolve};
pub use tree::PillarTree;
