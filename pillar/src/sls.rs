//! What one tree of top and SLS files gives a minion.

use std::collections::HashMap;
use std::sync::Arc;

use sylvite_common::capability::{Environments, Files};
use sylvite_common::target::Subject;
use sylvite_common::value::Strategy;
use sylvite_common::{Map, Value, map};
use sylvite_render::{Rule, Sls, SlsFiles, Top, resolve_include};

use crate::tree::{Compiling, as_map, top_file};

const MAX_INCLUDE_DEPTH: usize = 64;
const MAX_RENDERED: usize = 10_000;

/// `base` first. `__env__` stands for the one that is asked for.
pub(crate) async fn environments(files: &dyn Files, wanted: &Environments) -> Result<Vec<String>, String> {
    let mut all = files.environments().await?;
    let asked = wanted.pillarenv.as_deref().or(wanted.saltenv.as_deref()).unwrap_or("base");
    if let Some(at) = all.iter().position(|name| name == "__env__") {
        all.remove(at);
        all.extend((!all.iter().any(|name| name == asked)).then(|| asked.to_owned()));
    }
    all.retain(|name| wanted.pillarenv.as_ref().is_none_or(|only| only == name));
    all.sort_by_key(|name| name != "base");
    Ok(all)
}

/// `so_far` is what its top file can match on, and its templates can read.
pub(crate) fn compile(compiling: &mut Compiling, files: Arc<dyn Files>, so_far: &Map) -> Map {
    let environments = compiling.environments(&*files);
    let (renderer, tree) = (compiling.renderer(Some(files), so_far), compiling.tree);
    let files = SlsFiles::new(renderer.place(), &renderer).remembering(&tree.memo);
    let mut reader = Reader { compiling, files, environment: "", own: HashMap::new(), open: Vec::new(), rendered: 0 };
    let (tops, mut pillar) = (reader.tops(&environments), Map::new());
    for (environment, names) in reader.chosen(&tops, so_far) {
        if environments.iter().any(|known| known == environment) {
            (reader.environment, reader.own) = (environment, HashMap::new());
            reader.add(&names, &mut pillar);
        }
    }
    compiling.secrets.add(&renderer.secrets());
    pillar
}

/// By environment and target, all that the top files hold.
pub(crate) fn top(compiling: &mut Compiling, files: Arc<dyn Files>) -> Map {
    let tree = compiling.tree;
    let (environments, renderer) = (compiling.environments(&*files), compiling.renderer(Some(files), &Map::new()));
    let files = SlsFiles::new(renderer.place(), &renderer).remembering(&tree.memo);
    let mut reader = Reader { compiling, files, environment: "", own: HashMap::new(), open: Vec::new(), rendered: 0 };
    let mut top = Map::new();
    for rule in reader.tops(&environments).iter().flat_map(|rules| rules.iter()) {
        sylvite_common::value::merge(
            &mut top,
            map! { &rule.environment => map! { &rule.target => rule.items.clone() } },
        );
    }
    top
}

impl Compiling<'_> {
    fn environments(&mut self, files: &dyn Files) -> Vec<String> {
        self.place.wait(environments(files, &self.wanted)).unwrap_or_else(|why| {
            self.fail("Rendering Primary Top file failed".into(), &why);
            Vec::new()
        })
    }
}

struct Reader<'a, 'b> {
    compiling: &'a mut Compiling<'b>,
    files: SlsFiles<'a>,
    environment: &'a str,
    /// What each file so far holds besides its includes.
    own: HashMap<String, Map>,
    /// The files whose includes are being followed.
    open: Vec<String>,
    rendered: usize,
}

/// A name or a glob, and whether it may be missing.
type Named<'a> = (&'a str, bool);

