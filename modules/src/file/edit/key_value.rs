//! Sets the values in lines such as `key=value`.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;

use crate::file::text::{lines, terminated};

#[derive(FromArgs)]
pub struct KeyValue {
    key: Option<String>,
    value: Option<Value>,
    key_values: Option<Map>,
    #[default("=")]
    separator: String,
    #[default(false)]
    append_if_not_found: bool,
    #[default(false)]
    prepend_if_not_found: bool,
    /// How many lines each key is to have; further ones are deleted. -1 keeps them all.
    #[default(1)]
    count: i64,
    /// The characters that may stand before a key, and are then taken away.
    uncomment: Option<String>,
    #[default(false)]
    key_ignore_case: bool,
    #[default(false)]
    value_ignore_case: bool,
}

#[derive(Default)]
pub struct Edited {
    pub text: String,
    /// In the form that this edit has in Salt.
    pub diff: Vec<String>,
    pub changed: usize,
}

struct Setting {
    key: String,
    value: Value,
    seen: i64,
}

impl KeyValue {
    pub fn edit(&self, text: &str) -> Result<Edited> {
        let (mut settings, mut edited) = (self.settings()?, Edited::default());
        for line in lines(text) {
            let bare = match &self.uncomment {
                Some(marks) => line.trim_start_matches(|it| marks.contains(it)),
                None => line.trim_start(),
            };
            let (key, value) = bare.split_once(&self.separator).unwrap_or_default();
            match settings.iter_mut().find(|it| !key.is_empty() && is_same(&it.key, key, self.key_ignore_case)) {
                Some(setting) => self.set(setting, line, (key, value), bare.len() < line.len(), &mut edited),
                None => edited.text += line,
            }
        }
        let missing = settings.iter().filter(|it| it.seen < if self.count < 0 { 1 } else { self.count });
        self.add(missing.map(|it| self.line(&it.key, &it.value)).collect(), &mut edited);
        Ok(edited)
    }

    fn settings(&self) -> Result<Vec<Setting>> {
        let setting = |key, value: &Value| Setting { key, value: value.exposed(), seen: 0 };
        match (self.key.clone().zip(self.value.as_ref()), &self.key_values) {
            _ if self.separator.is_empty() => Err("The separator is empty".into()),
            (Some(_), Some(_)) => Err("file.keyvalue can not combine key_values with key and value".into()),
            (Some((key, value)), None) => Ok(vec![setting(key, value)]),
            (None, Some(all)) if !all.is_empty() => Ok(all.iter().map(|(key, it)| setting(key.py_str(), it)).collect()),
            _ => Err("file.keyvalue key and value not supplied and key_values is empty".into()),
        }
    }

    fn set(&self, setting: &mut Setting, line: &str, (key, value): (&str, &str), is_marked: bool, edited: &mut Edited) {
        let (is_needed, is_spare) = (setting.seen < self.count, self.count >= 0 && setting.seen >= self.count);
        let is_right = is_same(value.trim(), setting.value.py_str().trim(), self.value_ignore_case);
        setting.seen += i64::from(is_needed || !is_marked);
        if if is_marked { !is_needed } else { is_right && !is_spare } {
            edited.text += line;
            return;
        }
        edited.changed += 1;
        edited.diff.push(format!("- {line}"));
        if !is_spare {
            let new = self.line(key, &setting.value);
            edited.diff.push(match type_of(&setting.value) {
                Some(kind) => format!("+ {} (from {kind} type)\n", new.trim_end()),
                None => format!("+ {new}"),
            });
            edited.text += &new;
        }
    }

    fn add(&self, mut missing: Vec<String>, edited: &mut Edited) {
        let shown = |lines: &[String]| lines.iter().map(|line| format!("+ {line}")).collect::<Vec<_>>();
        if missing.is_empty() || !(self.append_if_not_found || self.prepend_if_not_found) {
            return;
        } else if self.append_if_not_found {
            edited.text = terminated(&edited.text, "\n") + &missing.concat();
            edited.diff.extend([vec!["- <EOF>\n".into()], shown(&missing), vec!["+ <EOF>\n".into()]].concat());
        } else {
            missing.reverse();
            edited.text.insert_str(0, &missing.concat());
            edited.diff = [vec!["  <SOF>\n".into()], shown(&missing), std::mem::take(&mut edited.diff)].concat();
        }
        edited.changed += missing.len();
    }

    fn line(&self, key: &str, value: &Value) -> String {
        format!("{key}{}{}\n", self.separator, value.py_str())
    }
}

fn is_same(a: &str, b: &str, ignores_case: bool) -> bool {
    a == b || (ignores_case && a.to_lowercase() == b.to_lowercase())
}

/// Python's name for it, unless it is text. It warns that YAML may have read `yes` as True.
fn type_of(value: &Value) -> Option<&'static str> {
    match value {
        Value::Null => Some("NoneType"),
        Value::Bool(_) => Some("bool"),
        Value::Int(_) => Some("int"),
        Value::Float(_) => Some("float"),
        Value::List(_) => Some("list"),
        Value::Map(_) => Some("dict"),
        _ => None,
    }
}
