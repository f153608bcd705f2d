//! A Python process that takes tasks, and calls back while it works on one.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sylvite_common::capability::{self, Grains, Pillar, ThisJob};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value, map};
use sylvite_render::{Place, Secrets};

use super::callback;
use super::process::Process;
use super::shelf::{Kind, PROGRAM, Shelf};

/// Each file of `python/` with its text.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/python.rs"));

/// Where Salt's own packages put their Python.
const SALTS_PYTHON: &str = "/opt/saltstack/salt/bin/python3";

/// For Python to start, for a module to load, and for a file's grains.
pub const LOADING: Duration = Duration::from_secs(60);

pub type Shelves = Vec<(Kind, Arc<Shelf>)>;

pub struct Worker {
    process: Process,
    /// Those that it was started with.
    pub shelves: Shelves,
    /// What it has as `__opts__`, `__grains__` and `__pillar__`.
    world: [Option<Arc<Map>>; 3],
    pub is_dead: bool,
}

impl Worker {
    pub fn start(place: &Place, opts: &Map, shelves: Shelves) -> Result<Self> {
        let (python, has_salt) = (python(opts), super::falls_back(opts));
        let failed = |why| format!("Cannot start {python}, which `module_python` can replace: {why}");
        let mut process = Process::start(&python).map_err(failed)?;
        let carried = SOURCES.iter().filter(|(name, _)| !(has_salt && name.starts_with("salt/")));
        let sources = carried.map(|(name, text)| ((*name).into(), (*text).into())).collect();
        process.send(sources, Instant::now() + LOADING).map_err(failed)?;

        let python_files = |(module, paths): (&String, &Vec<String>)| {
            (module.into(), paths.iter().filter(|path| !path.ends_with(PROGRAM)).collect())
        };
        let of_kind = |(kind, shelf): &(Kind, Arc<Shelf>)| {
            (kind.name().into(), shelf.files.iter().map(python_files).collect::<Map>().into())
        };
        let utils = shelves.iter().filter(|it| it.0 == Kind::Utils).flat_map(|it| &it.1.folders);
        let task = map! {
            "do" => "start",
            "files" => shelves.iter().map(of_kind).collect::<Map>(),
            "utils" => utils.map(|it| it.0.display().to_string()).collect::<Value>(),
        };
        let mut worker = Self { process, shelves, world: Default::default(), is_dead: false };
        worker.perform(place, task, LOADING).map(|_| worker)
    }

    /// Any secret that Python was given is marked again in what it answers.
    pub fn perform(&mut self, place: &Place, mut task: Map, limit: Duration) -> Result<Map> {
        let (mut secrets, job) = (Secrets::of_pillar(place), place.get::<dyn ThisJob>().ok());
        task.insert("news".into(), self.news(place).into());
        secrets.add_marked(&task);
        self.world[0].iter().for_each(|opts| secrets.add_marked(opts));

        job.inspect(|job| job.add_process_group(self.process.group));
        let answer = self.converse(place, task, Instant::now() + limit, &mut secrets);
        job.inspect(|job| job.remove_process_group(self.process.group));
        self.is_dead = answer.is_err();

        let masked = |text: String| secrets.mask(text.into()).py_str();
        let mut answer = answer.map_err(|why| masked(format!("Python {why}")))?;
        if let Some(kind) = answer.get("error").and_then(Value::as_str) {
            return Err(callback::error_of(kind)(masked(answer.get("message").map(Value::py_str).unwrap_or_default())));
        }
        answer.values_mut().for_each(|value| *value = secrets.mark(std::mem::take(value)));
        Ok(answer)
    }

    fn converse(&mut self, place: &Place, task: Map, deadline: Instant, secrets: &mut Secrets) -> Result<Map, String> {
        let mut message = self.process.exchange(task, deadline)?;
        while message.contains_key("ask") {
            let answer = match place.get::<dyn ThisJob>().is_ok_and(ThisJob::is_ended) {
                true => Err(Error::new("The job was ended")),
                false => callback::answer(place, &self.shelves, message),
            };
            let answer = answer.unwrap_or_else(callback::refusal);
            secrets.add_marked(&answer);
            message = self.process.exchange(answer, deadline)?;
        }
        Ok(message)
    }

    /// What it does not have yet of the place's options, grains and pillar.
    fn news(&mut self, place: &Place) -> Map {
        let now = [
            ("opts", Arc::new(capability::opts(&*place.capabilities))),
            ("grains", place.get::<dyn Grains>().map(Grains::current).unwrap_or_default()),
            ("pillar", place.get::<dyn Pillar>().map(Pillar::current).unwrap_or_default()),
        ];
        let changed = now.into_iter().zip(&mut self.world).filter(|((_, now), known)| known.as_ref() != Some(now));
        changed.map(|((name, now), known)| (name.into(), Map::clone(known.insert(now)).into())).collect()
    }
}

fn python(opts: &Map) -> String {
    let named = |option: &str| opts.get(option).and_then(Value::as_str).filter(|it| !it.is_empty());
    let salts = (super::falls_back(opts) && Path::new(SALTS_PYTHON).exists()).then_some(SALTS_PYTHON);
    named("salt_fallback").or(named("module_python")).or(salts).unwrap_or("python3").into()
}
