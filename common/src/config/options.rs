//! The merged options of one role, read one at a time. A bad value is noted and reading goes on, so that one run
//! reports every mistake.

use std::path::{Path, PathBuf};

use super::files::Files;
use super::problem::Findings;
use super::{Role, classify, parse};
use crate::{Map, MinionId, Value};

pub(super) struct Options {
    pub role: Role,
    pub conf_dir: PathBuf,
    pub written: Map,
    files: Files,
}

impl Options {
    pub fn load(conf_dir: &Path, role: Role) -> Self {
        Self::load_for(conf_dir, role, None)
    }

    /// An id has a folder of its own within the `.d` folder.
    pub fn load_for(conf_dir: &Path, role: Role, id: Option<&MinionId>) -> Self {
        // A daemon changes its folder after it has read its config.
        let conf_dir = std::path::absolute(conf_dir).unwrap_or_else(|_| conf_dir.to_owned());
        let (files, written) = Files::load(&conf_dir, role, id);
        let mut options = Self { role, conf_dir, written: Map::new(), files };
        for (name, mut value) in written.clone() {
            crate::sdb::resolve(&mut value, &written).unwrap_or_else(|why| options.error(&[&name.py_str()], why));
            options.written.insert(name, value);
        }
        options
    }

    pub fn given(conf_dir: &Path, role: Role, written: Map) -> Self {
        Self { role, conf_dir: conf_dir.to_owned(), written, files: Files::none(conf_dir, role) }
    }

    /// The option's value, or None if it is absent, null or bad.
    pub fn get<T>(&mut self, name: &str, parse: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        debug_assert!(classify::is_honoured(name, self.role), "{name} is not listed as honoured");
        let parsed = match &self.written.get(name)?.exposed() {
            Value::Null => return None,
            Value::Str(text) if text.starts_with("sdb://") => {
                Err("it is needed at start, so its sdb:// profile must be in the config, with the driver env or yaml"
                    .into())
            }
            value => parse(value),
        };
        parsed.map_err(|why| self.error(&[name], why)).ok()
    }

    /// As [`Self::get`], for an option that an empty value or False turns off.
    pub fn get_if_on<T>(&mut self, name: &str, parse: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        self.get(name, |value| value.is_truthy().then(|| parse(value)).transpose()).flatten()
    }

    pub fn flag(&mut self, name: &str, default: bool) -> bool {
        self.get(name, parse::flag).unwrap_or(default)
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.get_if_on(name, parse::text)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.written.get(name).is_some_and(Value::is_truthy)
    }

    pub fn error(&mut self, path: &[&str], why: impl AsRef<str>) {
        let problem = self.files.problem(path, format!("`{}`: {}", path.join("."), why.as_ref()));
        self.files.findings.errors.push(problem);
    }

    pub fn warn(&mut self, path: &[&str], why: impl AsRef<str>) {
        let problem = self.files.problem(path, format!("`{}`: {}", path.join("."), why.as_ref()));
        self.files.findings.warnings.push(problem);
    }

    /// Where an option is written, with its name as the message.
    pub fn place(&self, path: &[&str]) -> super::Problem {
        self.files.problem(path, path.join("."))
    }

    pub fn into_findings(self) -> Findings {
        self.files.findings
    }
}
