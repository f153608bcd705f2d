//! Passes bytes between a node and its master.

use std::io;
use std::time::Duration;

use socket2::SockRef;
use tokio::io::copy;
use tokio::net::TcpStream;

use crate::link::tls::tune;
use crate::net::keep_alive;

/// A peer that takes no bytes for this long is gone, though its kernel may still answer.
const MAX_STALL: Duration = Duration::from_secs(300);

/// Ends when either side does, so that one cannot hold a place that the other has left. The link has no half-close.
pub async fn splice(mut node: TcpStream, mut master: TcpStream) -> io::Result<()> {
    // The master's heartbeats find a node that is gone. Probes would cost a metered one 18 MB a month.
    _ = keep_alive(&master);
    for socket in [&node, &master] {
        tune(socket)?;
        // Some sandboxes lack these options.
        _ = SockRef::from(socket).set_tcp_user_timeout(Some(MAX_STALL));
    }
    let ((mut from_node, mut to_node), (mut from_master, mut to_master)) = (node.split(), master.split());
    tokio::select! {
        up = copy(&mut from_node, &mut to_master) => up.map(drop),
        down = copy(&mut from_master, &mut to_node) => down.map(drop),
    }
}
