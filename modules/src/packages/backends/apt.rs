//! Debian's apt.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value};
use sylvite_render::Place;

use super::{Action, Backend, Family, dpkg, grouped, lines, switches};
use crate::host::Tool;
use crate::packages::database::{Database, Versions};
use crate::packages::options::Options;
use crate::packages::transaction::{self, patiently};
use crate::packages::version::Scheme;
use crate::services::own;

const LISTS: &str = "/var/lib/apt/lists";

/// Without it, apt takes a name that it does not know for a regular expression.
const LITERAL: &str = "-oAPT::Cmd::Pattern-Only=true";

pub struct Apt<'a>(pub &'a Place);

impl Apt<'_> {
    /// Each line of `apt-cache policy` that is indented, with the package that it is about.
    fn policy(&self, names: &[&str], options: &Options) -> Result<Vec<(String, String)>> {
        let tool = Tool::new("apt-cache").args(["-q", LITERAL]).args(release(options)).args(["policy", "--"]);
        let (text, mut name, mut found) = (tool.args(names).run(self.0)?, "", Vec::new());
        for line in text.lines() {
            match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
                Some(heading) => name = heading,
                None => found.push((name.to_owned(), line.to_owned())),
            }
        }
        Ok(found)
    }

    /// The words after `verb` on each line of a rehearsal.
    fn rehearse(&self, command: &str, verb: &str, options: &Options) -> Result<Vec<Vec<String>>> {
        let text = Tool::new("apt-get").arg("--just-print").args(release(options)).arg(command).run(self.0)?;
        Ok(text
            .lines()
            .filter_map(|it| Some(it.strip_prefix(verb)?.split_whitespace().map(String::from).collect()))
            .collect())
    }

    /// apt gives packages' scripts a `PATH` of its own.
    fn script_path(&self) -> Result<Option<String>> {
        let Some(first) = own::guard_folder(self.0) else { return Ok(None) };
        let usual = Tool::new("apt-config").args(["dump", "--format=%v", "DPkg::Path"]).run(self.0)?;
        let usual = if usual.is_empty() { std::env::var("PATH").unwrap_or_default() } else { usual };
        Ok(Some(format!("-oDPkg::Path={}:{usual}", first.display())))
    }
}

