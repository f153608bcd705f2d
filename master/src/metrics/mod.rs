//! A master's health and figures.

pub(crate) mod counts;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::capability::BoxFuture;
use sylvite_common::metrics::Report;
use sylvite_transport::link::{Answer, Question, Role};
pub(crate) use volumes::Volumes;

use crate::cluster::Fellow;
use crate::core::MAX_BRANCHES;
use crate::master::Master;
use crate::reload::Settings;
use crate::survey::ask_as;

/// How long a reading waits for the store, and for the regions.
const PATIENCE: Duration = Duration::from_secs(1);

/// Reads a master from outside its term, which may come and go.
#[derive(Clone)]
pub struct Vitals {
    pub(crate) settings: Settings,
    pub(crate) fellow: Option<Fellow>,
}

impl Vitals {
    pub fn read(&self, report: Report) -> BoxFuture<'static, Report> {
        Box::pin(self.clone().reading(report))
    }

    /// The caller's thread renews a cluster's lease, so every lock is taken on another.
    async fn reading(self, mut report: Report) -> Report {
        let wants_figures = report.wants_figures;
        let at_work = tokio::task::spawn_blocking(move || {
            let term = self.settings.lock().term.upgrade();
            term.map(|it| (it.master.clone(), it.runtime.clone()))
        });
        let at_work = at_work.await.ok().flatten();
        report.flag("sylvite_master_leader", "Whether this master decides, and does not follow.", at_work.is_some());
        counts::measure(&mut report);
        let Some((master, runtime)) = at_work else {
            match self.fellow.as_ref().map(Fellow::leader) {
                Some(Ok(leader)) => report.remark(format_args!("it follows {leader}")),
                Some(Err(why)) => report.problem(why),
                None => report.problem("it has let go of its store, for a restore"),
            }
            return report;
        };
        runtime.spawn(master.measure(report)).await.unwrap_or_else(|_| {
            let mut report = Report::new(wants_figures);
            report.problem("its term has just ended");
            report
        })
    }
}

impl Master {
    async fn measure(self: Arc<Self>, mut report: Report) -> Report {
        if let Err(why) = self.journal.check() {
            report.problem(format_args!("it takes no jobs, because {why}"));
        }
        // Also for the health alone, since a core that is stuck must not pass for well.
        self.with(|core| core.measure(&mut report));
        if !report.wants_figures {
            return report;
        }
        report.gauge("sylvite_master_keys_waiting", "Keys that wait to be accepted.", self.gate.waiting_keys());
        self.journal.measure(&mut report);
        let (sizes, branches) = tokio::join!(self.sizes(PATIENCE), self.ask_branches());
        sizes.inspect(|it| it.measure(&mut report, self.config().spool_size));
        let each = || branches.iter().map(|(syndic, facts)| (syndic.as_str(), facts));
        report.gauges(
            "sylvite_branch_round_trip_seconds",
            "The round trip of the link's last heartbeat.",
            "branch",
            each().filter_map(|(syndic, facts)| Some((syndic, facts.1?.as_secs_f64()))),
        );
        report.gauges(
            "sylvite_branch_backlog_entries",
            "Entries that the region has yet to hand up.",
            "branch",
            each().filter_map(|(syndic, facts)| Some((syndic, facts.0?))),
        );
        report
    }

    /// The backlog and the round trip of each that answers. A metered link is not asked.
    async fn ask_branches(&self) -> BTreeMap<MinionId, (Option<u64>, Option<Duration>)> {
        let questions = self.with(|core| {
            let syndics = core.census.syndics().take(MAX_BRANCHES).map(|it| it.0);
            syndics.filter(|it| core.may_poll(it)).map(|it| (it.clone(), Question::Backlog)).collect()
        });
        let answers = ask_as(self, Role::Syndic, questions, PATIENCE).await.into_iter();
        answers
            .filter_map(|(syndic, answer)| match answer? {
                (Answer::Backlog(entries), round_trip) => Some((syndic, (entries, round_trip))),
                _ => None,
            })
            .collect()
    }
}
