//! `dockercompose.*`, by the system's Compose.

mod acting;
mod editing;

use std::path::{Path, PathBuf};

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

use super::engine::{Engine, LONG};
use crate::file::spot::Failing;
use crate::host::{Tool, operand, which};

pub const FUNCTIONS: &[Function] = joined![acting::FUNCTIONS, editing::FUNCTIONS];

const FILE_NAMES: [&str; 4] = ["docker-compose.yml", "docker-compose.yaml", "compose.yml", "compose.yaml"];

struct Project {
    engine: Engine,
    file: PathBuf,
    compose: Tool,
}

impl Project {
    /// `path` is its file, or the folder that has it.
    fn find(place: &Place, path: &Path) -> Result<Self> {
        let missing = || format!("Could not find docker-compose file at {}", path.display());
        Self::at(place, &file_at(path).ok_or_else(missing)?)
    }

    fn at(place: &Place, file: &Path) -> Result<Self> {
        let (engine, plugin) = (Engine::new(place)?, Tool::new("docker").arg("compose"));
        let compose = match plugin.clone().arg("version").run(place) {
            Ok(_) => plugin,
            Err(_) if which("docker-compose").is_some() => Tool::new("docker-compose"),
            Err(_) => return Err(Error::CommandNotFound("Docker Compose is not installed".into())),
        };
        let compose = compose.env("DOCKER_HOST", engine.url()).timeout(Some(LONG));
        Ok(Self { engine, file: std::path::absolute(file).or_cannot("find", file)?, compose })
    }

    fn run(&self, words: &[&str], services: &[String]) -> Result<String> {
        let services = services.iter().map(|it| operand(it)).collect::<Result<Vec<_>>>()?;
        self.with(&self.file).args(words).args(services).run(&self.engine.place)
    }

    /// The error says what Compose finds wrong with a file in the project's folder.
    fn check(&self, file: &Path) -> Result<()> {
        self.with(file).args(["config", "--quiet"]).run(&self.engine.place).map(drop)
    }

    fn with(&self, file: &Path) -> Tool {
        self.compose.clone().cwd(self.folder()).option("--file", Some(file.display()))
    }

    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// As the engine describes them, stopped ones too.
    fn containers(&self, services: &[String]) -> Result<Vec<Value>> {
        let ids = self.run(&["ps", "--all", "--quiet"], services)?;
        ids.split_whitespace().map(|id| self.engine.get(&["containers", id, "json"])?.send()).collect()
    }
}

fn file_at(path: &Path) -> Option<PathBuf> {
    [path.to_owned()].into_iter().chain(FILE_NAMES.map(|name| path.join(name))).find(|it| it.is_file())
}

fn done(message: impl Into<String>, returned: Option<Map>) -> Map {
    let mut result = map! { "status" => true, "message" => message.into() };
    result.extend(returned.map(|it| ("return".into(), it.into())));
    result
}
