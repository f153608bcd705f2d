//! Lets the signature of a request be checked on its second try.
//!
//! Salt's minion learns that its session has ended by being refused. Under `minion_sign_messages` its second try then
//! signs the first try's signature too, and does not send that along.

use std::collections::VecDeque;

use sylvite_transport::classic::AesKey;
use sylvite_transport::classic::request::{Request, Sealed};

use super::Classic;
use crate::keys::Verified;

/// Of keys and of signatures, for each minion.
const KEPT: usize = 4;

/// That of the largest RSA key.
const MAX_SIGNATURE: usize = 1024;

/// Newest first.
#[derive(Default)]
pub(super) struct Retries {
    /// They serve only to read the signature of a request that is refused.
    retired: VecDeque<AesKey>,
    first_tries: VecDeque<Vec<u8>>,
}

impl Retries {
    pub fn retire(&mut self, key: AesKey) {
        keep(&mut self.retired, key);
    }
}

impl Classic {
    pub(super) fn note_first_try(&self, refused: &Sealed) {
        if !self.config.drop_messages_signature_fail {
            return;
        }
        let retired = self.keyring().retries(&refused.id).map(|it| it.retired.clone()).unwrap_or_default();
        let Some(request) = retired.into_iter().find_map(|key| refused.open(key).ok()) else { return };
        if let Some(signature) = request.signature().filter(|it| it.len() <= MAX_SIGNATURE)
            && let Some(retries) = self.keyring().retries(&refused.id)
        {
            keep(&mut retries.first_tries, signature.into());
        }
    }

    pub(super) fn is_sound_second_try(&self, who: &Verified, request: &Request) -> bool {
        let first_tries = self.keyring().retries(who.id()).map(|it| it.first_tries.clone()).unwrap_or_default();
        first_tries.iter().any(|first| request.is_signed_again_by(who.key(), first))
    }
}

fn keep<T>(list: &mut VecDeque<T>, item: T) {
    list.truncate(KEPT - 1);
    list.push_front(item);
}
