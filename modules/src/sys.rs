//! `sys.*`: what the minion can do.

use std::collections::BTreeMap;

use sylvite_common::capability::{Capabilities, Described, Functions, Sort};
use sylvite_common::function::{Function, Rest, Result, is_disabled, require};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![
    doc,
    list_functions,
    list_modules,
    argspec,
    state_doc,
    list_state_functions,
    list_state_modules,
    state_argspec
];

type Found = BTreeMap<String, Described>;

/// Returns the documentation of the named functions, modules or globs; by default, of every function.
#[function("sys.doc", example = "salt '*' sys.doc cmd.run 'grains.*val*'", read_only)]
async fn doc(place: &dyn Capabilities, names: Rest<String>) -> Result<Map> {
    select(place, Sort::Function, &names.0).await.map(docs)
}

/// Lists the functions of the named modules or globs; by default, all.
#[function("sys.list_functions", example = "salt '*' sys.list_functions test", read_only)]
async fn list_functions(place: &dyn Capabilities, names: Rest<String>) -> Result<Vec<String>> {
    Ok(select(place, Sort::Function, &names.0).await?.into_keys().collect())
}

/// Lists the modules that match the names or globs; by default, all.
#[function("sys.list_modules", example = "salt '*' sys.list_modules 's*'", read_only)]
async fn list_modules(place: &dyn Capabilities, names: Rest<String>) -> Result<Vec<String>> {
    select(place, Sort::Function, &names.0).await.map(modules)
}

/// Returns the arguments and defaults of a function, or of each function of a module or glob.
#[function("sys.argspec", example = "salt '*' sys.argspec grains.get", read_only)]
async fn argspec(place: &dyn Capabilities, #[default("")] module: String) -> Result<Map> {
    select(place, Sort::Function, &[module]).await.map(argspecs)
}

/// Returns the documentation of the named states, modules or globs; by default, of every state.
#[function("sys.state_doc", example = "salt '*' sys.state_doc pkg.installed", read_only)]
async fn state_doc(place: &dyn Capabilities, names: Rest<String>) -> Result<Map> {
    select(place, Sort::State, &names.0).await.map(docs)
}

/// Lists the states of the named modules or globs; by default, all.
#[function("sys.list_state_functions", example = "salt '*' sys.list_state_functions file", read_only)]
async fn list_state_functions(place: &dyn Capabilities, names: Rest<String>) -> Result<Vec<String>> {
    Ok(select(place, Sort::State, &names.0).await?.into_keys().collect())
}

/// Lists the state modules that match the names or globs; by default, all.
#[function("sys.list_state_modules", example = "salt '*' sys.list_state_modules 'mysql*'", read_only)]
async fn list_state_modules(place: &dyn Capabilities, names: Rest<String>) -> Result<Vec<String>> {
    select(place, Sort::State, &names.0).await.map(modules)
}

/// Returns the arguments and defaults of a state, or of each state of a module or glob.
#[function("sys.state_argspec", example = "salt '*' sys.state_argspec pkg.installed", read_only)]
async fn state_argspec(place: &dyn Capabilities, #[default("")] module: String) -> Result<Map> {
    select(place, Sort::State, &[module]).await.map(argspecs)
}

async fn select(place: &dyn Capabilities, sort: Sort, patterns: &[String]) -> Result<Found> {
    let picks = |pattern: &String, name: &str| {
        pattern.is_empty() || pattern.trim_end_matches('.') == module_of(name) || Glob::new(pattern).matches(name)
    };
    let is_picked =
        |name: &str| !is_disabled(place, name) && (patterns.is_empty() || patterns.iter().any(|it| picks(it, name)));
    let mut found: Found = match sort {
        Sort::Function => {
            let all = require::<dyn Functions>(place)?.list().into_iter().filter(|it| is_picked(it.0));
            all.map(|(name, function)| (name.into(), Described::of(function))).collect()
        }
        Sort::State => {
            let all =
                crate::states::of(place).all().flat_map(|state| state.names.iter().map(move |name| (*name, state)));
            all.filter(|it| is_picked(it.0)).map(|(name, state)| (name.into(), state.described())).collect()
        }
    };
    if let Some(extensions) = place.extensions() {
        found.extend(extensions.list(place, sort).await?.into_iter().filter(|it| is_picked(&it.0)));
    }
    // Salt's are found only by their whole names, since a list would take loading all of them.
    for name in patterns.iter().filter(|name| name.contains('.') && !name.contains(['*', '?', '['])) {
        let salts = Described::custom(place, sort, name, found.contains_key(name)).await.ok().flatten();
        found.extend(salts.map(|described| (name.clone(), described)));
    }
    Ok(found)
}

fn docs(found: Found) -> Map {
    found.into_iter().map(|(name, described)| (name.into(), described.doc.into())).collect()
}

fn argspecs(found: Found) -> Map {
    found.into_iter().map(|(name, described)| (name.into(), described.argspec().into())).collect()
}

fn modules(found: Found) -> Vec<String> {
    let mut modules: Vec<_> = found.keys().map(|name| module_of(name).to_owned()).collect();
    modules.dedup();
    modules
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}
