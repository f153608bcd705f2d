//! Targets as Salt's minions and syndics can take them.

use super::Target;
use super::compound::SPACE;
use crate::{MinionId, Value};

impl Target {
    /// Its `tgt_type` and `tgt`; `None` if it goes by regions, which Salt cannot.
    ///
    /// Salt's syndic does not pass a delimiter on, and a compound target holds its own.
    pub fn for_salt(&self) -> Option<(&'static str, Value)> {
        let has_own_delimiter = self.clone().with_delimiter(":") != *self;
        if !has_own_delimiter && !matches!(self, Self::Compound(_) | Self::Behind(_)) {
            return Some((self.tgt_type(), self.tgt()));
        }
        let words = self.words()?;
        let has_spaces = words.iter().any(|word| word.contains(' '));
        Some(("compound", if has_spaces { words.into() } else { words.join(" ").into() }))
    }

    /// All that it matches but these; `None` if it goes by regions.
    pub fn without(&self, ids: &[MinionId]) -> Option<Self> {
        if let Self::List(listed) = self {
            let left_out: std::collections::HashSet<&str> = ids.iter().map(MinionId::as_str).collect();
            return Some(Self::List(listed.iter().filter(|id| !left_out.contains(id.as_str())).cloned().collect()));
        }
        let words = self.words()?;
        if ids.is_empty() {
            return Some(self.clone());
        }
        let (odd, plain): (Vec<&str>, Vec<&str>) = ids.iter().map(MinionId::as_str).partition(|id| id.contains(','));
        let listed = (!plain.is_empty()).then(|| format!("L@{}", plain.join(",")));
        let others = odd.iter().map(|id| format!("E@{}$", fancy_regex::escape(id))).chain(listed);
        let but = others.flat_map(|word| ["and".into(), "not".into(), word]);
        Some(Self::of_words(["(".into()].into_iter().chain(words).chain([")".into()]).chain(but)))
    }

    pub fn with_delimiter(mut self, text: &str) -> Self {
        if let Self::Grain { delimiter, .. }
        | Self::GrainPcre { delimiter, .. }
        | Self::Pillar { delimiter, .. }
        | Self::PillarPcre { delimiter, .. } = &mut self
        {
            text.clone_into(delimiter);
        }
        self
    }

    pub(super) fn of_words(words: impl Iterator<Item = String>) -> Self {
        Self::Compound(words.map(|word| word.replace(' ', SPACE)).collect::<Vec<_>>().join(" "))
    }

    fn words(&self) -> Option<Vec<String>> {
        let keyed = |letter: char, delimiter: &str, expr: &str| match delimiter {
            ":" => Some(format!("{letter}@{expr}")),
            _ => (delimiter.chars().count() == 1).then(|| format!("{letter}{delimiter}@{expr}")),
        };
        let word = match self {
            Self::Compound(expr) => {
                let words = expr.split_whitespace().map(|word| word.replace(SPACE, " "));
                return words.map(|word| (!word.starts_with("B@")).then_some(word)).collect();
            }
            Self::Glob(glob) => glob.clone(),
            Self::Pcre(pattern) => format!("E@{pattern}"),
            Self::List(ids) => format!("L@{}", ids.join(",")),
            Self::Ipcidr(range) => format!("S@{range}"),
            Self::Grain { expr, delimiter } => keyed('G', delimiter, expr)?,
            Self::GrainPcre { expr, delimiter } => keyed('P', delimiter, expr)?,
            Self::Pillar { expr, delimiter } => keyed('I', delimiter, expr)?,
            Self::PillarPcre { expr, delimiter } => keyed('J', delimiter, expr)?,
            Self::Nodegroup(_) | Self::Behind(_) => return None,
        };
        Some(vec![word])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(target: Target, but: &[&str], expected: Option<&str>) {
        let but: Vec<MinionId> = but.iter().map(|id| id.parse().unwrap()).collect();
        let sent = target.without(&but).and_then(|target| target.for_salt());
        assert_eq!(sent.as_ref().map(|(kind, tgt)| format!("{kind} {}", tgt.py_repr())).as_deref(), expected);
        if let Some((kind, tgt)) = sent {
            let matcher = Target::of_type(kind, &tgt).unwrap().compile().unwrap();
            assert!(!but.iter().any(|id| matcher.matches_id(id.as_str())));
        }
    }

    #[test]
    fn a_target_reaches_salt_whole_and_without_those_left_out() {
        let grain = |expr: &str, delimiter: &str| Target::Grain { expr: expr.into(), delimiter: delimiter.into() };
        check(grain("os:A B", ":"), &[], Some("grain 'os:A B'"));
        check(grain("os|A B", "|"), &[], Some("compound ['G|@os|A B']"));
        check(Target::Compound("a or b*".into()), &["b1", "b2"], Some("compound '( a or b* ) and not L@b1,b2'"));
        check(
            Target::Glob("*".into()),
            &["a,b", "c d"],
            Some("compound ['(', '*', ')', 'and', 'not', 'E@a,b$', 'and', 'not', 'L@c d']"),
        );
        check(Target::List(vec!["a".into(), "b".into()]), &["a"], Some("list ['b']"));
        check(Target::Compound("a or B@east".into()), &[], None);
    }
}
