//! `service.running`, `dead`, `enabled` and `disabled`: whether a service runs, and whether it starts at boot.

use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::init::{self, Init, Service, Verb};
use super::masks::Mask;
use super::systemd;

pub const STATES: &[StateFunction] = states![Running, Dead, Enabled, Disabled];

#[derive(FromArgs)]
pub struct Args {
    pub name: String,
    /// Whether it starts at boot. By default that stays as it is.
    enable: Option<bool>,
    /// Without systemd: a regular expression for the command line of its process, to go by in the place of its script.
    pub sig: Option<String>,
    /// Seconds to wait after it is started, stopped or restarted.
    init_delay: Option<f64>,
    /// systemd: do not wait until it has started or stopped.
    #[default(false)]
    pub no_block: bool,
    /// systemd: unmask it first.
    #[default(false)]
    unmask: bool,
    /// systemd: lift a mask that lasts until the next boot first.
    #[default(false)]
    unmask_runtime: bool,
    /// Answer what it watches with a reload, and not a restart.
    #[default(false)]
    pub reload: bool,
    /// With `reload`: restart it if it cannot reload.
    #[default(false)]
    pub force: bool,
    /// It has no effect: a restart always stops the service and starts it.
    _full_restart: Option<bool>,
}

pub struct Goal {
    args: Args,
    runs: Option<bool>,
    is_enabled: Option<bool>,
    masks: Vec<Mask>,
    service: Service,
}

macro_rules! goals {
    ($($state:ident, $name:literal, $summary:literal, $runs:expr, $is_enabled:expr;)*) => {$(
        struct $state;

        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str = $summary;
            const LACKING: &[&str] = &["root", "runlevels"];
            const OTHERS: Others = Others::Warned;
            type Args = Args;
            type Plan = Goal;

            fn plan(stage: &Stage, args: Args) -> Result<Planned<Goal>> {
                Goal::plan(stage, args, $runs, $is_enabled)
            }

            fn describe(goal: Goal) -> Report {
                goal.describe()
            }

            fn apply(stage: &Stage, goal: Goal) -> Result<Report> {
                goal.apply(stage, &*init::of(stage.place)?)
            }
        }
    )*};
}

goals! {
    Running, "service.running", "A service runs. It is restarted or reloaded when something that it watches changes.", Some(true), None;
    Dead, "service.dead", "A service does not run.", Some(false), None;
    Enabled, "service.enabled", "A service starts at boot.", None, Some(true);
    Disabled, "service.disabled", "A service does not start at boot.", None, Some(false);
}

impl Args {
    pub fn delay(&self, stage: &Stage) {
        stage.place.sleep(self.init_delay.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or_default());
    }
}

pub const OFFLINE: &str = "Running in OFFLINE mode. Nothing to do";

pub fn is_offline(init: &dyn Init) -> bool {
    init.systemd().is_some() && !systemd::is_booted()
}

impl Goal {
    fn plan(stage: &Stage, args: Args, runs: Option<bool>, is_enabled: Option<bool>) -> Result<Planned<Self>> {
        let (init, name) = (init::of(stage.place)?, &args.name);
        if runs.is_some() && stage.low.contains_key("enabled") {
            return Err(
                format!("Service {name} uses invalid argument \"enabled\". Perhaps you meant \"enable\"?").into()
            );
        } else if runs.is_some() && is_offline(&*init) {
            return Ok(Planned::right(OFFLINE));
        }
        let lifted = [(false, args.unmask), (true, args.unmask_runtime)].into_iter().filter(|it| it.1);
        let masks = lifted.filter_map(|(runtime, _)| Some(Mask::plan(init.systemd()?, name, runtime, false)));
        let (masks, service) = (masks.collect::<Result<_>>()?, init.look(name, args.sig.as_deref())?);
        let goal = Self { is_enabled: is_enabled.or(args.enable), args, runs, masks, service };
        let is_right = goal.service.is_available && !goal.service.is_stale && !goal.has_work();
        Ok(if is_right { Planned::right(goal.settled()) } else { Planned::Change(goal) })
    }

    fn must_move(&self) -> Option<bool> {
        self.runs.filter(|it| *it != self.service.is_running)
    }

    fn must_switch(&self) -> Option<bool> {
        self.is_enabled.filter(|it| *it != self.service.is_enabled)
    }

    fn has_work(&self) -> bool {
        self.must_move().or(self.must_switch()).is_some() || self.masks.iter().any(|it| it.is_due)
    }

