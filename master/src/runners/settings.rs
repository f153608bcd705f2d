//! Settings that a runner takes from a file, with its arguments over them.

use std::path::PathBuf;

use sylvite_common::capability::Files;
use sylvite_common::function::{Error, Result};
use sylvite_common::yaml::{self, Document};
use sylvite_common::{Map, Value};

use super::Runner;

pub(super) struct Settings {
    pub written: Map,
    arguments: Map,
    source: Option<(String, Document)>,
}

impl Settings {
    pub async fn load(runner: &Runner, file: Option<String>, saltenv: &str, arguments: Map) -> Result<Self> {
        let (mut written, mut source) = (Map::new(), None);
        if let Some(file) = file {
            if !file.starts_with("salt://") && runner.is_limited() {
                return Err("Under rules, a file has to be in salt://".into());
            }
            let document = read(runner, &file, saltenv).await?;
            written =
                document.value.as_map().cloned().ok_or_else(|| format!("{file}:1: expected a map of settings"))?;
            source = Some((file, document));
        }
        written.extend(arguments.clone());
        Ok(Self { written, arguments, source })
    }

    /// What the arguments do not give is the file's.
    pub fn locate(&self, path: &[String], why: String) -> Error {
        let is_argument = path.first().is_some_and(|key| self.arguments.contains_key(key.as_str()));
        let at =
            self.source.as_ref().filter(|_| !is_argument).map(|(file, it)| format!("{file}:{}: ", it.line_of(path)));
        Error::new(at.unwrap_or_default() + &why)
    }

    /// For a reason that starts with its key, as `check.tgt: …` does.
    pub fn locate_by_start(&self, why: String) -> Error {
        self.locate(&why.split(':').next().unwrap_or_default().split('.').map(String::from).collect::<Vec<_>>(), why)
    }
}

async fn read(runner: &Runner, file: &str, saltenv: &str) -> Result<Document> {
    let path = match file.strip_prefix("salt://") {
        Some(path) => {
            let fetched = runner.master.files().files.fetch(saltenv, path).await?;
            fetched.ok_or_else(|| format!("there is no {file} in the environment {saltenv}"))?.path
        }
        None if file.starts_with('/') => PathBuf::from(file),
        None => {
            let why = format!("Argument 'file' must start with salt:// or /, not {}", Value::from(file).py_repr());
            return Err(Error::Invocation(why));
        }
    };
    let read = tokio::task::spawn_blocking(move || yaml::read_document(path)).await.map_err(|it| it.to_string())?;
    read.map_err(|error| yaml::FileError { path: file.into(), ..error }.to_string().into())
}
