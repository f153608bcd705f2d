//! Runs a plan.

mod call;
pub(crate) mod callee;
mod conditions;
mod events;
mod requisites;
mod results;
mod slots;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::thread::{Scope, ScopedJoinHandle};

use call::{Caller, Ended};
pub use callee::run_alone;
use requisites::Verdict;
use results::Results;
use sylvite_common::capability::{Grains, Pillar, ThisJob};
use sylvite_common::{Map, Value};
use sylvite_render::{Place, Renderer, STACK, Secrets};

use crate::compile::{Kind, Node, Step};
use crate::{Chunk, Plan, Report, Settings, States};

/// Without `state_max_parallel`.
const MAX_PARALLEL: usize = 64;
/// Many devices share a process, and the calls to each take turns anyway.
const MAX_PARALLEL_PROXIED: usize = 2;

pub struct Runner<'a> {
    pub place: &'a Place,
    pub states: States,
    pub settings: &'a Settings,
    pub is_test: bool,
    /// The job itself, which is shown each result and may be told to end.
    pub job: Option<&'a dyn ThisJob>,
}

struct Running<'scope, 'a> {
    runner: &'a Runner<'a>,
    nodes: &'a [Node],
    notes: &'a Mutex<Map>,
    scope: &'scope Scope<'scope, 'a>,
    renderer: Renderer,
    /// By chunk: how its run ended, and its dry run.
    ended: Vec<Option<Ended>>,
    tried: Vec<Option<Report>>,
    apart: VecDeque<(usize, usize, ScopedJoinHandle<'scope, Ended>)>,
    results: Results<'a>,
    has_failed_hard: bool,
}

impl Runner<'_> {
    /// `renderer` is the one that the plan was rendered with, which has seen its secrets.
    pub fn run(&self, plan: &Plan, renderer: Renderer) -> (Map, bool) {
        let (nodes, notes) = (&plan.nodes[..], &Mutex::default());
        std::thread::scope(|scope| {
            let (ended, tried) = (vec![None; nodes.len()], vec![None; nodes.len()]);
            let results = Results::new(Secrets::of_pillar(self.place), self.job);
            let apart = VecDeque::new();
            let mut running = Running {
                runner: self,
                nodes,
                notes,
                scope,
                renderer,
                ended,
                tried,
                apart,
                results,
                has_failed_hard: false,
            };
            running.take_steps(&plan.steps);
            let has_failed = (0..nodes.len()).any(|at| running.counts_as_failed(at));
            running.results.finish(has_failed)
        })
    }
}

impl Running<'_, '_> {
    fn take_steps(&mut self, steps: &[Step]) {
        for step in steps {
            let (Step::Run(at) | Step::Try(at)) = *step;
            self.wait_for(at);
            if self.is_over() {
                break;
            }
            match step {
                Step::Run(_) => self.run(at),
                Step::Try(_) => self.tried[at] = Some(self.try_out(at)),
            }
        }
        while self.join_oldest() {}
        for at in 0..self.nodes.len() {
            if !self.is_over() && self.ended[at].is_some() {
                self.listen(at);
            }
        }
    }

    fn is_over(&self) -> bool {
        self.has_failed_hard || self.runner.job.is_some_and(ThisJob::is_ended)
    }

