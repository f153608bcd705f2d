//! In place of the task of the link above, and of the syndic that passes its frames on.

use sylvite_transport::link::{Down, LinkError, Session, Side, Terms, Time, encode_message};

use super::{Bare, Rig, Sabotage, at_once, has_rung, transmit};
use crate::above::{Rounds, Tier};
use crate::core::Upper;

pub(super) struct Uplink {
    pub link: usize,
    pub session: Session,
    /// From when the master above has said who it is.
    pub rounds: Option<Rounds>,
    upper: Upper,
}

impl Uplink {
    pub fn has_work(&self, bare: &Bare) -> bool {
        self.rounds.as_ref().is_some_and(|it| has_rung(&it.hurry) || it.unread() < bare.journal.head())
    }
}

impl Rig {
    pub fn handle_welcome(&mut self, link: usize, terms: Terms, now: Time) {
        let upper = Upper { masters: vec!["above".into()], place: 0, store: terms.store };
        self.above = Some(Uplink { link, session: Session::new(terms, Side::Lower, now), rounds: None, upper });
    }

    pub(super) fn hear_above(&mut self, bytes: &[u8], now: Time) -> Result<(), LinkError> {
        self.above.as_mut().ok_or(LinkError::Closed)?.session.handle_input(bytes, now)?;
        while let Some(Uplink { session, rounds, upper, .. }) = &mut self.above
            && let Some((message, body)) = session.poll_message()?
        {
            match (message, rounds) {
                (Down::Above(above), none @ None) => {
                    *none =
                        Some(Rounds::open(&self.bare, session, upper, above, self.config.events.forwarded.clone())?);
                }
                (Down::Above(above), Some(it)) => self.bare.step(|core| core.handle_above(it.number, above))?,
                (Down::Ack(seqs), Some(rounds)) => rounds.handle_acks(&self.bare, seqs),
                (Down::Withdraw { jid, ids }, Some(_)) => {
                    at_once(self.bare.recall(&jid))??;
                    self.bare.step(|core| core.handle_withdrawal(&jid, ids));
                }
                (Down::Job(dispatch), Some(rounds)) => {
                    let has_passed = |deadline| now >= deadline && self.sabotage != Some(Sabotage::NoDeadline);
                    let (bare, timers) = (&self.bare, &mut self.timers);
                    at_once(rounds.relay(bare, dispatch, body, has_passed, |it| bare.launch(it, timers, now)))??;
                }
                _ => return Err(LinkError::Protocol("it sent a message that is not for a syndic")),
            }
        }
        Ok(())
    }

    pub(super) fn serve_above(&mut self, now: Time) -> Result<(), LinkError> {
        let has_work = self.above.as_ref().is_some_and(|it| it.has_work(&self.bare));
        let Uplink { link, session, rounds, .. } = self.above.as_mut().ok_or(LinkError::Closed)?;
        if let Some(rounds) = rounds {
            if has_work && self.dice.runs() {
                _ = at_once(rounds.hurry.notified());
                at_once(rounds.send(&self.bare, session))??.then_some(()).ok_or(LinkError::Closed)?;
            }
            while let Some((seq, message)) = rounds.large.pop_front() {
                rounds.send_large(session, seq, encode_message(&message));
            }
            while let Some(message) = rounds.inbox.try_next() {
                rounds.pass(&self.bare, session, &message)?;
            }
        }
        transmit(*link, session, now, &mut self.acts)
    }
}
