//! `docker_container.running`, and its answer to `watch`.

use sylvite_common::function::{Args, FromArgs, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::ending::Stopped;
use super::seeing;
use crate::containers::attachments::Attachments;
use crate::containers::container::Container;
use crate::containers::definition::Definition;
use crate::containers::engine::{Engine, text};
use crate::containers::{image, values};
use crate::states::whole::{Plan, Whole, carry_out, change, sentences};

/// Any other argument is a setting of the container, as `command`, `environment`, `binds` and `port_bindings` are.
#[derive(FromArgs)]
pub struct Running {
    name: String,
    /// It is pulled only if it is missing.
    image: String,
    /// Replaces the container on every run.
    #[default(false)]
    force: bool,
    /// What `watch` does: `force` replaces the container, and anything else is a signal to send it.
    #[default("force")]
    watch_action: String,
    /// False leaves it as it is, or stopped if it is new.
    #[default(true)]
    start: bool,
    /// The seconds until one that is being replaced is killed.
    shutdown_timeout: Option<u32>,
    /// All that it is to be on. They are changed without replacing it.
    networks: Option<Attachments>,
    /// Settings are always translated, so it may name only those that are not given.
    skip_translate: Option<Value>,
    /// Each request has a limit that suits it.
    _client_timeout: Option<f64>,
    /// The engine checks them.
    _validate_ip_addrs: Option<bool>,
}

#[derive(FromArgs)]
pub struct ModWatch {
    #[default("")]
    sfun: String,
}

/// What was found, and is to be done.
struct Job {
    wish: Running,
    engine: Engine,
    definition: Definition,
    /// The image's id, if it is there.
    image: Option<String>,
    said: Vec<String>,
    changes: Map,
}

impl Whole for Running {
    const NAMES: &[&str] = &["docker_container.running"];
    const SUMMARY: &str = "Keeps a container running, and replaces it when its image or its definition differs.";
    const LACKING: &[&str] = &["ignore_collisions"];
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let mut settings = crate::states::others(stage, Self::PARAMS);
        settings.retain(|name, _| !name.as_str().is_some_and(|name| Self::LACKING.contains(&name)));
        let skipped = values::items(self.skip_translate.clone().unwrap_or_default());
        if skipped.iter().any(|name| *name == true.into() || settings.contains_key(name)) {
            return Err("Argument 'skip_translate' is not supported by Sylvite for a setting that is given".into());
        }
        let (definition, name, image) = (Definition::read(settings)?, self.name.clone(), self.image.clone());
        let look = |engine: &Engine| Ok((Container::named(engine, &name)?, image::find(engine, &image)?));
        seeing(stage, format!("Container '{name}' would be created"), look, |engine, (old, image), would| {
            let id = image.as_ref().map(|it| text(it, &["Id"]).to_owned());
            let job = Job { wish: self, engine, definition, image: id, said: Vec::new(), changes: Map::new() };
            match old {
                Some(old) => job.plan_for(old, &image.unwrap_or_default()),
                None => change(would, map! { "image" => map! { "old" => (), "new" => job.image.clone() } }, |_| {
                    job.report(Job::create)
                }),
            }
        })
    }
}

impl Whole for ModWatch {
    const NAMES: &[&str] = &["docker_container.mod_watch"];
    const SUMMARY: &str = "Replaces a running container or sends it a signal, as its `watch_action` says.";
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let running = match &*self.sfun {
            "running" => Running::from_args(&mut Args::by_name(Running::PARAMS, stage.low)?)?,
            "stopped" => return Stopped::from_args(&mut Args::by_name(Stopped::PARAMS, stage.low)?)?.plan(stage),
            other => return Err(format!("watch requisite is not implemented for {other}").into()),
        };
        if running.watch_action == "force" {
            return Running { force: true, ..running }.plan(stage);
        }
        let Running { name, watch_action: signal, .. } = running;
        change(format!("Signal {signal} would be sent to container"), Map::new(), move |stage| {
            Container::require(&Engine::new(stage.place)?, &name)?.order("kill", Some(("signal", &signal)))?;
            Ok(Report::done(format!("Sent signal {signal} to container"), map! { "signal" => signal }))
        })
    }
}

impl Job {
    fn plan_for(mut self, old: Container, image: &Value) -> Result<Plan> {
        let (name, old_image) = (self.wish.name.clone(), text(&old.info, &["Image"]).to_owned());
        let differences = self.definition.differences(&name, &old.info, image);
        // Podman has the prefix in some answers and not in others.
        let is_renewed = self.image.as_deref().map(|it| it.trim_start_matches("sha256:"))
            != Some(old_image.trim_start_matches("sha256:"));
        let replaced = format!("Container '{name}' would be replaced");
        if self.wish.force || is_renewed {
            let renewal = map! { "image" => map! { "old" => old_image, "new" => self.image.clone() } };
            let changes = if self.wish.force {
                map! { "forced_update" => true }
            } else {
                renewal
            };
            return change(replaced, changes, move |stage| match self.image {
                None => self.pull().and_then(|image| carry_out(self.plan_for(old, &image)?, stage)),
                Some(_) => self.report(|job| job.replace(&old, is_renewed)),
            });
        } else if !differences.is_empty() {
            self.changes.insert("container".into(), differences.into());
            return change(replaced, self.changes.clone(), move |_| self.report(|job| job.replace(&old, false)));
        }
        self.said.push(format!("Container '{name}' is already configured as specified"));
        let (mut would, networks) = (self.said.clone(), self.wish.networks.as_ref().map(|it| it.differences(&old)));
        if let Some(networks) = networks.filter(|it| !it.is_empty()) {
            would.push("Network configuration would be updated".into());
            self.changes.insert("container".into(), map! { "Networks" => networks }.into());
        }
        would.extend((self.wish.start && old.state() != "running").then(|| "Container would be started".into()));
        if would == self.said {
            return Ok(Planned::Settled(Report::done(sentences(&would), self.changes)));
        }
        change(sentences(&would), self.changes.clone(), move |_| self.report(|job| job.adjust(&old)))
    }

