//! Alpine's apk.

use std::collections::BTreeMap;
use std::sync::Arc;

use sylvite_common::Value;
use sylvite_common::function::Result;
use sylvite_render::Place;

use super::{Action, Backend, Family, grouped, lacks, switches};
use crate::file::text::Text;
use crate::host::Tool;
use crate::packages::database::{Database, Versions};
use crate::packages::options::Options;
use crate::packages::transaction::{self, patiently};
use crate::packages::version::Scheme;

const INSTALLED: &str = "/lib/apk/db/installed";

pub struct Apk<'a>(pub &'a Place);

impl Backend for Apk<'_> {
    fn scheme(&self) -> Scheme {
        Scheme::Apk
    }

    fn database(&self) -> Result<Arc<Database>> {
        Database::kept(&[INSTALLED.into()], || Ok(database(&Text::require(INSTALLED.as_ref())?.content)))
    }

    fn refresh(&self, _: &Options, _: bool) -> Result<Value> {
        patiently(self.0, || Tool::new("apk").arg("update").output(self.0))?.success().map(|_| true.into())
    }

    fn offers(&self, names: &[&str], options: &Options) -> Result<Versions> {
        Ok(policy(&Tool::new("apk").arg("policy").args(flags(options)).args(names).run(self.0)?))
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<BTreeMap<String, String>> {
        Ok(outdated(&Tool::new("apk").args(["version", "-l", "<"]).args(flags(options)).run(self.0)?))
    }

    fn act(&self, action: Action, operands: &[String], options: &Options) -> Result<()> {
        let command = match action {
            _ if options.downloadonly => return Err(lacks("only download")),
            Action::Install | Action::Downgrade => "add",
            Action::Reinstall => "fix --reinstall",
            Action::Remove => "del",
            Action::Purge => "del --purge",
            Action::Upgrade { .. } => "upgrade",
            Action::Autoremove { .. } => return Err(lacks("remove unneeded packages")),
            Action::Hold | Action::Unhold => return Err(lacks("hold packages")),
        };
        let words: Vec<_> = command.split(' ').map(String::from).chain(flags(options)).collect();
        transaction::run(self.0, Family::Apk, &[&words, operands].concat(), options)
    }

    fn holds(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn inspect(&self, file: &str) -> Result<(String, String)> {
        let text = Tool::new("tar").args(["-xzOf", file, ".PKGINFO"]).run(self.0)?;
        let field = |name: &str| text.lines().find_map(|it| it.strip_prefix(name)).map(String::from);
        field("pkgname = ").zip(field("pkgver = ")).ok_or_else(|| format!("{file} is not a package").into())
    }

    fn owner(&self, path: &str) -> Result<String> {
        let text = Tool::new("apk").args(["info", "--who-owns", path]).output(self.0)?.stdout;
        Ok(text.trim().rsplit_once(" is owned by ").and_then(|it| name_of(it.1)).unwrap_or_default())
    }

    fn files(&self, name: &str) -> Result<Vec<String>> {
        let text = Tool::new("apk").args(["info", "--quiet", "--contents", name]).run(self.0)?;
        Ok(text.lines().filter(|it| !it.is_empty()).map(|it| format!("/{it}")).collect())
    }
}

fn flags(options: &Options) -> impl Iterator<Item = String> {
    let repository = options.repository().map(|it| format!("--repository={it}"));
    switches([(options.skip_verify, "--allow-untrusted")]).chain(repository)
}

/// From `NAME-VERSION-rRELEASE`.
fn name_of(package: &str) -> Option<String> {
    package.rsplitn(3, '-').nth(2).map(String::from)
}

fn database(text: &str) -> Database {
    let mut database = Database::default();
    for record in text.split("\n\n") {
        let field = |mark: &str| record.lines().find_map(|it| it.strip_prefix(mark));
        database
            .installed
            .extend(field("P:").zip(field("V:")).map(|(name, version)| (name.into(), vec![version.into()])));
        let provided = field("p:").unwrap_or_default().split_whitespace().filter_map(|it| it.split('=').next());
        database.provided.extend(provided.map(String::from));
    }
    database
}

fn policy(text: &str) -> Versions {
    let mut name = "";
    grouped(text.lines().filter_map(|line| {
        name = line.strip_suffix(" policy:").unwrap_or(name);
        let version = line.strip_prefix("  ")?.strip_suffix(':').filter(|it| !it.starts_with(' '))?;
        Some((name.to_owned(), version.to_owned()))
    }))
}

fn outdated(text: &str) -> BTreeMap<String, String> {
    let pairs = text.lines().filter_map(|it| it.split_once('<'));
    pairs.filter_map(|(old, new)| Some((name_of(old.trim())?, new.split_whitespace().next()?.to_owned()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_output_is_read() {
        let found =
            database("C:Q1=\nP:musl-utils\nV:1.2.4-r2\np:cmd:ldd=1.2.4-r2 cmd:iconv\nF:usr\n\nP:zlib\nV:1.3-r0\n\n");
        assert_eq!(format!("{:?}", found.installed), r#"{"musl-utils": ["1.2.4-r2"], "zlib": ["1.3-r0"]}"#);
        assert!(found.provided.iter().eq(["cmd:iconv", "cmd:ldd"]));
        let offered =
            policy("zlib policy:\n  1.3-r0:\n    lib/apk/db/installed\n  1.3.1-r0:\n    https://a.example/main\n");
        assert_eq!(offered["zlib"], ["1.3-r0", "1.3.1-r0"]);
        let newer = outdated("Installed:                Available:\nmusl-utils-1.2.4-r2     < 1.2.4-r3 \n");
        assert_eq!(format!("{newer:?}"), r#"{"musl-utils": "1.2.4-r3"}"#);
    }
}
