//! The limits of a reactor file, at their figures and one beyond.

use sylvite_common::testing::at_limit;
use sylvite_common::{Map, Value};

#[test]
fn reactions() {
    at_limit(1000, "at most 1000 reactions", |n| {
        let high: Map = (0..n).map(|it| (format!("r{it}").into(), Value::from("runner.test.arg"))).collect();
        crate::reaction::read_all(&high.into(), &Default::default()).map_err(|it| it.1)
    });
}