    fn report(mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Report> {
        let result = work(&mut self);
        self.said.extend(result.as_ref().err().map(ToString::to_string));
        Ok(Report { result: Some(result.is_ok()), ..Report::done(sentences(&self.said), self.changes) })
    }

    /// Returns all that the engine knows of the image.
    fn pull(&mut self) -> Result<Value> {
        self.changes.insert("image".into(), image::pull(&self.engine, &self.wish.image)?.into());
        let image = self.engine.get(&["images", &self.wish.image, "json"])?.send()?;
        self.image = Some(text(&image, &["Id"]).into());
        Ok(image)
    }

    fn create(&mut self) -> Result<()> {
        if self.image.is_none() {
            self.pull()?;
        }
        let new = self.make(&self.wish.name)?;
        self.said.push(format!("Created container '{}'", self.wish.name));
        self.changes.insert("container_id".into(), map! { "added" => new.id() }.into());
        self.start(&new).and_then(|()| self.note_state(None, &new))
    }

    fn adjust(&mut self, old: &Container) -> Result<()> {
        if let Some(networks) = self.wish.networks.as_ref().filter(|_| self.changes.contains_key("container")) {
            networks.mend(old)?;
            self.said.push("Network configuration was updated".into());
        }
        self.start(old).and_then(|()| self.note_state(Some(old), old))
    }

    /// The old one stays until the new one has started, and comes back if it does not.
    fn replace(&mut self, old: &Container, is_renewed: bool) -> Result<()> {
        let (name, differences) = (self.wish.name.clone(), self.changes.shift_remove("container"));
        let spare = |kind: &str| format!("{name}-{kind}-{:08x}", fastrand::u32(..));
        let rename = |container: &Container, to: &str| container.order("rename", Some(("name", to)));
        let (new, was_up) = (self.make(&spare("new"))?, old.state() != "stopped");
        let swapped = rename(old, &spare("old")).and_then(|()| rename(&new, &name));
        let stopped = swapped.and_then(|()| if was_up { old.end("stop", self.wish.shutdown_timeout) } else { Ok(()) });
        if let Err(why) = stopped.and_then(|()| self.start(&new)) {
            let restored = new.remove(true, true).and_then(|()| rename(old, &name));
            let restored = restored.and_then(|()| if was_up { old.order("start", None) } else { Ok(()) });
            let fate = restored.map_or_else(|why| format!("could not be put back: {why}"), |()| "was put back".into());
            return Err(format!("{why}. The old container {fate}").into());
        }
        self.changes.extend(differences.map(|it| ("container".into(), it)));
        self.changes.insert("container_id".into(), map! { "removed" => vec![old.id()], "added" => new.id() }.into());
        self.said.push(format!("Replaced container '{name}'"));
        old.remove(false, false).and_then(|()| self.note_state(Some(old), &new))?;
        if is_renewed {
            let [old, new] = [old, &new].map(|it| text(&it.info, &["Image"]));
            self.changes.insert("image".into(), map! { "old" => old, "new" => new }.into());
            self.said.push("Container has a new image".into());
        }
        Ok(())
    }

    /// It is on its networks and has not started.
    fn make(&self, name: &str) -> Result<Container> {
        let Running { name: own, image, networks, .. } = &self.wish;
        let new = Container::create(&self.engine, Some(name), self.definition.body(own, image))?;
        match networks.as_ref().map_or(Ok(()), |it| it.mend(&new)) {
            Ok(()) => Ok(new),
            Err(why) => new.remove(true, true).and(Err(why)),
        }
    }

    fn start(&self, container: &Container) -> Result<()> {
        let action = match container.state() {
            "stopped" if self.wish.start => "start",
            "paused" if self.wish.start => "unpause",
            _ => return Ok(()),
        };
        container
            .order(action, None)
            .map_err(|why| format!("Failed to start container '{}': '{why}'", self.wish.name).into())
    }

    fn note_state(&mut self, old: Option<&Container>, new: &Container) -> Result<()> {
        let (old, new) = (old.map(Container::state), new.state_now()?.unwrap_or("stopped"));
        if old != Some(new) {
            self.changes.insert("state".into(), map! { "old" => old, "new" => new }.into());
            self.said.extend(old.map(|old| format!("State changed from '{old}' to '{new}'")));
        }
        if self.wish.start && new != "running" { Err("Container is not running".into()) } else { Ok(()) }
    }
}
