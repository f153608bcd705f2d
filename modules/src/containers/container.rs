//! A container that exists.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};

use super::engine::{Engine, at, text};

/// The seconds between the signal to stop and the kill, unless the container has its own.
const GRACE: u32 = 10;

pub struct Container {
    pub engine: Engine,
    /// As it was when it was looked up.
    pub info: Value,
}

impl Container {
    /// By its name or its id.
    pub fn find(engine: &Engine, name: &str) -> Result<Option<Self>> {
        let info = engine.get(&["containers", name.trim_start_matches('/'), "json"])?.find()?;
        Ok(info.map(|info| Self { engine: engine.clone(), info }))
    }

    /// A name such as `db` is also the start of some ids, and the engine would give the container that has one.
    pub fn named(engine: &Engine, name: &str) -> Result<Option<Self>> {
        Ok(Self::find(engine, name)?.filter(|it| it.name() == name || (name.len() >= 12 && it.id().starts_with(name))))
    }

    pub fn require(engine: &Engine, name: &str) -> Result<Self> {
        Self::find(engine, name)?.ok_or_else(|| format!("Container '{name}' does not exist").into())
    }

    pub fn create(engine: &Engine, name: Option<&str>, body: Map) -> Result<Self> {
        Self::require(
            engine,
            text(&engine.post(&["containers", "create"])?.query("name", name).body(body).send()?, &["Id"]),
        )
    }

    pub fn id(&self) -> &str {
        text(&self.info, &["Id"])
    }

    pub fn name(&self) -> &str {
        text(&self.info, &["Name"]).trim_start_matches('/')
    }

    pub fn state(&self) -> &'static str {
        let is = |state| at(&self.info, &["State", state]).is_truthy();
        if is("Paused") {
            "paused"
        } else if is("Running") {
            "running"
        } else {
            "stopped"
        }
    }

    /// `None` if it is gone.
    pub fn state_now(&self) -> Result<Option<&'static str>> {
        Ok(Self::find(&self.engine, self.id())?.map(|it| it.state()))
    }

    /// As in `start`.
    pub fn order(&self, action: &str, option: Option<(&str, &str)>) -> Result<()> {
        let (name, value) = option.unzip();
        self.engine.post(&["containers", self.id(), action])?.query(name.unwrap_or_default(), value).bytes().map(drop)
    }

    /// `action` is `stop` or `restart`.
    pub fn end(&self, action: &str, grace: Option<u32>) -> Result<()> {
        if self.state() == "paused" {
            self.order("unpause", None)?;
        }
        let own = || at(&self.info, &["Config", "StopTimeout"]).as_int()?.try_into().ok();
        let grace = grace.or_else(own).unwrap_or(GRACE);
        self.engine.post(&["containers", self.id(), action])?.grace(grace).bytes().map(drop)
    }

    pub fn remove(&self, force: bool, volumes: bool) -> Result<()> {
        let removed = self
            .engine
            .delete(&["containers", self.id()])?
            .query("force", Some(force))
            .query("v", Some(volumes))
            .find();
        // One that removes itself once it has stopped may be doing just that.
        let is_leaving = || {
            at(&self.info, &["HostConfig", "AutoRemove"]).is_truthy()
                && self.state_now().is_ok_and(|it| it != Some("running"))
        };
        removed.map(drop).or_else(|why| if is_leaving() { Ok(()) } else { Err(why) })
    }

    /// Salt's result for a change of state that has been ordered.
    pub fn outcome(&self, expected: &str) -> Result<Map> {
        let now = self.state_now()?;
        Ok(
            map! { "result" => now.unwrap_or("stopped") == expected, "state" => map! { "old" => self.state(), "new" => now } },
        )
    }
}
