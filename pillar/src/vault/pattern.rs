//! Paths and policies with `{minion}`, `{pillar[a][b]}` and `{grains[a]}` in them.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Grains, Pillar};
use sylvite_common::{Map, Value};

const MAX_RESULTS: usize = 256;

pub(crate) struct Pattern {
    minion: Value,
    pillar: Arc<Map>,
    grains: Arc<Map>,
}

impl Pattern {
    pub fn of(place: &dyn Capabilities) -> Self {
        Self {
            minion: place.grains().map(|it| it.id().as_str()).into(),
            pillar: place.pillar().map(Pillar::current).unwrap_or_default(),
            grains: place.grains().map(Grains::current).unwrap_or_default(),
        }
    }

    /// One text for each item of a list, and none if a key is missing.
    pub fn expand(&self, mut pattern: &str) -> Result<Vec<String>, String> {
        let mut texts = vec![String::new()];
        while let Some((before, rest)) = pattern.split_once('{') {
            let field;
            (field, pattern) = rest.split_once('}').ok_or("a `{` is not closed")?;
            let values = self.values(field)?;
            if texts.len() * values.len() > MAX_RESULTS {
                return Err(format!("`{{{field}}}` makes more than {MAX_RESULTS} paths or policies"));
            }
            texts = texts.iter().flat_map(|text| values.iter().map(move |it| format!("{text}{before}{it}"))).collect();
        }
        Ok(texts.into_iter().map(|text| text + pattern).collect())
    }

    fn values(&self, field: &str) -> Result<Vec<String>, String> {
        let mut keys = field.split('[').map(|key| key.trim_end_matches(']'));
        let first = match (keys.next(), keys.next()) {
            (Some("minion"), None) => Some(&self.minion),
            (Some("pillar"), Some(key)) => self.pillar.get(key),
            (Some("grains"), Some(key)) => self.grains.get(key),
            _ => return Err(format!("`{{{field}}}` is not {{minion}}, {{pillar[KEY]}} or {{grains[KEY]}}")),
        };
        Ok(match keys.fold(first, |value, key| value?.get(key)).map(Value::exposed) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::List(items)) => items.iter().map(Value::py_str).collect(),
            Some(Value::Map(map)) => map.keys().map(Value::py_str).collect(),
            Some(value) => vec![value.py_str()],
        })
    }
}
