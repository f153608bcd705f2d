//! Which functions a module has. Each is asked once for a job.

use std::collections::BTreeMap;
use std::sync::Arc;

use sylvite_common::capability::{Described, Host, is_proxied};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value, lock, map};
use sylvite_render::Place;

use super::program::Program;
use super::shelf::{Kind, Shelf};
use super::worker::LOADING;
use super::{Custom, falls_back};

/// By their names within a module.
type Functions = BTreeMap<String, Described>;

/// By the name of one of the user's modules, or of one of Salt's functions.
pub type Known = BTreeMap<(Kind, String), Arc<Result<Functions, String>>>;

impl Custom {
    pub(super) fn find(&self, place: &Place, kind: Kind, name: &str, is_native: bool) -> Result<Option<Described>> {
        let Some((module, function)) = name.split_once('.') else { return Ok(None) };
        let mut sources = vec![self.own(place, kind, module)];
        let has = |source: &Result<Functions, String>| source.as_ref().ok()?.get(function).cloned();
        let is_barred = ["cmd", "file"].contains(&module) && is_proxied(&*place.capabilities);
        if has(&sources[0]).is_none() && !is_native && !is_barred && falls_back(place.get::<dyn Host>()?.opts()) {
            let task = map! { "do" => "describe_salts", "kind" => kind.name(), "fun" => name };
            sources.push(self.remembered(kind, name, || self.described(place, task)));
        }
        match (sources.iter().find_map(|it| has(it)), sources.iter().find_map(|it| it.as_ref().as_ref().err())) {
            (None, Some(why)) if !is_native && why.starts_with('\'') => Err(Error::Invocation(why.clone())),
            (None, Some(why)) if !is_native => Err(Error::Invocation(format!("'{name}' is not available: {why}"))),
            (found, _) => Ok(found),
        }
    }

    /// The functions that the user's files give a module.
    pub(super) fn own(&self, place: &Place, kind: Kind, module: &str) -> Arc<Result<Functions, String>> {
        self.remembered(kind, module, || {
            let shelf = Shelf::of(place.get::<dyn Host>()?.opts(), kind).unwrap_or_default();
            match Program::of(&shelf, module) {
                Some(program) => program.functions(place),
                None if shelf.paths(module).is_empty() => Ok(Functions::new()),
                None => self.described(place, map! { "do" => "describe", "kind" => kind.name(), "module" => module }),
            }
        })
    }

    fn remembered(
        &self,
        kind: Kind,
        name: &str,
        find: impl FnOnce() -> Result<Functions>,
    ) -> Arc<Result<Functions, String>> {
        let key = (kind, name.to_owned());
        let known = lock(&self.0.known).get(&key).cloned();
        known.unwrap_or_else(|| {
            let found = find().map_err(|why| why.to_string());
            found.as_ref().err().inspect(|why| tracing::info!("the module {name} is not loaded: {why}"));
            lock(&self.0.known).entry(key).or_insert(found.into()).clone()
        })
    }

    fn described(&self, place: &Place, task: Map) -> Result<Functions> {
        let answer = self.0.pool.perform(place, task, LOADING)?;
        if let Some(why) = answer.get("refusal").filter(|it| it.is_truthy()) {
            return Err(why.masked().py_str().into());
        }
        let functions = answer.get("value").map(Value::masked).and_then(Value::into_map).unwrap_or_default();
        Ok(functions.iter().map(|(name, it)| (name.py_str(), described(it))).collect())
    }
}

fn described(told: &Value) -> Described {
    let param = |it: &Value| Some((it.as_list()?.first()?.py_str(), it.as_list()?.get(1).cloned()));
    Described {
        doc: told.get("doc").map(Value::py_str).unwrap_or_default(),
        params: told.get("params").and_then(Value::as_list).unwrap_or_default().iter().filter_map(param).collect(),
        positional: told.get("positional").and_then(Value::as_int).and_then(|it| it.try_into().ok()).unwrap_or(0),
        rest: told.get("rest").and_then(Value::as_str).map(String::from),
        kwargs: told.get("kwargs").is_some_and(Value::is_truthy),
    }
}
