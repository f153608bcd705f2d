//! The outputters by name, and the ones that take only a few lines.

use std::str::FromStr;

use sylvite_common::config::StateView;
use sylvite_common::json::{Escape, Json};
use sylvite_common::yaml::{self, Layout};
use sylvite_common::{Map, Value};

use super::text::{clean, clean_lines, lines};
use super::{Color, Palette, highstate, nested, pprint};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Nested,
    Highstate,
    Json,
    Yaml,
    Txt,
    Raw,
    Quiet,
    Key,
    Pprint,
    Values,
}

const NAMES: [(&str, Format); 10] = [
    ("nested", Format::Nested),
    ("highstate", Format::Highstate),
    ("json", Format::Json),
    ("yaml", Format::Yaml),
    ("txt", Format::Txt),
    ("raw", Format::Raw),
    ("quiet", Format::Quiet),
    ("key", Format::Key),
    ("pprint", Format::Pprint),
    ("newline_values_only", Format::Values),
];

pub fn names() -> [&'static str; NAMES.len()] {
    NAMES.map(|(name, _)| name)
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let wanted = if name == "text" { "txt" } else { name };
        let found = NAMES.iter().find(|(known, _)| *known == wanted).map(|(_, format)| *format);
        found.ok_or_else(|| format!("this release has no outputter `{name}`; it has {}", names().join(", ")))
    }
}

/// What shapes the output, besides the outputter.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub palette: Palette,
    /// A negative one asks for a single line.
    pub indent: Option<i64>,
    pub failed: bool,
    pub states: StateView,
}

impl Format {
    /// Whether programs read it, so that nothing else belongs on its stream.
    pub fn is_data(self) -> bool {
        !matches!(self, Self::Nested | Self::Highstate | Self::Key | Self::Txt)
    }

    /// Appends the value and a newline, or nothing if it shows as nothing.
    pub fn write(self, value: &Value, style: Style, out: &mut String) {
        let start = out.len();
        let value = &shown(value);
        let indent = |default| style.indent.map_or(Some(default), |indent| usize::try_from(indent).ok());
        match (self, value) {
            (Self::Quiet, _) => {}
            (Self::Json, _) => json(indent(4), false).write(value, out),
            (Self::Yaml, _) => {
                out.push_str(&yaml::dump_as(value, indent(2).map_or(Layout::Flow, |step| Layout::Block { step })));
            }
            (Self::Txt, Value::Map(map)) => txt(map, out),
            (Self::Txt | Self::Raw, Value::Str(_)) | (Self::Raw, _) => out.push_str(&clean_lines(&value.py_str())),
            (Self::Txt, _) => pprint::write(value, 1, out),
            (Self::Pprint, _) => pprint::write(value, indent(1).unwrap_or(1), out),
            (Self::Values, Value::Map(map)) => values(map, out),
            (Self::Key, Value::Map(map)) if map.keys().all(|it| heading(it).is_some()) => keys(map, style.palette, out),
            (Self::Highstate, Value::Map(map)) => highstate::write(map, style.states, style.palette, style.failed, out),
            (Self::Nested | Self::Highstate | Self::Values | Self::Key, _) => {
                nested::write(value, style.palette, style.failed, out)
            }
        }
        out.truncate(start + out[start..].trim_end().len());
        if out.len() > start {
            out.push('\n');
        }
    }
}

/// The value as its caller gets to see it: secrets in the clear, and bytes as text where they are that.
pub fn shown(value: &Value) -> Value {
    match value {
        Value::Secret(secret) => shown(secret.expose()),
        Value::Bytes(bytes) => str::from_utf8(bytes).map_or_else(|_| value.clone(), Value::from),
        Value::List(items) => items.iter().map(shown).collect(),
        Value::Map(map) => map.iter().map(|(key, item)| (shown(key), shown(item))).collect::<Map>().into(),
        plain => plain.clone(),
    }
}

fn txt(map: &Map, out: &mut String) {
    for (key, item) in map {
        let key = key.py_str();
        for line in lines(&item.py_str()) {
            out.extend([&*clean(&key), ": ", &clean(line), "\n"]);
        }
    }
}

fn values(map: &Map, out: &mut String) {
    for item in map.values().flat_map(|item| item.as_list().unwrap_or(std::slice::from_ref(item))) {
        out.extend([&clean_lines(&item.py_str()), "\n"]);
    }
}

fn keys(map: &Map, palette: Palette, out: &mut String) {
    for (state, held) in Value::py_sorted(map).unwrap_or_default() {
        let Some((title, color)) = heading(state) else { continue };
        let mut rows: Vec<(String, String)> = match held {
            Value::Map(held) => held.iter().map(|(id, it)| (id.py_str(), format!(":  {}", it.py_str()))).collect(),
            _ => held.as_list().unwrap_or_default().iter().map(|id| (id.py_str(), String::new())).collect(),
        };
        rows.sort();
        out.extend([&palette.bold(color, title), "\n"]);
        for (id, detail) in rows {
            out.extend([&palette.paint(color, &format!("{}{}", clean(&id), clean_lines(&detail))), "\n"]);
        }
    }
}

