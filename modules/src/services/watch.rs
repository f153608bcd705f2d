//! How a service answers a change in what it watches.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_state::{Others, Planned, Report, Stage, State};

use super::goal::{Args, OFFLINE, is_offline};
use super::init::{self, Verb};

pub struct ModWatch;

impl State for ModWatch {
    const NAMES: &[&str] = &["service.mod_watch"];
    const SUMMARY: &str =
        "Restarts, reloads or stops a service when something that it watches or listens to has changed.";
    const OTHERS: Others = Others::Taken;
    type Args = Args;
    type Plan = (Args, Verb);

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Self::Plan>> {
        let (init, state) = (init::of(stage.place)?, stage.low.get("sfun").map(|it| it.py_str()).unwrap_or_default());
        let verb = match (state.as_str(), init.look(&args.name, args.sig.as_deref())?.is_running) {
            ("running" | "dead", _) if is_offline(&*init) => return Ok(Planned::right(OFFLINE)),
            ("dead", false) => return Ok(Planned::right("Service is already stopped")),
            ("dead", true) => Verb::Stop,
            ("running", false) => Verb::Start,
            ("running", true) if args.reload && args.force => Verb::ForceReload,
            ("running", true) if args.reload => Verb::Reload,
            ("running", true) => Verb::Restart,
            _ => return Err(format!("Unable to trigger watch for service.{state}").into()),
        };
        Ok(Planned::Change((args, verb)))
    }

    fn describe((_, verb): Self::Plan) -> Report {
        Report::would(format!("Service is set to be {}", done(verb)), Map::new())
    }

    fn apply(stage: &Stage, (args, verb): Self::Plan) -> Result<Report> {
        let init = init::of(stage.place)?;
        init.act(&init.prepare(&args.name, args.sig.as_deref())?, verb, args.no_block)?;
        args.delay(stage);
        Ok(Report::done(format!("Service {}", done(verb)), map! { args.name => true }))
    }
}

fn done(verb: Verb) -> &'static str {
    match verb {
        Verb::Start => "started",
        Verb::Stop => "stopped",
        Verb::Restart => "restarted",
        Verb::Reload => "reloaded",
        Verb::ForceReload => "forcefully reloaded",
    }
}
