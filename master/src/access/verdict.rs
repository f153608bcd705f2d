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
        if self.hold_everywhere(calls) {
            return Ok(self.judge(Kind::Minion, calls, |_| Vec::new()));
        }
        let (ids, mut outside) = (publish::preview(master, target).await?, Vec::new());
        for right in &self.0 {
            let counts = calls.iter().any(|call| right.rule.fit(Kind::Minion, call) == Fit::Fits);
            outside.push(if counts { right.outside_by_asking(master, &ids).await } else { Vec::new() });
        }
        Ok(Verdict { only: Some(ids), ..self.judge(Kind::Minion, calls, |at| outside[at].clone()) })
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

fn cited(right: &Right) -> String {
    right.rule.brief() + &right.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default()
}

fn some_of(ids: &[MinionId]) -> String {
    let named = ids.iter().take(NAMED).map(MinionId::as_str).collect::<Vec<_>>().join(", ");
    if ids.len() > NAMED { format!("{named} and {} more", ids.len() - NAMED) } else { named }
}
