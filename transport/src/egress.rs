//! Asks an HTTP or SOCKS5 proxy for a connection. The proxy looks the name up.

use std::future::{Ready, ready};
use std::io;
use std::task::{Context, Poll};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use sylvite_common::config::{Egress, EgressKind, authority};
use tokio::net::TcpStream;
use tower_service::Service;

/// Of a SOCKS login and the host's name together. `hyper-util` has 262 bytes for its three requests.
const MAX_SOCKS_TEXT: usize = 249;

/// `socket` is open to the proxy.
pub(crate) async fn tunnel(socket: TcpStream, egress: &Egress, host: &str, port: u16) -> io::Result<TcpStream> {
    let to = Uri::builder().authority(authority(host, port)).build().map_err(io::Error::other)?;
    let (socket, unused) = (Opened(Some(socket)), Uri::default());
    let tunnelled = match egress.kind {
        EgressKind::Http => {
            let mut proxy = Tunnel::new(unused, socket);
            if let Some((name, password)) = &egress.login {
                let header = format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}")));
                proxy = proxy.with_auth(header.parse().map_err(io::Error::other)?);
            }
            proxy.call(to).await.map_err(io::Error::other)
        }
        EgressKind::Socks5 => {
            let mut proxy = SocksV5::new(unused, socket);
            if let Some((name, password)) = egress.login.clone() {
                if name.len() + password.len() + host.len() > MAX_SOCKS_TEXT {
                    let why =
                        format!("for SOCKS, the login and the host's name may have {MAX_SOCKS_TEXT} bytes together");
                    return Err(io::Error::other(why));
                }
                proxy = proxy.with_auth(name, password);
            }
            proxy.call(to).await.map_err(io::Error::other)
        }
    };
    tunnelled.map(TokioIo::into_inner)
}

/// A connector that has its one connection already.
struct Opened(Option<TcpStream>);

impl Service<Uri> for Opened {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or_else(|| io::ErrorKind::NotConnected.into()))
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_socks_login_with_the_hosts_name() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, host) = (listener.local_addr().unwrap(), "salt.example.com");
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                for answer in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                    _ = (socket.read(&mut [0; 512]).await, socket.write_all(answer).await);
                }
            }
        });
        at_limit_async(249, "249 bytes together", async |bytes| {
            let login = Some(("ops".into(), "x".repeat(bytes - 3 - host.len())));
            let egress = Egress { kind: EgressKind::Socks5, host: String::new(), port: 0, login };
            tunnel(TcpStream::connect(address).await?, &egress, host, 4507).await
        })
        .await;
    }
}
