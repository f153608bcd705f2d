//! A transaction as its user describes it, in a file or by arguments.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::value::{FromValueError, from_value};
use sylvite_common::{Map, Value};
use sylvite_modules::check::Check;

use crate::rollouts::{Seconds, target, wrong};

/// Exactly one of them says what the config is.
const SOURCES: [&str; 4] = ["text", "filename", "template_name", "template_source"];

/// They go to the devices as they are.
const OPTIONS: [&str; 5] = ["context", "defaults", "saltenv", "replace", "allow_empty"];

/// What does not change once it has begun.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub name: Option<String>,
    pub target: Target,
    /// The arguments of `net.stage`.
    pub change: Map,
    pub checks: Option<Value>,
    /// Where they run, if not on its own devices.
    pub check_target: Option<Target>,
    pub within: Duration,
    pub revert_in: Duration,
    pub hold: Duration,
    pub require_timer: bool,
    pub then: Then,
}

/// What follows when every device has staged the change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Then {
    Commit,
    Wait,
    Discard,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "those for the devices are here to have their types checked")]
struct Written {
    name: Option<String>,
    tgt: Value,
    tgt_type: Option<String>,
    text: Option<String>,
    filename: Option<String>,
    template_name: Option<Value>,
    template_source: Option<String>,
    context: Option<Value>,
    defaults: Option<Value>,
    saltenv: Option<String>,
    replace: Option<bool>,
    allow_empty: Option<bool>,
    checks: Option<Value>,
    check_tgt: Option<Value>,
    check_tgt_type: Option<String>,
    within: Option<Seconds>,
    revert_in: Option<Seconds>,
    hold: Option<Seconds>,
    #[serde(default)]
    require_timer: bool,
}

impl Terms {
    pub fn read(written: Map, then: Then) -> Result<Self, FromValueError> {
        if let Some((key, _)) = written.iter().find(|(_, value)| value.masked() != **value) {
            let why = "it holds a secret, and a transaction is stored; let the template take it from the pillar";
            return Err(wrong(&key.py_str(), why));
        }
        let it: Written = from_value(&written.clone().into())?;
        let mut change = written;
        change.retain(|key, value| {
            *value != Value::Null && SOURCES.iter().chain(&OPTIONS).any(|it| key.as_str() == Some(it))
        });
        if SOURCES.iter().filter(|key| change.contains_key(**key)).count() != 1 {
            return Err(wrong(
                "template_name",
                "give it or one of `template_source`, `filename` and `text`, and only one",
            ));
        }
        let seconds = |given: Option<Seconds>, usual| given.map_or(Duration::from_secs(usual), |it| it.0);
        let (revert_in, hold) = (seconds(it.revert_in, 180), seconds(it.hold, 300));
        let terms = Self {
            name: it.name,
            target: target("", Some(it.tgt), it.tgt_type)?.ok_or_else(|| wrong("tgt", "it is empty"))?,
            change,
            checks: it.checks.filter(|it| *it != Value::Null),
            check_target: target("check_", it.check_tgt, it.check_tgt_type)?,
            within: it.within.map_or(Duration::from_secs(30).min(revert_in / 3), |it| it.0),
            revert_in,
            hold,
            require_timer: it.require_timer,
            then,
        };
        terms.check().map(|()| terms)
    }

    fn check(&self) -> Result<(), FromValueError> {
        let spans = [("revert_in", self.revert_in), ("hold", self.hold)];
        if let Some((name, _)) = spans.iter().find(|it| !(4..=3600).contains(&it.1.as_secs())) {
            return Err(wrong(name, "it is in seconds, and must be from 4 to 3600"));
        } else if self.within > self.revert_in / 2 {
            return Err(wrong("within", "the checks may take at most half of `revert_in`"));
        } else if self.name.as_ref().is_some_and(|name| name.len() > 200) {
            return Err(wrong("name", "it is longer than 200 bytes"));
        } else if self.checks.is_none() && self.check_target.is_some() {
            return Err(wrong("check_tgt", "there are no `checks` beside it"));
        }
        self.check_calls().map(drop).map_err(|why| wrong("checks", &why))
    }

    /// The functions that the checks call, as far as the master can tell.
    pub fn check_calls(&self) -> Result<Vec<Call>, String> {
        match &self.checks {
            None => Ok(Vec::new()),
            Some(Value::Str(file)) if file.starts_with("salt://") => {
                Ok(vec![Call { args: vec![file.into()], ..Call::new("check.run") }])
            }
            Some(checks) => Ok(Check::read_all(checks)?.into_iter().map(|it| it.call).collect()),
        }
    }

    /// The call by which one could make the same change on one device.
    pub fn as_call(&self) -> Call {
        let is_template = self.change.keys().any(|key| key.py_str().starts_with("template"));
        Call {
            kwargs: self.change.clone(),
            ..Call::new(if is_template { "net.load_template" } else { "net.load_config" })
        }
    }

    /// From the commit to the decision. The rest of the timer is for the confirmations to arrive.
    pub fn time_to_decide(&self) -> Duration {
        self.revert_in.mul_f32(0.75)
    }
}
