//! The course of a transaction: what each answer means, and what is due next. It has no clock and sends nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sylvite_common::{MinionId, Value};

use super::spec::Then;
use crate::publish::Said;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Course {
    pub phase: Phase,
    /// The first reason not to go on.
    pub reason: Option<String>,
    /// Whether any device may have been told to commit.
    pub is_sent: bool,
    /// What every device should end with. It becomes `New` by the decision.
    pub goal: Holds,
    pub devices: BTreeMap<MinionId, Device>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Staging,
    Staged,
    Committing,
    Checking,
    Confirming,
    Undoing,
    Committed,
    RolledBack,
    Tested,
    Mixed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Device {
    /// Digests of its config.
    pub before: Option<String>,
    pub after: Option<String>,
    pub holds: Holds,
    /// It may have a lock, or a timer that runs.
    pub is_open: bool,
    /// It has no timer of its own.
    pub is_weak: bool,
    pub is_confirmed: bool,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Holds {
    #[default]
    Old,
    New,
    /// The change makes no difference to it.
    Unchanged,
    Other,
    Unknown,
}

impl Course {
    pub fn new(ids: Vec<MinionId>) -> Self {
        let devices = ids.into_iter().map(|id| (id, Device { is_open: true, ..Device::default() })).collect();
        Self { phase: Phase::Staging, reason: None, is_sent: false, goal: Holds::Old, devices }
    }

    pub fn open(&self) -> Vec<MinionId> {
        self.devices.iter().filter(|it| it.1.is_open).map(|it| it.0.clone()).collect()
    }

    /// Gives the diff.
    pub fn handle_staged(&mut self, id: &MinionId, said: &Said, require_timer: bool) -> Option<String> {
        let device = self.devices.get_mut(id)?;
        let staged = said.value(0).and_then(|it| Ok((text(it, "before")?, text(it, "diff")?, text(it, "protection"))));
        let (before, diff, protection) = match staged {
            Ok(staged) => staged,
            Err(why) => {
                device.is_open = matches!(said, Said::Silent(_));
                self.blame(id, "cannot stage the change", why);
                return None;
            }
        };
        (device.before, device.is_open) = (Some(before), !diff.is_empty());
        device.holds = if device.is_open { Holds::Old } else { Holds::Unchanged };
        device.is_weak = device.is_open && protection.as_deref() != Ok("device");
        if device.is_weak && require_timer {
            self.blame(id, "is refused", "it has no timer of its own, and `require_timer` is set".into());
        }
        Some(diff).filter(|it| !it.is_empty())
    }

    pub fn end_staging(&mut self, then: Then) {
        match then {
            _ if self.reason.is_some() => self.phase = Phase::Undoing,
            Then::Discard => self.phase = Phase::Undoing,
            _ if self.open().is_empty() => (self.phase, self.goal) = (Phase::Committed, Holds::New),
            Then::Wait => self.phase = Phase::Staged,
            Then::Commit => self.begin_commit(),
        }
    }

    pub fn approve(&mut self) -> Result<(), String> {
        if self.phase != Phase::Staged {
            return Err(format!("it is {}, and does not wait for that", self.phase.name()));
        }
        self.begin_commit();
        Ok(())
    }

    fn begin_commit(&mut self) {
        (self.phase, self.is_sent) = (Phase::Committing, true);
        self.devices.values_mut().filter(|it| it.is_open).for_each(|it| it.holds = Holds::Unknown);
    }

    /// Before the decision, anything can send it back. After it, nothing can.
    pub fn abort(&mut self, why: String) -> Result<(), String> {
        if !matches!(self.phase, Phase::Staging | Phase::Staged | Phase::Committing | Phase::Checking) {
            return Err(format!("it is {}", self.phase.name()));
        }
        self.reason.get_or_insert(why);
        self.phase = Phase::Undoing;
        Ok(())
    }

    pub fn handle_committed(&mut self, id: &MinionId, said: &Said) {
        match (said.value(0).and_then(|it| text(it, "after")), self.devices.get_mut(id)) {
            (Ok(after), Some(device)) => device.after = Some(after),
            (Err(why), _) => self.blame(id, "has not committed the change", why),
            (Ok(_), None) => {}
        }
    }

    pub fn handle_checked(&mut self, id: &MinionId, said: &Said) {
        if let Err(why) = said.value(0) {
            self.blame(id, "has failed the checks", why);
        }
    }

    pub fn handle_rehearsed(&mut self, id: &MinionId, said: &Said) {
        if let Err(why) = said.value(0) {
            self.blame(id, "cannot run the checks", why);
        }
    }

    /// Ends the commit or the checks. To leave the last of them without a reason is the decision.
    pub fn advance(&mut self, has_checks: bool) {
        match self.phase {
            Phase::Committing | Phase::Checking if self.reason.is_some() => self.phase = Phase::Undoing,
            Phase::Committing if has_checks => self.phase = Phase::Checking,
            Phase::Committing | Phase::Checking => (self.phase, self.goal) = (Phase::Confirming, Holds::New),
            _ => {}
        }
    }

    /// Takes the answer to a confirmation or a cancellation, and to the question for the digest after it.
    /// Once `is_late`, every timer has run out, and what a device holds it keeps.
    pub fn handle_settled(&mut self, id: &MinionId, said: &Said, is_late: bool) {
        let (is_sent, goal) = (self.is_sent, self.goal);
        let Some(device) = self.devices.get_mut(id) else { return };
        let (done, seen) = (said.value(0), said.value(1));
        if !is_sent {
            return device.is_open = done.is_err();
        }
        let is_pending = seen.as_ref().is_ok_and(|it| it.get("pending").is_some_and(Value::is_truthy));
        device.is_confirmed |= goal == Holds::New && done.is_ok();
        let holds = seen.as_ref().ok().map(|it| device.holds_by(it));
        let settled = match holds {
            _ if is_pending => None,
            // It was read back before the decision.
            None if done.is_ok() && goal == Holds::New => Some(Holds::New),
            Some(Holds::Unknown) => None,
            Some(Holds::Old) if goal == Holds::New => holds,
            Some(_) if is_late => holds,
            // A proxy that has taken over may know of no such change, while its timer runs.
            Some(Holds::New) if goal == Holds::Old => None,
            Some(Holds::Other) if goal == Holds::Old && device.after.is_none() => None,
            _ => holds.filter(|_| done.is_ok()),
        };
        let unsaved = done.as_ref().ok().filter(|it| it.get("saved") == Some(&false.into()));
        device.note = match unsaved.and_then(|it| text(it, "comment").ok()) {
            _ if settled != Some(goal) || (goal == Holds::New && done.is_err()) => {
                done.err().or(seen.err()).or(device.note.take())
            }
            unsaved if goal == Holds::New => unsaved,
            _ => device.note.take(),
        };
        (device.holds, device.is_open) = (settled.unwrap_or(Holds::Unknown), settled.is_none());
    }

    /// Takes a look at a device after the end. With `force`, a proxy that is gone is taken never to come back.
    pub fn handle_seen(&mut self, id: &MinionId, said: &Said, force: bool) {
        let Some(device) = self.devices.get_mut(id) else { return };
        device.is_confirmed |= force;
        let seen = said.value(0).and_then(|it| match it.get("pending").is_some_and(Value::is_truthy) {
            true => Err("its timer still runs".into()),
            false => Ok(it),
        });
        device.holds = seen.as_ref().map_or(Holds::Unknown, |it| device.holds_by(it));
        let doubt = "the proxy that committed it has not confirmed it, and will undo it when it is back";
        device.note = seen.err().or((device.holds == Holds::Unknown).then(|| doubt.into()));
    }

    /// Takes in what a transaction that was to reconcile some of its devices has made of them.
    pub fn take_over(&mut self, second: &Self) {
        for (id, then) in &second.devices {
            let Some(device) = self.devices.get_mut(id) else { continue };
            match then.holds {
                Holds::Old => device.note = then.note.clone().or(second.reason.clone()),
                Holds::New | Holds::Unchanged => {
                    device.is_confirmed = true;
                    let digest = if self.goal == Holds::New { &mut device.after } else { &mut device.before };
                    (*digest, device.holds, device.note) =
                        (then.after.clone().or(then.before.clone()), self.goal, None);
                }
                holds => (device.holds, device.note) = (holds, then.note.clone()),
            }
        }
    }

    /// Gives up on whoever is still open.
    pub fn end(&mut self, is_test: bool) {
        for device in self.devices.values_mut().filter(|it| it.is_open) {
            device.is_open = false;
            device.note.get_or_insert_with(|| match self.is_sent {
                true => "it has not answered".into(),
                false => "it may stay locked until it is reached, or until `hold` is over".into(),
            });
        }
        self.phase = match self.goal {
            goal if self.devices.values().any(|it| ![goal, Holds::Unchanged].contains(&it.holds)) => Phase::Mixed,
            Holds::New => Phase::Committed,
            _ if is_test && self.reason.is_none() => Phase::Tested,
            _ => Phase::RolledBack,
        };
    }

    fn blame(&mut self, id: &MinionId, what: &str, why: String) {
        self.reason.get_or_insert_with(|| format!("{id} {what}: {why}"));
        self.devices.get_mut(id).into_iter().for_each(|it| it.note = Some(why.clone()));
    }
}

impl Device {
    /// A proxy's timer is on that proxy's disk, where another cannot see it and no time ends it.
    fn holds_by(&self, seen: &Value) -> Holds {
        let is_confirmed = text(seen, "state").as_deref() == Ok("confirmed");
        match text(seen, "digest").ok() {
            None => Holds::Unknown,
            digest if digest == self.before => Holds::Old,
            digest if digest == self.after && self.is_weak && !self.is_confirmed && !is_confirmed => Holds::Unknown,
            digest if digest == self.after => Holds::New,
            _ => Holds::Other,
        }
    }
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Committed | Self::RolledBack | Self::Tested | Self::Mixed)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase().replace("rolledback", "rolled_back")
    }
}

