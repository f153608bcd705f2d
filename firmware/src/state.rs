//! `firmware.installed`. It calls the functions by name, so it is the same on a host and on a device.

use sylvite_common::function::{FromArgs, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use crate::Order;
use crate::order::Version;

pub const STATES: &[StateFunction] = states![Installed];

struct Installed;

#[derive(FromArgs)]
struct Args {
    /// What the comments call it.
    name: String,
    /// What the device must report.
    version: Version,
    /// The image, under `salt://`.
    source: String,
    /// Its SHA-256 or SHA-512, or a file of such hashes under `salt://`.
    source_hash: String,
}

struct Plan {
    args: Args,
    old: String,
    others: Map,
}

impl State for Installed {
    const NAMES: &[&str] = &["firmware.installed"];
    const SUMMARY: &str = "Sees that a device runs a version. Its other arguments are those of `firmware.update`.";
    const OTHERS: Others = Others::Taken;

    type Args = Args;
    type Plan = Plan;

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Plan>> {
        let is_among = |params: &[sylvite_common::function::Param], name: &Value| {
            params.iter().any(|param| name.as_str() == Some(param.name))
        };
        let others = stage.others().filter(|(name, _)| !is_among(Args::PARAMS, name));
        let others: Map = others.map(|(name, value)| (name.clone(), value.clone())).collect();
        if others.get("force").is_some_and(Value::is_truthy) {
            return Err("`force` would update on every run, so it is only for the function firmware.update".into());
        }
        let how = others.clone().into_iter().filter(|(name, _)| !is_among(Order::PARAMS, name));
        let old = stage.call("firmware.version", Vec::new(), how.collect())?.value.py_str();
        if old == args.version.0 {
            return Ok(Planned::right(format!("{} is at version {old}", args.name)));
        }
        Ok(Planned::Change(Plan { args, old, others }))
    }

    fn describe(Plan { args, old, .. }: Plan) -> Report {
        let comment = format!("{} would be updated from {}", args.name, args.source);
        Report::would(comment, map! { "old" => old, "new" => args.version.0 })
    }

    fn apply(stage: &Stage, Plan { args, old, others }: Plan) -> Result<Report> {
        let mut kwargs = map! { "saltenv" => stage.saltenv };
        kwargs.extend(others);
        let given = vec![args.source.into(), args.source_hash.into(), args.version.0.into()];
        let outcome = stage.call("firmware.update", given, kwargs)?.value;
        let field = |name| outcome.get(name).cloned().unwrap_or_default();
        let changes = match (field("sent").is_truthy(), field("staged"), field("new")) {
            (false, ..) => Map::new(),
            (_, Value::Null, new) if new.as_str() == Some(&old) => Map::new(),
            (_, Value::Null, new) => map! { "old" => old, "new" => new },
            (_, staged, _) => map! { "old" => old, "staged" => staged },
        };
        Ok(Report { result: Some(field("result").is_truthy()), ..Report::done(field("comment").py_str(), changes) })
    }
}
