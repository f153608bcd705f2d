//! NETCONF has no rollback, so the config from before the last commit is kept here.

use std::sync::Mutex;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use sylvite_common::lock;
use sylvite_device::{DeviceError, Result};

/// The config before, and the digest of the config after.
#[derive(Default)]
pub(crate) struct LastCommit(Mutex<Option<(String, Digest)>>);

impl LastCommit {
    pub(super) fn record(&self, before: String, after: &str) {
        *lock(&self.0) = Some((before, digest(&SHA256, after.as_bytes())));
    }

    /// Refuses if going back would also undo a later change, which may be someone else's.
    pub(super) fn config_before(&self, now: &str) -> Result<String> {
        match &*lock(&self.0) {
            None => Err(DeviceError::invalid("this proxy has committed nothing to the device since it started")),
            Some((before, after)) if after.as_ref() == digest(&SHA256, now.as_bytes()).as_ref() => {
                Ok(format!("<config>{before}</config>"))
            }
            Some(_) => Err(DeviceError::invalid(
                "the config has changed since this proxy's last commit, and a rollback would undo that too",
            )),
        }
    }
}
