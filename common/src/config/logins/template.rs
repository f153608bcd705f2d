//! A DN or a filter with places for a user's name.

use super::parse;
use crate::Value;

/// Salt renders these with Jinja. Here they are only cut where the name goes, so that it can be escaped for its place.
#[derive(Clone, Debug)]
pub struct NameTemplate {
    pieces: Vec<String>,
}

impl NameTemplate {
    /// The text around the places: one piece more than there are places.
    pub fn pieces(&self) -> &[String] {
        &self.pieces
    }

    pub(super) fn has_name(&self) -> bool {
        self.pieces.len() > 1
    }

    pub(super) fn read(value: &Value) -> Result<Self, String> {
        Self::cut(parse::text(value)?.trim())
    }

    /// OpenLDAP's library takes a filter without its outer brackets.
    pub(super) fn read_filter(value: &Value) -> Result<Self, String> {
        let text = parse::text(value)?;
        let text = text.trim();
        if text.matches('(').count() != text.matches(')').count() {
            return Err("its brackets do not pair up".into());
        }
        if text.starts_with('(') { Self::cut(text) } else { Self::cut(&format!("({text})")) }
    }

    fn cut(text: &str) -> Result<Self, String> {
        let mut parts = text.split("{{");
        let first = parts.next();
        let pieces: Option<Vec<_>> = first.map(Some).into_iter().chain(parts.map(after_name)).collect();
        match pieces.filter(|_| !text.contains("{%") && !text.contains("{#")) {
            Some(pieces) => Ok(Self { pieces: pieces.into_iter().map(str::to_owned).collect() }),
            None => Err("the only Jinja that it can hold is `{{ username }}`".into()),
        }
    }
}

/// Names are put in lower case anyway.
fn after_name(part: &str) -> Option<&str> {
    let (expression, rest) = part.split_once("}}")?;
    ["username", "username|lower", "username.lower()"].contains(&&*expression.replace(' ', "")).then_some(rest)
}
