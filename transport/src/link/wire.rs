//! A node's link to its master, which is dialled again whenever it is lost.

use bytes::Bytes;
use sylvite_common::capability::BoxFuture;

use super::{DialError, Down, Incoming, Link, LinkError, Outbound, Redialer, Side, Terms, Up};

pub struct Wire(State);

type Dialled = Result<(Outbound, Terms), DialError>;

enum State {
    /// The minion is masterless, or has been rejected.
    Off,
    Dialling(BoxFuture<'static, (Box<Redialer>, Dialled)>),
    /// With the error that ends it, if sending has failed.
    Up(Box<Link<Outbound>>, Box<Redialer>, Option<LinkError>),
}

pub enum Heard {
    Linked,
    Lost,
    Drained,
    Message(Down, Bytes),
}

impl Wire {
    pub fn new(redialer: Option<Redialer>) -> Self {
        Self(redialer.map(Box::new).map_or(State::Off, dial))
    }

    pub fn is_up(&self) -> bool {
        matches!(self.0, State::Up(..))
    }

    /// Whether there is a link, to a master that keeps no history. An older one would close it at the question.
    pub fn lacks_history(&self) -> bool {
        matches!(&self.0, State::Up(link, ..) if !link.offers_history)
    }

    /// If it is, [`Heard::Drained`] follows when it no longer is.
    pub fn is_backed_up(&mut self, bytes: usize) -> bool {
        let State::Up(link, ..) = &mut self.0 else { return false };
        let backed_up = link.queued_in_order() > bytes;
        if backed_up {
            link.report_drain();
        }
        backed_up
    }

    /// With no link the message is dropped. What must not be lost goes through the outbox.
    pub fn send(&mut self, message: &Up) {
        self.queue(|link| link.send(message));
    }

    pub fn send_loose(&mut self, message: &Up) {
        self.queue(|link| link.send_loose(message, Bytes::new()));
    }

    fn queue(&mut self, send: impl FnOnce(&mut Link<Outbound>) -> Result<(), LinkError>) {
        if let State::Up(link, _, failure @ None) = &mut self.0 {
            *failure = send(link).err();
        }
    }

    /// Writes what is queued, before the link is dropped.
    pub async fn flush(&mut self) {
        if let State::Up(link, _, failure @ None) = &mut self.0 {
            *failure = link.flush().await.err();
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Heard, DialError> {
        let error = match &mut self.0 {
            State::Off => std::future::pending().await,
            State::Dialling(dialling) => {
                let (redialer, dialled) = dialling.await;
                self.0 = State::Off;
                let (stream, terms) = dialled?;
                self.0 = State::Up(Box::new(Link::new(stream, terms, Side::Lower)), redialer, None);
                return Ok(Heard::Linked);
            }
            State::Up(link, _, failure) => match failure.take() {
                Some(error) => error,
                None => match link.next().await {
                    Ok(Incoming::Message(message, body)) => return Ok(Heard::Message(message, body)),
                    Ok(Incoming::Drained) => return Ok(Heard::Drained),
                    Err(error) => error,
                },
            },
        };
        if let State::Up(_, redialer, _) = std::mem::replace(&mut self.0, State::Off) {
            tracing::warn!("lost the link to the master {}: {error}", redialer.master());
            self.0 = dial(redialer);
        }
        Ok(Heard::Lost)
    }
}

fn dial(mut redialer: Box<Redialer>) -> State {
    State::Dialling(Box::pin(async move {
        let dialled = redialer.next().await;
        (redialer, dialled)
    }))
}
