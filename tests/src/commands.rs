//! Where a fleet's commands come from.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

/// One implementation of Salt's commands.
#[derive(Clone, Debug)]
pub enum Commands {
    /// The `sylvite` binary.
    Binary(PathBuf),
    /// A folder that holds `salt`, `salt-master` and the rest.
    Folder(PathBuf),
}

impl Commands {
    /// The binary that `SYLVITE_BIN` names, or else one that is built now, so that it is never older than its source.
    pub fn sylvite() -> Self {
        static BINARY: LazyLock<PathBuf> = LazyLock::new(|| from_env("SYLVITE_BIN").unwrap_or_else(build));
        Self::Binary(BINARY.clone())
    }

    /// The `sylvite-agent` beside that.
    pub fn agent_binary() -> PathBuf {
        let (Self::Binary(binary) | Self::Folder(binary)) = Self::sylvite();
        binary.with_file_name("sylvite-agent")
    }

    /// Real Salt 3006, in the folder that `SALT_BIN` names.
    pub fn salt() -> Self {
        let folder = from_env("SALT_BIN").expect("SALT_BIN must name Salt's bin folder; scripts/salt-bin prints one");
        Self::Folder(folder)
    }

    /// Real Salt 3008, in the folder that `SALT_3008_BIN` names.
    pub fn salt_3008() -> Self {
        let unset = "SALT_3008_BIN must name the bin folder of Salt 3008; `scripts/salt-bin 3008` prints one";
        Self::Folder(from_env("SALT_3008_BIN").expect(unset))
    }

    pub fn is_sylvite(&self) -> bool {
        matches!(self, Self::Binary(_))
    }

    pub(crate) fn command(&self, name: &str) -> Command {
        use std::os::unix::process::CommandExt;
        match self {
            Self::Folder(folder) => Command::new(folder.join(name)),
            Self::Binary(binary) => {
                let mut command = Command::new(binary);
                command.arg0(name);
                command
            }
        }
    }
}

fn from_env(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|it| !it.is_empty())?);
    Some(path.canonicalize().unwrap_or_else(|error| panic!("{name} is {}: {error}", path.display())))
}

/// Cargo builds a package's binaries only for that package's own tests.
fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).stderr(Stdio::inherit());
    cargo.args([
        "build",
        "--quiet",
        "--package=sylvite",
        "--package=sylvite-agent",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch what cargo sets for this package, and would run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|it| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let built = cargo.output().expect("cannot run cargo");
    assert!(built.status.success(), "cannot build the sylvite binary");
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    let binary = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    binary.expect("cargo named no binary").with_file_name("sylvite")
}
