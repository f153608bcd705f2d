//! The functions and grains of a host.

mod cmd;
pub mod grains;
mod host;
mod saltutil;
mod shell_words;
mod sys;
mod test;
#[cfg(test)]
mod tests;

use sylvite_common::function::Registry;

pub use host::LocalHost;

/// The release of Salt that Sylvite answers as. Formulas branch on it.
pub const SALT_VERSION: &str = "3006.29";

/// Every function of a minion on a host.
pub fn registry() -> &'static Registry {
    static REGISTRY: Registry =
        Registry::new(&[test::FUNCTIONS, cmd::FUNCTIONS, grains::FUNCTIONS, saltutil::FUNCTIONS, sys::FUNCTIONS]);
    &REGISTRY
}
