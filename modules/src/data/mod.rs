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
use sylvite_common::function::{Function, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, functions};
use sylvite_render::Place;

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
pub fn setting(place: &Place, name: &str) -> Result<Value> {
    ask(place, "config.get", name)
}

/// The text that `config.option` finds under a whole name, such as `mysql.user`, unless it is empty.
pub fn option(place: &Place, name: &str) -> Result<Option<String>> {
    Ok(Some(ask(place, "config.option", name)?.exposed()).filter(Value::is_truthy).map(|it| it.py_str()))
}

fn ask(place: &Place, function: &str, name: &str) -> Result<Value> {
    Ok(place.call(&Call { args: vec![name.into()], ..Call::new(function) })?.value)
}
