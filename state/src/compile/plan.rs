//! The order in which chunks run, which their requisites settle before any of them does.

use crate::run::callee::Callee;
use sylvite_common::glob::Glob;
use sylvite_render::Place;

use super::high::High;
use super::index::{Index, Reference};
use super::{Chunk, Errors};
use crate::{Settings, States};

pub struct Plan {
    pub(crate) nodes: Vec<Node>,
    pub(crate) steps: Vec<Step>,
}

pub(crate) struct Node {
    pub chunk: Chunk,
    /// Where it was written.
    pub at: String,
    /// Each kind that names any chunk.
    pub requisites: Vec<(Kind, Vec<usize>)>,
    /// What its requisites name and no chunk is.
    pub lost: Vec<(Kind, Reference)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    Onfail,
    OnfailAny,
    OnfailAll,
    Onchanges,
    OnchangesAny,
    Prerequired,
    Listen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Run(usize),
    /// A dry run, for the states that have it as a `prereq`.
    Try(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Placed,
}

impl Kind {
    const ALL: [Self; 12] = {
        use Kind::*;
        [
            Require,
            RequireAny,
            Watch,
            WatchAny,
            Prereq,
            Onfail,
            OnfailAny,
            OnfailAll,
            Onchanges,
            OnchangesAny,
            Prerequired,
            Listen,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
            Self::Onfail => "onfail",
            Self::OnfailAny => "onfail_any",
            Self::OnfailAll => "onfail_all",
            Self::Onchanges => "onchanges",
            Self::OnchangesAny => "onchanges_any",
            Self::Prerequired => "prerequired",
            Self::Listen => "listen",
        }
    }
}

impl Step {
    fn chunk(self) -> usize {
        let (Self::Run(at) | Self::Try(at)) = self;
        at
    }

    fn slot(self) -> usize {
        2 * self.chunk() + usize::from(matches!(self, Self::Try(_)))
    }
}

impl Plan {
    /// With `only`, it holds the states of that id and what they need.
    pub fn new(mut high: High, settings: &Settings, only: Option<&str>) -> Result<Self, Errors> {
        let chunks = high.low(settings)?;
        let index = Index::new(&chunks);
        let mut plan =
            Self { nodes: chunks.into_iter().map(|it| Node::new(it, &index, &high)).collect(), steps: Vec::new() };
        let mut marks = vec![Mark::New; 2 * plan.nodes.len()];
        for at in 0..plan.nodes.len() {
            if only.is_none_or(|id| plan.nodes[at].chunk.id() == id) {
                plan.place(Step::Run(at), &mut marks)?;
            }
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn len(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step, Step::Run(_))).count()
    }

    /// Each with where it is written.
    pub fn chunks(&self) -> impl Iterator<Item = (&Chunk, &str)> {
        self.nodes.iter().map(|node| (&node.chunk, node.at.as_str()))
    }

    /// What would fail on any host, and what would be warned of.
    pub fn lint(&self, place: &Place, states: States) -> (Errors, Errors) {
        let (mut errors, mut warnings) = (Errors::new(), Errors::new());
        for Node { chunk, at, lost, .. } in &self.nodes {
            let say = |what: String| format!("ID '{}': {what} {at}", chunk.id());
            errors.extend(lost.iter().map(|(kind, it)| say(format!("its {} names no state: {it}", kind.name()))));
            match Callee::find(place, states, chunk).map(|function| function.check(&chunk.low)) {
                Err(_) => errors.push(say(format!("there is no state {}", chunk.function()))),
                Ok(Err(why)) => errors.push(say(why)),
                Ok(Ok(notes)) => warnings.extend(notes.into_iter().map(say)),
            }
        }
        errors.dedup();
        warnings.dedup();
        (errors, warnings)
    }

    /// Puts the step after all that it needs. A chain may be as long as the tree is large, so this does not recurse.
    fn place(&mut self, first: Step, marks: &mut [Mark]) -> Result<(), Errors> {
        let mut path: Vec<(Step, std::vec::IntoIter<Step>)> = Vec::new();
        let mut next = Some(first);
        loop {
            match next.map(|step| (step, marks[step.slot()])) {
                Some((step, Mark::New)) => {
                    marks[step.slot()] = Mark::Open;
                    path.push((step, self.needs(step).into_iter()));
                }
                Some((step, Mark::Open)) => return Err(vec![self.cycle(path.iter().map(|it| it.0), step)]),
                Some((_, Mark::Placed)) => {}
                None => {
                    let done = path.pop().map(|(step, _)| step);
                    done.inspect(|step| marks[step.slot()] = Mark::Placed);
                    self.steps.extend(done);
                }
            }
            let Some((_, needs)) = path.last_mut() else { return Ok(()) };
            next = needs.next();
        }
    }

    fn needs(&self, step: Step) -> Vec<Step> {
        let node = &self.nodes[step.chunk()];
        let of_kind = |(kind, targets): &(Kind, Vec<usize>)| match (kind, step) {
            (Kind::Listen, _) | (Kind::Prerequired, Step::Try(_)) => Vec::new(),
            (Kind::Prereq, _) => targets.iter().copied().map(Step::Try).collect(),
            _ => targets.iter().copied().map(Step::Run).collect(),
        };
        node.requisites.iter().filter(|_| node.is_whole()).flat_map(of_kind).collect()
    }

    fn cycle(&self, path: impl Iterator<Item = Step>, again: Step) -> String {
        let line = |step: Step| {
            let Node { chunk, at, .. } = &self.nodes[step.chunk()];
            format!("{}: {} {at}", chunk.module(), chunk.id())
        };
        let lines: Vec<String> = path.skip_while(|step| *step != again).chain([again]).map(line).collect();
        format!("A recursive requisite was found:\n    {}", lines.join("\n    needs "))
    }
}

impl Node {
    fn new(chunk: Chunk, index: &Index, high: &High) -> Self {
        let (mut requisites, mut lost) = (Vec::new(), Vec::new());
        for (kind, requisite) in Kind::ALL.into_iter().filter_map(|kind| Some((kind, chunk.low.get(kind.name())?))) {
            let mut targets = Vec::new();
            for reference in Reference::all_in(requisite) {
                let found = index.find(&reference);
                let is_empty_file =
                    || reference.kind == "sls" && high.files.iter().any(|it| Glob::new(&reference.name).matches(it));
                if found.is_empty() && !is_empty_file() {
                    lost.push((kind, reference));
                }
                targets.extend(found);
            }
            requisites.extend((!targets.is_empty()).then_some((kind, targets)));
        }
        Self { at: high.place_of(&chunk.id().into()).to_owned(), chunk, requisites, lost }
    }

    /// A state that listens to nothing still runs.
    pub fn is_whole(&self) -> bool {
        self.lost.iter().all(|(kind, _)| *kind == Kind::Listen)
    }
}
