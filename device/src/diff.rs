//! The difference between two configs.

use std::time::Duration;

/// Past this, the diff is still right but may be longer than it need be.
const EFFORT: Duration = Duration::from_secs(1);

/// Hunks with three lines of context; empty if the texts are the same.
pub fn unified_diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(EFFORT).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string().trim_end().to_owned()
}
