//! Messages over a Unix socket: a length of four bytes, then MessagePack.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::{Denial, Pass, Reply, Request};

pub const MASTER_SOCKET: &str = "sylvite-master.sock";
pub const MINION_SOCKET: &str = "sylvite-minion.sock";

/// For a daemon's own user and root, so this guards against mistakes, not attacks.
const MAX_MESSAGE: usize = 1 << 30;

/// One request to the master of this host, and its replies.
pub struct Client(Socket);

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("nothing answers at {}: is the daemon running, and with this config?", .0.display())]
    NotRunning(PathBuf),
    #[error("permission denied at {}: run this as root or as the daemon's user", .0.display())]
    Denied(PathBuf),
    #[error("the daemon closed the connection before it had answered")]
    Closed,
    #[error("the daemon and this command do not understand each other ({0}): restart it after an upgrade")]
    Garbled(String),
    /// The daemon's own words.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    NotAllowed(#[from] Denial),
    #[error("cannot talk to the daemon: {0}")]
    Io(#[from] io::Error),
}

impl Client {
    pub async fn request(sock_dir: &Path, request: &Request) -> Result<Self, LocalError> {
        let mut client = Self(Socket::connect(sock_dir, MASTER_SOCKET).await?);
        client.send(request).await.map(|()| client)
    }

    /// With the rights of whoever the pass names, and none of this process's.
    pub async fn request_as(sock_dir: &Path, pass: &Pass, request: &Request) -> Result<Self, LocalError> {
        let mut client = Self::request(sock_dir, &Request::As(pass.clone())).await?;
        client.send(request).await.map(|()| client)
    }

    /// A master that has hung up early has said why, and that is still to be read.
    async fn send(&mut self, request: &Request) -> Result<(), LocalError> {
        match self.0.send(request).await {
            Err(LocalError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }

    /// The next reply; [`Reply::Error`] and [`Reply::Denied`] come as errors. Safe to cancel.
    pub async fn next(&mut self) -> Result<Reply, LocalError> {
        match self.0.receive().await? {
            Reply::Error(why) => Err(LocalError::Refused(why)),
            Reply::Denied(why) => Err(why.into()),
            reply => Ok(reply),
        }
    }

    pub fn into_socket(self) -> Socket {
        self.0
    }
}

pub struct Socket {
    stream: UnixStream,
    received: Vec<u8>,
}

impl Socket {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream, received: Vec::new() }
    }

    pub async fn connect(dir: &Path, name: &str) -> Result<Self, LocalError> {
        let connect = async { UnixStream::connect(short_path(dir, name)?.0).await };
        connect.await.map(Self::new).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => LocalError::NotRunning(dir.join(name)),
            io::ErrorKind::PermissionDenied => LocalError::Denied(dir.join(name)),
            _ => error.into(),
        })
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), LocalError> {
        Ok(self.stream.write_all(&framed(message)?).await?)
    }

    /// Encodes it on another thread, for a message so large that it would hold this one up.
    pub async fn send_large(&mut self, message: impl Serialize + Send + 'static) -> Result<(), LocalError> {
        let bytes = tokio::task::spawn_blocking(move || framed(&message)).await.map_err(io::Error::other)??;
        Ok(self.stream.write_all(&bytes).await?)
    }

    /// Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, LocalError> {
        self.receive_up_to(MAX_MESSAGE).await
    }

    pub async fn receive_up_to<T: DeserializeOwned>(&mut self, most: usize) -> Result<T, LocalError> {
        loop {
            let mut wanted = 4;
            if let Some((head, rest)) = self.received.split_first_chunk() {
                let len = checked_len(u32::from_be_bytes(*head) as usize, most)?;
                if let Some(body) = rest.get(..len) {
                    let message = crate::decode(body).map_err(|error| LocalError::Garbled(error.to_string()));
                    self.received.clear();
                    return message;
                }
                wanted += len;
            }
            // No further than the message, because the stream may be handed on after it.
            let missing = wanted - self.received.len();
            self.received.reserve(missing.min(1 << 20));
            if (&mut self.stream).take(missing as u64).read_buf(&mut self.received).await? == 0 {
                return Err(LocalError::Closed);
            }
        }
    }

    /// Ends when the other side hangs up.
    pub async fn closed(&mut self) {
        while self.stream.read(&mut [0; 64]).await.is_ok_and(|count| count > 0) {}
    }

    pub fn into_stream(self) -> UnixStream {
        self.stream
    }
}

fn framed(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 4];
    rmp_serde::encode::write_named(&mut bytes, message).map_err(io::Error::other)?;
    let len = checked_len(bytes.len() - 4, MAX_MESSAGE)? as u32;
    bytes[..4].copy_from_slice(&len.to_be_bytes());
    Ok(bytes)
}

fn checked_len(len: usize, most: usize) -> io::Result<usize> {
    if len <= most { Ok(len) } else { Err(io::Error::other(format!("the message is larger than {} KiB", most >> 10))) }
}

/// Replaces any old socket, so the caller must hold the daemon's lock.
pub fn listen(dir: &Path, name: &str) -> io::Result<UnixListener> {
    bind(dir, name, 0o600)
}

/// As [`listen`], for a daemon that tells the accounts of its host apart.
pub fn listen_to_all(dir: &Path, name: &str) -> io::Result<UnixListener> {
    bind(dir, name, 0o666)
}

fn bind(dir: &Path, name: &str, mode: u32) -> io::Result<UnixListener> {
    let (path, _dir) = short_path(dir, name)?;
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(mode))?;
    Ok(listener)
}

/// A socket's path holds at most 107 bytes. A longer one is reached through the open folder.
fn short_path(dir: &Path, name: &str) -> io::Result<(PathBuf, Option<File>)> {
    let path = dir.join(name);
    if path.as_os_str().len() <= 100 {
        return Ok((path, None));
    }
    let dir = File::open(dir)?;
    Ok((format!("/proc/self/fd/{}/{name}", dir.as_raw_fd()).into(), Some(dir)))
}
