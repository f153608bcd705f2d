//! The functions that templates lean on to find, choose and merge data.

mod config;
mod defaults;
mod log;
mod matching;
mod serialize;
mod slsutil;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Grains, Pillar};
use sylvite_common::function::Function;
use sylvite_common::{Map, functions};

pub const FUNCTIONS: &[Function] = functions![
    config::get,
    config::option,
    config::items,
    config::merge,
    config::dot_vals,
    defaults::get,
    defaults::merge,
    defaults::update,
    defaults::deepcopy,
    log::debug,
    log::info,
    log::warning,
    log::error,
    matching::compound,
    matching::glob,
    matching::pcre,
    matching::list,
    matching::grain,
    matching::grain_pcre,
    matching::pillar,
    matching::pillar_pcre,
    matching::ipcidr,
    matching::filter_by,
    matching::search_by,
    serialize::serialize,
    serialize::deserialize,
    slsutil::update,
    slsutil::merge,
    slsutil::merge_all,
    slsutil::renderer,
    slsutil::banner,
    slsutil::boolstr,
    slsutil::file_exists,
    slsutil::dir_exists,
    slsutil::path_exists,
    slsutil::findup,
];

fn grains_of(place: &dyn Capabilities) -> Arc<Map> {
    place.grains().map(Grains::current).unwrap_or_default()
}

fn pillar_of(place: &dyn Capabilities) -> Arc<Map> {
    place.pillar().map(Pillar::current).unwrap_or_default()
}

/// What `config.get` finds in the options, the grains or the pillar. It is "" if they have nothing.
pub fn setting(place: &sylvite_render::Place, name: &str) -> sylvite_common::function::Result<sylvite_common::Value> {
    use sylvite_common::job::Call;
    Ok(place.call(&Call { args: vec![name.into()], ..Call::new("config.get") })?.value)
}
