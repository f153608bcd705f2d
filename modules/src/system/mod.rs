//! The settings and the condition of the system.

pub mod config;
mod cron;
mod disk;
mod environ;
mod host_states;
mod hosts;
mod ini;
mod kmod;
mod locale;
mod mount;
mod network;
pub mod plan;
mod power;
mod ps;
mod selinux;
mod status;
mod sysctl;
mod timezone;
pub mod words;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sylvite_common::function::{Function, Result};
use sylvite_render::Place;
use sylvite_state::StateFunction;

use crate::file::spot::Failing;
use crate::file::text::MAX_BYTES;
use crate::host::Tool;
use crate::services::has_systemd;

pub use ps::Process;

pub const FUNCTIONS: &[Function] = joined![
    cron::FUNCTIONS,
    disk::FUNCTIONS,
    environ::FUNCTIONS,
    hosts::FUNCTIONS,
    ini::FUNCTIONS,
    kmod::FUNCTIONS,
    locale::FUNCTIONS,
    mount::FUNCTIONS,
    network::FUNCTIONS,
    power::FUNCTIONS,
    ps::FUNCTIONS,
    selinux::FUNCTIONS,
    status::FUNCTIONS,
    sysctl::FUNCTIONS,
    timezone::FUNCTIONS,
];

pub const STATES: &[StateFunction] = joined![
    cron::STATES,
    environ::STATES,
    host_states::STATES,
    ini::STATES,
    kmod::STATES,
    locale::STATES,
    mount::STATES,
    selinux::STATES,
    sysctl::STATES,
    timezone::STATES,
];

/// A file of /proc or /sys.
fn kernel_text(path: impl AsRef<Path>) -> Result<String> {
    let (path, mut bytes) = (path.as_ref(), Vec::new());
    File::open(path).and_then(|it| it.take(MAX_BYTES + 1).read_to_end(&mut bytes)).or_cannot("read", path)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("Cannot read {}: it is larger than {} MiB", path.display(), MAX_BYTES >> 20).into());
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The time, in the system's zone or in that of `TZ`. This process would remember a zone that was just changed.
fn date(place: &Place, format: &str, zone: Option<String>) -> Result<String> {
    let tool = zone.into_iter().fold(Tool::new("date"), |tool, zone| tool.env("TZ", zone));
    Ok(tool.arg(format!("+{format}")).run(place)?.trim_end().into())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn a_file_of_the_kernel() {
        let file = tempfile::NamedTempFile::new().unwrap();
        at_limit(64 << 20, "larger than 64 MiB", |n| {
            kernel_text(file.as_file().set_len(n as u64).map(|()| file.path()).unwrap())
        });
    }
}
