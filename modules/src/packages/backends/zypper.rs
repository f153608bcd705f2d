//! SUSE's zypper.

use std::collections::BTreeMap;
use std::path::Path;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_render::Place;

use super::rpm::{Rpm, asks_rpm, split_architecture};
use super::{Action, Backend, Family, grouped, lacks, switches};
use crate::file::text::Text;
use crate::host::Tool;
use crate::packages::database::Versions;
use crate::packages::options::Options;
use crate::packages::transaction::{self, patiently};

const NOT_FOUND: i32 = 104;

pub struct Zypper<'a>(pub &'a Place);

impl Zypper<'_> {
    fn ask(&self, words: &[&str], options: &Options) -> Result<String> {
        let tool = Tool::new("zypper").args(flags(options)).args(words);
        let output = patiently(self.0, || tool.clone().output(self.0))?;
        if Family::Zypper.is_fine(output.code) || output.code == NOT_FOUND {
            Ok(output.stdout)
        } else {
            output.success()
        }
    }

    /// The packages in the table that a command prints, with the versions in one column.
    fn table(
        &self,
        command: &[&str],
        names: &[&str],
        column: &str,
        options: &Options,
    ) -> Result<Vec<(String, String)>> {
        let repository = options.repository().map_or(Vec::new(), |it| vec!["--repo", it]);
        let text = self.ask(&[&["--no-refresh"], command, &repository, names].concat(), options)?;
        let mut rows = text.lines().filter(|it| it.contains('|')).map(|it| it.split('|').map(str::trim));
        let headings: Vec<_> = rows.next().into_iter().flatten().collect();
        let package = |row: BTreeMap<&str, &str>| {
            Rpm(self.0).package(&format!("{}.{} {}", row.get("Name")?, row.get("Arch")?, row.get(column)?))
        };
        Ok(rows.filter_map(|row| package(headings.iter().copied().zip(row).collect())).collect())
    }
}

impl Backend for Zypper<'_> {
    asks_rpm!();

    fn refresh(&self, options: &Options, _: bool) -> Result<Value> {
        let text = self.ask(&["refresh", "--force"], options)?;
        let built = text.lines().filter_map(|it| it.strip_prefix("Building repository '")?.split('\'').next());
        Ok(built.map(|it| (it.into(), true.into())).collect::<Map>().into())
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<Versions> {
        let names: Vec<_> = names.iter().map(|it| split_architecture(it).0).collect();
        Ok(grouped(self.table(
            &["search", "--details", "--match-exact", "--type=package"],
            &names,
            "Version",
            options,
        )?))
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        Ok(self.table(&["list-updates"], &[], "Available Version", options)?.into_iter().collect())
    }

    fn act(&self, action: Action, operands: &[String], options: &Options) -> Result<()> {
        let (command, fetches) = match action {
            Action::Install => ("install", true),
            Action::Downgrade => ("install --oldpackage", true),
            Action::Reinstall => ("install --force", true),
            Action::Upgrade { is_full: true } if operands.is_empty() => ("dist-upgrade", true),
            Action::Upgrade { .. } => ("update", true),
            Action::Remove | Action::Purge => ("remove", false),
            Action::Hold => ("addlock", false),
            Action::Unhold => ("removelock", false),
            Action::Autoremove { .. } => return Err(lacks("remove unneeded packages")),
        };
        let mut words: Vec<_> = flags(options).chain(["--no-refresh".into()]).collect();
        words.extend(command.split(' ').map(String::from));
        if fetches {
            words.extend(switches([
                (true, "--auto-agree-with-licenses"),
                (options.recommends() == Some(true), "--recommends"),
                (options.recommends() == Some(false), "--no-recommends"),
                (options.downloadonly, "--download-only"),
            ]));
            let flag = if command == "update" { "repo" } else { "from" };
            words.extend(options.repository().map(|it| format!("--{flag}={it}")));
        }
        transaction::run(self.0, Family::Zypper, &[&words, operands].concat(), options)
    }

    fn holds(&self) -> Result<Vec<String>> {
        let text = Text::read(Path::new("/etc/zypp/locks"))?.map(|it| it.content).unwrap_or_default();
        Ok(text.lines().filter_map(|it| Some(it.strip_prefix("solvable_name:")?.trim().to_owned())).collect())
    }
}

fn flags(options: &Options) -> impl Iterator<Item = String> {
    switches([(true, "--non-interactive"), (true, "--no-abbrev"), (options.skip_verify, "--no-gpg-checks")])
}
