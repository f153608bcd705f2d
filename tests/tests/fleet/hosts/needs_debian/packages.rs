//! Packages and their repositories.
