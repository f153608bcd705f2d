//! SIGHUP.
