//! Mistakes and limits.

use super::{outcome, render};
use crate::Syntax;

#[track_caller]
fn check(text: &str, expected: &str) {
    let files = [
        ("lib", "\n{% macro m() %}\n{{ 1 / 0 }}{% endmacro %}{% set port = 1 %}"),
        ("itself", "{% include 'itself' %}"),
        ("heir", "{% extends 'heir' %}"),
    ];
    let found = outcome(text, &files).replace("q/init.sls:", "");
    assert!(found.ends_with(expected), "{text}: {found}");
}

#[test]
fn an_error_names_the_file_the_line_and_what_was_meant() {
    check("\n{{ pillar.app.prot }}", "2 `pillar.app` has no key `prot`; did you mean `port`?");
    check("{% set x = [\n1,\npilar.a] %}", "3 `pilar` is undefined; did you mean `pillar`?");
    check("{% set l = [] %}{% do l.apend(1) %}", "1 `l` (list) has no `apend`; did you mean `append`?");
    check("{{ 1 | lenght }}", "1 there is no filter `lenght`; did you mean `length`?");
    check("{{ 1 | indent(widht=2) }}", "1 `indent` has no argument `widht`");
    check("{% from 'lib' import prot %}{{ prot }}", "1 lib does not set `prot`; did you mean `port`?");
    check("{% from 'lib' import m %}\n{{ m() }}", "lib:3 2 division by zero");
    check("{% include 'absent' %}", "1 there is no template `absent`");
    assert!(
        outcome("{% import_yaml 'y' as y %}", &[("y", "{# #}\n{#\n-#}\na: 1\na: 2")]).starts_with("y:5 q/init.sls:1 ")
    );
}

#[test]
fn wrong_syntax_is_shown_where_it_starts() {
    check("\n{% if 1 %}\n\n", "2 this tag has no `endif`");
    check("{% for a in b %}\n{% endif %}", "2 expected `endfor`, found `endif`");
    check("\n{{ a[1 }}\n\n", "2 this tag has no `}}`, or a bracket in it stays open");
    check("{% inclde 'a' %}", "1 there is no tag `inclde`; did you mean `include`?");
    check("{{ 0644 }}", "1 a number cannot start with 0; write '0644'");
    check("{% break %}", "1 `break` is outside a loop");
}

#[test]
fn recursion_ends_at_a_limit() {
    check("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nest more than 200 deep");
    check("{% include 'itself' %}", "nest more than 200 deep");
    check("{% extends 'heir' %}", "more than 200 deep");
    check(&format!("{{{{ {} }}}}", "(".repeat(9999) + &")".repeat(9999)), "nest more than 200 deep");
    check(&format!("{{{{ 1{} }}}}", "+1".repeat(9999)), "nest more than 200 deep");
    let deep =
        format!("{{% macro m() %}}{{{{ {}m(){} }}}}{{% endmacro %}}{{{{ m() }}}}", "[".repeat(150), "]".repeat(150));
    check(&deep, "run more than 5000 deep");
    for used in ["l", "l | json", "l == [l]", "l | flatten", "l | pprint", "[l, [l]] | sort"] {
        let found = outcome(&format!("{{% set l = [1] %}}{{% do l.append(l) %}}{{{{ {used} }}}}"), &[]);
        assert!(
            found.ends_with("more than 100 deep") || found == "False" || found.ends_with("in order"),
            "{used}: {found}"
        );
    }
}

#[test]
fn sizes_and_steps_end_at_a_limit() {
    for text in [
        "'a' * 10 ** 12",
        "[1] * 10 ** 12",
        "'a'.center(10 ** 12)",
        "'%999999999999d' % 1",
        "'a\nb' | indent(10 ** 12)",
    ] {
        check(&format!("{{{{ {text} }}}}"), "larger than 128 MiB");
    }
    check("{{ range(10 ** 9) }}", "at most 100000 numbers");
    check("{{ 9 ** 99 }}", "more than 127 bits");
    check(
        "{% set s = 'a' * 10 ** 7 %}{% for i in range(999) %}{% do 'b' in s %}{% endfor %}",
        "more than 50000000 steps",
    );
    check("{% set l = [] %}{% for i in range(99) %}{% do l.append('a' * 10 ** 8) %}{% endfor %}", "more than 1024 MiB");
}

#[test]
fn values_nested_without_end_are_dropped_on_a_small_stack() {
    let text = "{% set n = namespace(l=0) %}{% for i in range(50000) %}{% set n.l = [{'a': n.l}] %}{% endfor %}done";
    assert_eq!(render(text, &[], &Syntax::default()).unwrap().text, "done");
}

#[test]
fn no_damaged_template_and_no_odd_argument_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    let cases: Vec<Vec<char>> =
        include_str!("cases.txt").lines().filter(|it| it.contains('{')).map(|it| it.chars().collect()).collect();
    let mut rendered = 0;
    for case in cases.iter().cycle().take(3000) {
        let (mut text, at) = (case.clone(), random.usize(..case.len()));
        text.splice(
            at..(at + random.usize(..3)).min(case.len()),
            random.choice("é{}%-+'\\09.,[(#".chars().collect::<Vec<_>>()),
        );
        rendered += usize::from(render(&String::from_iter(text), &[], &Syntax::default()).is_ok());
    }
    let odd = [
        "''",
        "'é\\\\'",
        "-1",
        "0",
        "2 ** 126",
        "-(2 ** 126) * 2",
        "1e308",
        "none",
        "[]",
        "{}",
        "[[1, 'é']]",
        "absent",
    ];
    let methods =
        [crate::Object::from(""), vec![()].into()].map(|it| crate::methods::names(&it).map(|name| format!(".{name}")));
    for call in crate::filters::names().map(|name| format!(" | {name}")).chain(methods.into_iter().flatten()) {
        for _ in 0..60 {
            let [this, a, b] = [(); 3].map(|()| random.choice(odd).unwrap_or_default());
            let text = format!("{{{{ ({this}){call}({}) }}}}", [a, b][..random.usize(..3)].join(", "));
            rendered += usize::from(render(&text, &[], &Syntax::default()).is_ok());
        }
    }
    assert!(rendered > 1000, "only {rendered} got past the checks");
}
