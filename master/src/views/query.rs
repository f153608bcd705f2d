//! The arguments of a view, which are all text.

use std::fmt::Display;
use std::str::FromStr;

use super::{Result, refused};

pub(super) struct Query(Vec<(String, String)>);

impl Query {
    /// An empty value counts as none.
    pub fn new(mut pairs: Vec<(String, String)>) -> Self {
        pairs.retain(|(_, value)| !value.is_empty());
        Self(pairs)
    }

    pub fn only(&self, known: &[&str]) -> Result<()> {
        let unknown = self.0.iter().find(|(name, _)| !known.contains(&name.as_str()));
        unknown.map_or(Ok(()), |(name, _)| Err(refused(format!("the view takes no `{name:.100}`"))))
    }

    /// Of several, the last.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.0 == name).map(|it| it.1.as_str())
    }

    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(str::parse).transpose().map_err(|why| refused(format!("`{name}`: {why}")))
    }

    pub fn need<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| refused(format!("there is no `{name}`")))
    }

    pub fn one_of(&self, name: &str, choices: &[&str]) -> Result<Option<&str>> {
        match self.text(name) {
            Some(text) if !choices.contains(&text) => {
                Err(refused(format!("`{name}` must be one of {}", choices.join(", "))))
            }
            text => Ok(text),
        }
    }

    /// `size` of the items, from `offset` on.
    pub fn page<I: IntoIterator>(&self, all: I, size: usize) -> Result<impl Iterator<Item = I::Item> + use<I>> {
        Ok(all.into_iter().skip(self.get("offset")?.unwrap_or(0)).take(size))
    }
}
