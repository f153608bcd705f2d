//! A candidate kept in the proxy, for a device that has only a writable running store.

use sylvite_device::{DeviceError, Result};

use super::{Change, after_commit, render, size};
use crate::connection::Netconf;
use crate::rpc::{self, RUNNING};
use crate::xml::{self, Element};
use crate::{edit, sized};

/// It exists only while the running store is locked.
pub(crate) struct Staged {
    pub original: Vec<Element>,
    /// What the changes should make of it. This is for showing: the device is sent the changes themselves.
    pub expected: Vec<Element>,
    /// What `original` leaves out, and a restore must not.
    hidden: Vec<Element>,
    changes: Vec<Change>,
}

impl Netconf {
    pub(super) async fn stage(&mut self, change: Change) -> Result<()> {
        let mut staged = match self.staged.take() {
            Some(staged) => staged,
            None => {
                // The device can try only the first change, since a later one may depend on it.
                if !change.replaces_all && self.session.hello.has("validate:1.1") {
                    let trial = rpc::edit_config(RUNNING, &[("test-option", Some("test-only"))], change.config.clone());
                    self.session.call(trial).await?;
                }
                let (original, hidden) = self.read_with_hidden(RUNNING).await?;
                Staged { expected: original.clone(), original, hidden, changes: Vec::new() }
            }
        };
        let lasting = self.lasting.clone();
        let staged = sized(size(&staged.expected) + size(&change.config), move || {
            if change.replaces_all {
                staged.expected.clone_from(&change.config);
                staged.changes.clear();
            } else {
                edit::apply(&mut staged.expected, &change.config, &lasting.options.keys).map_err(|conflict| {
                    DeviceError::refused(format!("cannot edit <{}>: {}", conflict.element, conflict.tag))
                })?;
            }
            staged.changes.push(change);
            Ok(staged)
        });
        self.staged = Some(staged.await?);
        Ok(())
    }

    pub(super) async fn commit_staged(&mut self, Staged { original, hidden, changes, .. }: Staged) -> Result<()> {
        for change in changes {
            match self.send_change(RUNNING, change).await {
                Ok(()) => {}
                Err(error @ DeviceError::Broken(_)) => return Err(error),
                Err(error) => {
                    let stuck = |why| DeviceError::broken(format!("{error}; and part of the change may remain: {why}"));
                    self.restore(original, hidden).await.map_err(stuck)?;
                    return Err(error);
                }
            }
        }
        let after = self.read_store(RUNNING).await.map_err(after_commit)?;
        if after != original {
            self.lasting.last_commit.record(render(original).await? + &xml::pretty(&hidden), &render(after).await?);
        }
        Ok(())
    }

    async fn restore(&mut self, mut config: Vec<Element>, hidden: Vec<Element>) -> Result<()> {
        if self.read_store(RUNNING).await? == config {
            return Ok(());
        }
        config.extend(hidden);
        self.send_change(RUNNING, Change { config, replaces_all: true }).await
    }
}
