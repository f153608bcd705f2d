//! The one thing that a stranger may do: ask to be accepted.

use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_transport::keys::{Office, PublicKey, Succession};
use sylvite_transport::link::{
    Greeting, Hello, Inbound, LinkError, Refusal, Role, Terms, Time, read_long_greeting, write_greeting,
};
use sylvite_transport::local::Told;
use tokio::io::AsyncReadExt;

use super::door::{Origin, Porter};
use super::serve;
use crate::doctor::Kind;
use crate::keys::{Decision, Verified};
use crate::metrics::counts::HANDSHAKES;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// A peer that has shown that it holds `key`, and no more.
pub(super) struct Stranger {
    pub stream: Inbound,
    pub from: Origin,
    pub key: PublicKey,
    pub hello: Hello,
    /// When the hello arrived.
    pub heard: Time,
}

pub(super) struct Judged {
    stranger: Box<Stranger>,
    id: MinionId,
    terms: Terms,
    decision: Decision,
}

/// Returns `None` for a hello that has had its last answer.
pub(super) async fn judge(porter: &Porter, mut stranger: Stranger) -> Result<Option<Judged>, LinkError> {
    if stranger.hello.passes.is_some() {
        return take_passed(porter, stranger).await.map(|()| None);
    }
    let (id, mut terms) = match stranger.hello.negotiate() {
        Ok(agreed) => agreed,
        Err(refusal) => {
            porter.master.gate.complain(format_args!("refused {}: {refusal}", stranger.from));
            return stranger.greet(Greeting::Refused(refusal)).await.map(|()| None);
        }
    };
    let (master, from) = (&porter.master, stranger.from.to_string());
    terms.store = (stranger.hello.role == Role::Syndic).then(|| master.journal.epoch());
    if stranger.hello.has_rotated && master.with(|core| core.has_other_key(&id, &stranger.key)) {
        stranger.greet(Greeting::Prove).await?;
        let succession: Succession = read_long_greeting(&mut stranger.stream).await?;
        master.take_successor(&id, succession.leading_to(stranger.key.clone(), Office::Minion), &from).await;
    }
    if let Some(role) = stranger.hello.standing_as {
        let standing = master.standing(&id, &stranger.key, role, &from).await;
        return write_greeting(&mut stranger.stream, &Told::Standing(standing)).await.map(|()| None);
    }
    if let Some(petition) = stranger.hello.petition.take() {
        let answer = master.hear_petition(&id, &stranger.key, *petition, &from).await;
        return stranger.greet(answer.map_or_else(Greeting::Refused, |()| Greeting::Granted)).await.map(|()| None);
    }
    let decision = master.decide(&id, &stranger.key, &from).await;
    Ok(Some(Judged { stranger: Box::new(stranger), id, terms, decision }))
}

/// A command at another master of the cluster, which is known by having this one's key.
async fn take_passed(porter: &Porter, mut stranger: Stranger) -> Result<(), LinkError> {
    let master = &porter.master;
    let is_fellow = master.config().store.is_some() && stranger.key == *master.gate.own().keys.elder.pair.public();
    let Some(account) = stranger.hello.passes.take().filter(|_| is_fellow) else {
        master.gate.complain(format_args!("refused {}, which is no master of this cluster", stranger.from));
        return stranger
            .greet(Greeting::Refused(Refusal::new("it takes commands only from the masters of its cluster")))
            .await;
    };
    stranger.greet(Greeting::Granted).await?;
    porter.inside.spawn(crate::local::serve_passed(master.clone(), stranger.stream, *account));
    Ok(())
}

/// Starts the session, now or when the key is accepted.
pub(super) async fn seat(porter: &Porter, judged: Judged) -> Result<(), LinkError> {
    let Judged { mut stranger, id, terms, mut decision } = judged;
    if matches!(decision, Decision::Pending) {
        HANDSHAKES.add("waiting", 1);
        stranger.greet(Greeting::Waiting).await?;
        // One that finds no place dials again later.
        let (Ok(_place), Role::Minion | Role::Syndic | Role::Proxy) =
            (porter.waiting.try_acquire(), stranger.hello.role)
        else {
            return Ok(());
        };
        decision = wait(porter, &mut stranger, &id, terms).await?;
    }
    match decision {
        Decision::Accepted(who) => welcome(porter, *stranger, &who, terms).await,
        Decision::Refused(refusal) => stranger.greet(Greeting::Refused(refusal)).await,
        Decision::Pending => Ok(()),
    }
}

async fn wait(porter: &Porter, stranger: &mut Stranger, id: &MinionId, terms: Terms) -> Result<Decision, LinkError> {
    let mut change = porter.master.gate.watch(id);
    let mut decision = porter.master.review(id, &stranger.key);
    while matches!(decision, Decision::Pending) {
        tokio::select! {
            () = change.next() => decision = porter.master.review(id, &stranger.key),
            () = tokio::time::sleep(terms.heartbeat()) => stranger.greet(Greeting::Waiting).await?,
            read = stranger.stream.read_u8() => {
                read?;
                return Err(LinkError::Protocol("it spoke before its key was accepted"));
            }
        }
    }
    Ok(decision)
}

async fn welcome(porter: &Porter, mut stranger: Stranger, who: &Verified, terms: Terms) -> Result<(), LinkError> {
    let master = porter.master.clone();
    match master.with(|core| core.attach(who, &stranger.hello)) {
        Ok((peer, orders)) => {
            master.sightings.handle_welcome(peer.id(), peer.role());
            porter.handle_success();
            if stranger.hello.device.is_none() {
                master.fire(crate::events::auth(who.id(), who.key(), "accept"));
            }
            porter.inside.spawn(serve::run(master, Box::new(stranger), terms, peer, orders));
            Ok(())
        }
        Err(refusal) => {
            let (id, role, from) = (who.id(), stranger.hello.role, &stranger.from);
            if !refusal.other_role && !refusal.twice {
                master.gate.complain(format_args!("refused {id} at {from} as a {role}: {refusal}"));
                if stranger.hello.device.is_none() {
                    master.sightings.note(Kind::Refused(role), id, from, &refusal);
                }
            }
            stranger.greet(Greeting::Refused(refusal)).await
        }
    }
}

impl Stranger {
    pub async fn greet(&mut self, greeting: Greeting) -> Result<(), LinkError> {
        match &greeting {
            Greeting::Welcome(_) => HANDSHAKES.add("accepted", 1),
            Greeting::Refused(it) if !it.other_role && !it.twice => HANDSHAKES.add("refused", 1),
            _ => {}
        }
        let write = write_greeting(&mut self.stream, &greeting);
        tokio::time::timeout(WRITE_TIMEOUT, write).await.unwrap_or(Err(LinkError::Congested))
    }
}
