//! A rollout as data: for runners, and in events.

use sylvite_common::{Map, Value, map};

use super::Handle;
use super::course::{News, Phase, Plan, Rollout};
use super::waves::Wave;

/// So that an event stays within its limit. The counts are of all.
const MAX_NAMED_IN_EVENT: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Summary,
    Waves,
    /// With every wave's ids.
    Minions,
}

impl Handle {
    pub fn report(&self, detail: Detail) -> Map {
        let rollout = self.lock();
        let mut report = summary(self, &rollout);
        if detail != Detail::Summary {
            let one = |(index, wave): (usize, &Wave)| {
                let mut told = of_wave(&rollout, index, usize::MAX);
                told.extend((detail == Detail::Minions).then(|| ("minions".into(), wave.ids.iter().collect())));
                told
            };
            let waves: Value = rollout.plan.waves.iter().enumerate().map(one).collect();
            report.extend(map! { "revision" => rollout.course.revision, "waves" => waves });
        }
        report
    }
}

pub fn of_plan(plan: &Plan) -> Map {
    let one = |(index, wave): (usize, &Wave)| {
        let mut told = outline(index, wave);
        told.extend(
            map! { "minions" => wave.ids.iter().collect::<Value>(), "offline" => wave.ids.len() - wave.present },
        );
        told
    };
    let mut told = terms(plan);
    told.insert("waves".into(), plan.waves.iter().enumerate().map(one).collect());
    told
}

/// The end of its tag, and its data.
pub fn event(handle: &Handle, rollout: &Rollout, news: News) -> (String, Map) {
    let of_one = |index: usize, word: &str| {
        let mut data = map! { "rollout" => &handle.id, "name" => rollout.plan.terms.name.as_ref() };
        data.extend(of_wave(rollout, index, MAX_NAMED_IN_EVENT));
        (format!("wave/{}/{word}", index + 1), data)
    };
    let word = match news {
        News::Sent(index) => return of_one(index, "sent"),
        News::Ended(index) => return of_one(index, "done"),
        News::Started => "started",
        News::Resumed => "resumed",
        News::Became(status) => status.name(),
    };
    (word.into(), summary(handle, rollout))
}

fn terms(plan: &Plan) -> Map {
    map! {
        "name" => plan.terms.name.as_ref(),
        "fun" => &plan.terms.call.fun,
        "total" => plan.waves.iter().map(|it| it.ids.len()).sum::<usize>(),
        "max_failures" => plan.budget,
        "wave_count" => plan.waves.len(),
    }
}

fn summary(handle: &Handle, rollout: &Rollout) -> Map {
    let mut summary = map! { "rollout" => &handle.id };
    summary.extend(terms(&rollout.plan));
    summary.extend(map! {
        "user" => &handle.who.user,
        "started" => handle.id.start_time(),
        "status" => rollout.course.status.name(),
        "reason" => rollout.course.reason.as_ref(),
        "wave" => rollout.tallies.len(),
        "passed" => rollout.passes(),
        "failed" => rollout.failures(),
        "skipped" => rollout.tallies.iter().map(|it| it.skipped.len()).sum::<usize>(),
    });
    summary
}

fn outline(index: usize, wave: &Wave) -> Map {
    map! { "wave" => index + 1, "region" => wave.region.as_ref(), "size" => wave.ids.len(), "hold" => wave.hold }
}

fn of_wave(rollout: &Rollout, index: usize, most_named: usize) -> Map {
    let mut told = rollout.plan.waves.get(index).map(|wave| outline(index, wave)).unwrap_or_default();
    let tally = rollout.tallies.get(index);
    let phase = match rollout.course.phase {
        _ if tally.is_none() => "waiting",
        _ if index + 1 < rollout.tallies.len() => "done",
        Phase::Over => "done",
        _ if rollout.course.status.is_final() => "abandoned",
        Phase::Applying { .. } => "applying",
        Phase::Checking { .. } => "checking",
    };
    told.insert("phase".into(), phase.into());
    if let Some(tally) = tally {
        let failures: Map = tally.failed.iter().take(most_named).map(|(id, why)| (id.into(), why.into())).collect();
        told.extend(map! {
            "jid" => &tally.jid,
            "passed" => tally.passed,
            "failed" => tally.failed.len(),
            "skipped" => tally.skipped.len(),
            "failures" => failures,
            "offline" => tally.skipped.iter().take(most_named).collect::<Value>(),
        });
    }
    told
}
