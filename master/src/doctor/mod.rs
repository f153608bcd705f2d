//! Why an id does not answer. Each master on the way says what it knows, and asks the next.

mod here;
mod keys;
mod sightings;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use sightings::{Kind, Sightings};
use sylvite_common::MinionId;
use sylvite_common::value::nearest;
use sylvite_topology::MAX_TIERS;
use sylvite_transport::link::{Answer, Question, Role};
use sylvite_transport::local::{Diagnosis, Finding, Grade, WallClock};

use crate::master::Master;
use crate::survey::{PATIENCE_FOR_CHANGES, ask_as};

/// Of what one peer says.
const MAX_FINDINGS: usize = 64;
const MAX_CHARS: usize = 1000;

const MAX_NEAR: usize = 3;

/// How many syndics are named as places where an unknown id may be.
const MAX_GUESSES: usize = 10;

/// The answer to a command.
pub(crate) async fn diagnose(master: &Arc<Master>, id: &MinionId, within: Duration) -> Diagnosis {
    let mut diagnosis = examine(master, id, within.min(PATIENCE_FOR_CHANGES)).await;
    if !diagnosis.is_known {
        let near: Vec<_> = diagnosis.near.iter().map(MinionId::as_str).collect();
        let hint = if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) };
        let text = format!("no master that answered has a key, a minion or a device named {id}{hint}");
        diagnosis.findings.push(Finding::problem("unknown", text, "run `sylvite doctor` on its own host"));
    }
    diagnosis
}

/// The answer to the master above.
pub(crate) async fn examine(master: &Arc<Master>, id: &MinionId, within: Duration) -> Diagnosis {
    let mut case = Case { master, id, within, found: Diagnosis::default() };
    case.check_store();
    let place = master.with(|core| core.census.member(id.as_str()).map(|it| (it.region().cloned(), it.connected)));
    let (holder, is_connected) = place.clone().unwrap_or_default();
    let is_syndic = master.with(|core| core.census.has_branch(id) && (place.is_none() || holder.is_some()));
    let is_up =
        is_connected || master.with(|core| core.has_session(id, Role::Syndic) || core.has_session(id, Role::Proxy));
    let is_let_in = case.check_keys(is_up).await;
    case.check_claims(is_connected);
    if is_let_in && place.is_some() && holder.is_none() {
        case.check_minion(is_connected).await;
    } else if is_let_in && master.with(|core| core.pool_of(id).is_some()) {
        case.check_proxy(id, Grade::Problem);
    }
    // One that is not connected may have moved, and be waiting in any region.
    case.ask_regions(holder.or(is_syndic.then(|| id.clone())), !is_up).await;
    case.check_holds();
    case.found.is_known |= place.is_some();
    if !case.found.is_known {
        case.guess();
    }
    Diagnosis { clock: WallClock::now(), ..case.found }
}

struct Case<'a> {
    master: &'a Arc<Master>,
    id: &'a MinionId,
    within: Duration,
    found: Diagnosis,
}

