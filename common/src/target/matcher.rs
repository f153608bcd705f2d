//! A target that is ready to be tried on many minions.

use std::collections::HashSet;

use super::grain::{Clue, GrainTest};
use super::regex::{Regex, Regexes};
use super::subnet::Subnet;
use super::{MAX_IDS, MAX_PATTERN_BYTES, Target, TargetError, compound};
use crate::glob::Glob;
use crate::{Map, MinionId, Value};

/// A compiled [`Target`].
#[derive(Clone, Debug)]
pub struct Matcher(Test);

/// What is known of one minion.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: &'a Map,
    /// `None` where it is not known, as above the minion's own master.
    pub pillar: Option<&'a Map>,
    /// The syndics between the asking master and the minion, top first.
    pub path: &'a [MinionId],
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Ids { ordered: Vec<String>, set: HashSet<String> },
    Glob(Glob),
    Regex(Regex),
    Grain(GrainTest),
    Pillar(GrainTest),
    Subnet(Subnet),
    Behind(Glob),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// A test ran into a limit on its work. This is not "no", which a `not` would turn into "yes".
pub(super) struct GaveUp;

pub(super) type Verdict = Result<bool, GaveUp>;

impl Matcher {
    pub(super) fn new(target: &Target, regexes: &mut Regexes) -> Result<Self, TargetError> {
        Test::new(target, regexes).map(Self)
    }

    /// A minion on which a pattern runs into a limit on its work does not match, even under `not`.
    /// One whose pillar is not known matches if some pillar could make it.
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        self.0.run(subject, true).unwrap_or(false)
    }

    /// For a target that looks at nothing but the id.
    pub fn matches_id(&self, id: &str) -> bool {
        self.matches(&Subject { id, grains: &Map::new(), pillar: None, path: &[] })
    }

    /// Whether the grain of this name can make a difference.
    pub fn reads_grain(&self, name: &Value) -> bool {
        self.0.has(&|test| match test {
            Test::Grain(test) => test.reads(name),
            Test::Subnet(_) => matches!(name.as_str(), Some("ipv4" | "ipv6")),
            _ => false,
        })
    }

    /// Whether this top key of the pillar can make a difference.
    pub fn reads_pillar(&self, name: &Value) -> bool {
        self.0.has(&|test| matches!(test, Test::Pillar(test) if test.reads(name)))
    }

    pub fn needs_grains(&self) -> bool {
        self.0.has(&|test| matches!(test, Test::Grain(_) | Test::Subnet(_)))
    }

    pub fn needs_pillar(&self) -> bool {
        self.0.has(&|test| matches!(test, Test::Pillar(_)))
    }

    /// What an index of grains can narrow the search by.
    pub fn clue(&self) -> Option<Clue> {
        self.0.clue()
    }

    /// The ids that match, each once, if the target is a list or a glob with no wildcard.
    pub fn exact_ids(&self) -> Option<&[String]> {
        if let Test::Ids { ordered, .. } = &self.0 { Some(ordered) } else { None }
    }
}

impl Test {
    pub(super) fn new(target: &Target, regexes: &mut Regexes) -> Result<Self, TargetError> {
        Ok(match target {
            Target::Glob(pattern) => match Glob::new(bounded(pattern)?) {
                glob if glob.is_literal() => Self::ids([pattern.as_str()])?,
                glob => Self::Glob(glob),
            },
            Target::Pcre(pattern) => {
                regexes.reserve(pattern, 1)?;
                Self::Regex(regexes.compile(bounded(pattern)?, false)?)
            }
            Target::List(ids) => Self::ids(ids.iter().map(String::as_str))?,
            Target::Grain { expr, delimiter } => Self::Grain(GrainTest::glob(expr, delimiter)?),
            Target::GrainPcre { expr, delimiter } => Self::Grain(GrainTest::regex(expr, delimiter, regexes)?),
            Target::Pillar { expr, delimiter } => Self::Pillar(GrainTest::glob(expr, delimiter)?),
            Target::PillarPcre { expr, delimiter } => Self::Pillar(GrainTest::regex(expr, delimiter, regexes)?),
            Target::Ipcidr(range) => Self::Subnet(range.parse()?),
            Target::Nodegroup(name) => return Err(TargetError::new(name, "only a master can look up a nodegroup")),
            Target::Compound(expr) => compound::parse(expr, regexes)?,
            Target::Behind(pattern) => Self::Behind(Glob::new(bounded(pattern)?)),
        })
    }

    pub(super) fn ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> Result<Self, TargetError> {
        let ids = ids.into_iter();
        let (mut ordered, mut set) = (Vec::new(), HashSet::with_capacity(ids.size_hint().0.min(MAX_IDS)));
        for id in ids.filter(|id| !id.is_empty() && set.insert((*id).to_owned())) {
            if ordered.len() == MAX_IDS {
                return Err(TargetError::new(id, format!("a list holds at most {MAX_IDS} ids")));
            }
            ordered.push(id.to_owned());
        }
        Ok(Self::Ids { ordered, set })
    }

    fn clue(&self) -> Option<Clue> {
        match self {
            Self::Grain(test) => test.clue(),
            Self::All(tests) => tests.iter().find_map(Self::clue),
            _ => None,
        }
    }

    fn has(&self, wanted: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(test) => test.has(wanted),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(|test| test.has(wanted)),
            leaf => wanted(leaf),
        }
    }

    /// `unknown` is what a test of a pillar that is not known gives: whichever helps the whole target to match.
    fn run(&self, subject: &Subject<'_>, unknown: bool) -> Verdict {
        match self {
            Self::Ids { set, .. } => Ok(set.contains(subject.id)),
            Self::Glob(glob) => Ok(glob.matches(subject.id)),
            Self::Regex(regex) => regex.matches(subject.id),
            Self::Grain(test) => test.matches(subject.grains),
            Self::Pillar(test) => subject.pillar.map_or(Ok(unknown), |pillar| test.matches(pillar)),
            Self::Subnet(subnet) => Ok(subnet.matches(subject.grains)),
            Self::Behind(glob) => Ok(subject.path.iter().any(|syndic| glob.matches(syndic.as_str()))),
            Self::Not(test) => Ok(!test.run(subject, !unknown)?),
            Self::All(tests) => Ok(!any(tests, |test| Ok(!test.run(subject, unknown)?))?),
            Self::Any(tests) => any(tests, |test| test.run(subject, unknown)),
        }
    }
}

/// As [`Iterator::any`], for a test that may give up.
pub(super) fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Verdict) -> Verdict {
    items.into_iter().map(test).find(|verdict| !matches!(verdict, Ok(false))).unwrap_or(Ok(false))
}

fn bounded(pattern: &str) -> Result<&str, TargetError> {
    match pattern.len() {
        0 => Err(TargetError::new(pattern, "the pattern is empty")),
        1..=MAX_PATTERN_BYTES => Ok(pattern),
        _ => Err(TargetError::new(pattern, format!("the pattern is longer than {MAX_PATTERN_BYTES} bytes"))),
    }
}
