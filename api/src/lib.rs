//! `salt-api`: the master over HTTP.
//!
//! It is a client of the master. It passes on who asks, and the master decides what they may do.
//! A request goes through `server`, `front`, the table in `routes`, and one of the `handlers`.

#![forbid(unsafe_code)]

mod access_log;
mod body;
mod caller;
mod clients;
mod cors;
mod exchange;
mod formats;
mod front;
mod handlers;
#[cfg(test)]
mod limits;
mod lowstate;
mod metrics;
mod openapi;
mod problem;
mod routes;
mod seats;
mod server;
mod stats;
mod tls;
pub mod wish;

pub use server::{Server, ServerError, Site};
