//! The files of a host.

pub mod source;
