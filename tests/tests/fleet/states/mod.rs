//! State trees, applied.

mod modules;
