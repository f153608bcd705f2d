//! Finds what one file of a state tree uses, without running its templates, and says what this release has.

use super::outline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    State,
    Function,
    Renderer,
    Templating,
}

#[derive(Debug)]
pub struct Use {
    pub kind: Kind,
    pub name: String,
    pub line: usize,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        ["state", "execution function", "renderer", "template language"][self as usize]
    }

    pub fn used(self, name: impl Into<String>, line: usize) -> Use {
        Use { kind: self, name: name.into(), line }
    }
}

/// Whether a minion or a proxy has it.
pub fn is_function(name: &str) -> bool {
    let of_devices = sylvite_proxy::KINDS.iter().map(|kind| kind.functions).chain([sylvite_device::FUNCTIONS]);
    sylvite_modules::registry().get(name).is_some() || of_devices.flatten().any(|it| it.names.contains(&name))
}

/// `module.*` is one that a template chooses.
pub fn is_state(name: &str) -> bool {
    let glob = sylvite_common::glob::Glob::new(name);
    sylvite_modules::STATES.all().any(|state| state.names.iter().any(|name| glob.matches(name)))
}

pub fn is_renderer(name: &str) -> bool {
    sylvite_render::RENDERERS.contains(&name)
}

/// The names in `jinja|yaml`, or in the older `yaml_jinja`, without their arguments.
pub fn renderers(pipeline: &str) -> Vec<&str> {
    match pipeline.trim().split_once('_') {
        Some((data @ ("yaml" | "yamlex" | "json"), template)) => vec![template, data],
        _ => pipeline.split('|').filter_map(|step| step.split_whitespace().next()).collect(),
    }
}

/// `pipeline` is for a file that names none.
pub fn in_sls(text: &str, pipeline: &str, is_top: bool) -> Vec<Use> {
    let named = text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|it| !it.starts_with('/'));
    let renderers = renderers(named.unwrap_or(pipeline));
    let mut found: Vec<_> =
        renderers.iter().filter(|it| **it != "jinja").map(|it| Kind::Renderer.used(*it, 1)).collect();
    let template = first_template(text).filter(|_| renderers.contains(&"jinja"));
    found.extend(template.map(|line| Kind::Templating.used("jinja", line)));
    let plain = if template.is_some() { outline::without_statements(text) } else { text.to_owned() };
    let is_data = renderers.iter().any(|name| ["yaml", "yamlex", "json"].contains(name));
    if is_data && !is_top {
        found.extend(outline::states(&plain));
    }
    if template.is_some() || renderers.iter().any(|name| !["jinja", "yaml", "yamlex", "json"].contains(name)) {
        found.extend(calls(text));
    }
    found
}

pub fn in_template(text: &str) -> Vec<Use> {
    if first_template(text).is_some() { calls(text) } else { Vec::new() }
}

pub fn first_template(text: &str) -> Option<usize> {
    text.lines().position(|line| ["{{", "{%", "{#"].iter().any(|mark| line.contains(mark))).map(|index| index + 1)
}

/// `salt['a.b']`, `__salt__["a.b"]` and `salt.a.b(`.
fn calls(text: &str) -> Vec<Use> {
    let text = outline::blank(text, "{#", "#}");
    let in_line = |(index, line): (usize, &str)| {
        let starts = line.match_indices("salt").map(|(at, word)| (&line[..at], &line[at + word.len()..]));
        let whole = starts.filter(|(before, _)| !before.trim_end_matches("__").ends_with(is_in_name));
        whole
            .filter_map(|(_, after)| called(after))
            .map(|name| Kind::Function.used(name, index + 1))
            .collect::<Vec<_>>()
    };
    text.lines().enumerate().flat_map(in_line).collect()
}

fn called(after: &str) -> Option<&str> {
    let (rest, ends): (_, &[char]) = match after.strip_prefix('.') {
        Some(rest) => (rest, &['(']),
        None => {
            (after.trim_start_matches('_').strip_prefix('[')?.trim_start().strip_prefix(['\'', '"'])?, &['\'', '"'])
        }
    };
    rest.split_once(ends).map(|(name, _)| name).filter(|name| is_dotted(name))
}

/// Whether it has the form `module.function`.
pub fn is_dotted(name: &str) -> bool {
    name.split_once('.').is_some_and(|(module, function)| is_word(module) && is_word(function))
}

pub fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c != '.' && is_in_name(c))
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let found = in_sls(text, "jinja|yaml", false).into_iter().filter(|it| it.name != "yaml");
        let found: Vec<_> = found.map(|it| format!("{:?} {} {}", it.kind, it.name, it.line)).collect();
        assert_eq!(found.join(", "), expected);
    }

    #[test]
    fn every_form_of_a_state_is_found() {
        check(
            "a.conf:\n  file.managed:\n  - require:\n    - pkg: b\n  pkg.latest\n",
            "State file.managed 2, State pkg.latest 5",
        );
        check("a:\n  pkg:\n    - names: [b]\n    - installed # why\n", "State pkg.installed 4");
        check("vim: pkg.installed\n'c:d':\n  'cmd.run': []\n", "State pkg.installed 1, State cmd.run 3");
        check("include:\n  - a.b\nextend:\n  c.d:\n    service.running: []\n", "State service.running 5");
        check("#!json\n{\"a\": {\"pkg\": [\"purged\"]}}", "Renderer json 1, State pkg.purged 1");
        check("a: {pkg.installed: []}", "State pkg.installed 1");
        check(
            "{% macro a() %}\n  b.c:\n{% endmacro %}\nd:\n  e.{{ f }}:",
            "Templating jinja 1, State b.c 2, State e.* 5",
        );
    }

    #[test]
    fn text_and_comments_are_not_states() {
        check("a:\n  file.managed:\n    - contents: |\n        b:\n          c.d:\n#  e.f:\n", "State file.managed 2");
        check("{# a:\n  b.c: salt['d.e'] #}\n{% set f = {\n  'g.h': 1} %}\n", "Templating jinja 1");
    }

    #[test]
    fn calls_are_found_in_templates_python_and_module_run() {
        let text =
            "{% if salt['a.b']() %}\n{{ salt.c.d(1) }}:\n  e.f: []\n{% endif %}\n# basalt.g.h() salt.example.com\n";
        check(text, "Templating jinja 1, State e.f 3, Function a.b 1, Function c.d 2");
        check("#!py\ndef run():\n  return __salt__[\"a.b\"]()\n", "Renderer py 1, Function a.b 3");
        check(
            "a:\n  module.run:\n    - name: b.c\n    - d.e:\n      - f.g\n",
            "State module.run 2, Function b.c 3, Function d.e 4",
        );
    }
}
