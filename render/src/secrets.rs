//! Finds secrets again after a template has made them part of other text.

use std::collections::BTreeSet;

use sylvite_common::capability::Pillar;
use sylvite_common::json::{Escape, Json};
use sylvite_common::value::MASK;
use sylvite_common::{Map, Value};

use crate::Place;

/// A shorter text would be found all over, and mask what is no secret.
const MIN_LEN: usize = 4;

/// A secret of up to so many small letters, such as `admin`, is found in the names of options too.
const MAX_WORD: usize = 12;

/// The texts of secrets. One of several lines is known by each line too, since a diff or an indent parts them.
#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn of_pillar(place: &Place) -> Self {
        let mut secrets = Self::default();
        secrets.add_pillar(place);
        secrets
    }

    pub fn add_pillar(&mut self, place: &Place) {
        self.add_marked(&place.get::<dyn Pillar>().map(Pillar::current).unwrap_or_default());
    }

    pub fn add_marked(&mut self, data: &Map) {
        data.keys().chain(data.values()).for_each(|value| self.add_within(value, false));
    }

    pub fn add<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) {
        for line in texts.into_iter().flat_map(|text| text.lines()).map(str::trim) {
            if line.len() >= MIN_LEN && !self.0.contains(line) {
                self.0.extend(spellings(line));
            }
        }
    }

    /// Adds the secrets in a value, or all of it if it `is_secret`.
    pub fn add_within(&mut self, value: &Value, is_secret: bool) {
        each_secret(value, is_secret, &mut |text| self.add([&text]));
    }

    /// With a mask in the place of each secret. Keys that become equal are told apart by their place in the map.
    pub fn mask(&self, value: Value) -> Value {
        match value {
            Value::Secret(_) => MASK.into(),
            Value::List(items) => items.into_iter().map(|item| self.mask(item)).collect(),
            Value::Map(map) => {
                let mut masked = Map::with_capacity(map.len());
                for (key, item) in *map {
                    let mut key = self.mask(key);
                    while masked.contains_key(&key) {
                        key = format!("{} ({})", key.py_str(), masked.len() + 1).into();
                    }
                    masked.insert(key, self.mask(item));
                }
                masked.into()
            }
            plain if self.is_in(&plain) => self.mask_text(&plain.py_str()).into(),
            plain => plain,
        }
    }

    /// For a map whose keys are fixed words, which must stay as they are even if a secret is part of one.
    pub fn mask_fields(&self, mut fields: Map) -> Value {
        fields.values_mut().for_each(|field| *field = self.mask(std::mem::take(field)));
        fields.into()
    }

    /// With each text that holds a secret marked as one, so that its caller sees it and no job cache does.
    pub fn mark(&self, value: Value) -> Value {
        match value {
            _ if self.0.is_empty() => value,
            Value::List(items) => items.into_iter().map(|item| self.mark(item)).collect(),
            Value::Map(map) => {
                map.into_iter().map(|(key, item)| (self.mark_key(key), self.mark(item))).collect::<Map>().into()
            }
            plain if self.is_in(&plain) => Value::secret(plain.py_str()),
            plain => plain,
        }
    }

    fn mark_key(&self, key: Value) -> Value {
        let is_word = |it: &str| it.len() <= MAX_WORD && it.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
        match key.as_str() {
            Some(name) if self.0.iter().filter(|it| name.contains(*it)).all(|it| is_word(it)) => key,
            _ => self.mark(key),
        }
    }

    fn is_in(&self, plain: &Value) -> bool {
        match plain {
            Value::Str(text) => self.0.iter().any(|secret| text.contains(secret)),
            Value::Int(_) => self.0.contains(&plain.py_str()),
            _ => false,
        }
    }

    /// What a diff takes away beside a secret is most likely that secret's last value, which nobody knows any more.
    fn mask_text(&self, text: &str) -> String {
        let mut longest_first: Vec<&String> = self.0.iter().filter(|secret| text.contains(*secret)).collect();
        longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = longest_first.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        if !text.starts_with("---") || !text.contains("\n@@ ") {
            return text;
        }
        let line = |(at, line): (usize, &str)| {
            if at > 0 && line.starts_with('-') { format!("-{MASK}\n") } else { line.to_owned() }
        };
        text.split_inclusive('\n').enumerate().map(line).collect()
    }
}

