//! Jinja2's filters and tests. Salt's are added to them, and some take their place.

mod checks;
mod html;
mod numbers;
mod pretty;
mod sequences;
mod text;

pub use numbers::{parse_float, parse_int};
pub use pretty::pretty;
pub use text::wrap;

use crate::builtin::{Builtin, Table};
use crate::object::did_you_mean;
use crate::salt;

static FILTERS: Table = Table::new(&[
    text::FILTERS,
    html::FILTERS,
    numbers::FILTERS,
    sequences::FILTERS,
    salt::collections::FILTERS,
    salt::digests::FILTERS,
    salt::formats::FILTERS,
    salt::network::FILTERS,
    salt::patterns::FILTERS,
    salt::system::FILTERS,
    salt::text::FILTERS,
]);

static TESTS: Table = Table::new(&[checks::TESTS, salt::patterns::TESTS]);

pub fn filter(name: &str) -> Result<&'static Builtin, String> {
    find(&FILTERS, "filter", name)
}

pub fn test(name: &str) -> Result<&'static Builtin, String> {
    find(&TESTS, "test", name)
}

fn find(table: &Table, kind: &str, name: &str) -> Result<&'static Builtin, String> {
    let advice = || did_you_mean(name, table.all().map(|(name, _)| name));
    table.get(name).ok_or_else(|| format!("there is no {kind} `{name}`{}", advice()))
}

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    FILTERS.all().map(|(name, _)| name)
}
