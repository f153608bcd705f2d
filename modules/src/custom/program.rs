//! A module that is a program in any language. It is run once for each call, and speaks JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::capability::{Described, Grains, Host, Pillar};
use sylvite_common::function::Result;
use sylvite_common::job::Call;
use sylvite_common::json::Json;
use sylvite_common::{Map, Value, map};
use sylvite_render::{Place, Secrets};

use super::shelf::{PROGRAM, Shelf};
use super::worker::LOADING;
use crate::host::Tool;

#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub module: &'a str,
    path: &'a str,
}

impl<'a> Program<'a> {
    pub fn all(shelf: &'a Shelf) -> impl Iterator<Item = Self> {
        shelf.files.keys().filter_map(|module| Self::of(shelf, module))
    }

    pub fn of(shelf: &'a Shelf, module: &'a str) -> Option<Self> {
        Some(Self { module, path: shelf.paths(module).iter().find(|path| path.ends_with(PROGRAM))? })
    }

    /// With no argument, it prints a map from the names of its functions to their docs.
    pub fn functions(self, place: &Place) -> Result<BTreeMap<String, Described>> {
        let docs = self.run(place, Tool::new(self.path), LOADING)?.into_map();
        let docs =
            docs.ok_or_else(|| format!("{} must print a map of its functions when it has no argument", self.path))?;
        let described =
            |doc: Value| Described { doc: doc.py_str(), rest: Some("args".into()), kwargs: true, ..Default::default() };
        Ok(docs.into_iter().map(|(name, doc)| (name.py_str(), described(doc))).collect())
    }

    pub fn has(self, place: &Place, fun: &str) -> bool {
        let name = fun.strip_prefix(self.module).and_then(|rest| rest.strip_prefix('.'));
        name.is_some_and(|name| self.functions(place).is_ok_and(|all| all.contains_key(name)))
    }

    pub fn call(self, place: &Place, call: &Call) -> Result<Value> {
        self.ask(place, &call.fun, map! { "args" => call.args.clone(), "kwargs" => call.kwargs.clone() })
    }

    pub fn state(self, place: &Place, fun: &str, mut low: Map, is_test: bool) -> Result<Value> {
        low.retain(|name, _| !name.py_str().starts_with("__"));
        self.ask(place, fun, map! { "args" => Value::List(Vec::new()), "kwargs" => low, "test" => is_test })
    }

    fn ask(self, place: &Place, fun: &str, mut request: Map) -> Result<Value> {
        request.extend(map! {
            "grains" => Map::clone(&place.get::<dyn Grains>().map(Grains::current).unwrap_or_default()),
            "pillar" => Map::clone(&place.get::<dyn Pillar>().map(Pillar::current).unwrap_or_default()),
        });
        let mut secrets = Secrets::default();
        secrets.add_marked(&request);
        let (name, input) =
            (fun.split_once('.').map_or(fun, |it| it.1), Json::default().dump(&Value::from(request).exposed()));
        match self.run(
            place,
            Tool::new(self.path).arg(name).stdin(input),
            super::limit(place.get::<dyn Host>()?.opts()),
        ) {
            Ok(value) => Ok(secrets.mark(value)),
            Err(why) => Err(secrets.mask(why.to_string().into()).py_str().into()),
        }
    }

    fn run(self, place: &Place, tool: Tool, limit: Duration) -> Result<Value> {
        let printed = tool.timeout(Some(limit)).run(place)?;
        let value = serde_json::from_str(printed.trim_start_matches('\u{feff}'));
        Ok(value.map_err(|why| format!("{} did not print JSON: {why}", self.path))?)
    }
}

#[cfg(test)]
mod limits {
    use std::sync::Arc;

    use sylvite_common::testing::{Slow, at_limit_async};

    use super::*;

    /// The program prints nothing, so one that has had enough time fails for that.
    async fn may_take(seconds: usize, opts: Map, work: fn(Program<'static>, &Place) -> Result<()>) {
        at_limit_async(seconds, "ran out of time", async |n| {
            let run = move |place: Place| work(Program { module: "a", path: "/a" }, &place);
            let why = Place::new(Arc::new(Slow(n, opts.clone()))).run(run).await.unwrap().unwrap_err();
            if why.to_string().contains("did not print JSON") { Ok(()) } else { Err(why) }
        })
        .await;
    }

    #[tokio::test]
    async fn loading_and_one_call() {
        may_take(60, Map::new(), |program, place| program.functions(place).map(drop)).await;
        for (seconds, opts) in [(3600, Map::new()), (7, map! { "module_timeout" => 7 })] {
            may_take(seconds, opts, |program, place| program.call(place, &Call::new("a.b")).map(drop)).await;
        }
    }
}
