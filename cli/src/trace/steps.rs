//! From each master's times to the steps of a job. No time on one host's clock is ever held against another's.

use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::entry::Origin;
use sylvite_transport::local::{Arrival, Arrivals, Leg, MAX_SLOWEST, Stage, Trace};

use crate::output::text::count;

#[derive(Default)]
pub struct Account {
    /// In the job's own order: down one branch and up again, and then the next.
    pub steps: Vec<Step>,
    pub slowest: Vec<Slow>,
    /// What cannot be known, and why.
    pub notes: Vec<String>,
    is_minions_own: bool,
}

pub struct Step {
    /// The syndics on the way to the master whose step it is.
    pub path: Vec<MinionId>,
    pub kind: Kind,
    pub time: Option<Duration>,
    /// The last return of the job came this way.
    pub is_critical: bool,
}

pub enum Kind {
    Publish,
    /// From sending the job until the last of these returns.
    Minions(Spread),
    Function(MinionId),
    MinionLink(MinionId),
    /// Those two together, for a minion that has not told the first.
    Minion(MinionId),
    /// These two are shares of one measured time.
    LinkDown(MinionId),
    LinkUp(MinionId),
    Link(MinionId),
    /// From taking the job up until its last return.
    Region(MinionId, usize),
    /// A link and all behind it, where the region cannot tell its part.
    Branch(MinionId, Spread),
    Commit,
}

pub struct Spread {
    pub returned: usize,
    pub first: Duration,
    pub median: Duration,
}

pub struct Slow {
    pub id: MinionId,
    /// To the nearest master that can tell.
    pub path: Vec<MinionId>,
    /// From when that one sent the job.
    pub answered: Duration,
    pub ran: Option<Duration>,
}

/// One master, as the walk comes to it.
struct Hop<'a> {
    path: &'a [MinionId],
    sent: Duration,
    /// When the job's last return came, if it came this way.
    last: Option<Duration>,
    /// Whether the job went down from here, and was not only reported from below.
    has_sent: bool,
}

impl Account {
    pub fn of(trace: &Trace) -> Self {
        let mut account = Self::default();
        match trace.origin {
            Origin::Here => {}
            Origin::Above => account.note("The job came from a master above, where a trace shows the rest.".into()),
            Origin::Below => {
                account.note("The job was made in a region, so the links above that are not timed.".into())
            }
            Origin::Minion => account.note("The minion started this job itself, so only its function is timed.".into()),
        }
        if trace.was_held {
            account.note("The job was held. A wait for a minion or a region counts as time on its link.".into());
        }
        account.is_minions_own = trace.origin == Origin::Minion;
        account.walk(&trace.stage, &[], true, matches!(trace.origin, Origin::Here | Origin::Above));
        account.slowest.sort_by_key(|it| std::cmp::Reverse((it.answered, it.ran)));
        account.slowest.truncate(MAX_SLOWEST);
        if account.slowest.iter().any(|it| it.ran.is_none()) {
            account
                .note("A function has no time if it took under 1 ms, or if its minion or region cannot tell.".into());
        }
        account
    }

    /// Of the steps that the last return took, the one that took longest.
    pub fn longest(&self) -> Option<&Step> {
        let is_part = |it: &&Step| !matches!(it.kind, Kind::Minions(_) | Kind::Region(..) | Kind::Commit);
        self.steps.iter().filter(|it| it.is_critical && it.time.is_some()).filter(is_part).max_by_key(|it| it.time)
    }

    fn walk(&mut self, stage: &Stage, path: &[MinionId], is_critical: bool, is_from_here: bool) {
        let sent = stage.sent.unwrap_or(stage.recorded);
        // A master that was only told of a job has none of its own minions in it.
        let has_sent = is_from_here || stage.sent.is_some() || (stage.own.count > 0 && !self.is_minions_own);
        let mut hop = Hop { path, sent, last: stage.last().filter(|_| is_critical), has_sent };
        if has_sent {
            self.add(&hop, Kind::Publish, stage.sent, is_critical);
        }
        let is_commit_lost = stage.commit.is_none() && stage.last().is_some();
        if (has_sent && stage.sent.is_none()) || is_commit_lost {
            let what = "has no time for publishing or for the commit: it keeps those in memory, for its latest jobs";
            self.note(format!("{} {what}.", name(path)));
        }
        self.minions(&mut hop, &stage.own);
        stage.legs.iter().for_each(|leg| self.leg(&mut hop, leg));
        if stage.unplaced.count > 0 {
            let moved = count(stage.unplaced.count, "minion");
            self.note(format!("{} cannot tell the way of {moved} that moved or left since.", name(path)));
            self.rank(&hop, &stage.unplaced);
        }
        if stage.last().is_some() {
            self.add(&hop, Kind::Commit, stage.commit, false);
        }
    }

