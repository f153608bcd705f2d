//! Locks, and whose edits are in the candidate.
//!
//! The candidate is shared. A device grants its lock only while it holds no edits, and discards them if the holder's
//! session ends. So it is edited, committed and discarded only under that lock, whether or not the caller asked for it.

use std::time::Duration;

use sylvite_common::Value;
use sylvite_device::{DeviceError, Result};
use tokio::time::Instant;

use crate::config::after_commit;
use crate::connection::Netconf;
use crate::reply::Reply;
use crate::rpc::{self, CANDIDATE, RUNNING, STARTUP};
use crate::xml::{self, Element};

/// What a confirmed commit waits for if it names no time.
const CONFIRM_TIMEOUT: u32 = 600;

const MONITORING: &str = "urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring";

/// What this session holds on the device.
#[derive(Default)]
pub(crate) struct Held {
    locks: Vec<Lock>,
    is_edited: bool,
    /// When a confirmed commit that depends on this session runs out.
    confirm_by: Option<Instant>,
}

struct Lock {
    store: String,
    /// The caller took it, so it outlasts a commit.
    was_asked_for: bool,
}

impl Held {
    pub fn is_anything(&self) -> bool {
        !self.locks.is_empty() || self.awaits_confirmation()
    }

    pub fn has_lock(&self, store: &str) -> bool {
        self.locks.iter().any(|lock| lock.store == store)
    }

    /// The commit that was just made does not depend on this session after all.
    pub fn outlast_session(&mut self) {
        self.confirm_by = None;
    }

    pub fn awaits_confirmation(&self) -> bool {
        self.confirm_by.is_some_and(|time| time > Instant::now())
    }
}

impl Netconf {
    /// Sends any operation. If one that does more than read fails, this session's edits and locks are let go.
    pub async fn guarded(&mut self, operation: Element) -> Result<Reply> {
        if rpc::only_reads(&operation) {
            return self.session.call(operation).await;
        }
        match self.dispatch(operation).await {
            Err(error) if !matches!(error, DeviceError::Broken(_)) => match self.release().await {
                Ok(()) => Err(error),
                Err(second) => Err(DeviceError::broken(format!("{error}; and then letting go failed: {second}"))),
            },
            other => other,
        }
    }

    async fn dispatch(&mut self, operation: Element) -> Result<Reply> {
        let store = store_of(&operation).to_owned();
        match (&*operation.name, &*store) {
            ("lock" | "lock-configuration", RUNNING | CANDIDATE | STARTUP) => {
                self.lock(&store, true).await.map(|()| Reply::default())
            }
            // A lock that is not on the list would never be given up.
            ("lock" | "partial-lock", _) => {
                Err(DeviceError::invalid("only the whole running, candidate or startup config can be locked"))
            }
            ("unlock" | "unlock-configuration", _) if self.held.has_lock(&store) => {
                self.unlock(&store).await.map(|()| Reply::default())
            }
            ("edit-config" | "edit-data" | "copy-config" | "delete-config" | "load-configuration", CANDIDATE) => {
                self.lock(CANDIDATE, false).await?;
                self.held.is_edited = true;
                self.session.call(operation).await
            }
            ("commit-configuration", _) if operation.child("check").is_some() => self.session.call(operation).await,
            ("commit" | "commit-configuration", _) => self.commit_own(operation).await,
            ("cancel-commit", _) => self.session.call(operation).await.inspect(|_| self.held.confirm_by = None),
            ("discard-changes", _) => {
                self.discard_own().await?;
                self.unlock_unasked().await.map(|()| Reply::default())
            }
            // netconfd's next commit would drop the edits that it has validated in place, and still say <ok/>.
            ("validate", CANDIDATE) if self.session.hello.is_yuma() => {
                let copy = rpc::inline_source(self.read_store(CANDIDATE).await?);
                self.session.call(Element::new("validate").with([copy])).await
            }
            _ => self.session.call(operation).await,
        }
    }

