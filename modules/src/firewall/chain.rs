//! What iptables and nftables have in common: chains of rules.

use std::path::Path;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use crate::file::perms::{Perms, umask};
use crate::file::text;
use crate::file::tree::make_folders;

/// A chain that need not exist. With no name it stands for its whole table.
pub struct Chain {
    pub place: Place,
    pub family: String,
    pub table: String,
    pub name: String,
}

/// The arguments with which a function names a chain.
#[derive(FromArgs)]
pub struct Address {
    #[default("filter")]
    pub table: String,
    pub chain: Option<String>,
    #[default("ipv4")]
    pub family: String,
}

/// The same, with a rule of that chain.
#[derive(FromArgs)]
pub struct RuleAt {
    #[default("filter")]
    pub table: String,
    pub chain: Option<String>,
    /// In the tool's own language. No shell expands it.
    pub rule: Option<String>,
    #[default("ipv4")]
    pub family: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Append,
    Insert,
    Delete,
}

/// A rule is text in the tool's own language.
pub trait Filter: 'static {
    const TOOL: &str;
    /// Those of `append`, `insert`, `delete`, `set_policy`, `flush` and `chain_absent`.
    const STATES: [&str; 6];

    /// From a state's arguments.
    fn rule(chain: &Chain, fields: Map) -> Result<String>;
    /// How a comment names an edit.
    fn shown(chain: &Chain, edit: Edit, position: &str, rule: &str) -> String;
    fn holds(chain: &Chain, rule: &str) -> Result<bool>;
    fn append(chain: &Chain, rule: &str) -> Result<()>;
    fn insert(chain: &Chain, position: Option<i64>, rule: &str) -> Result<()>;
    /// Each time that the chain has it.
    fn delete(chain: &Chain, rule: &str) -> Result<()>;
    fn delete_at(chain: &Chain, position: i64) -> Result<()>;
    fn exists(chain: &Chain) -> Result<bool>;
    fn remove(chain: &Chain) -> Result<()>;
    fn flush(chain: &Chain) -> Result<()>;
    fn policy(chain: &Chain) -> Result<Option<String>>;
    fn set_policy(chain: &Chain, policy: &str) -> Result<()>;
    /// The file that is loaded at boot, unless another is named, and what it should hold.
    fn dump(chain: &Chain, file: Option<&str>) -> Result<(String, String)>;
}

impl Chain {
    pub fn new(place: &Place, family: &str, table: &str, name: &str) -> Self {
        Self { place: place.clone(), family: family.into(), table: table.into(), name: name.into() }
    }

    /// For a function whose chain has a default of None, as Salt's have.
    pub fn named(place: &Place, family: &str, table: &str, name: Option<String>) -> Result<Self> {
        Ok(Self::new(place, family, table, &needed("Chain", name)?))
    }
}

impl Address {
    pub fn chain(self, place: &Place) -> Result<Chain> {
        Chain::named(place, &self.family, &self.table, self.chain)
    }

    pub fn chain_or_table(self, place: &Place) -> Chain {
        Chain::new(place, &self.family, &self.table, &self.chain.unwrap_or_default())
    }
}

impl RuleAt {
    pub fn parts(self, place: &Place) -> Result<(Chain, String)> {
        Ok((Chain::named(place, &self.family, &self.table, self.chain)?, needed("Rule", self.rule)?))
    }
}

pub fn needed(title: &str, value: Option<String>) -> Result<String> {
    value.filter(|it| !it.is_empty()).ok_or_else(|| format!("{title} needs to be specified").into())
}

/// A field of a rule as text. A list has commas between.
pub fn text_of(value: &Value) -> String {
    match value.exposed() {
        Value::Null => String::new(),
        Value::List(items) => items.iter().map(Value::py_str).collect::<Vec<_>>().join(","),
        value => value.py_str(),
    }
}

pub fn write(file: &str, rules: &str) -> Result<()> {
    let path = Path::new(file);
    make_folders(path.parent().unwrap_or(path), Perms::default(), umask())?;
    text::put(path, rules)
}

/// Remarks and a chain's counters do not count.
pub fn is_written(file: &str, rules: &str) -> bool {
    fn essence(text: &str) -> impl Iterator<Item = &str> {
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'));
        lines.map(|line| line.rsplit_once(" [").filter(|_| line.starts_with(':')).map_or(line, |it| it.0))
    }
    text::Text::read(file.as_ref()).is_ok_and(|old| old.is_some_and(|old| essence(&old.content).eq(essence(rules))))
}
