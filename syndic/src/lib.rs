//! Joins a master to the master above it.