impl Case<'_> {
    fn add(&mut self, finding: Finding) {
        self.found.findings.push(finding);
    }

    async fn ask_regions(&mut self, way: Option<MinionId>, asks_all: bool) {
        let syndics: Vec<MinionId> = self.master.with(|core| {
            let wanted = core.census.syndics().map(|it| it.0).filter(|it| asks_all || Some(*it) == way.as_ref());
            wanted.cloned().collect()
        });
        let can_answer = |syndic: &&MinionId| self.master.with(|core| core.can_examine(syndic, Role::Syndic));
        let questions = syndics.iter().filter(can_answer).map(|it| (it.clone(), Question::Examine(self.id.clone())));
        let (asked, questions) = (WallClock::now(), questions.collect());
        let (mut answers, mut guesses) = (ask_as(self.master, Role::Syndic, questions, self.within).await, Vec::new());
        for syndic in syndics {
            let is_the_way = Some(&syndic) == way.as_ref();
            let (hop, below) = match answers.remove(&syndic) {
                Some(Some((Answer::Diagnosis(below), round_trip))) => {
                    (answered("syndic", &syndic, round_trip), Some(below))
                }
                Some(_) => (self.frozen("syndic", &syndic, "its salt-master and salt-syndic"), None),
                None => (self.unasked(&syndic), None),
            };
            let mut found = vec![hop];
            let is_known = is_the_way || below.as_ref().is_some_and(|it| it.is_known);
            if let Some(below) = below {
                found.extend(below.clock.check(&format!("syndic {syndic}"), asked).filter(|_| is_known));
                self.found.near.extend(below.near.into_iter().take(MAX_NEAR));
                found.extend(believed(below.findings, Some(&syndic)));
            }
            self.found.is_known |= is_known;
            if is_known { self.found.findings.extend(found) } else { guesses.extend(found) }
        }
        if !self.found.is_known {
            let gaps = guesses.into_iter().filter(|it| it.grade != Grade::Ok && it.cause != "leader").take(MAX_GUESSES);
            self.found.findings.extend(gaps.map(|it| Finding { grade: Grade::Note, ..it }));
        }
    }

    /// Of a syndic that could not be asked.
    fn unasked(&self, syndic: &MinionId) -> Finding {
        if self.master.with(|core| core.has_session(syndic, Role::Syndic)) {
            let text = format!("syndic {syndic} is connected, by Salt's wire or a release that cannot be asked");
            return Finding::note("unexamined", text);
        }
        self.refusal(syndic, Role::Syndic).unwrap_or_else(|| {
            let text = format!("syndic {syndic} is down: {}", self.last_seen(syndic, Role::Syndic));
            Finding::problem("syndic_down", text, format!("run `sylvite doctor` on the host of {syndic}"))
        })
    }

    fn frozen(&self, kind: &str, id: &MinionId, daemon: &str) -> Finding {
        let text = format!("{kind} {id} is connected, and did not answer within {:.1?}", self.within);
        Finding::problem(
            "frozen",
            text,
            format!("see whether {daemon} may be stopped or starved, or the network has gone"),
        )
    }

    /// For an id that nobody knows: names like it, and would-be syndics that it may be behind.
    fn guess(&mut self) {
        for syndic in self.master.sightings.refused_syndics(MAX_GUESSES) {
            if !self.master.with(|core| core.census.has_branch(&syndic)) {
                self.found.findings.extend(self.refusal(&syndic, Role::Syndic));
            }
        }
        let mut names = std::mem::take(&mut self.found.near);
        names.extend(self.master.gate.unaccepted_ids());
        self.master.with(|core| names.extend(core.census.members().map(|it| it.0.clone())));
        while self.found.near.len() < MAX_NEAR {
            let Some(near) = nearest(self.id.as_str(), names.iter().map(MinionId::as_str)).map(String::from) else {
                break;
            };
            self.found.near.extend(names.extract_if(.., |it| it.as_str() == near).last());
        }
    }
}

fn answered(kind: &str, id: &MinionId, round_trip: Option<Duration>) -> Finding {
    let time = round_trip.map(|it| format!(", with a round trip of {it:.1?}")).unwrap_or_default();
    Finding::ok("connected", format!("{kind} {id} is connected and answers{time}"))
}

/// A peer's findings, within limits and never in another's name. A region's are placed in that region.
fn believed(findings: Vec<Finding>, syndic: Option<&MinionId>) -> impl Iterator<Item = Finding> {
    let short = |text: &str| format!("{text:.MAX_CHARS$}").replace(char::is_control, "?");
    findings.into_iter().take(MAX_FINDINGS).map(move |it| Finding {
        region: syndic
            .map(|first| [first].into_iter().chain(&it.region).take(MAX_TIERS).cloned().collect())
            .unwrap_or_default(),
        grade: it.grade,
        cause: short(&it.cause),
        text: short(&it.text),
        next: it.next.as_deref().map(short),
    })
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn findings_from_one_region() {
        up_to(64, |n| believed((0..n).map(|_| Finding::note("a", "b")).collect(), None).count() == n);
    }

    #[test]
    fn what_is_remembered() {
        let (sightings, id) = (Sightings::default(), |number: usize| format!("m{number}").parse::<MinionId>().unwrap());
        (1..20_000).for_each(|it| sightings.note(Kind::Knocked, &id(it), "a", "b"));
        let remembered = |n: usize| {
            sightings.note(Kind::Knocked, &id(n), "a", "b");
            [1, 10_000, 10_001].map(|it| sightings.last(Kind::Knocked, &id(it)).is_some())
        };
        assert_eq!([20_000, 20_001].map(remembered), [[true; 3], [false, false, true]]);
    }
}
