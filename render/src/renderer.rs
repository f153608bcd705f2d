//! From a source to text or data.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use sylvite_common::capability::{self, Described, Files, Functions, Grains, Pillar, Sort};
use sylvite_common::files::read_text;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_jinja::{Engine, Output, Request};

use crate::secrets::each_secret;
use crate::settings::Settings;
use crate::stateconf::Parameters;
use crate::{Place, RenderError, Secrets};

/// Renders for one place, on one thread. It keeps what it has parsed, fetched and converted.
pub struct Renderer {
    place: Place,
    engine: Engine,
    settings: OnceCell<Settings>,
    modules: OnceCell<BTreeSet<&'static str>>,
    /// The grains and the pillar that the engine has.
    shared: RefCell<[Option<Arc<Map>>; 2]>,
    /// Imported texts, by environment and path.
    texts: RefCell<HashMap<[String; 2], Option<Rc<str>>>>,
    secrets: RefCell<BTreeSet<String>>,
    pub(crate) parameters: RefCell<Parameters>,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub saltenv: &'a str,
    /// Within the roots, as `nginx/init.sls`, or a local path or any name.
    pub path: &'a str,
    pub sls: Option<&'a str>,
}

impl Renderer {
    pub fn new(place: Place) -> Self {
        let (engine, settings, modules, shared, texts, secrets, parameters) = Default::default();
        let watched = place.capabilities.clone();
        sylvite_jinja::stop_when(move || watched.this_job().is_some_and(capability::ThisJob::is_ended));
        Self { place, engine, settings, modules, shared, texts, secrets, parameters }
    }

    /// For templates that are given a stranger's data. What they print has to be read through [`Self::shield`].
    pub fn shielded(place: Place) -> Self {
        let mut renderer = Self::new(place);
        renderer.engine.is_shielded = true;
        renderer
    }

    pub(crate) fn is_shielded(&self) -> bool {
        self.engine.is_shielded
    }

    /// Calls a function. Where that hands its arguments to the fleet, the secrets in them are marked again.
    pub fn call(&self, call: &Call) -> sylvite_common::function::Result<sylvite_common::function::Reply> {
        if !call.is_for_the_fleet() {
            return self.place.call(call);
        }
        let (mut secrets, mut call) = (self.known_secrets(), call.clone());
        secrets.add_pillar(&self.place);
        call.args.iter_mut().chain(call.kwargs.values_mut()).for_each(|it| *it = secrets.mark(std::mem::take(it)));
        self.place.call(&call)
    }

    pub fn shield(&self) -> &sylvite_jinja::Shield {
        &self.engine.shield
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Jinja alone.
    pub fn template(&self, source: &Source, context: &Map) -> Result<String, RenderError> {
        self.jinja(source, source.text, context).map(|output| output.text).map_err(|error| self.masked(error))
    }

    /// The text of every secret that has passed through.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.borrow().iter().cloned().collect()
    }

    pub(crate) fn settings(&self, source: &Source) -> Result<&Settings, RenderError> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let served = self.place.get::<dyn Files>().ok().map(|files| self.place.wait(files.options())).transpose();
        let served = served.map_err(|why| RenderError::new(source.path, "", 0, why))?.unwrap_or_default();
        let settings = Settings::new(&served, &*self.place.capabilities);
        let opts = capability::opts(&*self.place.capabilities);
        opts.values().for_each(|value| self.note_secrets(value, false));
        self.engine.share("opts", &opts, false);
        Ok(self.settings.get_or_init(|| settings))
    }

    pub(crate) fn jinja(&self, source: &Source, text: &str, context: &Map) -> Result<Output, RenderError> {
        let settings = self.settings(source)?;
        let syntax = settings.syntax(source);
        self.share(0, "grains", self.place.get::<dyn Grains>().ok().map(Grains::current), false);
        self.share(1, "pillar", self.place.get::<dyn Pillar>().ok().map(Pillar::current), settings.is_pillar_ordered);
        context.values().for_each(|value| self.note_secrets(value, false));
        let request = Request { path: source.path, text, context: &[&names_of(source), context], syntax };
        self.engine.render(&Reach { renderer: self, saltenv: source.saltenv }, &request).map_err(|error| {
            let Some((site, outer)) = error.sites().split_first() else {
                return RenderError::new(source.path, "", 0, error.message());
            };
            let through = outer.iter().map(|site| (site.path.clone(), site.line)).collect();
            RenderError { line: site.line, through, ..RenderError::new(&site.path, &site.text, 1, error.message()) }
        })
    }

    /// Converts data for templates, unless it is what they have already.
    fn share(&self, slot: usize, name: &str, current: Option<Arc<Map>>, ordered: bool) {
        let known = &mut self.shared.borrow_mut()[slot];
        if known.as_ref().is_none_or(|known| current.as_ref().is_some_and(|it| !Arc::ptr_eq(known, it))) {
            let current = known.insert(current.unwrap_or_default());
            current.values().for_each(|value| self.note_secrets(value, false));
            self.engine.share(name, current, ordered);
        }
    }

    pub fn note_secrets(&self, value: &Value, is_secret: bool) {
        each_secret(value, is_secret, &mut |text| _ = self.secrets.borrow_mut().insert(text));
    }

    pub fn known_secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add(&*self.secrets.borrow());
        secrets
    }

    /// A message may quote a value.
    pub(crate) fn masked(&self, error: RenderError) -> RenderError {
        RenderError { message: self.known_secrets().mask(error.message.into()).py_str(), ..error }
    }
}

