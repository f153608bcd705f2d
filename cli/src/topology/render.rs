//! Writes a folder for each node, laid out as its host's `/` is.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::num::NonZero;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sylvite_common::config::HashType;
use sylvite_common::files::{self, FileError, if_found};
use sylvite_common::{MinionId, yaml};
use sylvite_topology::file::{Daemon, Node, Role, Topology};
use sylvite_transport::keys::{KeyPair, fingerprint};
use sylvite_transport::local::KeyState;

use crate::failure::{Failure, code};
use crate::output::note;

/// The first line of each config file, by which a later run knows its own.
const HEADER: &str = "# Written by `sylvite topology render`, which replaces this file when it runs again.\n";

const CONFIG_DIR: &str = "etc/salt";
const DEFAULT_KEY_BITS: u32 = 2048;

/// So many take long enough that the user should hear why.
const MANY_KEYS: usize = 100;

/// The modes are set whatever the umask is, since a copy may give them to the host's own `/` and `/etc`.
const OPEN_FOLDER: u32 = 0o755;
const PRIVATE_FOLDER: u32 = 0o700;
const OPEN_FILE: u32 = 0o644;
const PRIVATE_KEY: u32 = 0o400;

/// What became of a node's folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    New,
    Changed,
    Unchanged,
}

/// One node's folder.
pub struct Folder(PathBuf);

/// Each public key as PEM, and whether it was made in this run.
type Keys<'a> = HashMap<(&'a MinionId, Role), (String, bool)>;

/// Returns the outcome of each node, in their order. It ends early once `cancelled` is set.
pub fn write(topology: &Topology, dir: &Path, cancelled: &AtomicBool) -> Result<Vec<Outcome>, Failure> {
    let nodes = topology.nodes();
    let roles: Vec<_> = nodes.iter().flat_map(|node| node.roles().map(move |role| (node, role))).collect();
    for &(node, role) in &roles {
        let folder = Folder::of(dir, node.id.as_str());
        if folder.config(role).exists() && !folder.is_rendered(role) {
            let path = folder.config(role);
            return Err(Failure::new(format!("nothing was written: {} is not from an earlier render", path.display())));
        }
    }
    files::make_private_dir(dir)?;
    let missing = roles.iter().filter(|(node, role)| !Folder::of(dir, node.id.as_str()).private_key(*role).exists());
    if let keys @ MANY_KEYS.. = missing.count() {
        note(format_args!("Making {keys} keys, at about ten a second on each core."));
    }
    let make_key = |&(node, role): &_| provide_key(dir, node, role).map(|key| ((&node.id, role), key));
    let keys: Keys<'_> = in_parallel(&roles, cancelled, make_key)?.into_iter().collect();
    in_parallel(nodes, cancelled, |node| write_node(topology, node, &Folder::of(dir, node.id.as_str()), &keys))
}

fn provide_key(dir: &Path, node: &Node, role: Role) -> Result<(String, bool), Failure> {
    let folder = Folder::of(dir, node.id.as_str());
    let pki_dir = folder.pki_dir(role);
    provide_folder(&pki_dir, PRIVATE_FOLDER)?;
    pki_dir
        .ancestors()
        .skip(1)
        .take_while(|it| it.starts_with(&folder.0))
        .try_for_each(|it| set_mode(it, OPEN_FOLDER))?;

    let keysize = node.settings(role).into_iter().find(|setting| setting.name == "keysize");
    let bits = keysize.and_then(|setting| setting.value.py_str().trim().parse().ok()).unwrap_or(DEFAULT_KEY_BITS);
    let private = folder.private_key(role);
    let is_new = !private.exists();
    let pair = KeyPair::load_or_create(&pki_dir, role.name(), bits)?;
    // A folder that has been through git or an archive has lost its modes.
    set_mode(&private, PRIVATE_KEY)?;
    Ok((pair.public().pem(), is_new))
}

