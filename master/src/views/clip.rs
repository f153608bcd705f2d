//! Cuts what minions and users have written down to what a page can show.

use sylvite_common::{Map, Value};

/// What an item costs besides its text, so that a budget also bounds their number.
const ITEM_BYTES: usize = 24;

/// JavaScript would round a number beyond this.
const MAX_EXACT: i128 = 1 << 53;

pub(super) struct Clip {
    bytes: usize,
    /// Of one list.
    items: usize,
    pub has_cut: bool,
}

impl Clip {
    pub fn to(bytes: usize) -> Self {
        Self { bytes, items: usize::MAX, has_cut: false }
    }

    /// For a line of a table, where a list's first items have to do.
    pub fn brief(value: Value) -> Value {
        Self { items: 20, ..Self::to(4 << 10) }.value(value)
    }

    pub fn is_spent(&self) -> bool {
        self.bytes == 0
    }

    /// Each cut leaves a note in its place. What JSON cannot carry becomes text.
    pub fn value(&mut self, value: Value) -> Value {
        self.bytes = self.bytes.saturating_sub(ITEM_BYTES);
        match value {
            Value::List(items) => self.list(items),
            Value::Map(map) => self.map(*map),
            Value::Str(text) => self.text(text),
            Value::Null | Value::Bool(_) => value,
            Value::Int(number) if number.abs() <= MAX_EXACT => value,
            Value::Float(number) if number.is_finite() => value,
            other => self.text(other.masked().py_str()),
        }
    }

    fn text(&mut self, mut text: String) -> Value {
        let most = self.bytes.max(256);
        self.bytes = self.bytes.saturating_sub(text.len());
        if text.len() > most {
            let end = (0..=most).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
            text = format!("{}{} bytes", &text[..end], self.note(text.len() - end));
        }
        text.into()
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        let (all, most) = (items.len(), self.items);
        let mut kept: Vec<_> =
            items.into_iter().take(most).map_while(|it| (!self.is_spent()).then(|| self.value(it))).collect();
        kept.extend((kept.len() < all).then(|| self.note(all - kept.len()).into()));
        kept.into()
    }

    fn map(&mut self, map: Map) -> Value {
        let (all, mut kept) = (map.len(), Map::new());
        for (done, (key, value)) in map.into_iter().enumerate() {
            if self.is_spent() {
                kept.insert("…".into(), self.note(all - done).into());
                break;
            }
            kept.insert(self.text(key.masked().py_str()), self.value(value));
        }
        kept.into()
    }

    fn note(&mut self, left_out: usize) -> String {
        self.has_cut = true;
        format!("… and {left_out} more")
    }
}
