//! The master's lines to relays and to listening syndics. Whoever comes by one is a stranger like any other.

use std::sync::Arc;

use sylvite_common::config::Upstream;
use sylvite_transport::link::{Backoff, Time};
use sylvite_transport::relay::{Caller, Line};

use super::door::{Origin, Porter};

/// Keeps one line for ever, and logs each reason for failing once. `kind` is what the logs call the other end.
pub(super) async fn keep(porter: Arc<Porter>, kind: &'static str, place: Upstream) {
    let (mut backoff, mut told) = (Backoff::new(&place, fastrand::u64(..)), String::new());
    let (mut own_keys, name): (_, Arc<str>) = (porter.master.gate.own.subscribe(), format!("{kind} {place}").into());
    loop {
        let keys = own_keys.borrow_and_update().keys.clone();
        match Line::open(&place, &keys).await {
            Ok(line) => {
                tracing::info!("the master has a line to the {name}");
                let (since, porter, via) = (Time::now(), porter.clone(), name.clone());
                told.clear();
                let take = move |caller: Caller| {
                    let (porter, from) = (porter.clone(), Origin { address: caller.call.from, via: Some(via.clone()) });
                    // At once, because a relay keeps a node waiting for less long than the lobby does.
                    tokio::spawn(async move {
                        match caller.answer().await {
                            Ok(socket) => porter.receive(from, socket),
                            Err(error) => porter.master.gate.complain(format_args!("cannot call for {from}: {error}")),
                        }
                    });
                };
                tokio::select! {
                    // A new key is shown at once, which moves the pin there. This line serves until the next is up.
                    _ = own_keys.changed() => continue,
                    Ok(error) = tokio::spawn(line.serve(take)) => tracing::warn!("lost the line to the {name}: {error}"),
                }
                backoff.handle_lost(Time::now().since(since));
            }
            Err(error) if error.to_string() != told => {
                told = error.to_string();
                tracing::warn!("the master has no line to the {name}, and keeps trying: {error}");
            }
            Err(_) => {}
        }
        tokio::time::sleep(backoff.next_wait()).await;
    }
}