impl<'a> Reader<'a, '_> {
    fn tops(&mut self, environments: &[String]) -> Vec<Arc<[Rule]>> {
        let Compiling { tree, wanted, place, .. } = &*self.compiling;
        let is_single = tree.config.merging.strategy == Strategy::None && wanted.pillarenv.is_none();
        let is_read = |name: &&String| !is_single || *name == wanted.saltenv.as_deref().unwrap_or("base");
        let read = |name: &String| Top::read(&self.files, name, &top_file(&*place.capabilities), &tree.nodegroups);
        let (tops, failures): (Vec<_>, Vec<_>) = environments.iter().filter(is_read).map(read).partition(Result::is_ok);
        for why in failures.into_iter().filter_map(Result::err) {
            self.compiling.fail("Rendering Primary Top file failed".into(), &why);
        }
        tops.into_iter().flatten().collect()
    }

    /// A target that a later top file names again, for the same environment, has only the later file's list.
    fn chosen(&self, tops: &'a [Arc<[Rule]>], so_far: &Map) -> Vec<(&'a str, Vec<Named<'a>>)> {
        let Compiling { tree, minion, .. } = &*self.compiling;
        let subject = Subject { id: minion.0.as_str(), grains: &minion.1, pillar: Some(so_far), path: &[] };
        let mut rules = Vec::<&Rule>::new();
        for rule in tops.iter().flat_map(|rules| rules.iter()).filter(|rule| rule.matcher.matches(&subject)) {
            match rules.iter_mut().find(|it| (&it.environment, &it.target) == (&rule.environment, &rule.target)) {
                Some(earlier) => *earlier = rule,
                None => rules.push(rule),
            }
        }
        let mut chosen = Vec::<(&str, Vec<Named>)>::new();
        for rule in tops.iter().flat_map(|rules| rules.iter()) {
            chosen.extend(chosen.iter().all(|it| it.0 != rule.environment).then(|| (&*rule.environment, Vec::new())));
        }
        rules.sort_by_key(|rule| rule.order);
        for (rule, (environment, name)) in
            rules.iter().flat_map(|it| it.select(&subject).into_iter().map(move |n| (it, n)))
        {
            let names = chosen.iter_mut().find(|it| it.0 == environment).map(|it| &mut it.1);
            if let Some(names) = names.filter(|names| names.iter().all(|it| it.0 != name)) {
                names.push((name, rule.ignore_missing));
            }
        }
        chosen.sort_by_key(|it| tree.config.env_order.iter().position(|name| name == it.0).unwrap_or(usize::MAX));
        chosen
    }

    fn add(&mut self, names: &[Named], pillar: &mut Map) {
        for &(pattern, is_optional) in names {
            for name in self.expand(pattern) {
                let data = self.read(&name, &Map::new(), is_optional);
                self.compiling.merge(pillar, data);
            }
        }
    }

    fn expand(&mut self, pattern: &str) -> Vec<String> {
        self.files.expand(self.environment, pattern).unwrap_or_else(|why| self.fail(pattern, &why))
    }

    fn read(&mut self, name: &str, defaults: &Map, is_optional: bool) -> Map {
        self.rendered += 1;
        let sls = match self.rendered {
            ..=MAX_RENDERED => self.files.render(self.environment, name, defaults),
            _ => Err(format!("a pillar has at most {MAX_RENDERED} files")),
        };
        match sls.and_then(|sls| sls.map(|sls| self.with_includes(&sls, defaults)).transpose()) {
            Ok(Some(data)) => data,
            Ok(None) if is_optional => Map::new(),
            Ok(None) => {
                let place = format!("environment '{}' is not available on the salt master", self.environment);
                self.compiling.report(format!("Specified SLS '{name}' in {place}"));
                Map::new()
            }
            Err(why) => self.fail(name, &why),
        }
    }

    fn with_includes(&mut self, sls: &Sls, defaults: &Map) -> Result<Map, String> {
        let data = as_map(sls.value().clone());
        let mut data = data.ok_or_else(|| format!("expected a map of keys to values {}", sls.at(&[])))?;
        let includes = Include::all(data.shift_remove("include"), sls, self.open.len());
        let includes = includes.map_err(|why| format!("{why} {}", sls.at(&["include"])))?;
        self.own.insert(sls.name.clone(), data.clone());
        self.open.push(sls.name.clone());
        let mut parts: Vec<_> = includes.iter().flat_map(|include| self.included(include, defaults)).collect();
        self.open.pop();
        parts.insert(if self.compiling.tree.config.includes_override { 0 } else { parts.len() }, data);
        let merged = parts.into_iter().reduce(|mut all, part| {
            self.compiling.merge(&mut all, part);
            all
        });
        Ok(merged.unwrap_or_default())
    }

    fn included(&mut self, include: &Include, inherited: &Map) -> Vec<Map> {
        let mut parts = Vec::new();
        for name in self.expand(&include.pattern) {
            let is_settled = include.defaults.is_none() || self.open.contains(&name) || self.rendered > MAX_RENDERED;
            let data = self.own.get(&name).filter(|_| is_settled).cloned();
            let data = data.unwrap_or_else(|| self.read(&name, include.defaults.as_ref().unwrap_or(inherited), false));
            let keys = include.key.iter().flat_map(|key| key.rsplit(':'));
            parts.extend((!data.is_empty()).then(|| keys.fold(data, |inner, key| map! { key => inner })));
        }
        parts
    }

    fn fail<T: Default>(&mut self, name: &str, why: &str) -> T {
        self.compiling.fail(format!("Rendering SLS '{name}' failed"), why);
        T::default()
    }
}

struct Include {
    pattern: String,
    /// Variables for its template.
    defaults: Option<Map>,
    /// Where its data goes, as `a:b`.
    key: Option<String>,
}

impl Include {
    fn all(written: Option<Value>, from: &Sls, depth: usize) -> Result<Vec<Self>, String> {
        match written {
            None | Some(Value::Null) => Ok(Vec::new()),
            Some(_) if depth >= MAX_INCLUDE_DEPTH => Err(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep")),
            Some(Value::List(items)) => items.iter().map(|item| Self::parse(item, from)).collect(),
            Some(_) => Err("`include` must be a list".into()),
        }
    }

    fn parse(item: &Value, from: &Sls) -> Result<Self, String> {
        let (name, options) = item.as_map().and_then(Map::first).unwrap_or((item, &Value::Null));
        let name = name.as_str().ok_or("`include` takes names")?;
        let pattern = resolve_include(name, &from.path).map_err(|why| format!("the include `{name}`: {why}"))?;
        let mut include = Self { pattern, defaults: None, key: None };
        for (option, value) in as_map(options.clone()).ok_or("expected `key` and `defaults` below an include")? {
            match (option.as_str(), value) {
                (Some("key" | "defaults"), Value::Null) => {}
                (Some("key"), key) => include.key = Some(key.py_str()),
                (Some("defaults"), Value::Map(defaults)) => include.defaults = Some(*defaults),
                _ => return Err(format!("the include `{name}` takes a `key` and a map of `defaults`")),
            }
        }
        Ok(include)
    }
}
