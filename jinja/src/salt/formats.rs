//! YAML, JSON and XML, written and read.

use sylvite_common::json::{Escape, Json};
use sylvite_common::yaml::{self, Dumper, Layout};
use sylvite_common::{Map, Value};

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::filters::pretty;
use crate::limits::spend;
use crate::object::{Entries, KeyOrder, Object, double_quoted};
use crate::syntax::Format;

const MAX_INDENT: usize = 32;

pub const FILTERS: &[Builtin] = &[
    Builtin("yaml", "flow_style", |it| markup(it, |value| to_yaml(value, &it.or("flow_style", true)))),
    Builtin("json", "sort_keys indent", |it| markup(it, |_| to_json(it, it.flag_or("sort_keys", true)?, false))),
    Builtin("tojson", "indent sort_keys ensure_ascii separators", html_safe_json),
    Builtin("python", "", |it| markup(it, pretty)),
    Builtin("xml", "", |it| markup(it, |value| to_xml(&value.to_value()?))),
    Builtin("dict_to_sls_yaml_params", "flow_style", |it| markup(it, |_| state_arguments(it))),
    Builtin("load_yaml", "", |it| load(it, Format::Yaml)),
    Builtin("load_json", "", |it| load(it, Format::Json)),
    Builtin("load_text", "", |it| load(it, Format::Text)),
    Builtin("yaml_dquote", "", |it| ok(double_quoted(&it.text()?, true))),
    Builtin("yaml_squote", "", |it| ok(single_quoted(&it.text()?))),
    Builtin("yaml_encode", "", yaml_scalar),
];

/// An error comes with its line in the text.
pub fn read(format: Format, text: &str) -> Result<Object, (usize, String)> {
    let value = match format {
        Format::Text => return Ok(text.into()),
        Format::Yaml => yaml::load(text).map_err(|it| (it.line, format!("this is not valid YAML: {}", it.message))),
        Format::Json => serde_json::from_str(text).map_err(|it| (it.line(), format!("this is not valid JSON: {it}"))),
    };
    Ok(Object::from_value(&value?, false))
}

/// An undefined value passes through, so that `default` can follow.
fn markup(it: &Input, write: impl FnOnce(&Object) -> Result<String>) -> Result<Object> {
    if it.this.is_undefined() { ok(&it.this) } else { Ok(Object::Markup(write(&it.this)?.as_str().into())) }
}

fn load(it: &Input, format: Format) -> Result<Object> {
    let text = match &it.this {
        Object::Undefined(_) => return ok(&it.this),
        Object::Thing(_) => it.text()?.into(),
        other => other.clone(),
    };
    let text = String::from_utf8_lossy(text.bytes()?);
    spend(text.len() / 4)?;
    read(format, &text).map_err(|(line, why)| format!("in line {line} of the loaded text, {why}").into())
}

fn to_yaml(value: &Object, flow_style: &Object) -> Result<String> {
    let layout = match flow_style {
        Object::None => Layout::Mixed { step: 2 },
        _ if flow_style.is_true()? => Layout::Flow,
        _ => Layout::Block { step: 2 },
    };
    Ok(Dumper { sort_keys: false, ..Dumper::new(layout) }.dump(&value.to_value_in(KeyOrder::Yaml)?).trim().to_owned())
}

fn state_arguments(it: &Input) -> Result<String> {
    let singles: Vec<_> = it.this.dict()?.snapshot()?.into_iter().map(|entry| Entries::from([entry])).collect();
    to_yaml(&singles.into(), &it.or("flow_style", false))
}

fn to_json(it: &Input, sort_keys: bool, ascii: bool) -> Result<String> {
    let indent = it.some("indent").map(|_| it.size_or("indent", 0)).transpose()?;
    let separators = it.some("separators").map(|it| it.unpack(2)).transpose()?;
    let separators =
        separators.as_ref().map(|both| both[0].str().and_then(|first| Ok([first, both[1].str()?]))).transpose()?;
    if indent.into_iter().chain(separators.into_iter().flatten().map(str::len)).any(|size| size > MAX_INDENT) {
        fail!("an indent or a separator has at most {MAX_INDENT} characters");
    }
    let escape = if ascii { Escape::NonAscii } else { Escape::Required };
    Ok(Json { indent, sort_keys, escape, separators }.dump(&it.this.to_value()?))
}

fn html_safe_json(it: &Input) -> Result<Object> {
    if it.this.is_undefined() {
        return ok(&it.this);
    }
    let text = to_json(it, it.flag("sort_keys")?, it.flag_or("ensure_ascii", true)?)?;
    ok(['<', '>', '&', '\''].into_iter().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))))
}

fn single_quoted(text: &str) -> String {
    let mut out = String::from('\'');
    for c in text.chars() {
        // One line break alone would read back as a space.
        let is_doubled = c == '\'' || (c == '\n' && !out.ends_with('\n'));
        out.extend(std::iter::repeat_n(c, 1 + usize::from(is_doubled)));
    }
    out + "'"
}

fn yaml_scalar(it: &Input) -> Result<Object> {
    match it.this.to_value()? {
        Value::Str(text) => ok(double_quoted(&text, true)),
        Value::List(_) | Value::Map(_) | Value::Bytes(_) => it.this.unfit("a string, a number, a boolean or None"),
        scalar => ok(yaml::dump(&scalar).trim_end()),
    }
}

/// The last key of a dict is the root. In a dict below it, scalars are attributes and the rest are elements.
fn to_xml(value: &Value) -> Result<String> {
    let Some((tag, content)) = value.as_map().and_then(Map::last) else { fail!("`xml` needs a dict with a key") };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    write_element(&tag.py_str(), content, 0, &mut out);
    Ok(out)
}

fn write_element(tag: &str, content: &Value, depth: usize, out: &mut String) {
    let escaped =
        |it: &Value| it.py_str().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    let margin = " ".repeat(depth);
    match content {
        Value::List(items) => items.iter().for_each(|item| write_element(tag, item, depth, out)),
        Value::Map(map) => {
            let (below, own): (Vec<_>, Vec<_>) =
                map.iter().partition(|(_, it)| matches!(it, Value::List(_) | Value::Map(_)));
            out.extend([&margin, "<", tag]);
            own.iter().for_each(|(name, value)| out.extend([" ", &name.py_str(), "=\"", &escaped(value), "\""]));
            out.push_str(if below.is_empty() { "/>\n" } else { ">\n" });
            below.iter().for_each(|(name, value)| write_element(&name.py_str(), value, depth + 1, out));
            out.extend((!below.is_empty()).then(|| format!("{margin}</{tag}>\n")));
        }
        _ => out.push_str(&format!("{margin}<{tag}>{}</{tag}>\n", escaped(content))),
    }
}
