//! One task for `salt-ssh`, which stands in for the master at the other end of a stream.

mod messages;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
pub use messages::{Enrolment, FromAgent, Order, READY, TERMS, Task, ToAgent};
use nix::sys::signal::Signal;
use sylvite_common::config::MinionConfig;
use sylvite_common::job::{Call, Outcome};
use sylvite_transport::link::{Incoming, Link, LinkError, Side};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use crate::MinionError;
use crate::body::ThisHost;
use crate::home::{Home, Notice};
use crate::requests::Requests;
use crate::run::Running;

pub struct Visit<S> {
    link: Link<S>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Visit<S> {
    pub async fn begin(stream: S) -> Result<(Self, Order), LinkError> {
        let mut link = Link::new(stream, TERMS, Side::Lower);
        match link.next().await? {
            Incoming::Message(ToAgent::Order(order), _) => Ok((Self { link }, *order)),
            _ => Err(LinkError::Protocol("it did not begin with an order")),
        }
    }

    /// If the stream is lost, the job goes on without files: one that restarts the network must not end halfway.
    pub async fn call(&mut self, config: MinionConfig, call: Call) -> Result<Outcome, MinionError> {
        let (core, config) = (sylvite_modules::grains::core(&config), Arc::new(config));
        let (sender, mut notices) = mpsc::unbounded_channel();
        let home = Home::new(config.clone(), ThisHost::new(&config), &core, sender, false)?;
        // It stays so, since no other link will come for a job to wait for.
        home.is_linked.send_replace(true);
        let is_built_in = home.body.registry().get(&call.fun).is_some();
        let running = Running::new(home.own_job(vec![call]), &home);
        let work = async {
            home.add_custom_grains().await;
            match home.compile_pillar(None, None).await {
                Ok(pillar) => home.set_pillar(pillar),
                Err(why) => return Outcome::failure(1, why),
            }
            if !is_built_in {
                // Salt sends the user's modules unasked. If this fails, the function is not available.
                home.call(Call::new("saltutil.sync_all"), None).await;
            }
            running.clone().run().await.remove(0)
        };
        let attend = async {
            let Err(error) = self.carry(&running, &mut notices).await;
            tracing::debug!("lost salt-ssh: {error}");
            while notices.recv().await.is_some() {}
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            outcome = work => Ok(outcome),
            never = attend => match never {},
        }
    }

    async fn carry(
        &mut self,
        running: &Running,
        notices: &mut mpsc::UnboundedReceiver<Notice>,
    ) -> Result<Infallible, LinkError> {
        let mut requests = Requests::default();
        loop {
            tokio::select! {
                Some(notice) = notices.recv() => {
                    if let Some(request) = requests.handle_notice(notice, &running.home) {
                        self.link.send_loose(&FromAgent::Request(request.into()), Bytes::new())?;
                    }
                }
                incoming = self.link.next() => match incoming? {
                    Incoming::Message(ToAgent::Answer(answer), _) => _ = requests.handle_message(*answer),
                    Incoming::Message(ToAgent::Interrupt, _) => _ = running.signal(Signal::SIGINT as i32),
                    _ => {}
                }
            }
        }
    }

    /// Answers heartbeats until the work is done.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        tokio::select! {
            done = &mut work => done,
            () = self.until_closed() => work.await,
        }
    }

    /// Returns when the other side has read it, or has gone.
    pub async fn end(mut self, outcome: Outcome) -> Result<(), LinkError> {
        self.link.send_loose(&FromAgent::Done(outcome), Bytes::new())?;
        self.until_closed().await;
        Ok(())
    }

    async fn until_closed(&mut self) {
        while self.link.next::<ToAgent>().await.is_ok() {}
    }
}
