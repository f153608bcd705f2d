//! Commits that the device undoes unless they are confirmed.

use std::time::Duration;

use sylvite_device::{Configure, DeviceError, Result};

use super::essence::has_landed;
use super::{after_commit, junos};
use crate::connection::Netconf;
use crate::reply::has_tag;
use crate::rpc::{CANDIDATE, RUNNING};
use crate::xml::Element;

/// With the change's name after it, a commit's `persist` token, or on Junos its log message.
const MARK: &str = "sylvite-";

impl Netconf {
    /// Without `persist`, a confirmed commit would end with its session, and so with the new login that tests it.
    pub(super) fn has_timer(&self) -> bool {
        let hello = &self.session.hello;
        self.is_junos() || (hello.has(CANDIDATE) && hello.has("confirmed-commit:1.1"))
    }

    pub(super) async fn start_trial(&mut self, change: &str, timer: Option<Duration>) -> Result<()> {
        let mark = format!("{MARK}{change}");
        let timed = |name, unit: u128, mark| match timer {
            Some(timer) => {
                let timeout = Element::leaf("confirm-timeout", timer.as_millis().div_ceil(unit).max(1));
                Element::new(name).with([Element::new("confirmed"), timeout, mark])
            }
            None => Element::new(name),
        };
        if self.is_junos() {
            self.guarded(timed("commit-configuration", 60_000, Element::leaf("log", mark))).await?;
            self.held.outlast_session();
            return self.release().await.map_err(after_commit);
        }
        if self.staged.is_some() {
            return self.commit().await;
        }
        // It stays locked until the result has been read, so that nobody else's commit is taken for part of ours.
        self.lock(CANDIDATE, true).await?;
        let (before, wanted) = (self.read_essence(RUNNING).await?, self.read_essence(CANDIDATE).await?);
        self.guarded(timed("commit", 1000, Element::leaf("persist", mark))).await?;
        let after = self.read_essence(RUNNING).await.map_err(after_commit)?;
        self.release().await.map_err(after_commit)?;
        if crate::sized(after.len(), move || Ok(has_landed(&[before, wanted, after]))).await? {
            return Ok(());
        }
        Err(DeviceError::refused("the device accepted the commit, but its running config lacks some or all of it"))
    }

    pub(super) async fn finish_trial(&mut self, change: &str, keep: bool) -> Result<bool> {
        if self.is_junos() {
            return self.finish_on_junos(change, keep).await;
        }
        if !self.has_timer() {
            return Ok(false);
        }
        let token = Element::leaf("persist-id", format!("{MARK}{change}"));
        match self.guarded(Element::new(if keep { "commit" } else { "cancel-commit" }).with([token])).await {
            Err(error) if has_tag(&error, "invalid-value") => Ok(false),
            // This is how netconfd says that no commit at all waits, but it could mean more. Its lock settles that.
            Err(error) if self.session.hello.is_yuma() && has_tag(&error, "operation-failed") => {
                match self.lock(CANDIDATE, false).await {
                    Err(refusal) if has_tag(&refusal, "in-use") => Err(error),
                    Err(broken @ DeviceError::Broken(_)) => Err(broken),
                    _ => self.release().await.map(|()| false),
                }
            }
            ended => ended.map(|_| true),
        }
    }

    /// Any commit confirms, and a rollback by the timer is a commit too. So ours waits for as long as it is the newest.
    async fn finish_on_junos(&mut self, change: &str, keep: bool) -> Result<bool> {
        let mark = format!("{MARK}{change}");
        // The first look needs no lock, which someone else may have. The second cannot be overtaken.
        if self.newest_commit().await?.child_text("log") != Some(&mark) {
            return Ok(false);
        }
        self.lock(CANDIDATE, false).await?;
        let waits = self.newest_commit().await?.child_text("log") == Some(&mark);
        if waits && !keep {
            self.guarded(junos::load_previous()).await?;
        }
        if waits {
            let log = format!("{} {mark}", if keep { "confirms" } else { "cancels" });
            self.guarded(Element::new("commit-configuration").with([Element::leaf("log", log)])).await?;
        }
        self.release().await.map(|()| waits)
    }

    async fn newest_commit(&mut self) -> Result<Element> {
        let reply = self.session.call(Element::new("get-commit-information")).await?;
        Ok(reply.root.find("commit-history").cloned().unwrap_or_default())
    }

    /// A device that follows the standard refuses a commit that lacks the token, but Junos takes it, and even a
    /// validation, for the confirmation.
    pub(super) async fn check_junos_waits_for_none(&mut self) -> Result<()> {
        let newest = match self.newest_commit().await {
            // A user who may not see the history could otherwise change nothing.
            Err(DeviceError::Refused { .. }) => return Ok(()),
            newest => newest?,
        };
        let [log, user] = ["log", "user"].map(|name| newest.child_text(name).unwrap_or_default());
        let is_pending = |it: &Element| it.name == "rollback-pending" || it.text.trim().ends_with("rollback pending");
        if log.starts_with(MARK) || newest.children.iter().any(is_pending) {
            return Err(DeviceError::refused(format!("a commit by {user} awaits its confirmation: {log}")));
        }
        Ok(())
    }
}
