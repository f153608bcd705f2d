use sylvite_fuzz::{Fuzz, Rng, pick};

use super::render;
use crate::object::{Entries, Object, Seq};
use crate::{Syntax, filters, methods};

const FILES: [(&str, &str); 2] = [
    ("lib.jinja", "{% set seen = 1 %}{% macro tell(a=1) %}{{ a }}{{ caller() if caller }}{% endmacro %}"),
    ("base.jinja", "<{% block head %}H{% endblock %}>"),
];

const VALUES: [&str; 44] = [
    "0",
    "1",
    "2",
    "(-1)",
    "300",
    "(2 ** 32)",
    "(2 ** 63)",
    "(2 ** 64 - 1)",
    "(2 ** 126 - 1 + 2 ** 126)",
    "(-(2 ** 126) * 2)",
    "0.5",
    "1e308",
    "(-1e-320)",
    "('nan' | float)",
    "('-inf' | float)",
    "none",
    "true",
    "nothing",
    "''",
    "' '",
    "'é'",
    "'a-é İß\\n\\tb'",
    "'%5.2s %(a)d %*d'",
    "'{0:é^9,.3f}{a[0]!r}{}'",
    "'(a*)(?P<b>é)?$'",
    "'\\\\1\\\\g<b>'",
    "'a:0:b'",
    "'10.0.0.0/30'",
    "'::/0'",
    "'%é %-10Y %:::z %'",
    "'1.5 kb'",
    "'upper'",
    "('é' | to_bytes)",
    "('<a>' | safe)",
    "[]",
    "[3, 1, 2]",
    "['b', none, [1, ['é']]]",
    "(1, 'a')",
    "{}",
    "{'a': [{'b': 1}], 2: none}",
    "pillar.app.users",
    "range(5)",
    "([1] | unique)",
    "cycler()",
];
const OPERATORS: [&str; 13] = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "and", "is divisibleby"];

fn check(fuzz: Fuzz) {
    // A template may hold 1 GiB, and gets this stack. It is stopped after some 65,000 of its 50 million steps.
    fuzz.mebibytes(1100).stack(256 << 20).text(|text| {
        crate::stop_when(|| true);
        render(text, &FILES, &Syntax::default()).map(|output| output.source_lines()).is_ok()
    });
}

#[test]
fn templates() {
    let cases = include_str!("cases.txt").lines().filter(|line| line.starts_with('{')).map(|it| it.replace('⏎', "\n"));
    let own = [
        "#jinja2: {\"line_statement_prefix\": \"%\", \"line_comment_prefix\": \"##\", \"lstrip_blocks\": true}\n % if 1\na ## b\n% endif",
        "#jinja2: {\"block_start_string\": \"<é\", \"block_end_string\": \"-\", \"comment_end_string\": \"+\"}\n<é raw -a<é endraw -{# +",
        "{% extends 'base.jinja' %}{% block head %}{{ super() }}{% endblock %}",
        "{% import 'lib.jinja' as lib %}{% call lib.tell() %}{% include 'base.jinja' %}{% endcall %}",
    ];
    let seeds = cases.filter(|text| render(text, &FILES, &Syntax::default()).is_ok()).chain(own.map(String::from));
    check(Fuzz::new(seeds).words("{{ }} {% %} {%- -%} {# #}").cases(1500));
}

#[test]
fn filters_methods_and_operators_on_values_at_their_edges() {
    // Each with the start of the values that have its methods
    let owners = [
        (Object::from(""), "'"),
        (Seq::List.of([0usize]), "["),
        (Seq::Set.of([0usize]), "(["),
        (Entries::new().into(), "{"),
    ];
    let methods: Vec<_> = owners.iter().flat_map(|(it, start)| methods::names(it).map(|name| (name, *start))).collect();
    let filters: Vec<_> =
        filters::names().map(|name| (name, filters::filter(name).unwrap().1.split_whitespace().count())).collect();
    let expression = move |rng: &mut Rng| {
        let ([this, values @ ..], count) = ([(); 5].map(|()| *pick(rng, &VALUES)), *pick(rng, &[0, 1, 1, 2, 2, 3, 4]));
        let (&(method, start), &(filter, most)) = (pick(rng, &methods), pick(rng, &filters));
        let owners: Vec<_> = VALUES.iter().filter(|it| it.starts_with(start)).collect();
        let expression = match rng.u8(..10) {
            0 => format!("{this} {} {}", pick(rng, &OPERATORS), values[0]),
            1 => format!("({this})[{}]", values[..count.min(3)].join(":")),
            2..5 => format!("{}.{method}({})", pick(rng, &owners), values[..count.min(3)].join(", ")),
            _ => format!("{this} | {filter}({})", values[..count.min(most)].join(", ")),
        };
        format!("{{{{ {expression} }}}}")
    };
    let seeds = [
        "{{ '%-5.2s|%(a)#x' | length }}{{ '%+08.3e %c' % (1.5, 65) }}",
        "{{ '{0:*^+#9,.3f}{a[0]!r:>{1}}'.format(1.5, 4, a=[1]) }}",
    ];
    check(Fuzz::new(seeds).grammar(expression).cases(3000));
}
