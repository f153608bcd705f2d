//! A function for each route.

pub mod about;
pub mod commands;
pub mod console;
pub mod hook;
pub mod keys;
pub mod page;
pub mod sessions;
pub mod streams;