/// `saltenv`, and for an SLS file the names that say where it is.
pub(crate) fn names_of(source: &Source) -> Map {
    let Some(sls) = source.sls else { return map! { "saltenv" => source.saltenv } };
    let stem = sls.replace('.', "/");
    let known = [format!("{stem}.sls"), format!("{stem}/init.sls")].into_iter().find(|end| source.path.ends_with(end));
    let file = match &known {
        _ if sls.is_empty() => source.path.rsplit('/').next().unwrap_or_default(),
        known => known.as_deref().unwrap_or(source.path),
    };
    let dir = file.rsplit_once('/').map_or("", |(dir, _)| dir);
    map! {
        "saltenv" => source.saltenv,
        "sls" => sls,
        "tplpath" => source.path,
        "tplfile" => file,
        "tpldir" => if dir.is_empty() { "." } else { dir },
        "tpldot" => dir.replace('/', "."),
        "slspath" => dir,
        "slsdotpath" => dir.replace('/', "."),
        "slscolonpath" => dir.replace('/', ":"),
        "sls_path" => dir.replace('/', "_"),
    }
}

/// What a template of one environment can reach.
struct Reach<'a> {
    renderer: &'a Renderer,
    saltenv: &'a str,
}

impl sylvite_jinja::Host for Reach<'_> {
    fn load(&self, path: &str) -> Result<Option<Rc<str>>, String> {
        let (Renderer { place, texts, .. }, key) = (self.renderer, [self.saltenv, path].map(String::from));
        if let Some(known) = texts.borrow().get(&key) {
            return Ok(known.clone());
        }
        let Ok(files) = place.get::<dyn Files>() else { return Ok(None) };
        let fetched = place.wait(files.fetch(self.saltenv, path.trim_start_matches('/')))?;
        let text = fetched.map(|it| read_text(&it.path).map(Rc::from)).transpose();
        let text = text.map_err(|why| format!("cannot read {path}: {why}"))?;
        texts.borrow_mut().insert(key, text.clone());
        Ok(text)
    }

    fn has(&self, name: &str) -> bool {
        let place = &self.renderer.place;
        let (Ok(functions), all) = (place.get::<dyn Functions>(), &*place.capabilities) else { return false };
        if name.contains('.') {
            // If its module cannot be loaded, the log says why.
            let custom = || place.wait(Described::custom(all, Sort::Function, name, false));
            return functions.get(name).is_some() || custom().is_ok_and(|found| found.is_some());
        }
        self.renderer.modules.get_or_init(|| modules_of(functions)).contains(name)
            || all.extensions().is_some_and(|it| it.may_have(all, Sort::Function, name, false))
    }

    fn call(&self, call: &Call) -> Result<Value, String> {
        let reply = self.renderer.call(call).map_err(|why| why.to_string());
        let value =
            reply.map_err(|why| if why.contains(&call.fun) { why } else { format!("{}: {why}", call.fun) })?.value;
        self.renderer.note_secrets(&value, false);
        Ok(value)
    }
}

fn modules_of(functions: &dyn Functions) -> BTreeSet<&'static str> {
    functions.list().into_iter().filter_map(|(name, _)| Some(name.split_once('.')?.0)).collect()
}
