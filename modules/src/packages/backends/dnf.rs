//! Red Hat's dnf, and yum before it.

use std::collections::BTreeMap;

use sylvite_common::Value;
use sylvite_common::function::Result;
use sylvite_render::Place;

use super::rpm::{Rpm, asks_rpm, split_architecture};
use super::{Action, Backend, Family, grouped, switches};
use crate::host::{Output, Tool};
use crate::packages::database::Versions;
use crate::packages::options::Options;
use crate::packages::transaction::{self, patiently};

pub struct Dnf<'a>(pub &'a Place);

impl Dnf<'_> {
    fn ask(&self, words: &[&str], options: &Options) -> Result<Output> {
        let tool = Tool::new(Family::Dnf.program()).arg("--quiet").args(flags(options)).args(words);
        patiently(self.0, || tool.clone().output(self.0))
    }

    fn packages(&self, table: &str) -> impl Iterator<Item = (String, String)> {
        rows(table).into_iter().filter_map(|it| Rpm(self.0).package(&it))
    }
}

impl Backend for Dnf<'_> {
    asks_rpm!();

    /// True if there are upgrades.
    fn refresh(&self, options: &Options, _: bool) -> Result<Value> {
        self.ask(&["clean", "expire-cache"], options)?.success()?;
        Ok((!self.upgrades(false, options)?.is_empty()).then_some(true).into())
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<Versions> {
        let which = if Family::Dnf.program() == "yum" { "available" } else { "--available" };
        let output = self.ask(&[&["list", "--showduplicates", which], names].concat(), options)?;
        if output.code != 0 && output.stderr.to_lowercase().contains("no matching packages") {
            return Ok(Versions::new());
        }
        Ok(grouped(self.packages(&output.success()?)))
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        let output = self.ask(&["check-update"], options)?;
        Ok(self.packages(&if output.code == 100 { output.stdout } else { output.success()? }).collect())
    }

    fn exactly(&self, name: &str, version: &str) -> String {
        let (name, architecture) = split_architecture(name);
        format!("{name}-{version}{architecture}")
    }

    fn act(&self, action: Action, operands: &[String], options: &Options) -> Result<()> {
        let command = match action {
            Action::Install => "install",
            Action::Downgrade => "downgrade",
            Action::Reinstall => "reinstall",
            Action::Remove | Action::Purge => "remove",
            Action::Upgrade { .. } => "upgrade",
            Action::Autoremove { .. } => "autoremove",
            Action::Hold => "versionlock add",
            Action::Unhold => "versionlock delete",
        };
        let mut words = flags(options);
        words.extend(command.split(' ').map(String::from));
        words.extend(switches([(options.downloadonly, "--downloadonly")]).chain(operands.iter().cloned()));
        transaction::run(self.0, Family::Dnf, &words, options)
    }

    /// Without the plug-in there are none.
    fn holds(&self) -> Result<Vec<String>> {
        Ok(self.ask(&["versionlock", "list"], &Options::default())?.stdout.lines().filter_map(locked).collect())
    }
}

fn flags(options: &Options) -> Vec<String> {
    let each = |flag: &str, values: &Option<Vec<String>>| {
        values.iter().flatten().map(|it| format!("--{flag}={it}")).collect::<Vec<_>>()
    };
    let mut words: Vec<_> =
        switches([(true, "-y"), (true, "--setopt=exit_on_lock=True"), (options.skip_verify, "--nogpgcheck")]).collect();
    words.extend(match options.repository() {
        Some(only) => vec!["--disablerepo=*".into(), format!("--enablerepo={only}")],
        None => [each("disablerepo", &options.disablerepo), each("enablerepo", &options.enablerepo)].concat(),
    });
    words.extend(options.disableexcludes.iter().map(|it| format!("--disableexcludes={it}")));
    words.extend(options.recommends().map(|it| format!("--setopt=install_weak_deps={it}")));
    [words, each("setopt", &options.setopt)].concat()
}

/// `NAME.ARCH VERSION` for each row of a table, in which a long name pushes the rest onto a new line.
fn rows(table: &str) -> Vec<String> {
    let words: Vec<_> =
        table.lines().take_while(|it| !it.starts_with("Obsoleting")).flat_map(str::split_whitespace).collect();
    let is_row = |it: &&[&str]| !split_architecture(it[0]).1.is_empty() && it[1].contains('-');
    words.windows(2).filter(is_row).map(|it| it.join(" ")).collect()
}

/// The name in a lock, as yum, dnf 4 or dnf 5 lists it.
fn locked(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("Package name: ") {
        return Some(name.to_owned());
    }
    let name = line.strip_suffix(".*").filter(|it| !it.starts_with('!'))?.rsplitn(3, '-').nth(2)?;
    name.rsplit(':').next().map(String::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn tables_and_locks_are_read() {
        let table = "Available Packages\na.x86_64  1:2-3.el7  base\nvery-long.i686\n    4-5   @x\nb.src 1-1 source\n\
                     Security: kernel-1-1.x86_64 is an installed update\nObsoleting Packages\nc.noarch 1-1 base\n";
        assert_eq!(super::rows(table), ["a.x86_64 1:2-3.el7", "very-long.i686 4-5"]);
        let locks =
            ["0:a-b-1.0-1.el7.*", "a-b-0:1.0-1.el9.*", "Package name: a-b", "!a-0:1-1.*", "versionlock list done"];
        assert!(locks.into_iter().filter_map(super::locked).eq(["a-b"; 3]));
    }
}
