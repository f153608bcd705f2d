//! Objects as text.

use sylvite_common::Value;
use sylvite_common::yaml::{Dumper, Layout};

use super::{Object, Seq, Text};
use crate::error::Result;
use crate::eval::Thing;
use crate::limits::{deeper, fits, spend};

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Python,
    /// Salt prints a dict so that YAML reads the line breaks in its values.
    Salt,
}

impl Object {
    /// Python's `str()`.
    pub fn text(&self) -> Result<Text> {
        self.text_in(Manner::Python)
    }

    /// What `{{ }}` prints.
    pub fn printed(&self) -> Result<Text> {
        self.text_in(Manner::Salt)
    }

    pub fn repr(&self) -> Result<String> {
        let mut out = String::new();
        self.write(Manner::Python, 0, &mut out).map(|()| out)
    }

    /// Its text, escaped for HTML unless it is marked as safe.
    pub fn escaped(&self) -> Result<Text> {
        if let Self::Markup(text) = self { Ok(text.clone()) } else { Ok(escape_html(&self.text()?)?.as_str().into()) }
    }

    fn text_in(&self, manner: Manner) -> Result<Text> {
        let mut out = String::new();
        match self.usable()? {
            Self::Str(text) | Self::Markup(text) => return Ok(text.clone()),
            Self::Undefined(_) => {}
            Self::Thing(thing) => match &**thing {
                Thing::Module(module) => out.push_str(&module.output.text),
                _ => self.write(manner, 0, &mut out)?,
            },
            _ => self.write(manner, 0, &mut out)?,
        }
        Ok(out.as_str().into())
    }

    fn write(&self, manner: Manner, depth: usize, out: &mut String) -> Result<()> {
        fits(out.len()).and_then(|()| spend(self.cost()))?;
        match self {
            Self::Undefined(_) => out.push_str("Undefined"),
            Self::None => out.push_str("None"),
            Self::Bool(flag) => out.push_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => out.push_str(&number.to_string()),
            Self::Float(_) | Self::Str(_) | Self::Bytes(_) => out.push_str(&self.to_value()?.py_repr()),
            Self::Markup(_) => out.extend(["Markup(", &self.to_value()?.py_repr(), ")"]),
            Self::Seq(kind, list) => write_items(*kind, &list.items(), manner, depth, out)?,
            Self::Dict(dict) => {
                out.push('{');
                for (index, (key, item)) in dict.entries().iter().enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    key.write(manner, deeper(depth)?, out)?;
                    out.push_str(": ");
                    item.write_in_dict(manner, deeper(depth)?, out)?;
                }
                out.push('}');
            }
            Self::Namespace(dict) => {
                out.push_str("<Namespace ");
                Self::Dict(dict.clone()).write(Manner::Python, deeper(depth)?, out)?;
                out.push('>');
            }
            Self::Thing(thing) => out.extend(["<", thing.kind(), ">"]),
        }
        Ok(())
    }

    fn write_in_dict(&self, manner: Manner, depth: usize, out: &mut String) -> Result<()> {
        match self {
            _ if manner == Manner::Python => self.write(manner, depth, out),
            Self::Str(text) if text.contains(['\n', '\r', '\t']) => {
                out.push_str(&double_quoted(text, false));
                fits(out.len())
            }
            _ => self.usable()?.write(manner, depth, out),
        }
    }
}

fn write_items(kind: Seq, items: &[Object], manner: Manner, depth: usize, out: &mut String) -> Result<()> {
    let (open, close) = match (kind, items) {
        (Seq::Range, [first, .., last] | [first @ last]) => {
            let step = items.get(1).map_or(Ok(1), |second| second.int().and_then(|it| Ok(it - first.int()?)))?;
            let stride = if step == 1 { String::new() } else { format!(", {step}") };
            out.push_str(&format!("range({}, {}{stride})", first.int()?, last.int()? + step));
            return Ok(());
        }
        (Seq::Range, []) => ("range(0, 0", ")"),
        (Seq::List | Seq::Generator, _) => ("[", "]"),
        (Seq::Tuple, [_]) => ("(", ",)"),
        (Seq::Tuple, _) => ("(", ")"),
        (Seq::Set, []) => ("set(", ")"),
        (Seq::Set, _) => ("{", "}"),
        (Seq::Keys, _) => ("dict_keys([", "])"),
        (Seq::Values, _) => ("dict_values([", "])"),
        (Seq::Items, _) => ("dict_items([", "])"),
    };
    out.push_str(open);
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        item.write(manner, deeper(depth)?, out)?;
    }
    out.push_str(close);
    Ok(())
}

/// A YAML string in double quotes, on one line.
pub fn double_quoted(text: &str, ascii: bool) -> String {
    // A tab makes the dumper choose that style.
    let dumped =
        Dumper { ascii, width: usize::MAX, ..Dumper::new(Layout::Flow) }.dump(&Value::from(format!("\t{text}")));
    dumped.trim_end().replacen("\\t", "", 1)
}

pub fn escape_html(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&#34;"),
            '\'' => out.push_str("&#39;"),
            _ => out.push(c),
        }
    }
    fits(out.len()).map(|()| out)
}
