//! The files of a host: what the `file` functions and states share.

pub mod accounts;
pub mod checksum;
pub mod diff;
pub mod draft;
pub mod edit;
mod functions;
pub mod path;
pub mod pattern;
pub mod perms;
pub mod proof;
pub mod selection;
pub mod source;
pub mod spot;
pub mod text;
pub mod tree;

pub use functions::{CHANGING, EDITING, LOOKING, NAMING};
