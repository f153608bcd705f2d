//! The limits on what a request asks, at their figures and one beyond.

use sylvite_common::testing::{at_limit, up_to};
use sylvite_common::{Map, Value};

use crate::lowstate::Lowstate;
use crate::problem::Problem;

#[test]
fn requests() {
    let commands = |n| Value::List(vec![Map::new().into(); n]);
    at_limit(1000, "from 1 to 1000 commands", |n| Lowstate::all(commands(n)).map_err(|it| it.message));
    at_limit(366 * 86_400, "up to a year", |n| crate::wish::span("timeout", Some(n as f64)));
    up_to(1000, |n| Problem::bad("é".repeat(n)).message.chars().count() == n);
}