fn heading(state: &Value) -> Option<(&'static str, Color)> {
    Some(match state.as_str()? {
        "local" => ("Local Keys:", Color::Magenta),
        "minions" => ("Accepted Keys:", Color::Green),
        "minions_denied" => ("Denied Keys:", Color::Magenta),
        "minions_pre" => ("Unaccepted Keys:", Color::Red),
        "minions_rejected" => ("Rejected Keys:", Color::Blue),
        _ => return None,
    })
}

/// JSON that a terminal cannot take for commands.
pub fn json(indent: Option<usize>, sort_keys: bool) -> Json<'static> {
    Json { indent, sort_keys, escape: Escape::Controls, separators: None }
}

#[cfg(test)]
mod tests {
    use sylvite_common::map;

    use super::*;

    fn render(name: &str, value: &Value, style: Style) -> String {
        let mut out = String::new();
        name.parse::<Format>().unwrap().write(value, style, &mut out);
        out
    }

    #[track_caller]
    fn check(name: &str, yaml: &str, expected: &str) {
        assert_eq!(render(name, &yaml::load(yaml).unwrap(), Style::default()), expected);
    }

    #[test]
    fn each_outputter_has_salts_layout() {
        let data = r#"web1: {b: [1, "x\ny", [null], {k: ''}], a: {}}"#;
        let nested = "web1:\n    ----------\n    a:\n        ----------\n    b:\n        - 1\n        - x\n          y\n        \
                      |_\n          - None\n        |_\n          ----------\n          k:\n";
        check("nested", data, nested);
        check("raw", data, "{'web1': {'b': [1, 'x\\ny', [None], {'k': ''}], 'a': {}}}\n");
        check("pprint", data, "{'web1': {'a': {}, 'b': [1, 'x\\ny', [None], {'k': ''}]}}\n");
        check("quiet", data, "");
        check("json", "{1: [true], é: {}}", "{\n    \"1\": [\n        true\n    ],\n    \"é\": {}\n}\n");
        check("yaml", "{b: [1], a: 'no'}", "a: 'no'\nb:\n- 1\n");
        check("txt", r#"{a: "x\r\ny", b: [1], c: ''}"#, "a: x\na: y\nb: [1]\n");
        check("newline_values_only", "{a: [x, 1], b: true}", "x\n1\nTrue\n");
        check("key", "{minions_pre: [b, a], minions: {c: 'ab'}}", "Accepted Keys:\nc:  ab\nUnaccepted Keys:\na\nb\n");
        check("key", "{web1: true}", "web1:\n    True\n");
    }

    #[test]
    fn pprint_breaks_what_is_too_wide() {
        let (a, b) = ("a".repeat(40), "b".repeat(40));
        check("pprint", &format!("k: [{a} {b}, 1]"), &format!("{{'k': ['{a} '\n       '{b}',\n       1]}}\n"));
    }

    #[test]
    fn a_negative_indent_gives_one_line() {
        let (value, style) = (map! { "a" => vec![1, 2] }.into(), Style { indent: Some(-1), ..Style::default() });
        assert_eq!(render("json", &value, style), "{\"a\": [1, 2]}\n");
        assert_eq!(render("yaml", &value, style), "{a: [1, 2]}\n");
    }

    #[test]
    fn failure_and_silence_are_red() {
        let style = Style { palette: Palette { enabled: true }, ..Style::default() };
        let failed = render("nested", &map! { "a" => 1 }.into(), Style { failed: true, ..style });
        assert_eq!(failed, "\x1b[0;31ma\x1b[0;0m:\n    \x1b[0;1;33m1\x1b[0;0m\n");
        let silent = render("nested", &map! { "a" => "Minion did not return." }.into(), style);
        assert_eq!(silent, "\x1b[0;36ma\x1b[0;0m:\n\x1b[0;31m    Minion did not return.\x1b[0;0m\n");
    }

    #[test]
    fn no_outputter_lets_a_control_code_through() {
        let codes: String = ('\0'..='\u{9f}').filter(|c| c.is_control()).collect();
        let inner = || map! { &codes => &codes, "bytes" => Value::Bytes(codes.clone().into()), "list" => vec![&codes] };
        let run = map! { format!("{codes}_|-{codes}_|-{codes}x_|-{codes}") => map! {
            "result" => false, "comment" => &codes, "changes" => inner(), "warnings" => vec![&codes], "start_time" => &codes,
        } };
        for value in [
            map! { &codes => run }.into(),
            map! { &codes => vec![&codes] }.into(),
            (&codes).into(),
            vec![&codes].into(),
            inner().into(),
            map! { "minions" => inner() }.into(),
        ] {
            for (name, _) in NAMES {
                let text = render(name, &value, Style::default());
                assert!(!text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{name}: {text:?}");
            }
        }
    }

    #[test]
    fn the_caller_sees_secrets() {
        for (name, _) in NAMES.into_iter().filter(|(_, format)| *format != Format::Quiet) {
            assert!(render(name, &map! { "a" => Value::secret("hush") }.into(), Style::default()).contains("hush"));
        }
    }
}
