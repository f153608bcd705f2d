//! `slsutil.serialize` and its reverse.

use sylvite_common::Value;
use sylvite_common::function::{Error, Result};
use sylvite_common::json::{Escape, Json};
use sylvite_common::yaml::{self, Dumper, Layout};
use sylvite_macros::function;

const MAX_INDENT: usize = 32;

/// Returns a value as YAML or JSON.
#[function("slsutil.serialize", example = "salt '*' slsutil.serialize json '{a: 1}' indent=2", read_only)]
pub fn serialize(
    serializer: String,
    obj: Value,
    #[named] indent: Option<usize>,
    /// By default YAML sorts and JSON does not.
    #[named]
    sort_keys: Option<bool>,
    /// YAML: True for brackets, False for none, and by default brackets for the innermost lists and maps.
    #[named]
    default_flow_style: Option<bool>,
    /// YAML: the column after which lines are folded.
    #[named]
    width: Option<usize>,
    /// YAML: leave other characters than ASCII as they are.
    #[named]
    #[default(false)]
    allow_unicode: bool,
    /// YAML: start with `---`.
    #[named]
    #[default(false)]
    explicit_start: bool,
    /// JSON: escape other characters than ASCII.
    #[named]
    #[default(false)]
    ensure_ascii: bool,
    /// JSON: what follows an item and what follows a key.
    #[named]
    separators: Option<Vec<String>>,
) -> Result<Value> {
    let (plain, step) = (obj.exposed(), indent.unwrap_or(2));
    let text = match serializer.as_str() {
        _ if step > MAX_INDENT => return Err(Error::Invocation(format!("The indent can be at most {MAX_INDENT}"))),
        "yaml" => {
            let fixed = default_flow_style.map(|flow| if flow { Layout::Flow } else { Layout::Block { step } });
            let usual = Dumper::new(fixed.unwrap_or(Layout::Mixed { step }));
            let dumper = Dumper { sort_keys: sort_keys != Some(false), ascii: !allow_unicode, ..usual };
            let text = Dumper { width: width.unwrap_or(usual.width), ..dumper }.dump(&plain);
            let is_block = (plain.as_map().is_some() || plain.as_list().is_some()) && !text.starts_with(['{', '[']);
            let start = if !explicit_start {
                ""
            } else if is_block {
                "---\n"
            } else {
                "--- "
            };
            [start, text.trim_end_matches('\n')].concat()
        }
        "json" => {
            let separators = separators.as_deref().map(<&[String; 2]>::try_from).transpose();
            let separators = separators.map_err(|_| "There must be two separators")?.map(|[a, b]| [a.as_str(), b]);
            let escape = if ensure_ascii { Escape::NonAscii } else { Escape::Required };
            Json { indent, sort_keys: sort_keys == Some(true), escape, separators }.dump(&plain)
        }
        other => return Err(unknown(other)),
    };
    Ok(if plain == obj { text.into() } else { Value::secret(text) })
}

/// Returns the value that a text in YAML or JSON stands for.
#[function("slsutil.deserialize", example = "salt '*' slsutil.deserialize yaml 'a: 1'", read_only)]
pub fn deserialize(serializer: String, stream_or_string: String) -> Result<Value> {
    let value = match serializer.as_str() {
        "yaml" => yaml::load(&stream_or_string).map_err(|why| why.to_string()),
        "json" => serde_json::from_str(&stream_or_string).map_err(|why| why.to_string()),
        other => return Err(unknown(other)),
    };
    Ok(value?)
}

fn unknown(serializer: &str) -> Error {
    format!("Serializer '{serializer}' not found. There are yaml and json.").into()
}
