//! The limits of a pattern, at their figures and one beyond.

use sylvite_common::capability::{Capabilities, Grains};
use sylvite_common::map;
use sylvite_common::testing::at_limit;
use sylvite_render::GivenGrains;

use super::pattern::Pattern;

struct Minion(GivenGrains);

impl Capabilities for Minion {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(&self.0)
    }
}

#[test]
fn paths() {
    at_limit(256, "more than 256 paths", |n| {
        let grains = map! { "a" => (0..n).map(|it| format!("r{it}")).collect::<Vec<_>>() };
        Pattern::of(&Minion(GivenGrains("m1".parse().unwrap(), grains.into()))).expand("roles/{grains[a]}")
    });
}
