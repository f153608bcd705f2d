//! `net.load_config` and its kin, for a device with a candidate, one without, and Junos.

mod essence;
pub(crate) mod junos;
mod running;
mod trial;
mod undo;

use std::time::Duration;

use essence::essence;
pub(crate) use running::Staged;
use sylvite_device::{BoxFuture, Configure, Datastore, DeviceError, Result, unified_diff};
pub(crate) use undo::LastCommit;

use crate::connection::Netconf;
use crate::reply::has_tag;
use crate::rpc::{self, BASE, CANDIDATE, RUNNING, STARTUP};
use crate::xml::{self, Element};
use crate::{edit, sized};

#[derive(Clone)]
struct Change {
    config: Vec<Element>,
    replaces_all: bool,
}

impl Configure for Netconf {
    fn read(&mut self, store: Datastore) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            match (store, &self.staged) {
                _ if self.is_junos() => junos::read(&mut self.session, store).await,
                (Datastore::Running, _) => self.read_text(RUNNING).await,
                (Datastore::Candidate, Some(staged)) => render(staged.expected.clone()).await,
                (Datastore::Candidate, None) if self.session.hello.has(CANDIDATE) => self.read_text(CANDIDATE).await,
                (Datastore::Startup, _) if self.session.hello.has(STARTUP) => self.read_text(STARTUP).await,
                _ => Ok(String::new()),
            }
        })
    }

    fn load<'a>(&'a mut self, text: &'a str, replaces_all: bool) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.check_nothing_awaits()?;
            if self.is_junos() {
                return self.guarded(junos::load(text, replaces_all)?).await.map(drop);
            }
            self.load_change(Change { config: parse(text.to_owned()).await?, replaces_all }).await
        })
    }

    fn compare(&mut self) -> BoxFuture<'_, Result<String>> {
        Box::pin(async {
            let (old, new) = match &self.staged {
                Some(staged) => (staged.original.clone(), staged.expected.clone()),
                None if !self.held.has_lock(CANDIDATE) => return Ok(String::new()),
                None if self.is_junos() => return junos::compare(&mut self.session).await,
                None => (self.read_store(RUNNING).await?, self.read_store(CANDIDATE).await?),
            };
            let lasting = self.lasting.clone();
            let reduced = move |config| essence(config, &lasting.options.unordered);
            sized(size(&old) + size(&new), move || Ok(unified_diff(&reduced(old), &reduced(new)))).await
        })
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            match self.staged.take() {
                Some(staged) => self.commit_staged(staged).await?,
                None if self.is_junos() => _ = self.guarded(Element::new("commit")).await?,
                None => self.commit_candidate().await?,
            }
            self.release().await.map_err(after_commit)
        })
    }

    fn discard(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.release())
    }

    fn rollback(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.check_nothing_awaits()?;
            if self.is_junos() {
                self.guarded(junos::load_previous()).await?;
            } else {
                self.lock(self.writable_store()?, false).await?;
                let now = self.read_text(RUNNING).await?;
                let config = parse(self.lasting.last_commit.config_before(&now)?).await?;
                self.load_change(Change { config, replaces_all: true }).await?;
            }
            self.commit().await
        })
    }

    fn essence(&self) -> Box<dyn FnOnce(&str) -> Result<String> + Send> {
        let (lasting, is_junos) = (self.lasting.clone(), self.is_junos());
        Box::new(move |text| match is_junos {
            true => Ok(junos::essence(text)),
            false => Ok(essence(elements(text)?, &lasting.options.unordered)),
        })
    }

    fn prepare_trial<'a>(&'a mut self, _: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(std::future::ready(Ok(self.has_timer())))
    }

    fn check_none_waits(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { if self.is_junos() { self.check_junos_waits_for_none().await } else { Ok(()) } })
    }

    fn validate(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            if self.held.has_lock(CANDIDATE) && self.session.hello.has("validate") {
                self.guarded(Element::new("validate").with([rpc::store("source", CANDIDATE)])).await?;
            }
            Ok(())
        })
    }

    fn commit_on_trial<'a>(&'a mut self, change: &'a str, timer: Option<Duration>) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.start_trial(change, timer))
    }

    fn end_trial<'a>(&'a mut self, change: &'a str, keep: bool, _: bool) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.finish_trial(change, keep))
    }

    fn save(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            if self.session.hello.has(STARTUP) && !self.is_junos() {
                self.session.call(rpc::on_target("copy-config", STARTUP).with([rpc::store("source", RUNNING)])).await?;
            }
            Ok(())
        })
    }
}

