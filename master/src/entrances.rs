//! The master's ports and its socket. They stay open from one term to the next, so whoever comes in between waits.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use sylvite_common::config::{LinkMode, MasterConfig};
use sylvite_common::files::{self, FileError};
use sylvite_transport::local::{self, MASTER_SOCKET};
use sylvite_transport::net;
use tokio::net::{TcpListener, UnixListener};

use crate::ServerError;

pub(crate) struct Entrances {
    socket: std::os::unix::net::UnixListener,
    socket_path: std::path::PathBuf,
    ports: BTreeMap<Port, std::net::TcpListener>,
    /// How many the process may have.
    pub open_files: u64,
}

/// The link port is opened first, so that no node finds only the others open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Port {
    Link,
    Publish,
    Ret,
}

impl Port {
    /// Those that the config has, with their numbers.
    pub fn all(config: &MasterConfig) -> BTreeMap<Self, u16> {
        let link = (config.link != LinkMode::Off && !config.dark.is_on).then_some((Self::Link, config.link_port));
        let classic = config.classic.iter().flat_map(|it| [(Self::Publish, it.publish_port), (Self::Ret, it.ret_port)]);
        link.into_iter().chain(classic).collect()
    }

    fn option(self) -> &'static str {
        match self {
            Self::Link => "link_port",
            Self::Publish => "publish_port",
            Self::Ret => "ret_port",
        }
    }
}

impl Entrances {
    /// With rules for other accounts, any of them may connect to the socket.
    pub fn open(config: &MasterConfig) -> Result<Self, ServerError> {
        let (dir, open_files) = (&config.node.sock_dir, sylvite_transport::raise_open_files(config.max_open_files));
        files::make_private_dir(dir)?;
        let listen = if config.access.has_guests() { local::listen_to_all } else { local::listen };
        let socket =
            listen(dir, MASTER_SOCKET).and_then(UnixListener::into_std).map_err(FileError::on("listen in", dir))?;
        let mut entrances = Self { socket, socket_path: dir.join(MASTER_SOCKET), ports: BTreeMap::new(), open_files };
        for (port, number) in Port::all(config) {
            let address = SocketAddr::new(config.interface, number);
            let listener = net::listen(address).and_then(TcpListener::into_std);
            entrances
                .ports
                .insert(port, listener.map_err(|cause| ServerError::Listen { address, option: port.option(), cause })?);
            tracing::info!("the master listens on {address}");
        }
        Ok(entrances)
    }

    /// Refuses newcomers before those who are connected are let go. They would dial again at once and be reset, and
    /// Salt's minion never recovers from a reset in the middle of signing in.
    pub fn shut(&self) {
        self.ports.values().for_each(|port| _ = socket2::SockRef::from(port).shutdown(std::net::Shutdown::Read));
    }

    /// For the runtime that calls this, as is the next.
    pub fn socket(&self) -> std::io::Result<UnixListener> {
        UnixListener::from_std(self.socket.try_clone()?)
    }

    pub fn port(&self, port: Port) -> std::io::Result<Option<TcpListener>> {
        self.ports.get(&port).map(|it| TcpListener::from_std(it.try_clone()?)).transpose()
    }
}

impl Drop for Entrances {
    fn drop(&mut self) {
        // A socket that is left behind only refuses connections, and the next start replaces it.
        _ = std::fs::remove_file(&self.socket_path);
    }
}
