//! Salt's flat roster: a template that gives a map from ids to the ways to reach them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sylvite_common::capability::Capabilities;
use sylvite_common::config::{MinionConfig, RosterEntry, SshConfig};
use sylvite_common::files::{FileError, if_found, read_text};
use sylvite_common::glob::{Glob, paths_in};
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_render::{Place, Rendered, Renderer, Source};

use crate::Error;

pub struct Roster {
    /// In the order that they were read. A later one wins.
    files: Vec<File>,
    place: Arc<dyn Capabilities>,
}

struct File {
    path: PathBuf,
    rendered: Rendered,
}

pub struct Host {
    pub id: MinionId,
    /// It has a `host`. A mistake stops no other.
    pub entry: Result<RosterEntry, String>,
}

/// One host as a file has it.
#[derive(Clone, Copy)]
struct Written<'a> {
    file: &'a File,
    id: &'a Value,
    fields: &'a Value,
}

impl Roster {
    /// Renders the file, and then those in the folder of its name with `.d`. Neither need be there.
    pub async fn load(path: &Path, place: Arc<dyn Capabilities>) -> Result<Self, Error> {
        let mut paths = paths_in(&path.with_added_extension("d"), "*".as_ref(), &mut |_, _| {});
        paths.retain(|it| it.is_file() && !it.to_string_lossy().ends_with('~'));
        paths.insert(0, path.to_owned());
        let render = move |place| {
            let renderer = Renderer::new(place);
            paths.into_iter().filter_map(|path| File::render(path, &renderer).transpose()).collect()
        };
        let files: Result<_, Error> =
            Place::new(place.clone()).run(render).await.map_err(|it| Error(it.to_string()))?;
        Ok(Self { files: files?, place })
    }

    pub fn is_missing(&self) -> bool {
        self.files.is_empty()
    }

    /// For each file, the address of each id.
    pub fn addresses(&self) -> Map {
        let address = |it: Written| {
            let host = it.fields.get("host").or(Some(it.fields).filter(|it| it.as_str().is_some()));
            (it.id.clone(), host.unwrap_or(it.id).clone())
        };
        let listed = |file: &File| file.hosts().map(address).collect::<Map>().into();
        self.files.iter().map(|file| (file.path.display().to_string().into(), listed(file))).collect()
    }

    /// As in Salt, `HOST` and `USER@HOST` need not be in the roster.
    pub async fn select(&self, target: &Target, config: &SshConfig) -> Result<Vec<Host>, Error> {
        let hosts = self.matching(target, config).await?;
        let (Target::Glob(word), true) = (target, hosts.is_empty()) else { return Ok(hosts) };
        let (user, name) = word.rsplit_once('@').map_or((None, &**word), |(user, name)| (Some(user), name));
        if !Glob::new(name).is_literal() {
            return Ok(hosts);
        }
        let mut host = match self.matching(&Target::Glob(name.into()), config).await?.pop() {
            Some(listed) => listed,
            None => {
                let mut entry = config.defaults.clone();
                entry.set("host", &name.into()).map_err(|why| Error(format!("the target is in no roster: {why}")))?;
                Host { id: name.parse().map_err(|why| Error(format!("{why}")))?, entry: Ok(entry) }
            }
        };
        if let (Some(user), Ok(entry)) = (user, &mut host.entry) {
            entry.set("user", &user.into()).map_err(|why| Error(format!("in the target: {why}")))?;
        }
        Ok(vec![host])
    }

    async fn matching(&self, target: &Target, config: &SshConfig) -> Result<Vec<Host>, Error> {
        let matcher = target.compile().map_err(|why| Error(why.to_string()))?;
        let all = self.files.iter().flat_map(File::hosts).map(|it| (it.id.py_str(), it));
        let matched: std::collections::BTreeMap<_, _> = all.filter(|(id, _)| matcher.matches_id(id)).collect();
        let mut hosts = Vec::new();
        for (id, written) in matched {
            let id = id.parse().map_err(|why| Error(format!("{}: {why}", written.place(None))))?;
            hosts.push(Host { entry: written.entry(&id, config, &*self.place).await, id });
        }
        Ok(hosts)
    }
}

impl File {
    fn render(path: PathBuf, renderer: &Renderer) -> Result<Option<Self>, Error> {
        let Some(text) = if_found(read_text(&path)).map_err(FileError::on("read", &path))? else { return Ok(None) };
        let source = Source { text: &text, saltenv: "base", path: &path.to_string_lossy(), sls: None };
        let rendered = renderer.sls(&source, &Map::new()).map_err(|error| Error(error.to_string()))?;
        if rendered.value.as_map().is_none() {
            return Err(Error(format!("{}: a roster must be a map from ids to hosts", path.display())));
        }
        Ok(Some(Self { path, rendered }))
    }

    fn hosts(&self) -> impl Iterator<Item = Written<'_>> {
        self.rendered.value.as_map().into_iter().flatten().map(|(id, fields)| Written { file: self, id, fields })
    }
}

impl Written<'_> {
    async fn entry(self, id: &MinionId, config: &SshConfig, place: &dyn Capabilities) -> Result<RosterEntry, String> {
        let (mut fields, mut entry) = (config.roster_defaults.clone(), config.defaults.clone());
        fields.extend(match self.fields {
            Value::Map(own) => Map::clone(own),
            Value::Str(host) => map! { "host" => host },
            _ => return Err(format!("{}: expected an address, or a map of fields", self.place(None))),
        });
        if !fields.get("host").is_some_and(Value::is_truthy) {
            fields.insert("host".into(), id.into());
        }
        for (name, value) in fields {
            let name = name.py_str();
            let wrong = |why| format!("{}: `{name}`: {why}", self.place(Some(&name)));
            let value = sylvite_pillar::resolve(place, value).await.map_err(|why| wrong(why.to_string()))?;
            // Salt leaves other fields to the user's own tools, so only a likely slip is remarked on.
            if !entry.set(&name, &value).map_err(wrong)?
                && let Some(near) = RosterEntry::nearest_field(&name)
            {
                tracing::warn!("{}", wrong(format!("unknown field; did you mean `{near}`?")));
            }
        }
        self.check_options(id, &entry.minion_opts).map(|()| entry)
    }

    fn check_options(self, id: &MinionId, options: &Map) -> Result<(), String> {
        if options.is_empty() {
            return Ok(());
        }
        let said = |message: &str| format!("{}: `minion_opts`: {message}", self.place(Some("minion_opts")));
        match MinionConfig::given("/".as_ref(), id, options.clone()) {
            Ok(loaded) => loaded.warnings.iter().for_each(|it| tracing::warn!("{}", said(&it.message))),
            Err(error) => return Err(error.problems.iter().map(|it| said(&it.message)).collect::<Vec<_>>().join("\n")),
        }
        Ok(())
    }

    /// `FILE:LINE` of the host, or of one of its fields.
    fn place(self, field: Option<&str>) -> String {
        let path: Vec<_> = [self.id.py_str()].into_iter().chain(field.map(String::from)).collect();
        format!("{}:{}", self.file.path.display(), self.file.rendered.line_of(&path))
    }
}
