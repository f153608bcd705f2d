//! The limits of profiles and templates, at their figures and one beyond.

use sylvite_common::testing::at_limit;

use super::KINDS;
use crate::Library;
use crate::textfsm::Template;

#[test]
fn profiles_and_templates() {
    at_limit(8, "more than 8 deep", |n| {
        let dir = tempfile::tempdir().unwrap();
        for at in 0..=n {
            let text = if at < n { format!("extends: p{}", at + 1) } else { "driver: script".into() };
            std::fs::write(dir.path().join(format!("p{at}.yaml")), text).unwrap();
        }
        Library::new(KINDS, vec![dir.path().into()]).load("p0")
    });
    at_limit(10_000, "at most 10000 lines", |n| {
        Template::parse(&("#\n".repeat(n - 4) + "Value A (a)\n\nStart\n  ^${A}\n"))
    });
}