impl Backend for Apt<'_> {
    fn scheme(&self) -> Scheme {
        Scheme::Dpkg
    }

    fn database(&self) -> Result<Arc<Database>> {
        dpkg::database()
    }

    fn refresh(&self, options: &Options, is_strict: bool) -> Result<Value> {
        let age = Path::new(LISTS).metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|it| it.as_secs() < options.cache_valid_time) {
            return Ok(Map::new().into());
        }
        let text = patiently(self.0, || Tool::new("apt-get").args(["-q", "update"]).output(self.0))?.success()?;
        let failed: Vec<_> =
            text.lines().filter(|it| it.starts_with("Err")).filter_map(fetched).map(|it| it.0.py_str()).collect();
        if is_strict && !failed.is_empty() {
            return Err(format!("Error getting repos: {}", failed.join(", ")).into());
        }
        Ok(text.lines().filter_map(fetched).collect::<Map>().into())
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<Versions> {
        let version = |line: &str| {
            let rest = line.strip_prefix(" *** ").or(line.strip_prefix("     ")).filter(|it| !it.starts_with(' '))?;
            rest.split(' ').next().map(String::from)
        };
        Ok(grouped(self.policy(names, options)?.into_iter().filter_map(|(name, line)| Some((name, version(&line)?)))))
    }

    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>> {
        let version = |line: &str| line.strip_prefix("  Candidate: ").filter(|it| *it != "(none)").map(String::from);
        Ok(self.policy(names, options)?.into_iter().filter_map(|(name, line)| Some((name, version(&line)?))).collect())
    }

    fn upgrades(&self, is_full: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        let found = self.rehearse(if is_full { "dist-upgrade" } else { "upgrade" }, "Conf ", options)?;
        Ok(found.iter().filter_map(|it| Some((it.first()?.clone(), it.get(1)?.strip_prefix('(')?.into()))).collect())
    }

    fn act(&self, action: Action, operands: &[String], options: &Options) -> Result<()> {
        let is_order = |it: &&String| !it.starts_with('/') && (it.ends_with('-') || it.starts_with(['?', '~', '^']));
        if let Some(name) = operands.iter().find(is_order) {
            return Err(Error::Invocation(format!("apt would not take '{name}' for the name of a package")));
        }
        let command: &[&str] = match action {
            Action::Hold | Action::Unhold => {
                let verb = if action == Action::Hold { "hold" } else { "unhold" };
                let tool = Tool::new("apt-mark").args([LITERAL, verb, "--"]).args(operands);
                return patiently(self.0, || tool.clone().output(self.0))?.success().map(drop);
            }
            Action::Install => &["install"],
            Action::Downgrade => &["--allow-downgrades", "install"],
            Action::Reinstall => &["--reinstall", "install"],
            Action::Remove => &["remove"],
            Action::Purge => &["purge"],
            Action::Upgrade { .. } if !operands.is_empty() => &["--only-upgrade", "install"],
            Action::Upgrade { is_full: true } => &["dist-upgrade"],
            Action::Upgrade { is_full: false } => &["upgrade"],
            Action::Autoremove { purges: true } => &["--purge", "autoremove"],
            Action::Autoremove { purges: false } => &["autoremove"],
        };
        let mut words: Vec<_> = flags(options).chain(release(options)).chain(self.script_path()?).collect();
        words.extend(command.iter().chain(&["--"]).map(|it| it.to_string()).chain(operands.iter().cloned()));
        transaction::run(self.0, Family::Apt, &words, options)
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        let found = self.rehearse("autoremove", "Remv ", &Options::default())?;
        Ok(found.into_iter().filter_map(|it| it.into_iter().next()).collect())
    }

    fn holds(&self) -> Result<Vec<String>> {
        Ok(self.database()?.selections.iter().filter(|it| it.1 == "hold").map(|it| it.0.clone()).collect())
    }

    fn inspect(&self, file: &str) -> Result<(String, String)> {
        let format = "--showformat=${Package}:${Architecture} ${Version}";
        let text = Tool::new("dpkg-deb").args([format, "--show", "--", file]).run(self.0)?;
        let (name, version) = text.split_once(' ').unwrap_or_default();
        Ok((self.database()?.normal(name).to_owned(), version.to_owned()))
    }

    fn owner(&self, path: &str) -> Result<String> {
        let text = Tool::new("dpkg-query").args(["--search", "--", path]).output(self.0)?.stdout;
        let line = text.lines().find(|it| !it.starts_with("diversion ") && !it.starts_with("local diversion "));
        Ok(line.and_then(|it| it.split(':').next()).unwrap_or_default().to_owned())
    }

    fn files(&self, name: &str) -> Result<Vec<String>> {
        let listed = lines(&Tool::new("dpkg-query").args(["--listfiles", "--", name]).run(self.0)?);
        Ok(listed.into_iter().filter(|it| it.starts_with('/')).collect())
    }
}

fn release(options: &Options) -> Option<String> {
    options.repository().map(|it| format!("-oAPT::Default-Release={it}"))
}

fn flags(options: &Options) -> impl Iterator<Item = String> {
    switches([
        (true, "-qy"),
        (true, LITERAL),
        (true, "-oDPkg::Use-Pty=false"),
        (options.force_conf_new, "-oDPkg::Options::=--force-confnew"),
        (!options.force_conf_new, "-oDPkg::Options::=--force-confold"),
        (!options.force_conf_new, "-oDPkg::Options::=--force-confdef"),
        (options.recommends() == Some(true), "-oAPT::Install-Recommends=true"),
        (options.recommends() == Some(false), "-oAPT::Install-Recommends=false"),
        (options.force_yes, "--force-yes"),
        (options.allow_downgrades, "--allow-downgrades"),
        (options.only_upgrade, "--only-upgrade"),
        (options.skip_verify, "--allow-unauthenticated"),
        (options.downloadonly, "--download-only"),
    ])
}

/// A line of `apt-get update`, as the list that it names and whether that was fetched.
fn fetched(line: &str) -> Option<(Value, Value)> {
    let (mark, list) = line.split_once(' ')?;
    let (list, result) = match mark.split(':').next()? {
        "Get" => (list.rsplit_once(" [").filter(|it| it.1.ends_with("B]")).map_or(list, |it| it.0), true.into()),
        "Hit" => (list, Value::Null),
        "Ign" | "Err" => (list, false.into()),
        _ => return None,
    };
    Some((list.split_whitespace().collect::<Vec<_>>().join(" ").into(), result))
}