fn write_node(topology: &Topology, node: &Node, folder: &Folder, keys: &Keys<'_>) -> Result<Outcome, Failure> {
    let key_of = |node: &Node, role| keys[&(&node.id, role)].0.clone();
    let above = topology.above(node).map(|above| key_of(above, Role::Master));
    let finger = above.as_ref().map(|pem| fingerprint(pem, HashType::Sha256));
    let config = |role| HEADER.to_owned() + &yaml::dump(&topology.config(node, role, finger.as_deref()).into());
    let mut wanted: Vec<_> = node.roles().map(|role| (folder.config(role), config(role))).collect();

    // These replace what the host remembers, so that a node can be moved under another master.
    let pinned = [(Daemon::Minion, "minion_master.pub"), (Daemon::Syndic, "syndic_master.pub")];
    for (_, name) in pinned.into_iter().filter(|(daemon, _)| node.runs(*daemon)) {
        wanted.extend(above.clone().map(|pem| (folder.pki_dir(Role::Minion).join(name), pem)));
    }
    let mut is_changed = node.roles().any(|role| keys[&(&node.id, role)].1);
    if node.has(Role::Master) {
        provide_folder(&folder.accepted(), PRIVATE_FOLDER)?;
        let accepted = |below: &Node| (folder.accepted().join(below.id.as_str()), key_of(below, Role::Minion));
        wanted.extend(topology.accepted_by(node).map(accepted));
        is_changed |= !super::stale::unwanted_keys(topology, node, folder)?.is_empty();
    }

    let is_new = !Role::ALL.into_iter().any(|role| folder.config(role).exists());
    for (path, text) in wanted {
        if if_found(fs::read(&path)).map_err(FileError::on("read", &path))?.is_none_or(|old| old != text.as_bytes()) {
            files::replace(&path, text.as_bytes(), OPEN_FILE)?;
            is_changed = true;
        }
    }
    Ok(match (is_new, is_changed) {
        (true, _) => Outcome::New,
        (_, true) => Outcome::Changed,
        _ => Outcome::Unchanged,
    })
}

fn provide_folder(path: &Path, mode: u32) -> Result<(), FileError> {
    files::make_private_dir(path).and_then(|()| set_mode(path, mode))
}

fn set_mode(path: &Path, mode: u32) -> Result<(), FileError> {
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(FileError::on("set the mode of", path))
}

/// Works through the items on every core, and stops at the first failure.
fn in_parallel<'a, T: Sync, R: Send>(
    items: &'a [T],
    cancelled: &AtomicBool,
    work: impl Fn(&'a T) -> Result<R, Failure> + Sync,
) -> Result<Vec<R>, Failure> {
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let item = items.get(index)?;
        let interrupted = || Err(Failure::with_code(code::INTERRUPTED, "interrupted"));
        let result = if cancelled.load(Ordering::Relaxed) { interrupted() } else { work(item) };
        Some((index, result.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))))
    };
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| std::iter::from_fn(take).collect::<Vec<_>>())).collect();
        workers.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

impl Folder {
    pub fn of(dir: &Path, name: impl AsRef<Path>) -> Self {
        Self(dir.join(name))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_dir(&self) -> PathBuf {
        self.0.join(CONFIG_DIR)
    }

    pub fn config(&self, role: Role) -> PathBuf {
        self.config_dir().join(role.name())
    }

    pub fn pki_dir(&self, role: Role) -> PathBuf {
        self.config_dir().join("pki").join(role.name())
    }

    pub fn private_key(&self, role: Role) -> PathBuf {
        self.pki_dir(role).join(format!("{}.pem", role.name()))
    }

    /// Holds the keys that the node's master accepts.
    pub fn accepted(&self) -> PathBuf {
        self.pki_dir(Role::Master).join(KeyState::Accepted.folder())
    }

    pub fn is_rendered(&self, role: Role) -> bool {
        let starts_right = |text: String| text.trim_start_matches('\u{feff}').starts_with(HEADER.trim_end());
        fs::read_to_string(self.config(role)).is_ok_and(starts_right)
    }
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::New, Self::Changed, Self::Unchanged];

    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
        }
    }
}
