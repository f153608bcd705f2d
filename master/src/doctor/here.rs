//! What one master knows by itself: its store, its own minions and devices, and what it has refused.

use sylvite_common::{MinionId, Value};
use sylvite_transport::link::{Answer, Question, Role};
use sylvite_transport::local::{Finding, Grade, WallClock};

use super::{Case, Kind, MAX_GUESSES, answered, believed};
use crate::cluster::Member;
use crate::server::database;
use crate::survey::ask_as;

impl Case<'_> {
    pub(super) fn check_store(&mut self) {
        let config = self.master.config();
        if config.store.is_some() {
            self.add(Finding::note("leader", format!("{} leads this cluster", Member::of(&config))));
        }
        if let Err(why) = self.master.journal.check() {
            let next = "make room on its disk, or bring its database back; it then recovers by itself";
            self.add(Finding::problem("store", format!("this master takes no jobs, because {why}"), next));
        }
        let aside = database(&config).with_extension("db.damaged");
        if aside.exists() {
            let text =
                format!("a damaged store was set aside as {}, and what it held is not known here", aside.display());
            let next = Some("`sylvite restore` puts a backup in place; move that file away to end this note".into());
            self.add(Finding { next, ..Finding::note("store_damaged", text) });
        }
    }

    pub(super) fn check_claims(&mut self, is_connected: bool) {
        let id = self.id;
        let claims: Vec<String> = self.master.with(|core| {
            let refused = |(syndic, _): (&MinionId, bool)| {
                let (_, why) = core.census.refused(syndic).find(|it| it.0 == id)?;
                Some(format!("syndic {syndic} claims {id}, and is refused: {why}"))
            };
            core.census.syndics().filter_map(refused).take(MAX_GUESSES).collect()
        });
        for text in claims {
            let next = "widen its scope under `syndics` and reload, or delete the id's key where it does not belong";
            let grade = if is_connected { Grade::Note } else { Grade::Problem };
            self.add(Finding { grade, ..Finding::problem("claim_refused", text, next) });
            self.found.is_known = true;
        }
    }

    /// One of this master's own.
    pub(super) async fn check_minion(&mut self, is_connected: bool) {
        let (master, id) = (self.master, self.id);
        if master.with(|core| core.can_examine(id, Role::Minion)) {
            self.ask_minion(is_connected).await;
        } else if is_connected {
            let text = format!("{id} is connected, by Salt's wire or a release that cannot be asked");
            self.add(Finding { next: Some(format!("run `salt {id} test.ping`")), ..Finding::note("unexamined", text) });
        } else if let Some(device) = master.with(|core| core.placement_of(id)) {
            self.check_device(device);
        } else {
            let refusal = self.refusal(id, Role::Minion).or_else(|| self.refusal(id, Role::Syndic));
            self.add(refusal.unwrap_or_else(|| self.absence()));
        }
        self.check_blackout();
    }

    async fn ask_minion(&mut self, is_ready: bool) {
        let (id, asked) = (self.id, WallClock::now());
        let answers =
            ask_as(self.master, Role::Minion, vec![(id.clone(), Question::Examine(id.clone()))], self.within).await;
        let Some((Answer::Diagnosis(own), round_trip)) = answers.into_values().flatten().next() else {
            return self.add(self.frozen("minion", id, "its daemon"));
        };
        self.add(if is_ready {
            answered("minion", id, round_trip)
        } else {
            let text = format!("{id} has a link, and takes no jobs until it has been given its pillar");
            Finding::problem("not_ready", text, format!("if that lasts, time `salt-run pillar.show_pillar {id}`"))
        });
        self.found.findings.extend(own.clock.check(id.as_str(), asked));
        let quoted =
            |it: Finding| Finding { cause: "device".into(), text: format!("{id} says: {}", it.text), next: None, ..it };
        self.found.findings.extend(believed(own.findings, None).take(1).map(quoted));
    }

    fn absence(&self) -> Finding {
        let (id, next) = (self.id, "run `sylvite doctor` on its own host");
        let has_been_here = self.master.with(|core| core.census.member(id.as_str()).is_some_and(|it| it.has_grains()));
        if has_been_here || self.master.sightings.last(Kind::Lost(Role::Minion), id).is_some() {
            Finding::problem(
                "not_connected",
                format!("{id} is not connected: {}", self.last_seen(id, Role::Minion)),
                next,
            )
        } else {
            Finding::problem("never_seen", format!("the key of {id} is accepted, and it has never connected"), next)
        }
    }

    fn check_device(&mut self, (pool, holder): (String, Option<MinionId>)) {
        let id = self.id;
        if let Some(proxy) = holder {
            let text = format!(
                "the device {id} is assigned to the proxy {proxy}, and has no link: {}",
                self.last_seen(id, Role::Minion)
            );
            self.add(Finding::problem(
                "device_down",
                text,
                "read that proxy's log; if it is gone, the device moves when its lease ends",
            ));
            return self.check_proxy(&proxy, Grade::Problem);
        }
        let text = format!("no proxy of the pool {pool} holds the lease of the device {id}");
        self.add(Finding::problem(
            "no_lease",
            text,
            "start a proxy that may reach it, or wait for the last lease to end",
        ));
        let proxies = self.master.config().proxy_pools.get(&pool).map(|it| it.proxies.clone()).unwrap_or_default();
        proxies.iter().take(MAX_GUESSES).for_each(|proxy| self.check_proxy(proxy, Grade::Note));
    }

    /// `grade` is for one that is down.
    pub(super) fn check_proxy(&mut self, proxy: &MinionId, grade: Grade) {
        self.found.is_known = true;
        if self.master.with(|core| core.has_session(proxy, Role::Proxy)) {
            return self.add(Finding::ok("connected", format!("proxy {proxy} is connected")));
        }
        let text = format!("proxy {proxy} is down: {}", self.last_seen(proxy, Role::Proxy));
        let next = format!("run `sylvite doctor --proxyid {proxy}` on its host");
        self.add(Finding { grade, ..Finding::problem("proxy_down", text, next) });
    }

    fn check_blackout(&mut self) {
        let id = self.id;
        let facts = self.master.with(|core| core.census.member(id.as_str()).map(|it| [it.pillar(), it.grains()]));
        for (source, facts) in ["pillar", "grains"].into_iter().zip(facts.unwrap_or_default()) {
            if facts.is_some_and(|it| it.get("minion_blackout").is_some_and(Value::is_truthy)) {
                let text = format!("{id} refuses jobs, for `minion_blackout` in its {source}");
                self.add(Finding::problem("blackout", text, "take that out, and refresh its pillar or its grains"));
            }
        }
    }

    pub(super) fn check_holds(&mut self) {
        let held = self.master.with(|core| core.held_jobs().filter(|it| it.minions.contains_key(self.id)).count());
        if held > 0 {
            let jobs = if held == 1 { "1 job is".into() } else { format!("{held} jobs are") };
            self.add(Finding::note("held", format!("{jobs} held for {}", self.id)));
        }
    }

    pub(super) fn refusal(&self, id: &MinionId, role: Role) -> Option<Finding> {
        let last = self.master.sightings.last(Kind::Refused(role), id)?;
        let text = format!("{id} was refused as a {role} by this master, {last}: {}", last.why);
        let cause = if role == Role::Syndic { "syndic_refused" } else { "refused" };
        Some(Finding::problem(cause, text, "put that right; a change in this master's config takes a SIGHUP"))
    }

    pub(super) fn last_seen(&self, id: &MinionId, role: Role) -> String {
        match self.master.sightings.last(Kind::Lost(role), id) {
            Some(last) => format!("last seen {last}; its link ended because {}", last.why),
            None => {
                format!("no link of its is on record since this master started, at {:.0}", self.master.sightings.since)
            }
        }
    }
}
