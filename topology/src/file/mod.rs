//! The topology file: one YAML file that describes a whole fleet, and the config that follows from it.

mod clash;
mod config;
mod item;
#[cfg(test)]
mod limits;
mod names;
mod read;
mod scope;
mod settings;
#[cfg(test)]
mod tests;
mod trial;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub use item::Findings;
use settings::Layers;
pub use settings::Setting;
use sylvite_common::MinionId;
use sylvite_common::yaml::Document;

/// The most masters, syndics and minions in one file.
pub const MAX_NODES: usize = 50_000;

/// A fleet. Each master comes directly before everything below it, so the top master is the first node.
#[derive(Debug, Default)]
pub struct Topology {
    nodes: Vec<Node>,
    /// The folder that holds every node's `root_dir`, if the fleet is to run on this host.
    trial_dir: Option<String>,
}

/// What goes on one host.
#[derive(Debug)]
pub struct Node {
    pub id: MinionId,
    /// A name, or an address without brackets.
    pub host: String,
    /// Where the file names it.
    pub line: usize,
    kind: Kind,
    /// Where its master listens, if it runs one.
    port: u16,
    runs_minion: bool,
    /// Patterns of ids that a syndic may speak for, besides those below it in the file.
    scope: Vec<String>,
    layers: Layers,
    /// The master that accepts its key. A minion on the top master's host answers to that master.
    above: Option<usize>,
    /// Its descendants at every depth.
    below: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Top,
    Syndic,
    Minion,
}

/// One of a host's two config files. Each has a key of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Master,
    Minion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Daemon {
    Master,
    Syndic,
    Minion,
}

impl Topology {
    /// Reads all that can be read, so that the config of a faulty file can be checked too. `file` is for messages.
    ///
    /// The result describes a fleet only if the findings hold no error.
    pub fn read(file: &Path, document: &Document) -> (Self, Findings) {
        let mut findings = Findings::new(PathBuf::from(file));
        let nodes = read::nodes(document, &mut findings);
        clash::report(&nodes, &mut findings);
        (Self { nodes, trial_dir: None }, findings)
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The master that accepts the key of `node`.
    pub fn above(&self, node: &Node) -> Option<&Node> {
        self.nodes.get(node.above?)
    }

    /// The nodes whose keys `master` accepts.
    pub fn accepted_by<'a>(&'a self, master: &'a Node) -> impl Iterator<Item = &'a Node> {
        let index = master.below.start - 1;
        self.family(master).iter().filter(move |node| node.above == Some(index))
    }

    /// The node and its descendants.
    fn family(&self, node: &Node) -> &[Node] {
        &self.nodes[node.below.start - 1..node.below.end]
    }
}

impl Node {
    pub fn runs(&self, daemon: Daemon) -> bool {
        match daemon {
            Daemon::Master => self.kind != Kind::Minion,
            Daemon::Syndic => self.kind == Kind::Syndic,
            Daemon::Minion => self.runs_minion,
        }
    }

    pub fn daemons(&self) -> impl Iterator<Item = Daemon> {
        [Daemon::Master, Daemon::Syndic, Daemon::Minion].into_iter().filter(|&daemon| self.runs(daemon))
    }

    /// A syndic has a minion's file and key even where no minion runs.
    pub fn has(&self, role: Role) -> bool {
        match role {
            Role::Master => self.runs(Daemon::Master),
            Role::Minion => self.above.is_some(),
        }
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> {
        Role::ALL.into_iter().filter(|&role| self.has(role))
    }
}

impl Role {
    pub const ALL: [Self; 2] = [Self::Master, Self::Minion];

    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Minion => "minion",
        }
    }
}

impl Daemon {
    pub fn command(self) -> &'static str {
        match self {
            Self::Master => "salt-master",
            Self::Syndic => "salt-syndic",
            Self::Minion => "salt-minion",
        }
    }
}
