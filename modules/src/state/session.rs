//! What all `state.*` functions share: their options, their pillar, and a thread to work on.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Environments, Grains, Host, Pillar, PillarWish, ThisJob, is_proxied};
use sylvite_common::function::{Error, Reply, Result, Unsupported, require};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::{Overlay, Place, Renderer, Secrets};
use sylvite_state::{Errors, High, Matches, Plan, Runner, Settings, Tree};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::turn::Turn;

/// Salt's retcodes.
const NOT_COMPILED: i32 = 1;
pub(super) const FAILED: i32 = 2;
const NO_PILLAR: i32 = 5;

/// Each run takes a thread, and a proxy may have thousands of devices.
static PROXIED_RUNS: Semaphore = Semaphore::const_new(64);

#[derive(FromArgs)]
pub(super) struct Options {
    /// Say what would change, and change nothing.
    pub test: Option<bool>,
    /// Wait for a run that is under way. By default the `state_queue` option says.
    pub queue: Option<bool>,
    /// Run beside any other run.
    #[default(false)]
    pub concurrent: bool,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// Data to go over the pillar, for this run alone.
    pub pillar: Option<Map>,
    /// SLS files to leave out, or a list of `{sls: GLOB}` and `{id: ID}`.
    pub exclude: Option<Value>,
    /// Stop at the first state that fails.
    pub failhard: Option<bool>,
    /// Go on though the pillar has errors.
    pub force: Option<bool>,
    /// Fetch the user's modules first: `all`, or kinds such as `modules,states`.
    pub sync_mods: Option<Vec<String>>,
    /// Send an event as each state ends. By default the option of this name says.
    pub state_events: Option<bool>,
    pub _mock: Unsupported,
    pub _localconfig: Unsupported,
    pub _pillar_enc: Unsupported,
}

pub(super) struct Session {
    /// The job's own, of which `place` hides that it is followed.
    outer: Place,
    place: Place,
    pub renderer: Renderer,
    pub settings: Settings,
    excludes: Vec<Value>,
}

/// Why a function ends early.
pub(super) enum Stop {
    Reply(Reply),
    Error(Error),
}

impl From<Errors> for Stop {
    fn from(errors: Errors) -> Self {
        Self::Reply(Reply::new(errors, NOT_COMPILED))
    }
}

impl From<String> for Stop {
    fn from(error: String) -> Self {
        vec![error].into()
    }
}

pub(super) trait Work<T>: FnOnce(&mut Session) -> Result<T, Stop> + Send + 'static {}

impl<T, F: FnOnce(&mut Session) -> Result<T, Stop> + Send + 'static> Work<T> for F {}

impl Options {
    pub async fn run(self, place: &dyn Capabilities, work: impl Work<Reply>) -> Result<Reply> {
        self.run_with(place, Map::new(), true, work).await
    }

    pub async fn run_named(self, place: &dyn Capabilities, work: impl Work<Reply>) -> Result<Reply> {
        self.run_with(place, of_named(), true, work).await
    }

    /// It takes no turn, since it changes nothing.
    pub async fn show(self, place: &dyn Capabilities, work: impl Work<Value>) -> Result<Reply> {
        self.run_with(place, Map::new(), false, shown(work)).await
    }

    pub async fn show_named(self, place: &dyn Capabilities, work: impl Work<Value>) -> Result<Reply> {
        self.run_with(place, of_named(), false, shown(work)).await
    }

    pub async fn run_with(
        self,
        base: &dyn Capabilities,
        mut opts: Map,
        takes_turn: bool,
        work: impl Work<Reply>,
    ) -> Result<Reply> {
        let (host, outer) = (require::<dyn Host>(base)?, Place::of(base)?);
        let is_on = |name: &str| host.opts().get(name).is_some_and(Value::is_truthy);
        let mut turn = None;
        if takes_turn && !self.concurrent {
            match Turn::take(base, self.queue.unwrap_or_else(|| is_on("state_queue"))).await? {
                Ok(taken) => turn = Some(taken),
                Err(holder) => return Ok(Reply::new(vec![holder], NOT_COMPILED)),
            }
        }
        let configured = host.opts().get("saltenv").or(host.opts().get("environment")).filter(|it| it.is_truthy());
        let saltenv = match (self.saltenv, configured.map(Value::py_str)) {
            (Some(asked), Some(locked)) if is_on("lock_saltenv") && asked != locked => {
                return Err(Error::new(format!("lock_saltenv is enabled, saltenv cannot be changed from {locked}")));
            }
            (asked, configured) => asked.or(configured).or(opts.get("saltenv").map(Value::py_str)),
        };
        let pillarenv = self.pillarenv.or_else(|| saltenv.clone().filter(|_| is_on("pillarenv_from_saltenv")));
        opts.extend(map! { "test" => self.test.unwrap_or_else(|| is_on("test")), "saltenv" => saltenv.clone() });
        opts.extend(pillarenv.iter().map(|name| ("pillarenv".into(), name.into())));
        opts.extend(self.failhard.map(|failhard| ("failhard".into(), failhard.into())));
        opts.extend(self.state_events.map(|is_on| ("state_events".into(), is_on.into())));

        let wish = PillarWish { from: Environments { pillarenv, saltenv }, overrides: self.pillar.unwrap_or_default() };
        let pillar = require::<dyn Pillar>(base)?.compile(wish.clone()).await?;
        if let Some(errors) = pillar.get("_errors").and_then(Value::as_list).filter(|_| self.force != Some(true)) {
            let heading = Value::from("Pillar failed to render with the following messages:");
            return Ok(Reply::new([&[heading], errors].concat(), NO_PILLAR));
        }
        let mut overlay = Overlay::new(outer.capabilities.clone(), pillar, opts);
        overlay.wish = wish;
        let (place, excludes) = (outer.with(Arc::new(overlay)), excludes(self.exclude));
        // A run within another takes no room, or all could wait for each other.
        let room = room(is_proxied(base) && place.is_outermost()).await;
        let on_thread = move |place: Place| {
            let (_turn, _room, settings) = (turn, room, Settings::of(&place)?);
            let _quiet = takes_turn.then(|| crate::beacons::Quiet::begin(&place));
            let mut session = Session { outer, renderer: Renderer::new(place.clone()), place, settings, excludes };
            let saltenv = session.settings.text("saltenv").into_iter().collect();
            let synced = self.sync_mods.map_or(Ok(()), |kinds| session.sync(saltenv, &kinds));
            match synced.and_then(|()| work(&mut session)) {
                Ok(reply) => Ok(reply),
                Err(Stop::Reply(reply)) => Ok(Reply { value: session.secrets().mask(reply.value), ..reply }),
                Err(Stop::Error(error)) => Err(error),
            }
        };
        place.run(on_thread).await?
    }
}

