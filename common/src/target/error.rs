//! Why a target cannot be used.

/// Names the offending word, shortened and without control characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad target at `{word}`: {why}")]
pub struct TargetError {
    word: String,
    why: String,
    unsupported: bool,
}

impl TargetError {
    pub(super) fn new(word: &str, why: impl AsRef<str>) -> Self {
        Self { word: printable(word, 60), why: printable(why.as_ref(), 400), unsupported: false }
    }

    pub(super) fn unsupported(word: &str, kind: &str) -> Self {
        Self { unsupported: true, ..Self::new(word, format!("{kind} matching is not supported")) }
    }

    /// Whether the target is one that Salt would take.
    pub fn is_unsupported(&self) -> bool {
        self.unsupported
    }
}

fn printable(text: &str, limit: usize) -> String {
    let shown = text.chars().take(limit).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    shown.chain(text.chars().nth(limit).map(|_| '…')).collect()
}
