//! What the key files say of an id, to an operator and to the host that has the key.

use std::sync::Arc;

use sylvite_common::MinionId;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::Role;
use sylvite_transport::local::{Finding, Grade, KeyState, Standing, WallClock};

use super::{Case, Kind};
use crate::master::Master;

impl Case<'_> {
    /// Returns false if its key is what keeps the id out. Nothing does for one that `is_up`.
    pub(super) async fn check_keys(&mut self, is_up: bool) -> bool {
        let (id, keys) = (self.id, self.master.keys_of(self.id).await);
        let knock =
            self.master.sightings.last(Kind::Knocked, id).map(|it| format!("; last shown {it}")).unwrap_or_default();
        self.found.is_known |= !keys.is_empty();
        for (state, key) in &keys {
            let finger = key.as_ref().map_or_else(|| "unreadable".into(), PublicKey::finger);
            let (cause, text, next) = match state {
                KeyState::Accepted if key.is_some() => {
                    self.add(Finding::ok("key", format!("the key of {id} is accepted")));
                    continue;
                }
                KeyState::Accepted => (
                    "key_broken",
                    "is accepted, and its file holds no key",
                    format!("run `salt-key -d {id}` at this master, and accept it again"),
                ),
                KeyState::Pending => (
                    "key_waiting",
                    "waits to be accepted",
                    format!("check its fingerprint, and run `salt-key -a {id}` at this master"),
                ),
                KeyState::Rejected => (
                    "key_rejected",
                    "is rejected",
                    format!("run `salt-key -a {id} --include-rejected` at this master, and start its daemon"),
                ),
                KeyState::Denied => (
                    "key_denied",
                    "was denied, because the id has another",
                    format!(
                        "if its host was set up anew, run `salt-key -d {id}` at this master, and accept the new key"
                    ),
                ),
            };
            let grade = if is_up { Grade::Note } else { Grade::Problem };
            self.add(Finding {
                grade,
                ..Finding::problem(cause, format!("a key of {id} {text} ({finger}){knock}"), next)
            });
        }
        is_up || !keys.iter().any(|it| it.0 == KeyState::Rejected)
    }
}

impl Master {
    /// It files nothing. A stranger learns no more than by offering the key, and is logged for it too.
    pub async fn standing(self: &Arc<Self>, id: &MinionId, key: &PublicKey, role: Role, from: &str) -> Standing {
        let mut standing = Standing { key: None, clock: WallClock::now(), is_connected: false, refusal: None };
        if self.with(|core| core.is_accepted(id, key)) {
            let is_linked = |role| self.with(|core| core.has_session(id, role));
            standing.is_connected = is_linked(role) || (role == Role::Minion && is_linked(Role::Proxy));
            let refusal = self.sightings.last(Kind::Refused(role), id).filter(|_| !standing.is_connected);
            return Standing { key: Some(KeyState::Accepted), refusal: refusal.map(|it| it.why.into()), ..standing };
        }
        self.gate.complain(format_args!("{from} asks about the key of {id}, and shows one that is not accepted"));
        let keys = self.keys_of(id).await;
        let of = |state| keys.iter().find(|it| it.0 == state).map(|it| it.1.as_ref());
        standing.key = match (of(KeyState::Rejected), of(KeyState::Accepted), of(KeyState::Pending)) {
            (Some(_), ..) => Some(KeyState::Rejected),
            (None, None, Some(Some(waiting))) if waiting == key => Some(KeyState::Pending),
            (None, None, None) => None,
            _ => Some(KeyState::Denied),
        };
        standing
    }
}
