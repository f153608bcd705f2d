//! `docker_container.*`, `docker_image.*`, `docker_network.*` and `docker_volume.*`.

mod ending;
mod images;
mod networks;
mod running;
mod volumes;

use sylvite_common::function::Result;
use sylvite_state::{Stage, StateFunction, states};

use super::engine::Engine;
use crate::states::whole::{Of, Plan, later};

pub const STATES: &[StateFunction] = states![
    Of<ending::Absent>,
    Of<ending::Stopped>,
    Of<images::Absent>,
    Of<images::Present>,
    Of<networks::Absent>,
    Of<networks::Present>,
    Of<running::ModWatch>,
    Of<running::Running>,
    Of<volumes::Absent>,
    Of<volumes::Present>,
];

/// Plans from what `look` finds. An earlier state may yet install the engine, so only a real run fails without one.
fn seeing<T>(
    stage: &Stage,
    would: String,
    look: impl FnOnce(&Engine) -> Result<T>,
    plan: impl FnOnce(Engine, T, String) -> Result<Plan>,
) -> Result<Plan> {
    let engine = Engine::new(stage.place)?;
    match look(&engine) {
        Ok(found) => plan(engine, found, would),
        Err(why @ sylvite_common::function::Error::Invocation(_)) => Err(why),
        Err(why) => later(would, why),
    }
}
