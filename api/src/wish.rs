//! A job as a program asks for it, over HTTP or through `sylvite client`.

use std::time::Duration;

use serde::Deserialize;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value};
use sylvite_transport::local::{Batch, Holding, Publish};

const MAX_SECONDS: f64 = 366.0 * 86_400.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    pub client: String,
    pub tgt: Option<Value>,
    pub tgt_type: Option<String>,
    pub delimiter: Option<String>,
    #[serde(default)]
    pub calls: Vec<Wanted>,
    pub timeout: Option<f64>,
    pub subset: Option<usize>,
    pub batch: Option<String>,
    pub batch_wait: Option<f64>,
    pub failhard: Option<bool>,
    pub metadata: Option<Value>,
    /// In seconds.
    pub deliver_within: Option<f64>,
    pub replace: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    pub fun: String,
    #[serde(default)]
    pub arg: Vec<Value>,
    #[serde(default)]
    pub kwarg: Map,
}

/// The master's options of these names, which hold for a job that does not say otherwise.
#[derive(Clone, Copy)]
pub struct Usual {
    pub timeout: Duration,
    pub failhard: bool,
}

impl Usual {
    pub fn of(master: &MasterConfig) -> Self {
        Self { timeout: master.timeout, failhard: master.opts.get("failhard").is_some_and(Value::is_truthy) }
    }
}

impl Wish {
    pub fn publish(self, usual: Usual) -> Result<Publish, String> {
        let (kind, tgt) = (self.tgt_type.as_deref().unwrap_or("glob"), self.tgt.ok_or("there is no `tgt`")?);
        let target = Target::of_type(kind, &tgt).ok_or_else(|| format!("there is no matcher '{kind}'"))?;
        let target = target.with_delimiter(self.delimiter.as_deref().filter(|it| !it.is_empty()).unwrap_or(":"));
        let size = self.batch.as_deref().map(str::parse).transpose().map_err(|why| format!("`batch`: {why}"))?;
        let wait = span("batch_wait", self.batch_wait)?.unwrap_or_default();
        let calls = self.calls.into_iter().map(Wanted::call).collect();
        let hold = match (span("deliver_within", self.deliver_within)?, self.replace) {
            (None, Some(_)) => return Err("`replace` needs `deliver_within`".into()),
            (within, name) => within.map(|within| Holding { within, name }),
        };
        Ok(Publish {
            hold,
            wait: self.client != "local_async",
            subset: self.subset,
            batch: size.map(|size| Batch { size, wait, from: 0, failhard: self.failhard.unwrap_or(usual.failhard) }),
            metadata: self.metadata,
            ..Publish::new(target, calls, span("timeout", self.timeout)?.unwrap_or(usual.timeout))
        })
    }
}

impl Wanted {
    /// As in Salt, a text of the form `name=value` is a named argument.
    pub fn call(self) -> Call {
        let mut call = Call::from_salt(&self.fun, &self.arg);
        call.kwargs.extend(self.kwarg);
        call
    }
}

/// Zero stands for the default.
pub fn span(name: &str, seconds: Option<f64>) -> Result<Option<Duration>, String> {
    match seconds.filter(|it| *it != 0.0) {
        Some(seconds) if seconds <= MAX_SECONDS => Ok(Some(Duration::from_secs_f64(seconds.max(0.0)))),
        Some(_) => Err(format!("`{name}`: it must be a number of seconds, up to a year")),
        None => Ok(None),
    }
}
