//! Simulated switches that speak NETCONF over SSH and answer the `ietf` profile.
//!
//! One port serves any number of them. The user name `NAME` or `SOMEONE@NAME` picks the switch, which comes into being
//! at its first login. Their configs last as long as the simulator does.

mod filter;
mod log;
mod server;
mod state;
mod switch;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use sylvite_common::{Map, Value, files, hex, map};
use sylvite_device::{DeviceError, Password, Result};
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;

/// It serves until it is dropped.
pub struct Simulator {
    port: u16,
    known_hosts: PathBuf,
    shared: Arc<Shared>,
    serving: JoinHandle<()>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// On 127.0.0.1; 0 for any that is free.
    pub port: u16,
    /// A file that gains `UNIX_MICROSECONDS SWITCH SESSION USER EVENT` for each session's `open` and `close`, and for
    /// each `lock`, `unlock`, `edit-config`, `copy-config`, `commit`, `cancel-commit` and `discard-changes` that succeeds.
    pub log: Option<PathBuf>,
    /// The wait between doing what a request asks and answering it.
    pub delay: Duration,
    /// A further wait for each commit, also for one that only confirms.
    pub commit_delay: Duration,
    /// Asks for the password by a prompt.
    pub keyboard_interactive: bool,
}

struct Shared {
    options: Options,
    password: Password,
    log: log::Log,
    switches: Mutex<HashMap<String, switch::Switch>>,
    last_session: AtomicU32,
}

impl Simulator {
    /// Keeps its host key and password in `folder`, so that it is the same device when it starts there again.
    pub async fn start(folder: &Path, options: Options) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| DeviceError::invalid(format!("cannot simulate a switch: {why}"));
        let folder = std::path::absolute(folder).map_err(|why| failed(&why))?;
        let (key, password) = credentials(&folder).map_err(|why| failed(&why))?;
        let listener = listen(options.port).map_err(|why| failed(&format_args!("port {}: {why}", options.port)))?;
        let port = listener.local_addr().map_err(|why| failed(&why))?.port();
        let (known_hosts, public) =
            (folder.join("known_hosts"), key.public_key().to_openssh().map_err(|why| failed(&why))?);
        let line = format!("[{}]:{port} {public}\n", Ipv4Addr::LOCALHOST);
        files::replace(&known_hosts, line.as_bytes(), 0o644).map_err(|why| failed(&why))?;
        let log = log::Log::open(options.log.as_deref()).map_err(|why| failed(&why))?;
        let shared = Arc::new(Shared { options, password, log, switches: Mutex::default(), last_session: 0.into() });
        Ok(Self { port, known_hosts, serving: tokio::spawn(server::serve(listener, key, shared.clone())), shared })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The `proxy:` map that reaches the switch of that name. Its password is marked as a secret.
    pub fn proxy(&self, name: &str) -> Map {
        map! {
            "proxytype" => "netconf",
            "profile" => "ietf",
            "host" => Ipv4Addr::LOCALHOST.to_string(),
            "port" => u32::from(self.port),
            "username" => name,
            "password" => Value::secret(self.shared.password.expose()),
            "known_hosts" => self.known_hosts.display().to_string(),
        }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

fn listen(port: u16) -> std::io::Result<tokio::net::TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(2048)
}

fn credentials(folder: &Path) -> Result<(PrivateKey, Password), String> {
    let (path, mut fresh) = (folder.join("netconf.secret"), [0; 48]);
    aws_lc_rs::rand::fill(&mut fresh).map_err(|_| "the system gave no random bytes")?;
    files::make_private_dir(folder)
        .and_then(|()| files::create(&path, &fresh, 0o600))
        .map_err(|why| why.to_string())?;
    let secret = std::fs::read(&path).map_err(|why| format!("cannot read {}: {why}", path.display()))?;
    let parts = secret.split_first_chunk().filter(|_| secret.len() == fresh.len());
    let (seed, rest) = parts.ok_or_else(|| format!("{} is damaged; delete it", path.display()))?;
    Ok((Ed25519Keypair::from_seed(seed).into(), Password::new(format!("sim-{}", hex(rest)))))
}