    fn settled(&self) -> String {
        let comment = match self.runs {
            Some(runs) => format!("The service {} is already {}", self.args.name, condition(runs)),
            None => self.switched(self.is_enabled == Some(true), false, "in the desired state"),
        };
        self.with_masks(comment, Mask::comment)
    }

    fn with_masks(&self, comment: String, line: fn(&Mask) -> String) -> String {
        self.masks.iter().fold(comment, |all, it| format!("{all}\n{}", line(it)))
    }

    fn switched(&self, is_enabled: bool, is_new: bool, condition: &str) -> String {
        let tense = if is_new { "has been" } else { "is already" };
        format!("Service {} {tense} {}, and is {condition}", self.args.name, switch(is_enabled))
    }

    fn describe(&self) -> Report {
        let name = &self.args.name;
        let comment = match (self.must_move(), self.must_switch()) {
            _ if !self.service.is_available => {
                let Some(what) =
                    self.runs.map(|it| if it { "started" } else { "stopped" }).or(self.must_switch().map(switch))
                else {
                    return self.unavailable();
                };
                format!("Service {name} not present; if created in this state run, it would have been {what}")
            }
            (Some(true), _) => self.with_masks(format!("Service {name} is set to start"), Mask::forecast),
            (Some(false), _) => format!("Service {name} is set to be killed"),
            (None, Some(is_enabled)) => format!("Service {name} set to be {}", switch(is_enabled)),
            (None, None) if self.has_work() => self.with_masks(format!("Service {name} is masked"), Mask::forecast),
            (None, None) => return Report::done(self.settled(), Map::new()),
        };
        Report::would(comment, Map::new())
    }

    /// A service that does not exist is as good as dead or disabled.
    fn unavailable(&self) -> Report {
        let comment = format!("The named service {} is not available", self.args.name);
        Report { result: self.runs.or(self.is_enabled).map(|it| !it), ..Report::done(comment, Map::new()) }
    }

    fn apply(mut self, stage: &Stage, init: &dyn Init) -> Result<Report> {
        self.masks.iter().try_for_each(|it| it.apply(init))?;
        if self.service.is_stale || !self.masks.is_empty() {
            self.service = init.prepare(&self.args.name, self.args.sig.as_deref())?;
        }
        if !self.service.is_available {
            return Ok(self.unavailable());
        }
        let mut report = match self.must_move() {
            Some(runs) => self.move_to(stage, init, runs)?,
            None if self.must_switch().is_none() => return Ok(Report::done(self.settled(), Map::new())),
            None => Report::done("", Map::new()),
        };
        if let Some(is_enabled) = self.is_enabled {
            self.switch_to(init, is_enabled, &mut report)?;
        }
        if let Some(seconds) = self.args.init_delay.filter(|it| *it > 0.0 && self.must_move() == Some(true)) {
            report.comment += &format!("\nDelayed return for {seconds} seconds");
        }
        Ok(Report { comment: self.with_masks(report.comment, Mask::comment), ..report })
    }

    fn move_to(&self, stage: &Stage, init: &dyn Init, runs: bool) -> Result<Report> {
        let Args { name, sig, no_block, .. } = &self.args;
        let is_done = init.act(&self.service, if runs { Verb::Start } else { Verb::Stop }, *no_block)?;
        self.args.delay(stage);
        Ok(if is_done && init.look(name, sig.as_deref())?.is_running != runs {
            Report::failed(format!("Service {name} failed to {}", if runs { "start" } else { "die" }), Map::new())
        } else {
            let comment = if runs { format!("Started service {name}") } else { format!("Service {name} was killed") };
            Report::done(comment, map! { name.as_str() => runs })
        })
    }

    fn switch_to(&self, init: &dyn Init, is_enabled: bool, report: &mut Report) -> Result<()> {
        let (name, is_due) = (&self.args.name, self.must_switch().is_some());
        if is_due && let Err(why) = init.set_enabled(&self.service, is_enabled) {
            let not = if is_enabled { "" } else { "not " };
            (report.result, report.comment) =
                (Some(false), format!("Failed when setting service {name} to {not}start at boot: {why}"));
            return Ok(());
        }
        // A unit that others pull in stays as it was.
        if is_due && init.look(name, None)?.is_enabled == is_enabled {
            report.changes.insert(name.into(), Value::from(true));
        }
        if !report.has_failed() {
            report.comment =
                self.switched(is_enabled, is_due, self.must_move().map_or("in the desired state", condition));
        }
        Ok(())
    }
}

fn condition(runs: bool) -> &'static str {
    if runs { "running" } else { "dead" }
}

fn switch(is_enabled: bool) -> &'static str {
    if is_enabled { "enabled" } else { "disabled" }
}
