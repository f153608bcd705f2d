//! The options of `pip install`.

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use tempfile::TempPath;

use super::Pip;
use crate::file::source::Sources;
use crate::host::{Output, Tool, lend, operand};

#[derive(FromArgs)]
pub struct Install {
    /// Files of requirements, as paths or URLs.
    pub requirements: Option<Vec<String>>,
    /// Folders or URLs of projects to install for development.
    pub editable: Option<Vec<String>>,
    #[default(false)]
    pub upgrade: bool,
    #[default(false)]
    pub force_reinstall: bool,
    #[default(false)]
    pub ignore_installed: bool,
    index_url: Option<String>,
    extra_index_url: Option<Vec<String>>,
    #[default(false)]
    no_index: bool,
    find_links: Option<Vec<String>>,
    trusted_host: Option<Vec<String>>,
    proxy: Option<String>,
    cert: Option<String>,
    /// Seconds that pip waits for a server.
    timeout: Option<u32>,
    #[default(false)]
    pre_releases: bool,
    #[default(false)]
    no_deps: bool,
    no_binary: Option<Vec<String>>,
    #[default(false)]
    no_cache_dir: bool,
    cache_dir: Option<String>,
    /// A folder to install into.
    pub target: Option<String>,
    /// The folder that `editable` URLs are checked out into.
    source: Option<String>,
    log: Option<String>,
    exists_action: Option<String>,
    /// Further words for pip, or maps from an option to its value.
    extra_args: Option<Vec<Value>>,
}

impl Install {
    /// Says where packages come from. A URL may hold a password, so these are not on the command line.
    pub fn sourcing(&self, tool: Tool) -> Tool {
        let joined = |list: &Option<Vec<String>>| list.as_ref().map(|it| it.join(" ").replace(',', " "));
        let variables = [
            ("PIP_INDEX_URL", self.index_url.clone()),
            ("PIP_EXTRA_INDEX_URL", joined(&self.extra_index_url)),
            ("PIP_FIND_LINKS", joined(&self.find_links)),
            ("PIP_TRUSTED_HOST", joined(&self.trusted_host)),
            ("PIP_PROXY", self.proxy.clone()),
        ];
        let tool =
            variables.into_iter().filter_map(|it| Some((it.0, it.1?))).fold(tool, |tool, it| tool.env(it.0, it.1));
        let tool = tool.flag("--no-index", self.no_index).flag("--pre", self.pre_releases);
        tool.option("--cert", self.cert.as_ref()).option("--timeout", self.timeout)
    }

    pub fn run(&self, place: &Place, pip: &Pip, packages: &[String], saltenv: &str) -> Result<Output> {
        let tool = self.sourcing(pip.tool("install")?).flag("--upgrade", self.upgrade).flag("--no-deps", self.no_deps);
        let tool =
            tool.flag("--force-reinstall", self.force_reinstall).flag("--ignore-installed", self.ignore_installed);
        let tool = tool.flag("--no-cache-dir", self.no_cache_dir).option("--cache-dir", self.cache_dir.as_ref());
        let tool = tool.option("--no-binary", self.no_binary.as_ref().map(|it| it.join(",")));
        let tool = tool.option("--target", self.target.as_ref()).option("--src", self.source.as_ref());
        let tool = tool.option("--log", self.log.as_ref()).option("--exists-action", self.exists_action.as_ref());
        let tool = tool.args(self.editable.iter().flatten().map(|it| format!("--editable={it}"))).args(self.extra()?);
        run(place, pip, tool, packages, self.requirements.as_deref().unwrap_or_default(), saltenv)
    }

    fn extra(&self) -> Result<Vec<String>> {
        let words = self.extra_args.iter().flatten().flat_map(|it| match it.as_map() {
            Some(map) => map.iter().flat_map(|(option, value)| [option.clone(), value.clone()]).collect(),
            None => vec![it.clone()],
        });
        words.map(|it| String::from_arg(it).map_err(|why| format!("Each word of 'extra_args' {why}").into())).collect()
    }
}

/// Runs pip on packages and on files of requirements.
pub fn run(
    place: &Place,
    pip: &Pip,
    mut tool: Tool,
    packages: &[String],
    files: &[String],
    saltenv: &str,
) -> Result<Output> {
    let mut copies = Vec::new();
    for file in files {
        let copy = file.contains("://").then(|| copy(place, pip, file, saltenv)).transpose()?;
        tool = tool.arg(format!("--requirement={}", copy.as_ref().map_or(file.into(), |it| it.to_string_lossy())));
        copies.push(copy);
    }
    tool.arg("--").args(packages.iter().map(|it| operand(it)).collect::<Result<Vec<_>>>()?).output(place)
}

/// pip's user cannot read the minion's cache.
fn copy(place: &Place, pip: &Pip, url: &str, saltenv: &str) -> Result<TempPath> {
    let text = Sources::one(url.into()).find(place, saltenv)?.text()?;
    lend(text.as_bytes(), pip.user.as_deref())
}
