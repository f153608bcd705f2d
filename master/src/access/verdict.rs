//! Whether a user's rules allow a call, and by which of them. Refusals and `access.explain` both come from here.

use sylvite_common::MinionId;
use sylvite_common::job::Call;
use sylvite_common::rules::{ALWAYS_ALLOWED, Fit, Kind};
use sylvite_common::target::Target;

use super::rights::{Right, Rights};
use crate::master::Master;
use crate::publish;

/// How many minions an explanation names.
const NAMED: usize = 5;

const MAX_REGEXES: usize = 8;

pub(crate) struct Verdict<'a> {
    kind: Kind,
    steps: Vec<Step<'a>>,
    /// The minions that were checked, unless the rules hold for any.
    pub only: Option<Vec<MinionId>>,
}

/// One function of the job.
struct Step<'a> {
    fun: &'a str,
    allowed_by: Option<&'a Right>,
    /// The rules that name the function and do not allow it, with the minions that they leave out.
    misses: Vec<(&'a Right, Option<Vec<MinionId>>)>,
}

impl Rights {
    /// As in Salt, one rule has to cover every minion that the target matches.
    pub async fn judge_job<'a>(
        &'a self,
        master: &Master,
        target: &Target,
        calls: &'a [Call],
    ) -> Result<Verdict<'a>, String> {
        let at_best = self.judge(Kind::Minion, calls, |_| Vec::new());
        if at_best.refusal("").is_some() {
            return Ok(at_best);
        }
        let reads_pillar = weigh(master, target)?;
        if self.hold_everywhere(calls) && !(reads_pillar && self.has_no_rule_for_all()) {
            return Ok(at_best);
        }
        let (mut ids, mut outside) = (publish::preview(master, target).await?, Vec::new());
        if reads_pillar {
            // Even a refusal would tell what another team's pillar holds.
            let mut foreign = ids.clone();
            for right in self.on_minions() {
                foreign = right.outside_by_asking(master, &foreign).await;
            }
            ids.retain(|id| foreign.binary_search(id).is_err());
        }
        for right in &self.0 {
            let counts = calls.iter().any(|call| right.rule.fit(Kind::Minion, call) == Fit::Fits);
            outside.push(if counts { right.outside_by_asking(master, &ids).await } else { Vec::new() });
        }
        Ok(Verdict { only: Some(ids), ..self.judge(Kind::Minion, calls, |at| outside[at].clone()) })
    }

    fn has_no_rule_for_all(&self) -> bool {
        !self.on_minions().any(Right::is_for_all)
    }

    /// Whether it makes no difference which minions the job is for.
    pub(super) fn hold_everywhere(&self, calls: &[Call]) -> bool {
        calls.iter().all(|call| call.fun == ALWAYS_ALLOWED || self.fitting(Kind::Minion, call).any(Right::is_for_all))
    }

    /// `outside` gives the job's minions that the rule at that place is not for.
    pub fn judge<'a>(&'a self, kind: Kind, calls: &'a [Call], outside: impl Fn(usize) -> Vec<MinionId>) -> Verdict<'a> {
        let mut in_order: Vec<_> = self.0.iter().enumerate().collect();
        in_order.sort_by_key(|(_, right)| !right.is_for_all());
        let step = |call: &'a Call| {
            let mut step = Step { fun: &call.fun, allowed_by: None, misses: Vec::new() };
            for &(at, right) in &in_order {
                match right.rule.fit(kind, call) {
                    Fit::OtherFunction => {}
                    Fit::OtherArguments => step.misses.push((right, None)),
                    Fit::Fits => match outside(at) {
                        ids if ids.is_empty() => return Step { allowed_by: Some(right), ..step },
                        ids => step.misses.push((right, Some(ids))),
                    },
                }
            }
            step
        };
        Verdict { kind, steps: calls.iter().map(step).collect(), only: None }
    }
}

impl Verdict<'_> {
    /// Why not, in words that tell the user of no rule and no minion.
    pub fn refusal(&self, user: &str) -> Option<String> {
        let Step { fun, misses, .. } = self.steps.iter().find(|step| !self.passes(step))?;
        let how = match misses.iter().any(|it| it.1.is_some()) {
            true => " on every minion of this target",
            false if misses.is_empty() => "",
            false => " with these arguments",
        };
        Some(format!(
            "no rule lets {user} call the {} {fun:.200}{how}",
            self.kind.name().replace("wheel", "wheel function")
        ))
    }

    pub fn explained(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for step @ Step { fun, allowed_by, misses } in &self.steps {
            match allowed_by {
                Some(right) => lines.push(format!("{fun} is allowed by {}", cited(right))),
                None if self.passes(step) => lines.push(format!("{fun} is always allowed")),
                None if misses.is_empty() => lines.push(format!("{fun} is named by no rule")),
                None => lines.extend(misses.iter().map(|(right, outside)| match outside {
                    Some(ids) => format!("{fun} is not allowed on {} by {}", some_of(ids), cited(right)),
                    None => format!("{fun} is not allowed with these arguments by {}", cited(right)),
                })),
            }
        }
        lines
    }

    fn passes(&self, step: &Step<'_>) -> bool {
        step.allowed_by.is_some() || (self.kind == Kind::Minion && step.fun == ALWAYS_ALLOWED)
    }
}

/// Refuses a target that would keep the master busy, and says whether it reads the pillar.
pub(super) fn weigh(master: &Master, target: &Target) -> Result<bool, String> {
    match target.expand(&master.config().nodegroups).and_then(|it| it.weigh()).map_err(|why| why.to_string())? {
        (0..=MAX_REGEXES, reads_pillar) => Ok(reads_pillar),
        _ => Err(format!("under rules, a target has at most {MAX_REGEXES} regular expressions")),
    }
}

fn cited(right: &Right) -> String {
    right.rule.brief() + &right.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default()
}

fn some_of(ids: &[MinionId]) -> String {
    let named = ids.iter().take(NAMED).map(MinionId::as_str).collect::<Vec<_>>().join(", ");
    if ids.len() > NAMED { format!("{named} and {} more", ids.len() - NAMED) } else { named }
}
