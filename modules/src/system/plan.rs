//! Short ways to a plan, for states whose dry run has only a comment.

use sylvite_common::Map;
use sylvite_common::function::Result;
use sylvite_render::Place;
use sylvite_state::{Planned, Report};

use crate::states::whole;
pub use crate::states::whole::{Of, Plan, Whole};

pub fn right(comment: impl Into<String>) -> Result<Plan> {
    Ok(Planned::right(comment))
}

pub fn change(would: impl Into<String>, work: impl FnOnce(&Place) -> Result<Report> + 'static) -> Result<Plan> {
    whole::change(would.into(), Map::new(), |stage| work(stage.place))
}

pub fn done(comment: impl Into<String>, changes: Map) -> Result<Report> {
    Ok(Report::done(comment, changes))
}