    pub async fn lock(&mut self, store: &str, was_asked_for: bool) -> Result<()> {
        if let Some(lock) = self.held.locks.iter_mut().find(|lock| lock.store == store) {
            lock.was_asked_for |= was_asked_for;
            return Ok(());
        }
        match self.session.call(rpc::on_target("lock", store)).await {
            Ok(_) => self.held.locks.push(Lock { store: store.into(), was_asked_for }),
            Err(DeviceError::Refused { why, details }) => {
                let who = self.holder(&details).await?.unwrap_or_else(|| "someone else may be changing".into());
                let why = format!("cannot lock the {store} config, which {who}: {why}");
                return Err(DeviceError::Refused { why, details });
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// A refusal gives only the number of the holder's session. Junos's has the user's name in its message.
    async fn holder(&mut self, problems: &Value) -> Result<Option<String>> {
        let number = |it: &Value| Some(it.get("info")?.get("session-id")?.py_str());
        let number = problems.as_list().unwrap_or_default().iter().find_map(number);
        let Some(number) = number.filter(|_| self.session.hello.capabilities().any(|it| it.starts_with(MONITORING)))
        else {
            return Ok(None);
        };
        let sessions = Element::new("netconf-state").in_namespace(MONITORING).with([Element::new("sessions")]);
        let reply = match self.session.call(Element::new("get").with([rpc::subtree(vec![sessions])])).await {
            Err(DeviceError::Refused { .. }) => return Ok(None),
            reply => reply?,
        };
        let mut sessions = reply.root.find("sessions").into_iter().flat_map(|it| &it.children);
        Ok(sessions.find(|it| it.child_text("session-id") == Some(&number)).map(|session| {
            let text = |name| session.child_text(name).unwrap_or("unknown").chars().take(100).collect::<String>();
            format!("{} holds from {}", text("username"), text("source-host"))
        }))
    }

    /// Not every device discards at an unlock, and edits left without a lock would go out with someone else's commit.
    async fn unlock(&mut self, store: &str) -> Result<()> {
        match store {
            CANDIDATE => self.discard_own().await?,
            RUNNING => self.staged = None,
            _ => {}
        }
        // Ending the session is the other way to let go.
        self.session.call(rpc::on_target("unlock", store)).await.map_err(DeviceError::broken)?;
        self.held.locks.retain(|lock| lock.store != store);
        Ok(())
    }

    async fn unlock_unasked(&mut self) -> Result<()> {
        let is_unasked = self.held.locks.iter().any(|lock| lock.store == CANDIDATE && !lock.was_asked_for);
        if is_unasked { self.unlock(CANDIDATE).await } else { Ok(()) }
    }

    async fn discard_own(&mut self) -> Result<()> {
        if self.held.has_lock(CANDIDATE) {
            self.session.call(Element::new("discard-changes")).await.map_err(DeviceError::broken)?;
        }
        self.held.is_edited = false;
        Ok(())
    }

    /// Discards this session's edits and gives up its locks.
    pub async fn release(&mut self) -> Result<()> {
        while let Some(store) = self.held.locks.last().map(|lock| lock.store.clone()) {
            self.unlock(&store).await?;
        }
        Ok(())
    }

    async fn commit_own(&mut self, operation: Element) -> Result<Reply> {
        let confirms = self.held.awaits_confirmation() || operation.child("persist-id").is_some();
        if !confirms && self.held.confirm_by.take().is_some() && !self.held.is_edited {
            return Err(DeviceError::invalid(
                "the time to confirm the last commit has run out, so the device undid it",
            ));
        }
        if confirms {
            self.lock_or_find_unedited().await?;
        } else if !self.held.has_lock(CANDIDATE) {
            return Err(DeviceError::invalid(
                "there is nothing of this proxy's to commit: no edit was made, or it expired or lost its connection",
            ));
        }
        let needs_session = operation.child("confirmed").is_some() && operation.child("persist").is_none();
        let timeout = operation.child_text("confirm-timeout").and_then(|it| it.parse().ok()).unwrap_or(CONFIRM_TIMEOUT);
        // Junos's own RPC counts in minutes.
        let unit = if operation.name == "commit" { 1 } else { 60 };
        let confirm_by = Instant::now() + Duration::from_secs(u64::from(timeout) * unit);
        let reply = self.session.call(operation).await?;
        (self.held.is_edited, self.held.confirm_by) = (false, needs_session.then_some(confirm_by));
        self.unlock_unasked().await.map_err(after_commit)?;
        Ok(reply)
    }

    /// A device may refuse the lock for as long as a commit awaits its confirmation.
    async fn lock_or_find_unedited(&mut self) -> Result<()> {
        match self.lock(CANDIDATE, false).await {
            Err(refusal @ DeviceError::Refused { .. }) => {
                let is_unedited = self.read_store(RUNNING).await? == self.read_store(CANDIDATE).await?;
                if is_unedited { Ok(()) } else { Err(refusal) }
            }
            other => other,
        }
    }

    /// What can be compared with another store.
    pub async fn read_store(&mut self, store: &str) -> Result<Vec<Element>> {
        Ok(self.read_with_hidden(store).await?.0)
    }

    /// netconfd shows an empty container at the top in one store and not in another, so those are set apart. A restore
    /// needs them, since one may mean something by its presence.
    pub async fn read_with_hidden(&mut self, store: &str) -> Result<(Vec<Element>, Vec<Element>)> {
        let data = self.session.call(rpc::get_config(store, None)).await?.into_body();
        if data.name != "data" {
            return Err(DeviceError::refused("the device's reply to get-config holds no <data>"));
        }
        let is_yuma = self.session.hello.is_yuma();
        Ok(data.children.into_iter().partition(|it| !is_yuma || !it.is_leaf() || !it.text.is_empty()))
    }
}

/// The store that an operation changes, or else reads. Junos's own RPCs name none and mean the candidate.
fn store_of(operation: &Element) -> &str {
    match (operation.child("target").or(operation.child("source")), operation.child_text("datastore")) {
        (Some(store), _) => match store.children.first() {
            Some(named) if named.name == "datastore" => xml::local(named.text.trim()),
            named => named.map_or("", |it| &it.name),
        },
        (None, Some(identity)) => xml::local(identity),
        (None, None) => CANDIDATE,
    }
}
