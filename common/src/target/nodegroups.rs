//! Named targets from the master's config.

use std::collections::BTreeMap;

use super::compound::{self, SPACE};
use super::regex::Regexes;
use super::{MAX_NESTING, TargetError};
use crate::Value;
use crate::value::nearest;

/// Each group is held as a compound expression, which may name other groups.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nodegroups(BTreeMap<String, String>);

impl Nodegroups {
    /// Adds a group, given as an expression or as a list of words or ids.
    pub fn insert(&mut self, name: &str, definition: &Value) -> Result<(), TargetError> {
        let word = |item: &Value| match item {
            Value::Str(_) | Value::Int(_) | Value::Float(_) => Ok(item.py_str().trim().replace(' ', SPACE)),
            _ => Err(TargetError::new(&item.py_str(), "expected an expression, or a list of ids or of words")),
        };
        let expr = match definition {
            Value::Null => String::new(),
            Value::Str(expr) => expr.clone(),
            Value::List(items) => items.iter().map(word).collect::<Result<Vec<_>, _>>()?.join(" "),
            other => word(other)?,
        };
        self.0.insert(name.to_owned(), with_prefix(expr));
        Ok(())
    }

    /// Finds an unknown group, a cycle or a bad expression in one group.
    pub fn check(&self, name: &str) -> Result<(), TargetError> {
        compound::parse(&self.expand_group(name)?, &mut Regexes::syntax_only()).map(drop)
    }

    pub(super) fn expand_group(&self, name: &str) -> Result<String, TargetError> {
        let mut expansion = Expansion::new(self);
        expansion.group(name)?;
        Ok(expansion.text)
    }

    pub(super) fn expand_expr(&self, expr: &str) -> Result<String, TargetError> {
        let mut expansion = Expansion::new(self);
        expansion.expr(expr)?;
        Ok(expansion.text)
    }
}

/// Words with no operator, prefix or `*` among them are ids, or one regular expression if they look like one.
fn with_prefix(expr: String) -> String {
    let words: Vec<_> = expr.split_whitespace().collect();
    let is_syntax = |word: &&str| {
        compound::is_operator(word) || word.contains('*') || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
    };
    let looks_like_regex = expr.contains(['(', ')', '[', ']', '{', '}', '\\', '?']);
    match words[..] {
        _ if words.iter().any(is_syntax) => expr,
        [] => "L@,".into(),
        [only] if looks_like_regex => format!("E@{only}"),
        _ if looks_like_regex => expr,
        _ => format!("L@{}", words.join(",")),
    }
}

struct Expansion<'a> {
    groups: &'a Nodegroups,
    /// The groups that are being expanded, outermost first.
    open: Vec<&'a str>,
    text: String,
    words: usize,
}

impl<'a> Expansion<'a> {
    fn new(groups: &'a Nodegroups) -> Self {
        Self { groups, open: Vec::new(), text: String::new(), words: 0 }
    }

    fn expr(&mut self, expr: &str) -> Result<(), TargetError> {
        expr.split_whitespace().try_for_each(|word| match word.strip_prefix("N@") {
            Some(name) if !name.is_empty() => {
                self.push("(")?;
                self.group(&name.replace(SPACE, " "))?;
                self.push(")")
            }
            _ => self.push(word),
        })
    }

    fn group(&mut self, name: &str) -> Result<(), TargetError> {
        let Some((name, expr)) = self.groups.0.get_key_value(name) else {
            let known = nearest(name, self.groups.0.keys().map(String::as_str));
            let advice = known.map(|known| format!("; did you mean `{known}`?")).unwrap_or_default();
            return Err(TargetError::new(name, format!("the master's config has no such nodegroup{advice}")));
        };
        if self.open.contains(&name.as_str()) {
            let cycle = self.open.join(" -> ");
            return Err(TargetError::new(name, format!("the nodegroup contains itself: {cycle} -> {name}")));
        } else if self.open.len() >= MAX_NESTING {
            return Err(TargetError::new(name, format!("nodegroups nest more than {MAX_NESTING} deep")));
        }
        self.open.push(name);
        self.expr(expr)?;
        self.open.pop();
        Ok(())
    }

    fn push(&mut self, word: &str) -> Result<(), TargetError> {
        self.words += 1;
        compound::check_size(self.open.first().unwrap_or(&word), self.text.len() + word.len(), self.words)?;
        if !self.text.is_empty() {
            self.text.push(' ');
        }
        self.text.push_str(word);
        Ok(())
    }
}