/// The text of each secret in a value, which may be one as a whole.
pub(crate) fn each_secret(value: &Value, is_secret: bool, take: &mut dyn FnMut(String)) {
    match value {
        Value::Secret(secret) => each_secret(secret.expose(), true, take),
        Value::List(items) => items.iter().for_each(|item| each_secret(item, is_secret, take)),
        Value::Map(map) => {
            map.keys().for_each(|key| each_secret(key, false, take));
            map.values().for_each(|item| each_secret(item, is_secret, take));
        }
        Value::Str(_) | Value::Int(_) | Value::Float(_) if is_secret => take(value.py_str()),
        _ => {}
    }
}

/// As it is, and as JSON, YAML and Python write it between quotes.
fn spellings(text: &str) -> [String; 5] {
    let inner = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = |escape| inner(Json { indent: None, sort_keys: false, escape, separators: None }.dump(&text.into()));
    [
        text.to_owned(),
        json(Escape::Required),
        json(Escape::NonAscii),
        text.replace('\'', "''"),
        inner(Value::from(text).py_repr()),
    ]
}

#[cfg(test)]
mod tests {
    use sylvite_common::map;

    use super::*;

    #[test]
    fn a_secret_is_found_in_any_text_and_its_old_value_leaves_the_diff() {
        let mut secrets = Secrets::default();
        secrets.add(&["hunter2".to_owned(), "KEY-ONE\nKEY-TWO\n".into(), "on".into()]);
        let diff = "--- \n+++ \n@@ -1,2 +1,2 @@\n user: on\n-pw: old\n+pw: hunter2\n+  KEY-TWO\n";
        let masked = secrets.mask(map! { "diff" => diff, "marked" => Value::secret(1), "other" => "-on" }.into());
        let expected = "--- \n+++ \n@@ -1,2 +1,2 @@\n user: on\n-**********\n+pw: **********\n+  **********\n";
        assert_eq!(masked, map! { "diff" => expected, "marked" => MASK, "other" => "-on" }.into());
        secrets.add(&[r#"pa"s'é\w"#.to_owned()]);
        for spelt in [r#"pa\"s'é\\w"#, r#"pa\"s'\u00e9\\w"#, r#"pa"s''é\w"#, r#"pa"s\'é\\w"#] {
            assert_eq!(secrets.mask(spelt.into()), MASK.into(), "{spelt}");
        }
        assert_eq!(secrets.mark(vec!["a hunter2", "b"].into()), vec![Value::secret("a hunter2"), "b".into()].into());
    }

    #[test]
    fn a_secret_in_a_key_is_not_stored_and_is_still_looked_up() {
        let mut secrets = Secrets::default();
        secrets.add(&["hunter2".to_owned(), "admin".into()]);
        let plain = Value::from(map! { "admin_tokens" => map! { "a-hunter2" => "ann" } });
        let mut marked = secrets.mark(plain.clone());
        let stored = sylvite_common::Packed::new(&marked).masked().unpack();
        assert_eq!(stored, map! { "admin_tokens" => map! { MASK => "ann" } }.into());
        assert_eq!(marked.get("admin_tokens").and_then(|it| it.get("a-hunter2")), Some(&"ann".into()));

        let mut learnt = Secrets::default();
        learnt.add_within(&marked, false);
        assert_eq!(learnt.mask("is a-hunter2".into()), "is **********".into());
        marked.expose_keys();
        assert_eq!(marked, plain);
    }

    #[test]
    fn keys_are_masked_and_none_is_lost() {
        let mut secrets = Secrets::default();
        secrets.add(&["hunter2".to_owned(), "change".into()]);
        let changes = map! { "hunter2" => 1, "/a/hunter2" => 2, Value::secret("x") => 3 };
        let masked = map! { MASK => 1, "/a/**********" => 2, "********** (3)" => 3 };
        assert_eq!(secrets.mask_fields(map! { "changes" => changes }), map! { "changes" => masked }.into());
    }
}
