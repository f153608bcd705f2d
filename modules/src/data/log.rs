//! `log.*`: lets a template write to the log.

use sylvite_common::Value;
use sylvite_common::capability::Capabilities;
use sylvite_macros::function;
use sylvite_render::Secrets;

use super::pillar_of;

/// A template makes plain text of a secret.
fn shown(place: &dyn Capabilities, message: Value) -> String {
    let mut secrets = Secrets::default();
    pillar_of(place).values().for_each(|value| secrets.add_within(value, false));
    secrets.mask(message).py_str()
}

/// Logs a message at the level `debug`.
#[function("log.debug", example = "salt '*' log.debug 'a message'", read_only)]
pub fn debug(place: &dyn Capabilities, message: Value) -> bool {
    tracing::debug!("{}", shown(place, message));
    true
}

/// Logs a message at the level `info`.
#[function("log.info", example = "salt '*' log.info 'a message'", read_only)]
pub fn info(place: &dyn Capabilities, message: Value) -> bool {
    tracing::info!("{}", shown(place, message));
    true
}

/// Logs a message at the level `warning`.
#[function("log.warning", example = "salt '*' log.warning 'a message'", read_only)]
pub fn warning(place: &dyn Capabilities, message: Value) -> bool {
    tracing::warn!("{}", shown(place, message));
    true
}

/// Logs a message at the level `error`, which is the highest.
#[function(
    "log.error",
    alias = "log.critical",
    alias = "log.exception",
    example = "salt '*' log.error 'a message'",
    read_only
)]
pub fn error(place: &dyn Capabilities, message: Value) -> bool {
    tracing::error!("{}", shown(place, message));
    true
}
