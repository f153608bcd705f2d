//! Minions' keys, in Salt's `pki_dir` layout. The files are the truth, whoever changes them.

mod admin;
mod decide;
mod folder;
mod gate;
mod names;
mod own;
mod petitions;
mod policy;
mod tokens;
mod watcher;

pub use admin::{KeyAdmin, KeyAdminError};
pub(crate) use decide::{Decision, Verified};
pub(crate) use gate::Gate;
pub use names::KeyNames;
pub(crate) use policy::AUTOSIGN_FOLDER;
pub(crate) use tokens::Grant;
pub(crate) use watcher::KeyWatcher;
