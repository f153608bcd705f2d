//! How a census leaves memory: upward as differences, and to disk.
//!
//! Only the ids that changed are kept, so a slow link or disk costs at most one mark for each minion.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sylvite_common::{MinionId, Packed};

use super::{Census, Facts, KeyMark, Member};

/// One difference, as a syndic tells the master above.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Member {
        id: MinionId,
        path: Vec<MinionId>,
        connected: bool,
        grains: Option<Packed>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mine: Option<Packed>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<KeyMark>,
    },
    Presence {
        id: MinionId,
        connected: bool,
    },
    Gone(MinionId),
    /// Whether there may be minions that it does not know. On a new connection there are none until it says so.
    Inexact(bool),
}

/// A member as it is stored. Presence is not: after a restart nobody is connected.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    path: Vec<MinionId>,
    grains: Option<Packed>,
    pillar: Option<Packed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mine: Option<Packed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<KeyMark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    former: Option<MinionId>,
}

pub(super) struct Reader {
    untold: BTreeMap<MinionId, Delta>,
    told_inexact: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Delta {
    Presence,
    Whole,
}

impl Census {
    /// A master above has connected, and knows nothing yet.
    pub fn start_telling(&mut self, link: u64) {
        let untold = self.members.keys().map(|id| (id.clone(), Delta::Whole)).collect();
        self.readers.insert(link, Reader { untold, told_inexact: false });
    }

    pub fn stop_telling(&mut self, link: u64) {
        self.readers.remove(&link);
    }

    pub fn has_untold(&self, link: u64) -> bool {
        self.readers.get(&link).is_some_and(|it| !it.untold.is_empty() || it.told_inexact != self.has_inexact())
    }

    /// The next changes for a master above, up to about `bytes` of them.
    pub fn poll_changes(&mut self, link: u64, bytes: usize) -> Vec<Change> {
        let (mut changes, mut size, is_inexact) = (Vec::new(), 0, self.has_inexact());
        let Some(reader) = self.readers.get_mut(&link) else { return changes };
        if std::mem::replace(&mut reader.told_inexact, is_inexact) != is_inexact {
            changes.push(Change::Inexact(is_inexact));
        }
        while size < bytes
            && let Some((id, delta)) = reader.untold.pop_first()
        {
            size += 64 + id.as_str().len();
            changes.push(match (self.members.get(&id), delta) {
                (None, _) => Change::Gone(id),
                (Some(member), Delta::Presence) => Change::Presence { id, connected: member.connected },
                (Some(member), Delta::Whole) => {
                    let (path, grains) = (member.path.clone(), pack(member.grains.as_ref()));
                    size += grains.iter().chain(&member.mine).map(Packed::size).sum::<usize>();
                    Change::Member {
                        id,
                        path,
                        connected: member.connected,
                        grains,
                        mine: member.mine.clone(),
                        key: member.key,
                    }
                }
            });
        }
        changes
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// What has changed since the last call; `None` for a member that is gone.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (MinionId, Option<Saved>)> {
        std::mem::take(&mut self.unsaved).into_iter().map(|id| {
            let saved = self.members.get(&id).map(Member::saved);
            (id, saved)
        })
    }

    /// Brings back a stored member, unless its branch is no longer there or may no longer speak for it.
    pub fn restore(&mut self, id: &MinionId, saved: Saved) {
        let (grains, pillar) = (self.unpack(saved.grains), self.unpack(saved.pillar));
        let Saved { path, mine, key, former, .. } = saved;
        let member = Member { path, connected: false, grains, pillar, mine, key, former };
        if member.path.is_empty() {
            self.put(id, member);
        } else {
            self.claim(id, member);
        }
        if self.members.contains_key(id) {
            self.unsaved.remove(id);
        } else {
            self.unsaved.insert(id.clone());
        }
    }

    pub(super) fn unpack(&mut self, packed: Option<Packed>) -> Option<Facts> {
        Some(self.sharing.share(packed?.unpack().into_map()?))
    }

    pub(super) fn note(&mut self, id: &MinionId, delta: Delta) {
        for Reader { untold, .. } in self.readers.values_mut() {
            untold.entry(id.clone()).and_modify(|old| *old = delta.max(*old)).or_insert(delta);
        }
        if delta == Delta::Whole {
            self.unsaved.insert(id.clone());
        }
    }
}

impl Member {
    fn saved(&self) -> Saved {
        Saved {
            path: self.path.clone(),
            grains: pack(self.grains.as_ref()),
            pillar: pack(self.pillar.as_ref()),
            mine: self.mine.clone(),
            key: self.key,
            former: self.former.clone(),
        }
    }
}

fn pack(facts: Option<&Facts>) -> Option<Packed> {
    facts.map(|facts| Packed::new(&facts.to_map().into()))
}
