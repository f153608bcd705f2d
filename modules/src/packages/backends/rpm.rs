//! rpm's database, which dnf, yum and zypper share.

use std::path::PathBuf;
use std::sync::Arc;

use sylvite_common::function::Result;
use sylvite_render::Place;

use super::{grouped, lines};
use crate::host::{Tool, grain};
use crate::packages::database::Database;
use crate::packages::version::Scheme;

const FORMAT: &str = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n";

pub struct Rpm<'a>(pub &'a Place);

impl Rpm<'_> {
    pub fn database(&self) -> Result<Arc<Database>> {
        let folders = ["/usr/lib/sysimage/rpm", "/var/lib/rpm"].map(PathBuf::from);
        let names = ["rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db"];
        // Debian's rpm keeps its database in the user's home.
        let folders = folders.into_iter().chain(std::env::home_dir().map(|it| it.join(".rpmdb")));
        let files: Vec<_> = folders.flat_map(|folder| names.map(|it| folder.join(it))).collect();
        Database::kept(&files, || {
            let text = Tool::new("rpm").args(["--query", "--all", FORMAT]).run(self.0)?;
            let packages = text.lines().filter(|it| !it.starts_with("gpg-pubkey.")).filter_map(|it| self.package(it));
            let mut installed = grouped(packages);
            installed.values_mut().for_each(|it| it.sort_by(|a, b| Scheme::Rpm.compare(a, b)));
            Ok(Database { installed, native: self.native().into(), ..Database::default() })
        })
    }

    fn native(&self) -> [String; 3] {
        ["noarch".into(), grain(self.0, "osarch"), grain(self.0, "cpuarch")].map(|it| format!(".{it}"))
    }

    /// From `NAME.ARCH VERSION`. Only a foreign architecture stays in the name.
    pub fn package(&self, line: &str) -> Option<(String, String)> {
        let (name, version) = line.trim().split_once(' ')?;
        let name = self.native().iter().find_map(|it| name.strip_suffix(it.as_str())).unwrap_or(name);
        Some((name.to_owned(), version.strip_prefix("0:").unwrap_or(version).to_owned()))
    }

    pub fn is_provided(&self, name: &str) -> Result<bool> {
        Ok(Tool::new("rpm").args(["--query", "--whatprovides", "--", name]).output(self.0)?.code == 0)
    }

    pub fn inspect(&self, file: &str) -> Result<(String, String)> {
        let text = Tool::new("rpm").args(["--query", "--package", "--nomanifest", FORMAT, "--", file]).run(self.0)?;
        self.package(&text).ok_or_else(|| format!("{file} is not a package").into())
    }

    pub fn owner(&self, path: &str) -> Result<String> {
        let output =
            Tool::new("rpm").args(["--query", "--queryformat=%{NAME}\n", "--file", "--", path]).output(self.0)?;
        Ok(output.stdout.lines().next().filter(|_| output.code == 0).unwrap_or_default().to_owned())
    }

    pub fn files(&self, name: &str) -> Result<Vec<String>> {
        let listed = lines(&Tool::new("rpm").args(["--query", "--list", "--", name]).run(self.0)?);
        Ok(listed.into_iter().filter(|it| it.starts_with('/')).collect())
    }
}

/// The methods of [`super::Backend`] that only ask rpm. The back end's first field is its place.
macro_rules! asks_rpm {
    () => {
        fn scheme(&self) -> crate::packages::version::Scheme {
            crate::packages::version::Scheme::Rpm
        }

        fn database(&self) -> Result<std::sync::Arc<crate::packages::database::Database>> {
            Rpm(self.0).database()
        }

        fn is_provided(&self, name: &str) -> Result<bool> {
            Rpm(self.0).is_provided(name)
        }

        fn inspect(&self, file: &str) -> Result<(String, String)> {
            Rpm(self.0).inspect(file)
        }

        fn owner(&self, path: &str) -> Result<String> {
            Rpm(self.0).owner(path)
        }

        fn files(&self, name: &str) -> Result<Vec<String>> {
            Rpm(self.0).files(name)
        }
    };
}

pub(super) use asks_rpm;

/// A name, and the architecture after it if it has one, with its dot.
pub fn split_architecture(name: &str) -> (&str, &str) {
    const KNOWN: &str = "noarch x86_64 i386 i486 i586 i686 aarch64 armv7hl ppc ppc64 ppc64le s390 s390x riscv64";
    let dot = name.rfind('.').filter(|dot| KNOWN.split(' ').any(|it| it == &name[dot + 1..]));
    name.split_at(dot.unwrap_or(name.len()))
}
