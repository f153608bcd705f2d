//! Python's packages.

mod functions;
mod install;
mod states;

use std::collections::BTreeMap;
use std::path::Path;

use sylvite_common::Map;
use sylvite_common::function::{Error, Result};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use super::options::with_variables;
use crate::host::{Tool, which};

pub use functions::FUNCTIONS;
pub use states::STATES;

/// Which pip runs, and how.
#[derive(FromArgs)]
struct Pip {
    /// A virtual environment, a Python or a pip. By default it is the system's `python3`.
    bin_env: Option<String>,
    /// Another name for `bin_env`.
    pip_bin: Option<String>,
    user: Option<String>,
    cwd: Option<String>,
    env_vars: Option<Vec<Map>>,
}

impl Pip {
    fn tool(&self, command: &str) -> Result<Tool> {
        let chosen = self.bin_env.as_deref().or(self.pip_bin.as_deref()).unwrap_or("python3");
        let is_folder = chosen.starts_with('/') && Path::new(chosen).is_dir();
        let candidates = if is_folder {
            vec![format!("{chosen}/bin/python"), format!("{chosen}/python")]
        } else {
            vec![chosen.into()]
        };
        let program = candidates.iter().find_map(|it| which(it));
        let program =
            program.ok_or_else(|| Error::CommandNotFound(format!("Could not find a pip binary in {chosen}")))?;
        let is_python = program.rsplit('/').next().is_some_and(|it| it.contains("python"));
        let tool = Tool::new(program).args(["-m", "pip"].iter().filter(|_| is_python)).arg(command);
        let tool = tool.env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("PIP_NO_INPUT", "1").user(self.user.as_deref());
        let tool = if is_folder { tool.env("VIRTUAL_ENV", chosen) } else { tool };
        with_variables(tool.cwd(self.cwd.as_deref().unwrap_or("/")), &self.env_vars)
    }

    fn installed(&self, place: &Place) -> Result<BTreeMap<String, String>> {
        listed(place, self.tool("list")?, "version")
    }
}

/// One field of each package that `pip list` prints.
fn listed(place: &Place, list: Tool, field: &str) -> Result<BTreeMap<String, String>> {
    let text = list.arg("--format=json").run(place)?;
    let rows = text.lines().find_map(|it| serde_json::from_str::<Vec<serde_json::Value>>(it).ok());
    let rows = rows.ok_or("pip did not list its packages as JSON")?;
    Ok(rows.iter().filter_map(|it| Some((it["name"].as_str()?.to_owned(), it[field].as_str()?.to_owned()))).collect())
}

/// Neither case nor the kind of separator counts in a name.
fn find<'a>(packages: &'a BTreeMap<String, String>, name: &str) -> Option<&'a String> {
    let normal = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
    packages.iter().find(|it| normal(it.0) == normal(name)).map(|it| it.1)
}
