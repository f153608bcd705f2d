//! JSON, YAML and forms. Anyone may send them, so reading one costs no more than its length.

use std::borrow::Cow;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use saphyr_parser::{Event, Parser};
use sylvite_common::function::parse_value;
use sylvite_common::json::{Escape, Json};
use sylvite_common::{Map, Value, yaml};

use crate::problem::{Problem, Result};

pub const JSON: &str = "application/json";
pub const YAML: &str = "application/x-yaml";
pub const FORM: &str = "application/x-www-form-urlencoded";

/// That of an answer.
#[derive(Clone, Copy, Default)]
pub enum Format {
    #[default]
    Json,
    Yaml,
}

impl Format {
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let accept = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).filter(|it| !it.is_empty());
        let offer = |range: &str| {
            let mut parts = range.split(';').map(str::trim);
            let (format, is_exact) = match parts.next()?.to_ascii_lowercase().as_str() {
                "*/*" | "application/*" => (Self::Json, false),
                JSON => (Self::Json, true),
                YAML | "application/yaml" | "text/yaml" => (Self::Yaml, true),
                _ => return None,
            };
            let quality = parts.find_map(|it| it.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0);
            (quality > 0.0).then_some((format, ((quality * 1000.0) as u32, is_exact)))
        };
        accept.unwrap_or(JSON).rsplit(',').filter_map(offer).max_by_key(|(_, rank)| *rank).map(|(format, _)| format)
    }

    pub fn respond(self, status: StatusCode, value: &Value) -> Response {
        let (kind, text) = match self {
            Self::Json => (JSON, to_json(value)),
            Self::Yaml => (YAML, yaml::dump(value)),
        };
        (status, [(header::CONTENT_TYPE, kind)], text).into_response()
    }
}

pub fn to_json(value: &Value) -> String {
    Json { escape: Escape::NonAscii, ..Json::default() }.dump(value)
}

/// `kind` is the `Content-Type`, in lower case and without parameters. An empty body is null.
pub fn read(kind: &str, text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    let json = || serde_json::from_str(&quote_wide_numbers(text));
    match kind {
        _ if text.is_empty() => Ok(Value::Null),
        FORM => Ok(read_form(text).into()),
        YAML | "application/yaml" | "text/yaml" => check_yaml(text)
            .and_then(|()| yaml::load(text).map_err(|why| why.to_string()))
            .map_err(|why| Problem::bad(format!("the body is not YAML: {why}"))),
        "text/plain" => Ok(json().unwrap_or_else(|_| text.into())),
        _ if kind == JSON || kind.ends_with("+json") => {
            json().map_err(|why| Problem::bad(format!("the body is not JSON: {why}")))
        }
        // Salt's status, where HTTP has 415.
        _ => Err(Problem::new(StatusCode::NOT_ACCEPTABLE, format!("`Content-Type` must be {JSON}, {YAML} or {FORM}"))),
    }
}

/// As on the command line: YAML if it can be, and otherwise text.
pub fn read_word(word: &str) -> Value {
    if check_yaml(word).is_ok() { parse_value(word) } else { word.into() }
}

/// The reader of files mends faults by reading again and copies what an anchor names. Either would let a few bytes
/// take seconds.
fn check_yaml(text: &str) -> Result<(), String> {
    let place = |at: &saphyr_parser::Marker| format!("line {}, column {}", at.line(), at.col() + 1);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|why| format!("{}: {}", place(why.marker()), why.info()))?;
        if matches!(event, Event::Scalar(_, _, 1.., _) | Event::SequenceStart(1.., _) | Event::MappingStart(1.., _)) {
            return Err(format!("{}: a request may not use anchors", place(&span.start)));
        }
    }
    Ok(())
}

/// As in Salt, a name that comes twice makes a list, an empty value is left out, and `arg` and `kwarg` are YAML.
fn read_form(text: &str) -> Map {
    let mut fields = indexmap::IndexMap::<_, Vec<Value>>::new();
    let text = text.trim_end_matches(['\r', '\n']);
    for (name, value) in form_urlencoded::parse(text.as_bytes()).filter(|(_, value)| !value.is_empty()) {
        let value = if matches!(&*name, "arg" | "kwarg") { read_word(&value) } else { Value::from(&*value) };
        fields.entry(name).or_default().push(value);
    }
    let joined = |(name, mut values): (Cow<str>, Vec<Value>)| {
        (Value::from(&*name), if values.len() == 1 && name != "arg" { values.remove(0) } else { values.into() })
    };
    fields.into_iter().map(joined).collect()
}

/// A jid that is sent as a number, as pepper does, is too wide for 64 bits and would be rounded. Such numbers travel
/// as their digits on Salt's wire too.
fn quote_wide_numbers(json: &str) -> Cow<'_, str> {
    let (mut quoted, mut copied, mut at, mut in_string) = (String::new(), 0, 0, false);
    while let Some(byte) = json.as_bytes().get(at) {
        let mut length = 1;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => length = 2,
            b'-' | b'0'..=b'9' if !in_string => {
                length = json.as_bytes()[at..].iter().take_while(|it| b"0123456789+-.eE".contains(it)).count();
                let number = &json[at..at + length];
                if number.bytes().all(|it| it.is_ascii_digit()) && number.parse::<u64>().is_err() {
                    quoted.extend([&json[copied..at], "\"", number, "\""]);
                    copied = at + length;
                }
            }
            _ => {}
        }
        at += length;
    }
    if copied == 0 { json.into() } else { (quoted + &json[copied..]).into() }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn bodies_of_requests() {
        let seeds = [
            r#"[{"client": "local", "arg": ["a=\"\\", -1.5e3, 20260102030405060708123], "kwarg": {"é": null}}]"#,
            "client=local&arg=a%3D%5B1%5D&arg=%c3%a9+b&kwarg={a: 1}\n",
            "- client: runner\n  arg: [1]\n",
        ];
        Fuzz::new(seeds).words("&a *a").cases(600).text(|text| {
            // Quoting a number neither mends nor breaks a document.
            assert!(read(JSON, text).is_ok() || serde_json::from_str::<Value>(text).is_err());
            let values = [JSON, YAML].map(|kind| read(kind, text).map(|value| to_json(&value)).is_ok());
            _ = read(FORM, text);
            values.contains(&true)
        });
    }
}
