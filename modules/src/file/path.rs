//! Paths as users write them.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use nix::unistd::User;
use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};

/// An argument that names a file, with `~` and `~user` expanded.
#[derive(Clone)]
pub struct FilePath(pub String);

impl FilePath {
    pub fn absolute(self) -> Result<Self> {
        if self.is_absolute() { Ok(self) } else { Err(format!("Specified file {self} is not an absolute path").into()) }
    }

    pub fn of(path: &Path) -> Self {
        Self(path.to_string_lossy().into())
    }

    pub fn folder(&self) -> &Path {
        self.parent().unwrap_or(self)
    }
}

impl FromArg for FilePath {
    fn from_arg(value: Value) -> Result<Self, String> {
        let path = String::from_arg(value)?;
        let Some(after) = path.strip_prefix('~') else { return Ok(Self(path)) };
        let (user, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
        let home =
            if user.is_empty() { std::env::home_dir() } else { User::from_name(user).ok().flatten().map(|it| it.dir) };
        Ok(Self(home.map_or_else(|| path.clone(), |home| format!("{}{rest}", home.display()))))
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&FilePath> for Value {
    fn from(path: &FilePath) -> Self {
        path.0.as_str().into()
    }
}

/// Python's `os.path.normpath`, which goes by the text alone.
pub fn normal(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut steps = Vec::new();
    for step in path.split('/').filter(|step| !["", "."].contains(step)) {
        if step != ".." || steps.last().map_or(root.is_empty(), |last| *last == "..") {
            steps.push(step);
        } else {
            steps.pop();
        }
    }
    Some(format!("{root}{}", steps.join("/"))).filter(|it| !it.is_empty()).unwrap_or_else(|| ".".into())
}
