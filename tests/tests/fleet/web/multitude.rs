//! A region of 100,000 minions, played over one link.

use sylvite_common::entry::Entry;
use sylvite_common::id::Epoch;
use sylvite_common::job::{Outcome, Return, Silence};
use sylvite_common::{MinionId, Packed, map};
use sylvite_topology::Change;
use sylvite_transport::link::{Role, Up};

use crate::guards::peer::{Peer, Stranger};

const MINIONS: usize = 100_000;
const SITES: usize = 250;
const AT_ONCE: usize = 2000;

/// Each hundredth minion is down. The region answers no question about itself.
pub struct Multitude<'a>(Peer<'a>);

impl<'a> Multitude<'a> {
    pub fn join(stranger: &'a Stranger) -> Self {
        let mut peer = stranger.join(&stranger.key(0), "world", Role::Syndic);
        peer.say(Up::Journal(Epoch(1)));
        let grains = Packed::new(&map! { "os" => "Debian" }.into());
        let member = |number: usize| Change::Member {
            id: id(number),
            path: vec![format!("site{:03}", number * SITES / MINIONS).parse().unwrap()],
            connected: is_up(number),
            grains: Some(grains.clone()),
            mine: None,
            key: None,
        };
        parts().for_each(|part| peer.say(Up::Census(part.map(member).collect())));
        peer.say(Up::CensusComplete);
        peer.deliver(Vec::new());
        Self(peer)
    }

    /// Answers the next job. A tenth return their own ids, and the others the same word. `midway` is called when half have.
    pub fn answer(&mut self, midway: impl Fn()) {
        let jid = self.0.next_job().jid;
        self.0.say(Up::Expect {
            jid: jid.clone(),
            added: (0..MINIONS).map(id).collect(),
            dropped: Vec::new(),
            settled: true,
            is_first: false,
        });
        let returned = |number: usize| {
            let value = if number % 10 == 1 { (&id(number)).into() } else { "alike".into() };
            Return::new(id(number), vec![Outcome::success(&value)])
        };
        for part in parts() {
            (part.start == MINIONS / 2).then(&midway);
            let (up, down): (Vec<_>, Vec<_>) = part.partition(|number| is_up(*number));
            self.0.deliver(vec![
                Entry::Returns { jid: jid.clone(), returns: up.into_iter().map(returned).collect() },
                Entry::Missing {
                    jid: jid.clone(),
                    ids: down.into_iter().map(id).collect(),
                    why: Silence::NotConnected,
                },
            ]);
        }
    }
}

fn parts() -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..MINIONS).step_by(AT_ONCE).map(|start| start..start + AT_ONCE)
}

fn id(number: usize) -> MinionId {
    format!("node{number:06}").parse().unwrap()
}

fn is_up(number: usize) -> bool {
    number % 100 != 99
}