    fn minions(&mut self, hop: &mut Hop<'_>, own: &Arrivals) {
        let Some(Arrival { id, at, ran }) = own.slowest.first() else { return };
        let (took, is_critical) = (at.saturating_sub(hop.sent), hop.takes_last(own));
        if !hop.has_sent {
            return self.add(hop, Kind::Function(id.clone()), *ran, is_critical);
        }
        self.add(hop, Kind::Minions(hop.spread(own)), Some(took), is_critical);
        if let Some(ran) = *ran {
            self.add(hop, Kind::Function(id.clone()), Some(ran), is_critical);
            self.add(hop, Kind::MinionLink(id.clone()), Some(took.saturating_sub(ran)), is_critical);
        } else {
            self.add(hop, Kind::Minion(id.clone()), Some(took), is_critical);
        }
        self.rank(hop, own);
    }

    fn leg(&mut self, hop: &mut Hop<'_>, leg: &Leg) {
        let (syndic, is_critical) = (&leg.syndic, hop.takes_last(&leg.returns));
        let whole = leg.returns.last().filter(|_| hop.has_sent).map(|last| last.saturating_sub(hop.sent));
        let path = [hop.path, std::slice::from_ref(syndic)].concat();
        let region = match &leg.region {
            Ok(region) => region,
            Err(gap) => {
                self.note(format!("{} cannot tell its part, because {gap}.", name(&path)));
                self.add(hop, Kind::Branch(syndic.clone(), hop.spread(&leg.returns)), whole, is_critical);
                return self.rank(hop, &leg.returns);
            }
        };
        let waiting = region.returned().saturating_sub(leg.returns.count);
        if waiting > 0 {
            self.note(format!("{} has {} that did not come up yet.", name(&path), count(waiting, "return")));
        }
        let both =
            whole.zip(region.last()).filter(|_| waiting == 0).map(|(whole, inside)| whole.saturating_sub(inside));
        let down = way_down(leg, hop.sent, region).map(|down| both.map_or(down, |both| down.min(both)));
        if down.is_some() {
            self.add(hop, Kind::LinkDown(syndic.clone()), down, is_critical);
        } else if hop.has_sent {
            self.add(hop, Kind::Link(syndic.clone()), both, is_critical);
        }
        self.add(hop, Kind::Region(syndic.clone(), region.returned()), region.last(), is_critical);
        self.walk(region, &path, is_critical, hop.has_sent);
        if let Some(down) = down {
            self.add(hop, Kind::LinkUp(syndic.clone()), both.map(|both| both.saturating_sub(down)), is_critical);
        }
    }

    fn rank(&mut self, hop: &Hop<'_>, arrivals: &Arrivals) {
        self.slowest.extend(arrivals.slowest.iter().filter(|_| hop.has_sent).map(|Arrival { id, at, ran }| Slow {
            id: id.clone(),
            path: hop.path.to_vec(),
            answered: at.saturating_sub(hop.sent).max(ran.unwrap_or_default()),
            ran: *ran,
        }));
    }

    fn add(&mut self, hop: &Hop<'_>, kind: Kind, time: Option<Duration>, is_critical: bool) {
        self.steps.push(Step { path: hop.path.to_vec(), kind, time, is_critical });
    }

    fn note(&mut self, text: String) {
        self.notes.push(text);
    }
}

impl Hop<'_> {
    /// True for one way at most.
    fn takes_last(&mut self, arrivals: &Arrivals) -> bool {
        self.last.take_if(|last| Some(*last) == arrivals.last()).is_some()
    }

    fn spread(&self, it: &Arrivals) -> Spread {
        let [first, median] = [it.first, it.median].map(|at| at.saturating_sub(self.sent));
        Spread { returned: it.count, first, median }
    }
}

/// A region confirms a job as soon as it has recorded it. That short word is taken to come up as fast as a heartbeat.
fn way_down(leg: &Leg, sent: Duration, region: &Stage) -> Option<Duration> {
    let there_and_back = leg.confirmed?.saturating_sub(sent).saturating_sub(region.recorded);
    Some(there_and_back - leg.round_trip.map_or(there_and_back, |it| it.min(there_and_back)) / 2)
}

fn name(path: &[MinionId]) -> String {
    path.last().map_or_else(|| "This master".into(), |syndic| format!("Region {syndic}"))
}