/// SLS files that a call names are in `base` by default, where a top file's may be in any environment.
fn of_named() -> Map {
    map! { "saltenv" => "base" }
}

fn shown(work: impl Work<Value>) -> impl Work<Reply> {
    |session: &mut Session| {
        let value = work(session)?;
        Ok(Reply::new(session.secrets().mark(value), 0))
    }
}

fn excludes(written: Option<Value>) -> Vec<Value> {
    match written {
        Some(Value::List(items)) => items,
        Some(names) => names.py_str().split(',').map(|name| name.trim().into()).collect(),
        None => Vec::new(),
    }
}

impl Session {
    /// Each may be several names with commas between them.
    pub fn named(&self, mods: &[String]) -> Matches {
        let names = mods.iter().flat_map(|it| it.split(',')).map(|name| name.trim().to_owned());
        vec![(self.settings.text("saltenv").unwrap_or_else(|| "base".into()), names.collect())]
    }

    /// Fetches the user's modules of some kinds, or of all. New grains may change the pillar.
    pub fn sync(&mut self, environments: Vec<String>, kinds: &[String]) -> Result<(), Stop> {
        let mut kinds: Vec<_> = kinds.iter().flat_map(|it| it.split(',')).map(str::trim).collect();
        if kinds.is_empty() || kinds.iter().any(|kind| ["all", "True"].contains(kind)) {
            kinds = vec!["all"];
        }
        for kind in kinds.into_iter().filter(|kind| *kind != "False") {
            let kwargs = map! { "saltenv" => environments.clone(), "refresh" => false };
            let changed = self.place.call(&Call { kwargs, ..Call::new(&format!("saltutil.sync_{kind}")) })?.value;
            let grains = if kind == "grains" { Some(&changed) } else { changed.get("grains") };
            if grains.is_some_and(Value::is_truthy) {
                self.place.wait(self.place.get::<dyn Grains>()?.refresh(false))?;
                self.place.wait(self.place.get::<dyn Pillar>()?.refresh())?;
            }
        }
        Ok(())
    }

    pub fn matches(&self) -> Result<Matches, String> {
        self.tree().matches(self.settings.text("saltenv").as_deref())
    }

    pub fn high(&self, matches: &Matches) -> Result<High, Stop> {
        Ok(self.compile(matches)?)
    }

    pub fn compile(&self, matches: &Matches) -> Result<High, Errors> {
        let mut high = self.tree().high(matches)?;
        high.exclude(self.excludes.clone());
        Ok(high)
    }

    pub fn apply(&mut self, high: High, only: Option<&str>) -> Result<Reply, Stop> {
        let plan = Plan::new(high, &self.settings, only)?;
        if let Some(id) = only.filter(|_| plan.is_empty()) {
            return Err(Error::Invocation(format!("No matches for ID '{id}' found in those SLS files")).into());
        }
        let (place, settings, job) = (&self.place, &self.settings, self.outer.get::<dyn ThisJob>().ok());
        let states = crate::states::of(&*place.capabilities);
        let runner = Runner { place, states, settings, is_test: settings.flag("test", false), job };
        let renderer = std::mem::replace(&mut self.renderer, Renderer::new(place.clone()));
        let (results, has_failed) = runner.run(&plan, renderer);
        Ok(Reply::new(results, if has_failed { FAILED } else { 0 }))
    }

    fn tree(&self) -> Tree<'_> {
        Tree::new(&self.place, &self.renderer, &self.settings)
    }

    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::of_pillar(&self.place);
        secrets.add(&self.renderer.secrets());
        secrets
    }
}

async fn room(is_needed: bool) -> Option<SemaphorePermit<'static>> {
    if is_needed { PROXIED_RUNS.acquire().await.ok() } else { None }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn runs_at_once_in_a_proxy() {
        let (start, mut running) =
            (async || tokio::time::timeout(std::time::Duration::from_secs(3600), room(true)).await, Vec::new());
        for _ in 0..64 {
            running.push(start().await.unwrap());
        }
        assert!(start().await.is_err());
        running.pop();
        assert!(start().await.is_ok());
    }
}
