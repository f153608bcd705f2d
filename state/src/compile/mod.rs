//! From a tree of SLS files to high data, to low chunks, to the order in which they run.

mod check;
mod chunk;
mod extend;
#[cfg(test)]
mod fuzz;
mod high;
mod index;
mod plan;
mod reverse;
mod top;
mod tree;

pub use chunk::Chunk;
pub use high::High;
pub use plan::Plan;
pub(crate) use plan::{Kind, Node, Step};
use sylvite_common::Value;
pub use top::Matches;
pub use tree::Tree;

/// Each is a sentence that ends with where it is, if that is known.
pub type Errors = Vec<String>;

const REQUISITES: [&str; 12] = [
    "require",
    "require_any",
    "watch",
    "watch_any",
    "prereq",
    "prerequired",
    "onfail",
    "onfail_any",
    "onfail_all",
    "onchanges",
    "onchanges_any",
    "listen",
];

/// Each with the requisite that it gives its target.
const REVERSED: [(&str, &str); 6] = [
    ("require_in", "require"),
    ("watch_in", "watch"),
    ("prereq_in", "prereq"),
    ("onfail_in", "onfail"),
    ("onchanges_in", "onchanges"),
    ("listen_in", "listen"),
];

/// `aggregate` asks for nothing that could change a result here.
const OTHER_WORDS: &str = "state fun sfun order use use_in onfail_stop onlyif unless creates check_cmd cmd_opts_exclude
    retry parallel failhard no_log saltenv runas umask reload_modules reload_grains reload_pillar aggregate fire_event";

/// What any state may be given in Salt, and none here.
pub(crate) const LACKING: [&str; 3] = ["provider", "runas_password", "beacon"];

fn is_requisite(name: &str) -> bool {
    REQUISITES.contains(&name) || REVERSED.iter().any(|(reversed, _)| *reversed == name)
}

/// Whether an argument is one that every state takes.
pub(crate) fn is_engines(name: &str) -> bool {
    name.starts_with("__") || is_requisite(name) || OTHER_WORDS.split_ascii_whitespace().any(|word| word == name)
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::List(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// YAML reads `022` as the decimal 22, whose digits are what was meant.
pub(crate) fn umask(value: &Value) -> Option<u32> {
    u32::from_str_radix(&value.py_str(), 8).ok().filter(|mask| *mask <= 0o777)
}

fn is_private(key: &Value) -> bool {
    key.as_str().is_some_and(|key| key.starts_with("__"))
}
