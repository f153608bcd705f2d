//! The two ways in which a key is accepted on a proof: a token, and the word of the key before it.

use std::error::Error;
use std::sync::Arc;

use sylvite_common::glob::Glob;
use sylvite_common::{MinionId, map};
use sylvite_transport::keys::{Lineage, PublicKey};
use sylvite_transport::link::{Petition, Refusal, Voucher};
use sylvite_transport::local::{Key, KeyAction, KeyState};

use super::folder::Folders;
use super::policy;
use super::tokens::{self, Tokens};
use crate::events;
use crate::master::Master;

const ROTATION_IS_OFF: &str = "`minion_key_rotation` is off there";

/// What a peer is told differs from what is recorded.
enum Denial {
    Told(&'static str),
    /// Until it has shown a token's secret, it learns nothing of tokens.
    BadToken(&'static str),
    Failed(String),
}

impl<E: Into<Box<dyn Error>>> From<E> for Denial {
    fn from(error: E) -> Self {
        Self::Failed(error.into().to_string())
    }
}

impl Master {
    pub async fn hear_petition(
        self: &Arc<Self>,
        id: &MinionId,
        key: &PublicKey,
        petition: Petition,
        from: &str,
    ) -> Result<(), Refusal> {
        let (is_accepted, is_on_classic) = self.with(|core| (core.is_accepted(id, key), core.is_on_classic(id)));
        let refuse = |why| Err(self.refuse("rotate", id, from, None, Denial::Told(why)));
        match petition {
            // So that a host which never heard the answer can ask again, at no cost to the token.
            Petition::Enrol(_) | Petition::Confirm if is_accepted => Ok(()),
            Petition::Enrol(voucher) => {
                let (token, own) = (voucher.id, (id.clone(), key.clone(), from.to_owned()));
                let done =
                    self.with_folders(move |master, folders| master.enrol(folders, &own.0, &own.1, &voucher, &own.2));
                let done = done.await.unwrap_or(Err(Denial::Told("it is stopping")));
                if done.is_ok() {
                    self.share_folder(crate::cluster::Folder::Enrolment).await;
                }
                done.map_err(|denial| self.refuse("enroll", id, from, Some(token), denial))
            }
            Petition::Confirm => Err(Refusal::new("this key is not accepted there")),
            Petition::Rotate if !is_accepted => refuse("this key is not accepted there"),
            Petition::Rotate if !self.config().minion_key_rotation => refuse(ROTATION_IS_OFF),
            Petition::Rotate if is_on_classic => {
                refuse("a daemon of this host speaks Salt's wire, and would keep the old key")
            }
            Petition::Rotate => Ok(()),
        }
    }

    /// Accepts the key in the place of the id's own, if that has handed over to it.
    pub async fn take_successor(self: &Arc<Self>, id: &MinionId, shown: Lineage, from: &str) {
        let (own_id, own_from) = (id.clone(), from.to_owned());
        let done = self.with_folders(move |master, folders| master.succeed(folders, &own_id, shown, &own_from));
        if let Some(Err(denial)) = done.await {
            self.refuse("rotate", id, from, None, denial);
        }
    }

    fn succeed(&self, folders: &Folders, id: &MinionId, shown: Lineage, from: &str) -> Result<(), Denial> {
        // The file may have been deleted a moment ago, and must not come back.
        self.notice_change(folders, id);
        match self.with(|core| core.accepted_key(id).cloned()) {
            Some(accepted) if accepted == shown.key => return Ok(()),
            _ if !self.config().minion_key_rotation => return Err(Denial::Told(ROTATION_IS_OFF)),
            Some(accepted) if shown.former.contains(&accepted) => {}
            _ => return Err(Denial::Told("the accepted key has not handed over to this one")),
        }
        folders.write(KeyState::Accepted, id, &shown.key)?;
        self.fire(events::key_changed_by(id, "rotate", "old key", Some(from)));
        self.share_keys(id);
        self.with(|core| core.handle_successor(id, shown.key));
        tracing::info!("{id} has a new key, from {from}");
        Ok(())
    }

    fn enrol(
        &self,
        folders: &Folders,
        id: &MinionId,
        key: &PublicKey,
        voucher: &Voucher,
        from: &str,
    ) -> Result<(), Denial> {
        let tokens = Tokens::of(&self.config());
        let mut grant = tokens.read(voucher.id)?.ok_or(Denial::BadToken("there is no such token"))?;
        if !voucher.has_digest(&grant.digest) {
            return Err(Denial::BadToken("the secret is wrong"));
        }
        grant.check(id).map_err(Denial::Told)?;
        self.check_vacant(folders, id, Glob::new(&grant.pattern).is_literal())?;
        // The use is spent first, so that no crash gives one more.
        grant.used += 1;
        tokens.write(voucher.id, &grant)?;
        let by = format!("enrolment token {}", tokens::name(voucher.id));
        // Anyone can leave a key waiting, so that must not keep out the host that has the token.
        if let Some(pem) = folders.read(KeyState::Pending, id)? {
            let is_own = PublicKey::from_pem(&pem).as_ref() == Some(key);
            let waiting = Key { state: KeyState::Pending, id: id.clone(), region: Vec::new(), pem };
            folders.change(KeyAction::Delete, vec![waiting]).problems.pop().map_or(Ok(()), Err)?;
            if !is_own {
                self.fire(events::key_changed_by(id, "delete", &by, Some(from)));
            }
        }
        folders.write(KeyState::Accepted, id, key)?;
        self.fire(events::key_changed_by(id, "accept", &by, Some(from)));
        self.reconcile(folders, id);
        tracing::info!("accepted the key of {id}, from {from}, by {by}");
        Ok(())
    }

    fn check_vacant(&self, folders: &Folders, id: &MinionId, is_named: bool) -> Result<(), Denial> {
        if folders.read(KeyState::Rejected, id)?.is_some() || policy::is_autorejected(&self.config(), id)? {
            Err(Denial::Told("the id is rejected there"))
        } else if folders.read(KeyState::Accepted, id)?.is_some() {
            Err(Denial::Told("the id has another key there, which must be deleted first"))
        } else {
            self.with(|core| core.check_free(id, is_named)).map_err(Denial::Told)
        }
    }

    fn refuse(&self, act: &str, id: &MinionId, from: &str, token: Option<u64>, denial: Denial) -> Refusal {
        let (told, reason) = match &denial {
            Denial::Told(why) => (*why, *why),
            Denial::BadToken(why) => ("it knows no such token, which may have been revoked or have expired", *why),
            Denial::Failed(why) => ("it cannot file the key; its log says why", why.as_str()),
        };
        if self.gate.may_make_noise() {
            tracing::warn!("refused to {act} {id}, from {from}: {reason}");
            let mut data = map! { "act" => act, "id" => id, "from" => from, "reason" => reason };
            data.extend(token.map(|token| ("token_id".into(), tokens::name(token).into())));
            self.fire(events::now("sylvite/enroll/refused", data));
        }
        Refusal::new(told)
    }
}
