//! `check.*`: assertions on what functions return.

mod expect;
mod network;

use std::time::Duration;

pub use expect::{Expect, Judge};
use serde::Deserialize;
use sylvite_common::capability::{Capabilities, Described, Files, Functions};
use sylvite_common::function::{Error, Function, Result, is_disabled, is_whitelisted, require};
use sylvite_common::job::{Call, Outcome};
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value, functions, map, yaml};
use sylvite_macros::function;
use tokio::time::Instant;

use crate::orchestration::{call_of, seconds};

pub const FUNCTIONS: &[Function] = functions![run, network::bgp, network::lldp, network::ports];

const MAX_CHECKS: usize = 256;

/// The wait between tries doubles from the first to the second.
const RETRY: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));

pub struct Check {
    name: String,
    pub call: Call,
    judge: Judge,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    fun: String,
    arg: Option<Value>,
    kwarg: Option<Value>,
    expect: Option<Value>,
}

impl Check {
    /// A list of checks, or one. Each is a map, or the name of a function.
    pub fn read_all(written: &Value) -> Result<Vec<Self>, String> {
        let all = written.as_list().unwrap_or(std::slice::from_ref(written));
        if !(1..=MAX_CHECKS).contains(&all.len()) {
            return Err(format!("there must be from 1 to {MAX_CHECKS} checks"));
        }
        all.iter()
            .enumerate()
            .map(|(at, it)| Self::read(it).map_err(|why| format!("check {}: {why}", at + 1)))
            .collect()
    }

    fn read(written: &Value) -> Result<Self, String> {
        let long = if written.as_str().is_some() { map! { "fun" => written.clone() }.into() } else { written.clone() };
        let Written { name, fun, arg, kwarg, expect } = from_value(&long).map_err(|why| why.to_string())?;
        if !fun.contains('.') || fun.contains([' ', ',']) || fun == "check.run" {
            return Err("`fun` must be the name of one function, such as check.bgp".into());
        }
        let arg = arg.map(|it| it.as_list().map_or_else(|| vec![it.clone()], <[_]>::to_vec)).unwrap_or_default();
        let kwarg = kwarg.map(|it| it.into_map().ok_or("`kwarg` must be a map")).transpose()?;
        let judge = Expect::read(&expect.unwrap_or_default()).map_err(|why| format!("expect: {why}"))?;
        Ok(Self { name: name.unwrap_or_else(|| fun.clone()), call: call_of(&fun, &arg, kwarg), judge })
    }

    /// The outer error is one that no further try can mend.
    async fn attempt(&self, place: &dyn Capabilities) -> Result<Result<(), String>> {
        match require::<dyn Functions>(place)?.try_call(place, &self.call).await {
            Ok(reply) => {
                Ok(self.judge.judge(&Outcome { retcode: reply.final_retcode(), ..Outcome::success(&reply.value) }))
            }
            Err(why @ (Error::Invocation(_) | Error::Arguments(_))) => Err(format!("{}: {why}", self.name).into()),
            Err(why) => Ok(Err(why.to_string())),
        }
    }
}

/// Runs checks, and fails unless all of them pass in one round.
#[function(
    "check.run",
    example = "salt 'sw*' check.run '[check.bgp, {fun: net.facts, expect: {path: \"out:model\"}}]'"
)]
async fn run(
    place: &dyn Capabilities,
    /// A list of checks, or a `salt://` file of YAML that holds one.
    checks: Value,
    /// Seconds for which to try again.
    #[default(0)]
    within: f64,
    #[default("base")] saltenv: String,
    /// Only see that the checks can be read and that their functions exist.
    #[default(false)]
    test: bool,
) -> Result<Map> {
    let written = match checks.as_str().and_then(|it| it.strip_prefix("salt://")) {
        Some(path) => fetch(require::<dyn Files>(place)?, &saltenv, path).await?,
        None => checks,
    };
    let checks =
        Check::read_all(&written).map_err(|why| Error::Invocation(format!("Argument 'checks' is wrong: {why}")))?;
    for Check { call, .. } in &checks {
        let is_allowed = place.host().is_none_or(|host| is_whitelisted(host.opts(), &call.fun));
        if !is_allowed || is_disabled(place, &call.fun) || Described::function(place, &call.fun).await?.is_none() {
            return Err(format!("'{}' is not available.", call.fun).into());
        }
    }
    if test {
        return Ok(verdict(Vec::new(), || "The checks can be run".into()));
    }
    let (deadline, mut wait) = (Instant::now() + seconds("within", Some(within))?.unwrap_or_default(), RETRY.0);
    loop {
        let mut verdicts = Vec::new();
        for check in &checks {
            verdicts.push((check.name.as_str(), check.attempt(place).await?));
        }
        if verdicts.iter().all(|it| it.1.is_ok()) || Instant::now() >= deadline {
            return Ok(report(&verdicts));
        }
        tokio::time::sleep_until(deadline.min(Instant::now() + wait)).await;
        wait = (wait * 2).min(RETRY.1);
    }
}

async fn fetch(files: &dyn Files, saltenv: &str, path: &str) -> Result<Value> {
    let fetched = files.fetch(saltenv, path).await?.ok_or_else(|| format!("There is no salt://{path} in {saltenv}"))?;
    let read = tokio::task::spawn_blocking(|| yaml::read_document(fetched.path)).await.map_err(|it| it.to_string())?;
    Ok(read.map_err(|why| yaml::FileError { path: format!("salt://{path}").into(), ..why }.to_string())?.value)
}

fn report(verdicts: &[(&str, Result<(), String>)]) -> Map {
    let failures: Vec<_> =
        verdicts.iter().filter_map(|(name, it)| Some(format!("{name}: {}", it.as_ref().err()?))).collect();
    let each = |(name, it): &(&str, Result<(), String>)| {
        map! { "name" => *name, "result" => it.is_ok(), "comment" => it.clone().err().unwrap_or_default() }
    };
    let mut report = verdict(failures, || "Every check has passed".into());
    report.insert("checks".into(), verdicts.iter().map(each).collect());
    report
}

fn verdict(faults: Vec<String>, praise: impl FnOnce() -> String) -> Map {
    map! { "result" => faults.is_empty(), "comment" => if faults.is_empty() { praise() } else { faults.join("; ") } }
}