impl Netconf {
    /// The candidate if there is one.
    pub fn writable_store(&self) -> Result<&'static str> {
        if self.session.hello.has(CANDIDATE) {
            return Ok(CANDIDATE);
        }
        self.require("writable-running", "change its config, with no candidate").map(|()| RUNNING)
    }

    /// The `error-option` that makes an edit of that store all or nothing. A candidate is discarded instead.
    pub fn on_error(&self, store: &str) -> Option<&'static str> {
        Some("rollback-on-error").filter(|option| store != CANDIDATE && self.session.hello.has(option))
    }

    /// Any commit would confirm the one that waits.
    fn check_nothing_awaits(&self) -> Result<()> {
        if self.held.awaits_confirmation() {
            return Err(DeviceError::invalid("a commit awaits netconf.commit or netconf.cancel_commit"));
        }
        Ok(())
    }

    async fn read_text(&mut self, store: &str) -> Result<String> {
        render(self.read_store(store).await?).await
    }

    async fn read_essence(&mut self, store: &str) -> Result<String> {
        let (config, lasting) = (self.read_store(store).await?, self.lasting.clone());
        sized(size(&config), move || Ok(essence(config, &lasting.options.unordered))).await
    }

    async fn load_change(&mut self, change: Change) -> Result<()> {
        let store = self.writable_store()?;
        self.lock(store, false).await?;
        if store == CANDIDATE { self.send_change(CANDIDATE, change).await } else { self.stage(change).await }
    }

    /// netconfd takes a `default-operation` of `replace` for a merge, and refuses to copy a config to the running store.
    async fn send_change(&mut self, store: &'static str, Change { mut config, replaces_all }: Change) -> Result<()> {
        if replaces_all {
            let copy = rpc::on_target("copy-config", store).with([rpc::inline_source(config.clone())]);
            match self.session.call(copy).await {
                Err(error) if has_tag(&error, "operation-not-supported") => {}
                done => return done.map(drop),
            }
            config = replacement(self.read_store(store).await?, config, &self.lasting.options.keys);
        }
        self.session.call(rpc::edit_config(store, &[("error-option", self.on_error(store))], config)).await.map(drop)
    }

    /// The running config is read back, since a device may say `<ok/>` to a commit that it has dropped.
    async fn commit_candidate(&mut self) -> Result<()> {
        self.require(CANDIDATE, "commit, with nothing loaded")?;
        let is_locked = self.held.has_lock(CANDIDATE);
        if is_locked {
            // It stays locked until the result has been read, so that nobody else's commit is taken for part of ours.
            self.lock(CANDIDATE, true).await?;
        }
        let (before, hidden) = self.read_with_hidden(RUNNING).await?;
        let (before, wanted) = (render(before).await?, self.read_text(CANDIDATE).await?);
        self.guarded(Element::new("commit")).await?;
        if before == wanted {
            return Ok(());
        }
        let after = self.read_text(RUNNING).await.map_err(after_commit)?;
        if after == before {
            return Err(DeviceError::refused("the device accepted the commit, but its running config did not change"));
        }
        self.lasting.last_commit.record(before + &xml::pretty(&hidden), &after);
        Ok(())
    }
}

/// An edit that turns one whole config into another.
fn replacement(old: Vec<Element>, new: Vec<Element>, keys: &edit::Keys) -> Vec<Element> {
    let marked = |it: Element, how| it.with_attribute("xmlns:nc", BASE).with_attribute("nc:operation", how);
    let is_repeated =
        |it: &Element| [&old, &new].iter().any(|all| all.iter().filter(|other| other.is_like(it)).count() > 1);
    let gone = old.iter().filter(|it| edit::find(&new, it, is_repeated(it), keys).is_none()).map(|it| {
        // An entry of a list is named by its keys, which come first.
        let keys = it.children.iter().take_while(|child| child.is_leaf()).cloned().collect();
        marked(Element { children: keys, ..it.clone() }, "delete")
    });
    let changed = new.iter().filter(|it| !old.contains(it)).map(|it| marked(it.clone(), "replace"));
    gone.chain(changed).collect()
}

pub(crate) fn after_commit(why: DeviceError) -> DeviceError {
    DeviceError::broken(format!("the device accepted the commit, and then: {why}"))
}

async fn parse(text: String) -> Result<Vec<Element>> {
    sized(text.len(), move || elements(&text)).await
}

fn elements(text: &str) -> Result<Vec<Element>> {
    if text.trim().is_empty() { Ok(Vec::new()) } else { rpc::argument("the config", text, &["config", "data"]) }
}

async fn render(config: Vec<Element>) -> Result<String> {
    sized(size(&config), move || Ok(xml::pretty(&config))).await
}

fn size(config: &[Element]) -> usize {
    config.iter().map(Element::size).sum()
}
