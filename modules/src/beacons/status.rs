//! The `status` beacon, which sends what functions of `status` return, and the `ps` beacon.

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Sensor, call};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};

use super::Named;
use crate::host::blocking;
use crate::system::Process;

const USUAL: [&str; 5] = ["loadavg", "cpustats", "meminfo", "vmstats", "time"];

/// Each function, with the keys or indexes to take from its return.
struct Status(Vec<(String, Vec<Value>)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Processes {
    processes: Named<Option<String>>,
}

pub fn status(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let wish =
        |(name, items): &(Value, Value)| (name.py_str(), items.as_list().map_or(vec![items.clone()], <[_]>::to_vec));
    let mut wishes: Vec<_> = config.options.iter().map(wish).collect();
    if wishes.is_empty() {
        wishes.extend(USUAL.map(|it| (it.into(), vec!["all".into()])));
    }
    Ok(Box::new(Status(wishes)))
}

impl Sensor for Status {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let (mut data, now) = (Map::new(), jiff::Timestamp::now());
            for (name, items) in &self.0 {
                let chosen = call(place, &format!("status.{name}"), []).await.and_then(|all| choose(name, all, items));
                let chosen = chosen.inspect_err(|why| found.problems.push(why.to_string()));
                data.insert(name.into(), chosen.unwrap_or_else(|_| Map::new().into()));
            }
            found.events.push(map! { "tag" => now.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(), "data" => data });
            Ok(())
        })
    }
}

fn choose(name: &str, all: Value, items: &[Value]) -> Result<Value> {
    if items.contains(&"all".into()) {
        return Ok(all);
    }
    let part = |item: &Value| {
        let part = all.get(&item.py_str()).or_else(|| all.as_list()?.get(item.py_str().parse::<usize>().ok()?));
        Ok((item.clone(), part.cloned().ok_or_else(|| format!("status.{name} returns no {}", item.py_repr()))?))
    };
    items.iter().map(part).collect::<Result<Map>>().map(Value::from)
}

pub fn processes(config: &mut Config) -> Result<Box<dyn Sensor>> {
    Ok(Box::new(config.read::<Processes>()?))
}

impl Sensor for Processes {
    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let names: Vec<_> = blocking(|| Ok(Process::all()?.iter().map(Process::name).collect())).await?;
            for (name, wish) in &self.processes {
                let said: Value = match (wish.as_deref(), names.contains(name)) {
                    (Some("running"), true) => "Running".into(),
                    (Some("stopped"), false) => "Stopped".into(),
                    (Some("running"), false) | (_, true) => continue,
                    (_, false) => false.into(),
                };
                found.events.push(map! { name => said });
            }
            Ok(())
        })
    }
}
