//! Any SLS files give errors or a plan, in which each state runs once and after those that it requires.

use std::path::PathBuf;
use std::sync::Arc;

use sylvite_common::Value;
use sylvite_common::capability::{BoxFuture, Capabilities, Fetched, Files, Listing};
use sylvite_fuzz::{Fuzz, Rng, pick};
use sylvite_render::{Place, Renderer};

use super::{Kind, Plan, REQUISITES, REVERSED, Step, Tree};
use crate::Settings;

const FILES: [&str; 2] = ["a.sls", "b.sls"];
const SEED: &str = "include: [b, {base: '.*'}]
exclude: [{id: gone}, {sls: 'c*'}]
extend: {y: {file: [{name: /b}, {require: [z]}]}}
x:
  file.managed:
    - names: [/a, {/c: [{mode: 600}]}]
    - order: last
    - watch_in: [{service: w}]
    - use: [{file: y}]
w: {service: [running, {prereq: [{file: y}]}, {listen: [{file: '/*'}]}, {order: -1.5}]}
---
y: {file.absent: [{use_in: [w]}, {onfail_any: [{test: z}]}]}
z: test.nop
gone: {cmd.run: [{require_in: [x]}]}
";

struct Folder(PathBuf);

impl Capabilities for Folder {
    fn files(&self) -> Option<&dyn Files> {
        Some(self)
    }
}

impl Files for Folder {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async { Ok(vec!["base".into()]) })
    }

    fn list<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        Box::pin(async { Ok(Listing { files: FILES.map(String::from).into(), ..Listing::default() }.into()) })
    }

    fn fetch<'a>(&'a self, _: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async move { Ok(FILES.contains(&path).then(|| Fetched { path: self.0.join(path), mode: 0o644 })) })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<sylvite_common::Map>, String>> {
        Box::pin(async { Ok(Arc::default()) })
    }
}

fn argument(rng: &mut Rng) -> String {
    let targets = ["w", "x", "y", "z", "{a: x}", "{b: '*'}", "{sls: b}", "{id: '[xy]'}", "{a: null}"];
    let odd = ["1", "-1", ".nan", "1.0e+308", "last", "null", "x", "{}", "[[]]", "[x, {y: [{name: 1}, {fun: []}]}]"];
    let names = ["name", "names", "order", "fun", "state", "__id__", "__sls__", "use", "use_in", "prerequired"];
    let requisite = if rng.bool() { *pick(rng, &REQUISITES) } else { pick(rng, &REVERSED).0 };
    let name = if rng.u8(..3) == 0 { *pick(rng, &names) } else { requisite };
    let value = if rng.u8(..4) == 0 { (*pick(rng, &odd)).into() } else { format!("[{}]", pick(rng, &targets)) };
    format!("{{{name}: {value}}}")
}

fn tangle(rng: &mut Rng) -> String {
    let mut state = || {
        let arguments: Vec<_> = (0..rng.usize(..3)).map(|_| argument(rng)).collect();
        format!("{{{}.f: [{}]}}", pick(rng, &["a", "b"]), arguments.join(", "))
    };
    let [w, x, y, z, more] = [(); 5].map(|()| state());
    format!("include: [b]\nextend: {{y: {more}}}\nw: {w}\nx: {x}\n---\ny: {y}\nz: {z}\n")
}

fn check(plan: &Plan) {
    let mut has_run = vec![false; plan.nodes.len()];
    for at in plan.steps.iter().filter_map(|step| if let Step::Run(at) = step { Some(*at) } else { None }) {
        let node = &plan.nodes[at];
        let earlier = node.requisites.iter().filter(|(kind, _)| !matches!(kind, Kind::Listen | Kind::Prereq));
        assert!(!node.is_whole() || earlier.flat_map(|it| &it.1).all(|other| has_run[*other]), "it runs too soon");
        assert!(!std::mem::replace(&mut has_run[at], true), "{} runs twice", node.chunk.tag());
    }
    assert!(!has_run.contains(&false));
}

#[test]
fn state_files() {
    let (dir, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Builder::new_current_thread().build().unwrap());
    let place = runtime.block_on(async { Place::new(Arc::new(Folder(dir.path().into()))) });
    Fuzz::new([SEED]).grammar(tangle).stack(sylvite_render::STACK).mebibytes(64).cases(1000).text(move |text| {
        let (first, second) = text.split_once("---\n").unwrap_or((text, ""));
        for (name, text) in FILES.into_iter().zip([first, second]) {
            std::fs::write(dir.path().join(name), format!("#!yaml\n{text}")).unwrap();
        }
        let (renderer, settings) = (Renderer::new(place.clone()), Settings::default());
        let Ok(high) = Tree::new(&place, &renderer, &settings).high(&vec![("base".into(), vec!["a".into()])]) else {
            return false;
        };
        _ = Value::from(high.clone());
        Plan::new(high, &settings, None).inspect(check).is_ok()
    });
}
