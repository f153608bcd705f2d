//! The limits of a render, at their figures and one beyond.

use sylvite_common::testing::{at_limit, up_to};

use super::outcome;
use crate::limits::{Weight, reset, spend};

fn run(text: String) -> Result<(), String> {
    Some(outcome(&(text + "ok"), &[])).filter(|it| !it.ends_with("ok")).map_or(Ok(()), Err)
}

#[test]
fn sizes() {
    // The sizes of networks on either side of 100,000.
    at_limit(16, "at most 100000 hosts", |bits| run(format!("{{% do '10.0.0.0/{}' | network_hosts %}}", 32 - bits)));
    at_limit(100_000, "at most 100000 numbers", |n| run(format!("{{% do range({n}) %}}")));
    at_limit(128 << 20, "larger than 128 MiB", |n| run(format!("{{% do 'x' * {n} %}}")));
    at_limit(32, "at most 32 characters", |n| run(format!("{{{{ [1] | json(indent={n}) }}}}")));
    at_limit(100, "at most 100 items", |n| run(format!("{{% do [1] | product(*[[1]] * {}) %}}", n - 1)));
    up_to(1000, |n| outcome(&format!("{{{{ '%.{n}f' % 0 }}}}"), &[]).len() == n + 2);
    at_limit(0, "more than 127 bits", |more| run(format!("{{{{ {} + {more} }}}}", i128::MAX)));
}

#[test]
fn depths() {
    let calls = "{% macro m(n) %}{{ m(n - 1) if n > 1 }}{% endmacro %}";
    at_limit(200, "nest more than 200 deep", |n| run(format!("{calls}{{{{ m({n}) }}}}")));
    at_limit(200, "nest more than 200 deep", |n| run("{% with %}".repeat(n) + &"{% endwith %}".repeat(n)));
    let wrap = "{% set it = namespace(v=1) %}{% for _ in range(N) %}{% set it.v = [it.v] %}{% endfor %}{{ it.v }}";
    at_limit(100, "more than 100 deep", |n| run(wrap.replace('N', &n.to_string())));
}

#[test]
fn tags_and_expressions_through_all_calls() {
    let within = |tags: usize, inner: String| "{% if 1 %}".repeat(tags) + &inner + &"{% endif %}".repeat(tags);
    let define = |at: usize, body: String| format!("{{% macro m{at}() %}}{body}{{% endmacro %}}");
    // Printing and what is printed are two, so each of these macros takes a hundred.
    let chain: String = (0..49).map(|at| define(at, within(98, format!("{{{{ m{}() }}}}", at + 1)))).collect();
    at_limit(5000, "run more than 5000 deep", |n| {
        run(format!("{chain}{}{{{{ m0() }}}}", define(49, within(n - 4904, "{{ 1 }}".into()))))
    });
}

#[test]
fn work() {
    at_limit(50_000_000, "more than 50000000 steps", |n| {
        reset();
        spend(n - 1).and_then(|()| spend(1)).map_err(|it| format!("{it:?}"))
    });
    reset();
    at_limit(1 << 30, "more than 1024 MiB", |n| {
        let _held = [n - 1, 1].map(Weight::new);
        spend(1).map_err(|it| format!("{it:?}"))
    });
    // A letter takes 32 bytes when compiled, and the whole a few hundred more.
    let fits = |bytes: usize| run(format!("{{% do 'a' | regex_search('x{{{}}}') %}}", bytes / 32)).is_ok();
    assert_eq!([(4 << 20) - 1024, (4 << 20) + 1024].map(fits), [true, false]);
}

#[test]
fn backtracks() {
    at_limit(10_000_000, "gave up", |n| run(format!("{{% do ('x' * {n} ~ 'y') | regex_search('^x*?(?=y)y') %}}")));
    let listed = run("{% do ('x' * 10000100 ~ 'y') | check_whitelist_blacklist(blacklist='x*?(?=y)y') %}".into());
    assert!(listed.is_err_and(|why| why.contains("gave up")));
}

#[test]
fn the_output() {
    // `run` adds two bytes.
    at_limit(128 << 20, "larger than 128 MiB", |n| run(format!("{{{{ 'x' * {} }}}}", n - 2)));
}