fn text(map: &Value, key: &str) -> Result<String, String> {
    map.get(key)
        .map(Value::masked)
        .and_then(|it| it.as_str().map(String::from))
        .ok_or_else(|| format!("its answer has no `{key}`"))
}

#[cfg(test)]
mod tests {
    use sylvite_common::yaml::load;

    use super::*;

    /// `-` is a call that failed.
    fn said(values: &[&str]) -> Said {
        Said::Returned(values.iter().map(|it| (load(it.trim_start_matches('-')).unwrap(), *it != "-")).collect())
    }

    fn committed(is_decided: bool, has_answered: bool) -> (Course, MinionId) {
        let id: MinionId = "sw1".parse().unwrap();
        let mut course = Course::new(vec![id.clone()]);
        course.handle_staged(&id, &said(&["{before: old, diff: +x, protection: device}"]), true);
        course.end_staging(Then::Commit);
        course.handle_committed(&id, &if has_answered { said(&["after: new"]) } else { Said::Silent("lost".into()) });
        _ = is_decided.then_some(()).ok_or_else(|| course.abort("asked".into()));
        course.advance(false);
        (course, id)
    }

    #[test]
    fn a_device_is_settled_only_when_no_timer_can_change_it() {
        use Holds::*;
        for (is_decided, has_answered, done, seen, is_late, expected) in [
            (true, true, "{}", "digest: new", false, Some(New)),
            (true, true, "{}", "-", false, Some(New)),
            (true, true, "{}", "{digest: new, pending: True}", true, None),
            (true, true, "-", "digest: new", false, None),
            (true, true, "-", "digest: new", true, Some(New)),
            (true, true, "-", "digest: old", false, Some(Old)),
            (true, true, "{}", "digest: third", false, Some(Other)),
            (false, true, "{}", "digest: old", false, Some(Old)),
            (false, true, "{}", "-", true, None),
            (false, true, "{}", "digest: new", false, None),
            (false, true, "{}", "digest: new", true, Some(New)),
            (false, false, "-", "digest: old", false, None),
            (false, false, "{}", "digest: new", false, None),
            (false, false, "{}", "digest: new", true, Some(Other)),
        ] {
            let (mut course, id) = committed(is_decided, has_answered);
            course.handle_settled(&id, &said(&[done, seen]), is_late);
            let (case, device) = ((is_decided, has_answered, done, seen, is_late), &course.devices[&id]);
            assert_eq!((!device.is_open).then_some(device.holds), expected, "{case:?}");
            course.end(false);
            assert_eq!(course.phase == Phase::Mixed, expected != Some(course.goal), "{case:?}");
        }
    }

    #[test]
    fn only_its_own_proxy_can_settle_a_device_with_no_timer_on_the_new_config() {
        for (done, seen, expected) in [
            ("-", "{digest: new, state: unknown}", Phase::Mixed),
            ("-", "{digest: new, state: confirmed}", Phase::Committed),
            ("{}", "digest: new", Phase::Committed),
        ] {
            let (mut course, id) = committed(true, true);
            course.devices.values_mut().for_each(|it| it.is_weak = true);
            course.handle_settled(&id, &said(&[done, seen]), true);
            course.handle_seen(&id, &said(&[seen]), false);
            course.end(false);
            assert_eq!(course.phase, expected, "{done} {seen}");
        }
    }

    #[test]
    fn nothing_undoes_the_decision() {
        let (mut course, _) = committed(true, true);
        assert_eq!((course.abort("restart".into()), course.goal), (Err("it is confirming".into()), Holds::New));
    }
}
