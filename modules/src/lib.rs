//! The functions and grains of a host.

mod cmd;
mod cp;
mod data;
mod file;
pub mod grains;
mod host;
mod link;
mod lookups;
mod pillar;
mod saltutil;
mod shell_words;
mod state;
mod states;
mod sys;
mod test;
#[cfg(test)]
mod tests;

use sylvite_common::function::{Function, Registry};

pub use host::{LocalHost, OnHost};
pub use states::STATES;

/// The release of Salt that Sylvite answers as. Formulas branch on it.
pub const SALT_VERSION: &str = "3006.29";

/// The functions that do nothing to the host that runs them, and so can run in a device's name.
pub const PORTABLE: [&[Function]; 9] = [
    sylvite_pillar::FUNCTIONS,
    test::FUNCTIONS,
    cp::LIST,
    data::FUNCTIONS,
    grains::FUNCTIONS,
    link::FUNCTIONS,
    pillar::FUNCTIONS,
    saltutil::FUNCTIONS,
    sys::FUNCTIONS,
];

/// The `test.ping` that the agent answers itself.
pub const PING: &[Function] = test::PING;

/// Every function of a minion on a host.
pub fn registry() -> &'static Registry {
    /// Those that only a host has.
    const OWN: &[&[Function]] = &[
        PING,
        cmd::FUNCTIONS,
        lookups::FUNCTIONS,
        cp::GET,
        cp::CACHE,
        cp::PUSH,
        cp::RECEIVE,
        file::CHANGING,
        file::EDITING,
        file::LOOKING,
        file::NAMING,
        state::FUNCTIONS,
        state::SHOW,
    ];
    const ALL: [&[Function]; OWN.len() + PORTABLE.len()] = {
        let mut all = [PING; OWN.len() + PORTABLE.len()];
        let (own, portable) = all.split_at_mut(OWN.len());
        own.copy_from_slice(OWN);
        portable.copy_from_slice(&PORTABLE);
        all
    };
    static REGISTRY: Registry = Registry::new(&ALL);
    &REGISTRY
}
