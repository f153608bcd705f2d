//! The packages that a call names, and the versions that will do.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use sylvite_common::Value;
use sylvite_common::function::{Error, FromArg, Result};
use sylvite_common::glob::Glob;

use super::version::{Scheme, without_epoch};

/// Each comes before those that it starts with.
const OPERATORS: [(&str, &[Ordering]); 10] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("<>", &[Less, Greater]),
    (">>", &[Greater]),
    ("<<", &[Less]),
    ("==", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    /// Conditions between commas, as in `>=1.2, <2` or `1.2*`. In a list of sources it is the file's URL.
    pub version: Option<String>,
}

/// How a version is held against conditions.
#[derive(Clone, Copy)]
pub struct Judge {
    pub scheme: Scheme,
    /// By default an epoch counts only if the condition has one, or asks for an order.
    pub ignore_epoch: Option<bool>,
    pub allow_updates: bool,
}

impl Wanted {
    pub fn new(name: &str, version: Option<&str>) -> Self {
        let (name, version) = match name.split_once('=') {
            Some((name, version)) if !name.ends_with(['<', '>', ' ']) => (name, Some(version)),
            _ => (name, version),
        };
        Self { name: name.to_owned(), version: version.map(str::trim).filter(|it| !it.is_empty()).map(String::from) }
    }

    /// Those of the list, or else those that `name` has between commas.
    pub fn all(name: Option<&str>, version: Option<&str>, pkgs: Option<Vec<Self>>) -> Result<Vec<Self>> {
        let named = || name.into_iter().flat_map(|it| it.split(',')).map(|it| Self::new(it, version)).collect();
        let all: Vec<Self> = pkgs.filter(|it| !it.is_empty()).unwrap_or_else(named);
        let mut unique = Vec::<Self>::new();
        for wanted in all {
            match unique.iter().find(|it| it.name == wanted.name) {
                None => unique.push(wanted),
                Some(first) if first.version == wanted.version => {}
                Some(_) => return Err(Error::Invocation(format!("Package {} is named twice", wanted.name))),
            }
        }
        Ok(unique)
    }

    pub fn is_latest(&self) -> bool {
        self.version.as_deref() == Some("latest")
    }

    /// As results name it.
    pub fn shown(&self) -> String {
        match &self.version {
            Some(version) if version.starts_with(['<', '>', '=']) => format!("{}{version}", self.name),
            Some(version) => format!("{}={version}", self.name),
            None => self.name.clone(),
        }
    }
}

impl FromArg for Wanted {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.as_map().map(|it| (it.len(), it.first())) {
            None => Ok(Self::new(&String::from_arg(value)?, None)),
            Some((1, Some((name, version)))) => {
                let version = Option::<String>::from_arg(version.clone())?;
                Ok(Self::new(&String::from_arg(name.clone())?, version.as_deref()))
            }
            Some(_) => Err("must be a list of names, or of maps with one name each".into()),
        }
    }
}

impl Judge {
    pub fn accepts(self, wanted: &Wanted, version: &str) -> bool {
        let Some(conditions) = &wanted.version else { return true };
        let judge = Self { allow_updates: self.allow_updates && !conditions.contains(','), ..self };
        conditions.split(',').all(|it| judge.meets(it.trim(), version))
    }

    fn meets(self, condition: &str, version: &str) -> bool {
        let split = OPERATORS.iter().find_map(|(sign, orders)| Some((condition.strip_prefix(sign)?.trim(), *orders)));
        let (bound, orders) = split.unwrap_or((condition, &[Equal]));
        let is_plain = orders == [Equal] && !self.allow_updates || condition.starts_with('!');
        let [version, bound] = match self.ignore_epoch.unwrap_or(is_plain && !bound.contains(':')) {
            true => [version, bound].map(without_epoch),
            false => [version, bound],
        };
        let order = if Glob::new(bound).matches(version) { Equal } else { self.scheme.compare(version, bound) };
        orders.contains(&order) || (self.allow_updates && orders == [Equal] && order == Greater)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_met() {
        let plain = Judge { scheme: Scheme::Dpkg, ignore_epoch: None, allow_updates: false };
        let (open, blind) = (Judge { allow_updates: true, ..plain }, Judge { ignore_epoch: Some(true), ..plain });
        for (judge, conditions, accepted) in [
            (plain, "1.5", "1.5 3:1.5"),
            (plain, "3:1.5", "3:1.5"),
            (plain, "1.*", "1.0 1.5 3:1.5"),
            (plain, ">= 1.5, <2", "1.5"),
            (plain, "!=1.5", "1.0 2.0"),
            (plain, ">1.5", "2.0 3:1.5"),
            (blind, ">1.5", "2.0"),
            (open, "1.5", "1.5 2.0 3:1.5"),
        ] {
            let wanted = Wanted::new("a", Some(conditions));
            let found = ["1.0", "1.5", "2.0", "3:1.5"].into_iter().filter(|it| judge.accepts(&wanted, it));
            assert_eq!(found.collect::<Vec<_>>().join(" "), accepted, "{conditions}");
        }
    }
}
