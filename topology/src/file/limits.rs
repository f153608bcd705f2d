//! The limits of a topology file, at their figures and one beyond.

use sylvite_common::testing::at_limit;
use sylvite_common::yaml::Document;

use super::Topology;

#[test]
fn nodes_and_texts() {
    at_limit(50_000, "at most 50000 nodes", |n| {
        let document = Document::parse(&format!("master: {{minions: ['m[2-{n}]']}}")).unwrap();
        Topology::read("f".as_ref(), &document).1.errors.pop_first().map_or(Ok(()), Err)
    });
    at_limit(1 << 10, "more than 1024 bytes", |n| super::names::text(&"x".repeat(n).into(), "a host").map(drop));
}
