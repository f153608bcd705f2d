//! Requisites that change the states which they name: the `_in` forms, `use` and `prereq`.

use std::collections::{HashMap, HashSet};

use sylvite_common::{Map, Value, map};

use super::high::High;
use super::index::{Index, Reference};
use super::{Chunk, Errors, REVERSED, is_requisite};
use crate::Settings;

struct Linking<'a> {
    high: &'a High,
    chunks: Vec<Chunk>,
    index: Index,
    added: HashSet<(usize, &'static str, Reference)>,
    errors: Errors,
    /// How many arguments a chunk had before it was lent any.
    own_arguments: HashMap<usize, usize>,
}

impl High {
    /// The chunks as they run: extended, linked, and without the excluded.
    pub fn low(&mut self, settings: &Settings) -> Result<Vec<Chunk>, Errors> {
        let is_extended = !self.extends.is_empty();
        let mut errors = self.apply_extends();
        errors.extend(is_extended.then(|| self.check()).into_iter().flatten());
        let mut chunks = self.chunks();
        for name in settings.texts("disabled_requisites") {
            chunks.iter_mut().for_each(|chunk| _ = chunk.low.shift_remove(name.as_str()));
        }
        let is_kept: Vec<bool> = chunks.iter().map(|it| !self.is_excluded(Some(it.id()), it.text("__sls__"))).collect();
        let index = Index::new(&chunks);
        let mut linking =
            Linking { high: self, chunks, index, added: HashSet::new(), errors, own_arguments: HashMap::new() };
        let kept = || (0..is_kept.len()).filter(|at| is_kept[*at]);
        kept().for_each(|at| linking.link(at));
        kept().for_each(|at| linking.give(at, "prereq", "prerequired"));
        let Linking { chunks, errors, .. } = linking;
        let chunks = chunks.into_iter().zip(&is_kept).filter_map(|(chunk, is_kept)| is_kept.then_some(chunk));
        if errors.is_empty() { Ok(chunks.collect()) } else { Err(errors) }
    }
}

impl Linking<'_> {
    fn link(&mut self, at: usize) {
        REVERSED.into_iter().for_each(|(reversed, requisite)| self.give(at, reversed, requisite));
        self.targets(at, "use").into_iter().for_each(|other| self.lend(other, at));
        self.targets(at, "use_in").into_iter().for_each(|other| self.lend(at, other));
    }

    /// Each state that `at` names under `key` gets `at` as that requisite.
    fn give(&mut self, at: usize, key: &str, requisite: &'static str) {
        for target in self.targets(at, key) {
            let own = Reference { kind: self.chunks[at].module().to_owned(), name: self.chunks[at].id().to_owned() };
            let item = Value::from(map! { &own.kind => &own.name });
            if self.added.insert((target, requisite, own)) {
                match self.chunks[target].low.entry(requisite.into()).or_default() {
                    Value::List(items) => items.push(item),
                    other => *other = [super::one_or_many(other), &[item]].concat().into(),
                }
            }
        }
    }

    /// As in Salt, only a missing target of an `_in` form that names its module is an error.
    fn targets(&mut self, at: usize, key: &str) -> Vec<usize> {
        let (chunk, mut all) = (&self.chunks[at], Vec::new());
        for reference in chunk.low.get(key).map(Reference::all_in).unwrap_or_default() {
            let found = self.index.find(&reference);
            if found.is_empty() && key.ends_with("_in") && key != "use_in" && !["id", "sls"].contains(&&*reference.kind)
            {
                let (saltenv, sls, at) =
                    (chunk.text("__env__"), chunk.text("__sls__"), self.high.place_of(&chunk.id().into()));
                let why = format!("the {key} of '{}' names no state of the module {}", chunk.id(), reference.kind);
                let error = format!("Cannot extend ID '{}' in '{saltenv}:{sls}': {why} {at}", reference.name);
                self.errors.extend((self.errors.last() != Some(&error)).then_some(error));
            }
            all.extend(found);
        }
        all
    }

    /// Copies the arguments that `to` lacks, but for requisites and for what `from` has been lent itself.
    fn lend(&mut self, from: usize, to: usize) {
        let is_lent = |name: &str| !is_requisite(name) && name != "use" && name != "use_in";
        let own = *self.own_arguments.get(&from).unwrap_or(&usize::MAX);
        let arguments = self.chunks[from].low.clone().into_iter().take(own);
        let lent: Map = arguments.filter(|(name, _)| is_lent(&name.py_str())).collect();
        self.own_arguments.entry(to).or_insert(self.chunks[to].low.len());
        lent.into_iter().for_each(|(name, value)| _ = self.chunks[to].low.entry(name).or_insert(value));
    }
}
