//! Gives a running agent its order, and answers it until it is done.

use bytes::Bytes;
use sylvite_common::job::Outcome;
use sylvite_master::Counter;
use sylvite_minion::visit::{FromAgent, Order, TERMS, ToAgent};
use sylvite_transport::link::{Incoming, Link, LinkError, Side, Time};

use crate::Report;
use crate::connection::Connection;

/// How much may wait for an agent that asks and does not read.
const MAX_QUEUED: usize = 128 << 20;

/// When `interrupt` ends, the agent is told to end its job.
pub(crate) async fn serve(
    connection: &mut Connection,
    order: Order,
    counter: Counter,
    interrupt: impl Future<Output = ()>,
) -> Result<Outcome, Report> {
    let why = match converse(connection, order, counter, interrupt).await {
        Ok(outcome) => return Ok(outcome),
        Err(LinkError::Closed) => "the connection was closed".into(),
        Err(error) => error.to_string(),
    };
    Err(connection.fail(Some(format!("The agent did not return, and its job may have run: {why}"))).await)
}

async fn converse(
    connection: &mut Connection,
    order: Order,
    mut counter: Counter,
    interrupt: impl Future<Output = ()>,
) -> Result<Outcome, LinkError> {
    // Nothing here has a deadline, so the agent's clock does not matter.
    let side = Side::Upper { theirs: Time::now(), ours: Time::now() };
    let mut link = Link::new(connection.stream().ok_or(LinkError::Closed)?, TERMS, side);
    link.send(&ToAgent::Order(order.into()))?;
    let (mut interrupt, mut is_interrupted) = (std::pin::pin!(interrupt), false);
    loop {
        let answer = tokio::select! {
            incoming = link.next() => match incoming? {
                Incoming::Message(FromAgent::Done(outcome), _) => return Ok(outcome),
                Incoming::Message(FromAgent::Request(request), _) => counter.take(*request)?,
                Incoming::Drained => None,
            },
            answer = counter.next() => Some(answer?),
            () = &mut interrupt, if !is_interrupted => {
                is_interrupted = true;
                link.send(&ToAgent::Interrupt).map(|()| None)?
            }
        };
        check_unsent(link.queued())?;
        if let Some(answer) = answer {
            link.send_loose(&ToAgent::Answer(answer.into()), Bytes::new())?;
        }
    }
}

fn check_unsent(bytes: usize) -> Result<(), LinkError> {
    if bytes > MAX_QUEUED { Err(LinkError::Congested) } else { Ok(()) }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn unsent_to_a_host() {
        at_limit(128 << 20, &LinkError::Congested.to_string(), check_unsent);
    }

    #[test]
    fn the_silence_of_an_agent() {
        at_limit(60_000 - 1, "60", |millis| {
            let start = Time::default();
            let mut session =
                sylvite_transport::link::Session::new(TERMS, Side::Upper { theirs: start, ours: start }, start);
            session.handle_timeout(start + std::time::Duration::from_millis(millis as u64))
        });
    }
}
