//! HTTP and HTTPS: downloads for every kind of source, and `http.*`.

pub mod client;
mod download;
mod query;
mod states;

pub use client::{is_web, shown};
pub use download::{Download, Missed, Terms, name_in_cache};
pub(super) use query::FUNCTIONS;
pub(super) use states::STATES;
