//! The limits of a schedule, at their figures and one beyond.

use sylvite_common::testing::at_limit;
use sylvite_common::{Map, map, yaml};

use crate::clock::Now;
use crate::timetable::Timetable;
use crate::{Marks, Source};

#[test]
fn a_job() {
    let check = |name: &str, keys: String| {
        crate::check(name, &yaml::load(&format!("{{function: a.b, {keys}}}")).unwrap(), &Map::new())
    };
    at_limit(256, "up to 256 bytes", |n| check(&"x".repeat(n), "seconds: 1".into()));
    at_limit(1000, "more than 1000 times", |n| check("a", format!("when: [{}]", vec!["4pm"; n].join(", "))));
    at_limit(36_500 * 86_400, "to 100 years", |n| check("a", format!("seconds: {n}")));
    assert!(check("a", "seconds: 0".into()).is_err());
    at_limit(7 * 86_400, "within 604800 seconds", |n| check("a", format!("seconds: 1, splay: {n}")));
}

#[test]
fn jobs() {
    at_limit(1000, "at most 1000 jobs", |n| {
        let (mut timetable, now) = (Timetable::new("m1", Marks::default()), Now::read());
        let job = |it| (format!("j{it:04}").into(), map! { "function" => "a.b", "days" => 1 }.into());
        timetable.set(Source { entries: (1..=n).map(job).collect(), whens: Map::new(), is_partial: false }, &now);
        timetable.status(&format!("j{n:04}"), &now, "%F")?.get("_error").map_or(Ok(()), |why| Err(why.py_str()))
    });
}
