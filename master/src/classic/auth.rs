//! The one thing that a stranger may do on the request port: ask to be accepted.

use std::sync::Arc;

use sylvite_common::Value;
use sylvite_transport::classic::ClassicError;
use sylvite_transport::classic::handshake::{Denial, Knock};

use super::Classic;
use super::keyring::Issued;
use crate::events;
use crate::keys::{Decision, Verified};

impl Classic {
    pub(super) async fn authenticate(&self, knock: Knock, from: &str) -> Result<Value, ClassicError> {
        let _turn = self.signing.acquire().await;
        let verdict = match self.judge(&knock, from).await {
            Ok(who) => self.issue(Arc::new(who))?,
            Err(denial) => Err(denial),
        };
        let result = match verdict {
            Ok(_) => "accepted",
            Err(Denial::Pending) => "waiting",
            Err(_) => "refused",
        };
        crate::metrics::counts::HANDSHAKES.add(result, 1);
        let classic = self.clone();
        let reply = tokio::task::spawn_blocking(move || match verdict {
            Ok(Issued { shared, session, .. }) => {
                knock.grant(&classic.key(), &shared, &session, classic.config.publish_port)
            }
            Err(denial) => knock.deny(&classic.key(), denial),
        });
        reply.await.map_err(std::io::Error::other)?
    }

    async fn judge(&self, Knock { id, key, .. }: &Knock, from: &str) -> Result<Verified, Denial> {
        if let Some(why) = self.master.with(|core| core.why_not_classic(id)) {
            self.master.gate.complain(format_args!("refused {from} on Salt's wire, and told it: {why}"));
            return Err(Denial::NotNow(why));
        }
        match self.master.decide(id, key, from).await {
            Decision::Accepted(who) => Ok(who),
            Decision::Pending => Err(Denial::Pending),
            Decision::Refused(refusal) if refusal.rejected => Err(Denial::Rejected),
            Decision::Refused(refusal) => Err(Denial::NotNow(refusal.why)),
        }
    }

    /// The keys are taken before the last check, so that a deletion either fails that check or finds their holder.
    fn issue(&self, who: Arc<Verified>) -> Result<Result<Issued, Denial>, ClassicError> {
        let id = who.id();
        let issued = {
            let mut keyring = self.keyring();
            if keyring.holder(id).is_some_and(|holder| holder.key() != who.key()) {
                keyring.remove(id);
                self.rotate(&mut keyring);
            }
            keyring.issue(who.clone(), &self.key())?
        };
        if let Err(refusal) = self.master.with(|core| core.check_broadcast(&who)) {
            self.master.gate.complain(format_args!("refused {id} on Salt's wire: {refusal}"));
            return Ok(Err(Denial::NotNow(refusal.why)));
        }
        if self.master.gate.may_make_noise() {
            self.master.fire(events::auth(id, who.key(), "accept"));
        }
        match issued.skipped.clone() {
            Some(skipped) => self.send_again(id, skipped),
            None => self.expect_newcomer(id),
        }
        self.look_for(id);
        Ok(Ok(issued))
    }
}