    fn caller(&self) -> Caller<'_> {
        Caller { runner: self.runner, renderer: &self.renderer, notes: self.notes, nodes: self.nodes }
    }

    fn verdict(&self, at: usize, is_dry: bool) -> Verdict {
        requisites::judge(&self.nodes[at], is_dry, self.nodes, &self.ended, &self.tried)
    }

    fn run(&mut self, at: usize) {
        let (chunk, number) = (&self.nodes[at].chunk, self.results.next_number());
        let ended = match self.verdict(at, false) {
            Verdict::Go(changed) if chunk.flag("parallel") == Some(true) => return self.run_apart(at, number, changed),
            Verdict::Go(changed) => self.caller().run(chunk, changed),
            Verdict::Stay(ended) => ended,
        };
        self.record(at, number, ended);
    }

    fn run_apart(&mut self, at: usize, number: usize, changed: Vec<String>) {
        let most = self.runner.settings.get("state_max_parallel").and_then(Value::as_int);
        let is_proxied = sylvite_common::capability::is_proxied(&*self.runner.place.capabilities);
        while is_crowded(self.apart.len(), most, is_proxied) && self.join_oldest() {}
        let (runner, notes, nodes, chunk) = (self.runner, self.notes, self.nodes, &self.nodes[at].chunk);
        let work = move || {
            let renderer = Renderer::new(runner.place.clone());
            let ended = Caller { runner, renderer: &renderer, notes, nodes }.run(chunk, changed);
            Ended { secrets: renderer.secrets(), ..ended }
        };
        match std::thread::Builder::new().stack_size(STACK).spawn_scoped(self.scope, work) {
            Ok(thread) => self.apart.push_back((at, number, thread)),
            Err(error) => self.record(at, number, Ended::failed(format!("Cannot run it in parallel: {error}"))),
        }
    }

    /// Until every requisite of the chunk that runs apart has ended.
    fn wait_for(&mut self, at: usize) {
        let needed =
            |other: usize| self.nodes[at].requisites.iter().any(|it| it.0 != Kind::Listen && it.1.contains(&other));
        let is_due =
            |(other, _, thread): &(usize, usize, ScopedJoinHandle<'_, _>)| thread.is_finished() || needed(*other);
        let (due, apart) = std::mem::take(&mut self.apart).into_iter().partition::<VecDeque<_>, _>(is_due);
        self.apart = due;
        while self.join_oldest() {}
        self.apart = apart;
    }

    fn join_oldest(&mut self) -> bool {
        let Some((at, number, thread)) = self.apart.pop_front() else { return false };
        self.record(at, number, thread.join().unwrap_or_else(|_| Ended::failed(call::PANICKED.into())));
        true
    }

    fn try_out(&self, at: usize) -> Report {
        match self.verdict(at, true) {
            Verdict::Go(changed) => {
                let report = self.caller().call(&self.nodes[at].chunk, true).report;
                // It would answer what it watches.
                if changed.is_empty() || report.has_failed() { report } else { Report { result: None, ..report } }
            }
            Verdict::Stay(ended) => ended.report,
        }
    }

    fn record(&mut self, at: usize, number: usize, ended: Ended) {
        let chunk = &self.nodes[at].chunk;
        self.report(chunk, number, &ended);
        if !self.runner.is_test && !ended.report.changes.is_empty() {
            self.reload(chunk);
        }
        self.ended[at] = Some(ended);
    }

    fn report(&mut self, chunk: &Chunk, number: usize, ended: &Ended) {
        self.results.secrets.add(self.renderer.secrets().iter().chain(&ended.secrets));
        events::tell(self.runner, chunk, self.results.add(chunk, number, ended), self.nodes.len());
        let fails_hard = chunk.flag("failhard").unwrap_or_else(|| self.runner.settings.flag("failhard", false));
        self.has_failed_hard |= fails_hard && ended.report.has_failed() && !self.runner.is_test;
    }

    fn reload(&mut self, chunk: &Chunk) {
        let (place, wants) = (self.runner.place, |key| chunk.flag(key) == Some(true));
        let installs = matches!(chunk.module(), "pkg" | "pip")
            || chunk.function() == "file.recurse"
            || chunk.name().ends_with(".py");
        place.capabilities.extensions().filter(|_| installs || wants("reload_modules")).inspect(|it| it.reload());
        let grains = place.get::<dyn Grains>().ok().filter(|_| wants("reload_grains"));
        let pillar = place.get::<dyn Pillar>().ok().filter(|_| wants("reload_pillar") || grains.is_some());
        let reloads = grains.map(|it| it.refresh(false)).into_iter().chain(pillar.map(Pillar::refresh));
        for why in reloads.filter_map(|reload| place.wait(reload).err()) {
            tracing::error!("cannot reload after the state {}: {why}", chunk.id());
        }
        // `grains.present` changes what templates see as well.
        if pillar.is_some() || chunk.module() == "grains" {
            self.renderer = Renderer::new(place.clone());
            self.results.secrets.add_pillar(place);
        }
    }

    /// Answers, once and at the end, the changes that the chunk listens to.
    fn listen(&mut self, at: usize) {
        let Node { chunk, requisites, lost, .. } = &self.nodes[at];
        for (_, reference) in lost.iter().filter(|(kind, _)| *kind == Kind::Listen) {
            let (number, ended) =
                (self.results.next_number(), Ended::failed(format!("Referenced state {reference} does not exist")));
            self.report(&call::listener(chunk, &reference.name), number, &ended);
        }
        let heard = requisites.iter().filter(|(kind, _)| *kind == Kind::Listen).flat_map(|(_, targets)| targets);
        let changed = requisites::changed(heard, self.nodes, &self.ended);
        if !changed.is_empty() {
            let listener = call::watcher(&call::listener(chunk, chunk.id()), changed);
            let (number, ended) = (self.results.next_number(), self.caller().call(&listener, self.runner.is_test));
            self.report(&listener, number, &ended);
            self.results.has_failed |= ended.report.has_failed();
        }
        self.results.has_failed |= lost.iter().any(|(kind, _)| *kind == Kind::Listen);
    }

    /// A failure is made up for by a state that answers it, succeeds, and has `onfail_stop: False`.
    fn counts_as_failed(&self, at: usize) -> bool {
        let makes_up = |(node, ended): (&Node, &Option<Ended>)| {
            node.chunk.flag("onfail_stop") == Some(false)
                && node.requisites.iter().any(|(kind, targets)| *kind == Kind::Onfail && targets.contains(&at))
                && ended.as_ref().is_some_and(|it| !it.report.has_failed())
        };
        self.ended[at].as_ref().is_some_and(|it| it.report.has_failed())
            && !self.nodes.iter().zip(&self.ended).any(makes_up)
    }
}

fn is_crowded(running: usize, most: Option<i128>, is_proxied: bool) -> bool {
    let usual = if is_proxied { MAX_PARALLEL_PROXIED } else { MAX_PARALLEL };
    running as i128 >= most.filter(|most| *most > 0).unwrap_or(usual as i128)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn parallel_states_of_a_device() {
        for (option, most) in [(None, 2), (Some(0), 2), (Some(5), 5)] {
            up_to(most, |n| !is_crowded(n - 1, option, true));
        }
    }
}
