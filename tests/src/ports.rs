//! Ports that no other test can take, in this process or another.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use socket2::{Domain, Socket, Type};

/// Below the ports that the kernel hands to outgoing connections.
const RANGE: Range<u16> = 10_000..12_000;
const BLOCK: usize = 4;

/// A master's three ports. Listening on a fourth is the claim to them, and it holds while the master restarts.
#[derive(Debug)]
pub struct Ports {
    pub publish: u16,
    pub ret: u16,
    pub link: u16,
    _claim: TcpListener,
}

impl Ports {
    pub fn claim() -> Self {
        // Going round keeps a block unused for as long as can be after its last owner.
        static TRIED: AtomicUsize = AtomicUsize::new(0);
        let blocks = RANGE.len() / BLOCK;
        let next = || (std::process::id() as usize * 97 + TRIED.fetch_add(1, Ordering::Relaxed)) % blocks;
        (0..blocks).find_map(|_| Self::try_claim(RANGE.start + (next() * BLOCK) as u16)).expect("no ports are free")
    }

    fn try_claim(first: u16) -> Option<Self> {
        let claim = TcpListener::bind(loopback(first + 3)).ok()?;
        let ports = Self { publish: first, ret: first + 1, link: first + 2, _claim: claim };
        ports.all().into_iter().all(is_free).then_some(ports)
    }

    pub(crate) fn all(&self) -> [u16; 3] {
        [self.publish, self.ret, self.link]
    }
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// The probe does not listen, so it keeps nobody out if a child that is being started holds a copy for a moment.
fn is_free(port: u16) -> bool {
    let probe = Socket::new(Domain::IPV4, Type::STREAM, None).expect("cannot make a socket");
    probe.set_reuse_address(true).and_then(|()| probe.bind(&loopback(port).into())).is_ok()
}
