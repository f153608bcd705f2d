//! The functions and grains of a host.

mod cmd;
pub mod grains;
mod host;
mod link;
mod pillar;
mod saltutil;
mod shell_words;
mod sys;
mod test;
#[cfg(test)]
mod tests;

use sylvite_common::function::{Function, Registry};

pub use host::LocalHost;

/// The release of Salt that Sylvite answers as. Formulas branch on it.
pub const SALT_VERSION: &str = "3006.29";

/// The functions that do nothing to the host that runs them, and so can run in a device's name.
pub const PORTABLE: [&[Function]; 6] =
    [test::FUNCTIONS, grains::FUNCTIONS, link::FUNCTIONS, pillar::FUNCTIONS, saltutil::FUNCTIONS, sys::FUNCTIONS];

/// The `test.ping` that the agent answers itself.
pub const PING: &[Function] = test::PING;

/// Every function of a minion on a host.
pub fn registry() -> &'static Registry {
    const fn groups() -> [&'static [Function]; 8] {
        let [test, grains, link, pillar, saltutil, sys] = PORTABLE;
        [PING, cmd::FUNCTIONS, test, grains, link, pillar, saltutil, sys]
    }
    static REGISTRY: Registry = Registry::new(&groups());
    &REGISTRY
}
