//! `docker_container.stopped` and `docker_container.absent`.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::seeing;
use crate::containers::container::Container;
use crate::containers::engine::Engine;
use crate::states::whole::{Plan, Whole, change, later};

#[derive(FromArgs)]
pub struct Stopped {
    name: String,
    /// Several, in the place of `name`.
    containers: Option<Vec<String>>,
    /// The seconds until one is killed.
    shutdown_timeout: Option<u32>,
    /// Without it, one that is paused is an error.
    #[default(false)]
    unpause: bool,
    #[default(true)]
    error_on_absent: bool,
}

#[derive(FromArgs)]
pub struct Absent {
    name: String,
    /// Without it, one that runs is an error.
    #[default(false)]
    force: bool,
}

impl Whole for Stopped {
    const NAMES: &[&str] = &["docker_container.stopped"];
    const SUMMARY: &str = "Stops containers.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let names = self.containers.clone().unwrap_or(vec![self.name.clone()]);
        let look =
            |engine: &Engine| names.iter().map(|name| Container::named(engine, name)).collect::<Result<Vec<_>>>();
        seeing(stage, will_stop(&names.join(", ")), look, |_, found, would| self.plan_for(&names, found, would))
    }
}

impl Stopped {
    fn plan_for(self, names: &[String], found: Vec<Option<Container>>, would: String) -> Result<Plan> {
        let those = |states: &[&str]| {
            let all = names
                .iter()
                .zip(&found)
                .filter(|(_, it)| states.contains(&it.as_ref().map_or("absent", Container::state)));
            all.map(|it| &**it.0).collect::<Vec<_>>().join(", ")
        };
        let (absent, paused, up) = (those(&["absent"]), those(&["paused"]), those(&["running", "paused"]));
        if self.error_on_absent && !absent.is_empty() {
            return later(would, format!("The following container(s) are absent: {absent}").into());
        } else if !self.unpause && !paused.is_empty() {
            return Err(format!("The following container(s) are paused: {paused}").into());
        } else if up.is_empty() {
            let subject = if let [name] = names {
                format!("Container '{name}' is")
            } else {
                "All specified containers are".into()
            };
            return Ok(Planned::right(format!(
                "{subject} {}not running",
                if absent.is_empty() { "" } else { "absent or " }
            )));
        }
        change(will_stop(&up), Map::new(), move |_| {
            let mut changes = Map::new();
            for container in found.iter().flatten().filter(|it| it.state() != "stopped") {
                match container.end("stop", self.shutdown_timeout).and_then(|()| container.outcome("stopped")) {
                    Ok(outcome) => changes.insert(container.name().into(), outcome.into()),
                    Err(why) => {
                        return Ok(Report::failed(
                            format!("Failed to stop container '{}': {why}", container.name()),
                            changes,
                        ));
                    }
                };
            }
            Ok(Report::done(format!("The following container(s) were stopped: {up}"), changes))
        })
    }
}

fn will_stop(names: &str) -> String {
    format!("The following container(s) will be stopped: {names}")
}

impl Whole for Absent {
    const NAMES: &[&str] = &["docker_container.absent"];
    const SUMMARY: &str = "Removes a container, and leaves its volumes.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, force } = self;
        let look = |engine: &Engine| Container::named(engine, &name);
        seeing(stage, format!("Container '{name}' will be removed"), look, |_, found, would| {
            let Some(container) = found else {
                return Ok(Planned::right(format!("Container '{name}' does not exist")));
            };
            let is_up = container.state() != "stopped";
            if is_up && !force {
                return later(would, "Container is running, set force to True to forcibly remove it".into());
            }
            let done = format!("{} removed container '{name}'", if is_up { "Forcibly" } else { "Successfully" });
            change(would, Map::new(), move |_| {
                container.remove(force, false).map(|()| Report::done(done, map! { "removed" => vec![container.id()] }))
            })
        })
    }
}
