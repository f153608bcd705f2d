//! One user's rules, ready to be held against minions.

use std::collections::HashSet;
use std::sync::Arc;

use sylvite_common::config::Problem;
use sylvite_common::job::Call;
use sylvite_common::rules::{Fit, Kind, Page, Reach, Rule};
use sylvite_common::target::{Matcher, Target};
use sylvite_common::{MinionId, Value};
use sylvite_topology::{Census, Member, Selection};

use crate::master::Master;
use crate::survey;

#[derive(Debug, Default)]
pub(crate) struct Rights(pub(super) Vec<Right>);

#[derive(Debug)]
pub(super) struct Right {
    pub rule: Arc<Rule>,
    pub place: Option<Problem>,
    span: Span,
}

/// The minions that a rule is for.
#[derive(Debug)]
enum Span {
    All,
    Ids(HashSet<String>),
    /// The target, and for one that reads the pillar its opposite.
    Matching(Box<(Target, Matcher)>, Option<Box<(Target, Matcher)>>),
}

impl Rights {
    /// A rule for `ldap(…)` is for no minion.
    pub(super) fn of_pages(pages: &[&Page]) -> Self {
        let rights = pages.iter().flat_map(|page| page.rules.iter().map(|rule| Right::new(rule, Some(&page.place))));
        Self(rights.collect())
    }

    pub(super) fn of_rules(rules: &[Arc<Rule>]) -> Self {
        Self(rules.iter().map(|rule| Right::new(rule, None)).collect())
    }

    /// `eauth` is `None` for an account of this host.
    pub async fn of(master: &Master, eauth: Option<&str>, name: &str, groups: &[String]) -> Self {
        let config = &master.config().access;
        let pages = match eauth {
            Some(eauth) => config.external.get(eauth).map(|it| it.pages_of(name, groups, config.is_permissive)),
            None => Some(config.local.pages_of(name, &[], true)),
        };
        let mut rights = Self::of_pages(&pages.unwrap_or_default());
        for Right { rule, span, .. } in &mut rights.0 {
            if let (Reach::Directory(base), Some(_)) = (&rule.reach, eauth) {
                match master.access.logins.get().minions_under(base).await {
                    Ok(ids) => *span = Span::Ids(ids.into_iter().collect()),
                    Err(why) => tracing::warn!("the rule for ldap({base}) grants {name} nothing for now: {why}"),
                }
            }
        }
        rights
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn written(&self) -> Vec<Value> {
        self.0.iter().map(|it| it.rule.written.clone()).collect()
    }

    pub(super) fn fitting<'a>(&'a self, kind: Kind, call: &'a Call) -> impl Iterator<Item = &'a Right> {
        self.0.iter().filter(move |it| it.rule.fit(kind, call) == Fit::Fits)
    }

    pub(super) fn on_minions(&self) -> impl Iterator<Item = &Right> {
        self.0.iter().filter(|it| !matches!(it.rule.reach, Reach::Master(_)))
    }

    /// For a function of the master, with no arguments.
    pub fn include(&self, kind: Kind, fun: &str) -> bool {
        self.fitting(kind, &Call::new(fun)).next().is_some()
    }
}

impl Right {
    fn new(rule: &Arc<Rule>, place: Option<&Problem>) -> Self {
        let span = match &rule.reach {
            Reach::AllMinions => Some(Span::All),
            Reach::Minions(target) => Span::matching(target),
            Reach::Directory(_) | Reach::Master(_) => None,
        };
        Self { rule: rule.clone(), place: place.cloned(), span: span.unwrap_or(Span::Ids(HashSet::new())) }
    }

    pub fn is_for_all(&self) -> bool {
        matches!(self.span, Span::All)
    }

    /// Those of the minions that it is not known to be for. The census has no pillar from behind a syndic.
    pub fn outside(&self, census: &Census, ids: &[MinionId]) -> Vec<MinionId> {
        let Span::Matching(inside, opposite) = &self.span else { return self.unlisted(ids) };
        let select = |matcher| {
            let selected = census.select(Selection { matcher, above: &[], only: Some(ids) });
            selected.into_iter().map(|it| it.0.clone()).collect()
        };
        let doubtful = opposite.as_ref().map(|it| select(&it.1)).unwrap_or_default();
        not_surely(census, &inside.1, ids, select(&inside.1), doubtful)
    }

    /// As [`Self::outside`], but the regions are asked about pillar.
    pub async fn outside_by_asking(&self, master: &Master, ids: &[MinionId]) -> Vec<MinionId> {
        let Span::Matching(inside, Some(opposite)) = &self.span else {
            return master.with(|core| self.outside(&core.census, ids));
        };
        let selection = |matcher| Selection { matcher, above: &[], only: Some(ids) };
        // Behind a region that does not answer, a minion may match both.
        let (matching, doubtful) = tokio::join!(
            survey::matches(master, &inside.0, selection(&inside.1), survey::PATIENCE),
            survey::matches(master, &opposite.0, selection(&opposite.1), survey::PATIENCE),
        );
        master.with(|core| not_surely(&core.census, &inside.1, ids, matching, doubtful))
    }

    fn unlisted(&self, ids: &[MinionId]) -> Vec<MinionId> {
        let Span::Ids(listed) = &self.span else { return Vec::new() };
        ids.iter().filter(|id| !listed.contains(id.as_str())).cloned().collect()
    }
}

impl Master {
    /// Those of the minions that a rule with this target would not cover.
    pub async fn not_known_to_match(&self, target: &Target, ids: &[MinionId]) -> Result<Vec<MinionId>, String> {
        let reach = Reach::Minions(target.expand(&self.config().nodegroups).map_err(|why| why.to_string())?);
        let rule = Arc::new(Rule { written: Value::Null, reach, grants: Vec::new() });
        Ok(Right::new(&rule, None).outside_by_asking(self, ids).await)
    }
}

impl Span {
    fn matching(target: &Target) -> Option<Self> {
        let compiled = |target: Target| target.compile().ok().map(|matcher| Box::new((target, matcher)));
        let inside = compiled(target.clone())?;
        let opposite = || compiled(Target::Compound(format!("not ( {} )", target.tgt().py_str())));
        let opposite = if inside.1.needs_pillar() { Some(opposite()?) } else { None };
        Some(Self::Matching(inside, opposite))
    }
}

/// A minion whose facts are not known would match every `not`.
fn not_surely(
    census: &Census,
    matcher: &Matcher,
    ids: &[MinionId],
    matching: Vec<MinionId>,
    doubtful: Vec<MinionId>,
) -> Vec<MinionId> {
    let (needs_grains, needs_pillar) = (matcher.needs_grains(), matcher.needs_pillar());
    let is_known = |it: &Member| {
        (it.has_grains() || !(needs_grains || needs_pillar))
            && (it.has_pillar() || it.region().is_some() || !needs_pillar)
    };
    let mut sure: HashSet<_> = matching.iter().filter(|id| census.member(id.as_str()).is_some_and(is_known)).collect();
    doubtful.iter().for_each(|id| _ = sure.remove(id));
    ids.iter().filter(|id| !sure.contains(id)).cloned().collect()
}
