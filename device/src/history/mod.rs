//! The versions of a device's config.

use sylvite_common::capability::Capabilities;

use crate::Device;

/// Keeps a version under a label, such as `before ID`.
pub(crate) async fn save(_place: &dyn Capabilities, _config: &str, _label: &str) -> Result<(), String> {
    Err("the history cannot be reached".into())
}

/// The newest version with this label, whole.
pub(crate) async fn labelled(_place: &dyn Capabilities, _label: &str) -> Result<Option<String>, String> {
    Err("the history cannot be reached".into())
}

/// Hides the secrets in a config or a diff.
pub(crate) fn masked(device: &Device, diff: &str) -> String {
    device.scrub(diff)
}
