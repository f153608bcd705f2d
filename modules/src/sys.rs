//! `sys.*`: what the minion can do.

use sylvite_common::capability::Functions;
use sylvite_common::function::{Function, Rest};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![doc, list_functions, list_modules, argspec];

/// Returns the documentation of the named functions, modules or globs; by default, of every function.
#[function("sys.doc", example = "salt '*' sys.doc cmd.run 'grains.*val*'", read_only)]
fn doc(functions: &dyn Functions, names: Rest<String>) -> Map {
    select(functions, &names.0).map(|(name, function)| (name.into(), function.doc().into())).collect()
}

/// Lists the functions of the named modules or globs; by default, all.
#[function("sys.list_functions", example = "salt '*' sys.list_functions test", read_only)]
fn list_functions(functions: &dyn Functions, names: Rest<String>) -> Vec<&'static str> {
    select(functions, &names.0).map(|(name, _)| name).collect()
}

/// Lists the modules that match the names or globs; by default, all.
#[function("sys.list_modules", example = "salt '*' sys.list_modules 's*'", read_only)]
fn list_modules(functions: &dyn Functions, names: Rest<String>) -> Vec<&'static str> {
    let mut modules: Vec<_> = select(functions, &names.0).map(|(name, _)| module_of(name)).collect();
    modules.dedup();
    modules
}

/// Returns the arguments and defaults of a function, or of each function of a module or glob.
#[function("sys.argspec", example = "salt '*' sys.argspec grains.get", read_only)]
fn argspec(functions: &dyn Functions, #[default("")] module: String) -> Map {
    select(functions, &[module])
        .map(|(name, function)| (name.into(), (function.signature)().argspec().into()))
        .collect()
}

fn select(functions: &dyn Functions, patterns: &[String]) -> impl Iterator<Item = (&'static str, &'static Function)> {
    let picks = |pattern: &String, name: &str| {
        pattern.is_empty() || pattern.trim_end_matches('.') == module_of(name) || Glob::new(pattern).matches(name)
    };
    functions
        .list()
        .into_iter()
        .filter(move |(name, _)| patterns.is_empty() || patterns.iter().any(|it| picks(it, name)))
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}
