//! The minion's Unix socket, on which `salt-call` sees and signals its jobs and has it refresh its grains and pillar.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::Uid;
use serde::{Deserialize, Serialize};
use sylvite_common::capability::{ScheduleOrder, ScheduleView};
use sylvite_common::event::Event;
use sylvite_common::{Jid, Map};
use sylvite_transport::link;
use sylvite_transport::local::{Diagnosis, Finding, LocalError, MINION_SOCKET, Socket, WallClock};
use tokio::net::UnixListener;

use crate::home::Home;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Running { but: Jid },
    Signal { jid: Jid, signal: i32 },
    RefreshGrains { pillar: bool },
    RefreshPillar,
    Beacons(sylvite_common::beacon::Order),
    Schedule(ScheduleOrder),
    Fire(Event),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Running(Vec<Map>),
    Signalled(Option<u32>),
    Beacons(sylvite_common::Value),
    Schedule(Box<ScheduleView>),
    Done,
}

pub(crate) async fn answer(home: &Arc<Home>, request: Request) -> Result<Answer, String> {
    Ok(match request {
        Request::Running { but } => {
            Answer::Running(home.running().values().filter(|it| it.job.jid != but).map(|it| it.describe()).collect())
        }
        Request::Signal { jid, signal } => {
            Answer::Signalled(home.running().get(&jid).map(|job| job.signal(signal)).transpose()?)
        }
        Request::RefreshGrains { pillar } => {
            home.refresh_grains(true).await?;
            if pillar && let Err(why) = home.refresh_pillar().await {
                tracing::warn!("the pillar stays as it was: {why}");
            }
            Answer::Done
        }
        Request::Fire(event) => {
            home.hear(&event);
            Answer::Done
        }
        Request::Beacons(order) => Answer::Beacons(Box::pin(crate::chores::beacons::obey(home, order)).await?),
        Request::Schedule(order) => {
            Answer::Schedule(Box::pin(crate::chores::schedule::obey(home, order)).await?.into())
        }
        Request::RefreshPillar => home.refresh_pillar().await.map(|()| Answer::Done)?,
    })
}

/// What only the agent can tell `sylvite doctor`.
pub(crate) fn examine(home: &Home) -> link::Answer {
    let obstacle = home.body.obstacle("net.facts").map(|why| Finding::problem("device", why, "read its proxy's log"));
    let findings = Vec::from_iter(obstacle);
    link::Answer::Diagnosis(Box::new(Diagnosis { findings, is_known: true, near: Vec::new(), clock: WallClock::now() }))
}

/// `None` if no minion is running.
pub(crate) async fn ask(sock_dir: &Path, request: &Request) -> Result<Option<Answer>, String> {
    let exchange = async {
        let mut socket = Socket::connect(sock_dir, MINION_SOCKET).await?;
        socket.send(request).await?;
        socket.receive::<Result<Answer, String>>().await
    };
    match tokio::time::timeout(TIMEOUT, exchange).await {
        Ok(Ok(answer)) => answer.map(Some),
        Ok(Err(LocalError::NotRunning(_))) => Ok(None),
        Ok(Err(error)) => Err(format!("cannot ask this host's minion: {error}")),
        Err(_) => Err(format!("this host's minion did not answer within {TIMEOUT:?}")),
    }
}

pub(crate) async fn serve(home: Arc<Home>, listener: UnixListener) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let uid = stream.peer_cred().map(|who| Uid::from_raw(who.uid()));
        if uid.is_ok_and(|uid| uid.is_root() || uid == Uid::effective()) {
            let (home, mut socket) = (home.clone(), Socket::new(stream));
            tokio::spawn(async move {
                let request = socket.receive().await?;
                socket.send(&answer(&home, request).await).await
            });
        }
    }
}
