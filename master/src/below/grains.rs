//! The grains that a minion on a metered link names without sending them.

use sylvite_common::{Packed, Value};
use sylvite_transport::link::{Digest, MAX_GRAINS};

use crate::core::Peer;
use crate::master::Master;

/// The last that were named on one link.
#[derive(Default)]
pub(super) struct Named(Option<Packed>);

impl Named {
    /// Nil stands for the last. Without any it stays nil, which is refused as any grains are that are no map.
    pub fn take(&mut self, grains: Packed) -> Packed {
        if grains == nil() {
            return self.0.clone().unwrap_or(grains);
        }
        self.0 = Some(grains.clone()).filter(|it| it.size() <= MAX_GRAINS);
        grains
    }

    /// Those of this digest, if they are the link's last or the census has them for this minion.
    pub fn find(&mut self, digest: &Digest, master: &Master, peer: &Peer) -> Option<Packed> {
        let is_it = |grains: &Packed| Digest::of(grains) == *digest;
        self.0 = self.0.take().filter(is_it).or_else(|| {
            let known =
                master.with(|core| core.census.member(peer.id().as_str()).filter(|it| it.path.is_empty())?.grains());
            Some(Packed::new(&known?.into())).filter(is_it)
        });
        self.0.clone()
    }
}

pub(super) fn nil() -> Packed {
    Packed::new(&Value::Null)
}
