//! Ruby's packages.

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map, yaml};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State, StateFunction, states};
use tempfile::TempPath;

use crate::file::pattern::escape;
use crate::host::{Tool, lend, operand};
use crate::states::whole::arguments;

pub const STATES: &[StateFunction] = states![Installed, Removed];

#[derive(FromArgs)]
struct Gem {
    name: String,
    /// The program to run.
    #[default("gem")]
    gem_bin: String,
    user: Option<String>,
}

impl Gem {
    fn tool(&self, command: &str) -> Tool {
        Tool::new(&self.gem_bin).arg(command).user(self.user.as_deref())
    }

    /// Where there is no `gem` yet, there are no gems.
    fn is_installed(&self, stage: &Stage, version: Option<&String>) -> Result<bool> {
        let tool = self.tool("list").args(["--installed", &format!("^{}$", escape(operand(&self.name)?))]);
        match tool.option("--version", version).output(stage.place) {
            Err(Error::CommandNotFound(_)) => Ok(false),
            Ok(output) if output.stdout.trim() == "false" => Ok(false),
            output => output?.success().map(|_| true),
        }
    }
}

#[derive(FromArgs)]
struct Own {
    /// An exact one, or a condition such as `>= 1.2`.
    version: Option<String>,
    #[default(false)]
    rdoc: bool,
    #[default(false)]
    ri: bool,
    #[default(false)]
    pre_releases: bool,
    proxy: Option<String>,
    /// The URL of the repository. With a login in it, the `install` line of a gemrc is passed over.
    source: Option<String>,
}

arguments!(Args(Gem, Own));

struct Installed;

impl State for Installed {
    const NAMES: &[&str] = &["gem.installed"];
    const SUMMARY: &str = "A gem of Ruby is installed.";
    const LACKING: &[&str] = &["ruby"];
    type Args = Args;
    type Plan = Args;

    fn plan(stage: &Stage, args: Args) -> Result<Planned<Args>> {
        Ok(match args.1.version.as_ref().is_some_and(|it| it.starts_with(['<', '>'])) {
            _ if !args.0.is_installed(stage, args.1.version.as_ref())? => Planned::Change(args),
            true => Planned::right("Installed Gem meets version requirements."),
            false => Planned::right("Gem is already installed."),
        })
    }

    fn describe(args: Args) -> Report {
        Report::would(format!("The gem {} would have been installed", args.0.name), Map::new())
    }

    fn apply(stage: &Stage, Args(gem, own): Args) -> Result<Report> {
        let documents: Vec<_> =
            [("rdoc", own.rdoc), ("ri", own.ri)].into_iter().filter(|it| it.1).map(|it| it.0).collect();
        let documents =
            if documents.is_empty() { "--no-document".into() } else { format!("--document={}", documents.join(",")) };
        let tool = gem
            .tool("install")
            .args([&gem.name, &documents])
            .option("--version", own.version)
            .flag("--pre", own.pre_releases);
        let tool = own.proxy.iter().fold(tool, |tool, url| tool.env("http_proxy", url).env("https_proxy", url));
        let (tool, _config) = sourcing(tool, own.source, gem.user.as_deref())?;
        tool.run(stage.place)?;
        Ok(Report::done("Gem was successfully installed", map! { gem.name => "Installed" }))
    }
}

/// All users can read a command line, so a URL with a login goes in a file, which must outlast the run.
fn sourcing(tool: Tool, source: Option<String>, user: Option<&str>) -> Result<(Tool, Option<TempPath>)> {
    let Some(url) = source.as_ref().filter(|it| it.contains('@')) else {
        return Ok((tool.option("--source", source), None));
    };
    let config = lend(yaml::dump(&map! { "install" => vec!["--source", url] }.into()).as_bytes(), user)?;
    Ok((tool.env("GEMRC", config.to_string_lossy()), Some(config)))
}

struct Removed;

impl State for Removed {
    const NAMES: &[&str] = &["gem.removed"];
    const SUMMARY: &str = "No version of a gem of Ruby is installed.";
    const LACKING: &[&str] = &["ruby"];
    type Args = Gem;
    type Plan = Gem;

    fn plan(stage: &Stage, gem: Gem) -> Result<Planned<Gem>> {
        Ok(if gem.is_installed(stage, None)? { Planned::Change(gem) } else { Planned::right("Gem is not installed.") })
    }

    fn describe(gem: Gem) -> Report {
        Report::would(format!("The gem {} would have been removed", gem.name), Map::new())
    }

    fn apply(stage: &Stage, gem: Gem) -> Result<Report> {
        let said = gem.tool("uninstall").args([&gem.name, "--all", "--executables"]).run(stage.place)?;
        // It succeeds without removing one that comes with Ruby.
        if gem.is_installed(stage, None)? {
            return Err(format!("Could not remove gem: {}", said.trim()).into());
        }
        Ok(Report::done("Gem was successfully removed.", map! { gem.name => "Removed" }))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use sylvite_render::Place;

    use super::*;

    #[tokio::test]
    async fn a_password_is_not_on_the_command_line() {
        let shell = Tool::new("/bin/sh").args(["-c", r#"echo "words: [$*]"; cat "$GEMRC""#, "gem"]);
        let (tool, _config) = sourcing(shell, Some("https://ann:sesame@gems.example".into()), None).unwrap();
        let said = Place::new(Arc::new(crate::tests::Minion::new(""))).run(|place| tool.run(&place)).await.unwrap();
        let expected = "{words: [], install: [--source, 'https://ann:sesame@gems.example']}";
        assert_eq!(yaml::load(&said.unwrap()).unwrap(), yaml::load(expected).unwrap());
    }
}
