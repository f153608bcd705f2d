//! The arguments that most functions and states of `pkg` share.

use sylvite_common::Map;
use sylvite_common::function::{Args, FromArg, FromArgs, Result};
use sylvite_macros::FromArgs;

use crate::host::Tool;

/// A manager passes over those that are another's, so that one tree can serve all.
#[derive(Clone, FromArgs)]
pub struct Options {
    /// The release (apt) or the repository to take packages from.
    pub fromrepo: Option<String>,
    /// Another name for `fromrepo`.
    pub repo: Option<String>,
    /// Do not check signatures.
    #[default(false)]
    pub skip_verify: bool,
    /// apt: skip a refresh if the last one is fewer than this many seconds old.
    #[default(0)]
    pub cache_valid_time: u64,
    /// Whether to install recommended packages too. By default the manager's own setting says.
    pub install_recommends: Option<bool>,
    /// zypper: do not install recommended packages.
    #[default(false)]
    pub no_recommends: bool,
    /// apt: upgrade the packages that are installed, and add none.
    #[default(false)]
    pub only_upgrade: bool,
    /// apt: allow downgrades, changes to held packages and the removal of essential ones.
    #[default(false)]
    pub force_yes: bool,
    /// apt: allow downgrades. One that a version asks for is always allowed.
    #[default(false)]
    pub allow_downgrades: bool,
    /// apt: take the package's configuration files over edited ones.
    #[default(false)]
    pub force_conf_new: bool,
    /// Fetch the packages, and install nothing.
    #[default(false)]
    pub downloadonly: bool,
    /// Whether versions are compared without their epochs. By default they are if an exact version without one is asked for.
    pub ignore_epoch: Option<bool>,
    /// dnf and zypper: change a held package, and hold it again. With apt that is always done.
    #[default(false)]
    pub update_holds: bool,
    /// dnf: repositories to use besides those that are enabled.
    pub enablerepo: Option<Vec<String>>,
    /// dnf: repositories to leave out.
    pub disablerepo: Option<Vec<String>>,
    /// dnf: `all`, `main` or a repository whose exclusions do not count.
    pub disableexcludes: Option<String>,
    /// dnf: settings, each as `name=value`.
    pub setopt: Option<Vec<String>>,
    /// Variables for the manager and the packages' scripts.
    pub env: Option<Vec<Map>>,
}

impl Default for Options {
    fn default() -> Self {
        Args::by_name(Self::PARAMS, &Map::new())
            .and_then(|mut it| Self::from_args(&mut it))
            .expect("each has a default")
    }
}

impl Options {
    pub fn repository(&self) -> Option<&str> {
        [&self.fromrepo, &self.repo].into_iter().flatten().map(String::as_str).find(|it| !it.is_empty())
    }

    pub fn recommends(&self) -> Option<bool> {
        if self.no_recommends { Some(false) } else { self.install_recommends }
    }
}

/// Gives a tool the variables of an argument such as `env`.
pub fn with_variables(tool: Tool, variables: &Option<Vec<Map>>) -> Result<Tool> {
    variables.iter().flatten().flatten().try_fold(tool, |tool, (name, value)| {
        let value = String::from_arg(value.clone()).map_err(|why| format!("The variable {} {why}", name.py_str()))?;
        Ok(tool.env(name.py_str(), value))
    })
}
