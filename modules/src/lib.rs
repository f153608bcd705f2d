//! The functions and grains of a host.

mod test;

use sylvite_common::function::Registry;

/// The release of Salt that Sylvite answers as. Formulas branch on it.
pub const SALT_VERSION: &str = "3006.29";

/// Every function of a minion on a host.
pub fn registry() -> &'static Registry {
    static REGISTRY: Registry = Registry::new(&[test::FUNCTIONS]);
    &REGISTRY
}
