//! Salt's config files, read into typed and checked settings.
//!
//! Loading writes nothing. Paths come out under `root_dir`, and times as [`std::time::Duration`].

mod access;
mod api;
mod classic;
mod classify;
mod dark;
mod egress;
mod events;
mod files;
mod fileserver;
#[cfg(test)]
mod fuzz;
mod gitfs;
mod identity;
mod logins;
mod master;
mod masters;
mod minion;
mod modules;
mod monitoring;
mod names;
mod node;
mod options;
mod parse;
mod peers;
mod pillar;
mod problem;
mod proxy;
mod reactor;
mod relay;
mod roots;
mod schedule;
mod scope;
mod ssh;
mod state_view;
mod store;
mod syndic;
mod upstream;

pub use access::*;
pub use api::*;
pub use classic::{
    ClassicMaster, ClassicUpstream, KeySigning, KeyVerifying, LinkMode, PROTOCOL_VERSION, RsaHash, Transport,
};
pub use dark::DarkConfig;
pub use egress::{Egress, EgressKind};
pub use events::{EventsConfig, Outlet, SinkConfig, SyslogServer, TagFilter};
pub use fileserver::{Backend, FileRules, FileServerConfig};
pub use gitfs::{GitOrigin, GitRemote, GitSaltenv, GitfsConfig};
pub use identity::UncachedId;
pub use logins::*;
pub use master::MasterConfig;
pub use masters::{MAX_MASTERS, Several};
pub use minion::MinionConfig;
pub use monitoring::LogFormat;
pub use node::{HashType, LogLevel, NodeConfig};
pub use peers::{Grants, PeerRules};
pub use pillar::{External, FileTree, GitPillar, GitPillarRemote, Merging, PillarConfig, VaultPillar};
pub use problem::{ConfigError, Problem};
pub use proxy::{InventorySource, NetBoxConfig, PoolConfig, ProxyConfig};
pub use reactor::{Rate, ReactorConfig, ReactorRule};
pub use relay::RelayConfig;
pub use roots::Roots;
pub use schedule::ScheduleConfig;
pub use scope::Scope;
pub use ssh::{RosterEntry, SshConfig};
pub use state_view::{Detail, StateOutput, StateView};
pub use store::StoreConfig;
pub use syndic::SyndicConfig;
pub use upstream::{Upstream, authority};

pub use crate::target::Nodegroups;

/// A config that can be used, and what its owner should still hear about.
#[derive(Clone, Debug)]
pub struct Loaded<T> {
    pub config: T,
    pub warnings: Vec<Problem>,
}

/// The names of the options that differ from those in force.
#[derive(Clone, Default)]
pub struct Changes {
    pub applied: Vec<String>,
    pub need_restart: Vec<String>,
}

/// Whose file is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Master,
    Minion,
    Proxy,
    Relay,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Minion => "minion",
            Self::Proxy => "proxy",
            Self::Relay => "relay",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Master => Self::Minion,
            Self::Minion | Self::Proxy | Self::Relay => Self::Master,
        }
    }
}

#[cfg(test)]
mod tests;
