//! TLS tickets, which spare a metered node most of a handshake.
//!
//! A ticket stands for the proof of a key, and for no judgement of it: both sides judge the key at every connection.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rustls::client::{ClientSessionMemoryCache, Resumption, TicketRequest};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::kx_group::X25519;
use rustls::server::StoresServerSessions;
use sylvite_common::config::Upstream;
use sylvite_common::lock;
use tokio::net::TcpStream;

use super::tls::{self, Client, FOLLOWING, PROVIDER, Shaken};
use super::{LinkError, Outbound, Time};
use crate::keys::{KeyPair, Lineage, PublicKey};
use crate::net;

/// Less than the day that rustls gives a ticket.
const LIFETIME: Duration = Duration::from_secs(23 * 3600);

/// Each ticket's secret follows from that of the last full handshake, which must not serve for ever (RFC 8446, 4.6.1).
const MAX_RENEWED: Duration = Duration::from_secs(7 * 24 * 3600);

/// A master remembers at least this many tickets, and at most twice as many.
const GENERATION: usize = 16_384;

/// Without the 2 KB of ML-KEM. A resumed connection's keys follow from the ticket's secret too, which had it.
static THRIFTY: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(CryptoProvider { kx_groups: vec![X25519], ..CryptoProvider::clone(&PROVIDER) }));

/// A node's ticket for one master, in memory only.
#[derive(Clone, Default)]
pub(super) struct Tickets(Arc<Mutex<Option<Box<Ticket>>>>);

struct Ticket {
    pouch: Pouch,
    own: PublicKey,
    master: Lineage,
    /// When the last full handshake was.
    met: Time,
    until: Time,
}

/// Where TLS puts the ticket when it comes, which is after the handshake.
struct Pouch {
    client: Client,
    store: Resumption,
}

impl Tickets {
    pub async fn connect(
        &self,
        mut socket: TcpStream,
        key: &KeyPair,
        upstream: &Upstream,
    ) -> Result<(Outbound, Lineage), LinkError> {
        let ticket = lock(&self.0).take().filter(|it| it.own == *key.public() && Time::now() < it.until);
        if let Some(ticket) = ticket {
            let stream = ticket.pouch.shake(&THRIFTY, socket).await?;
            if tls::is_resumed(stream.get_ref().1) {
                self.keep(ticket.pouch, key, &ticket.master, ticket.met);
                return Ok((Box::new(stream), ticket.master));
            }
            // The master does not know the ticket. Nothing is said under keys that are weaker than any other link's.
            drop(stream);
            socket = net::connect(upstream, upstream.port).await?;
        }
        let store = Resumption::store(Arc::new(ClientSessionMemoryCache::new(16)));
        let pouch = Pouch { client: Client::new(key), store };
        let (stream, master) = tls::meet(pouch.shake(&PROVIDER, socket).await?).await?;
        self.keep(pouch, key, &master, Time::now());
        Ok((stream, master))
    }

    fn keep(&self, pouch: Pouch, key: &KeyPair, master: &Lineage, met: Time) {
        let (own, master, until) = (key.public().clone(), master.clone(), good_until(met, Time::now()));
        *lock(&self.0) = Some(Box::new(Ticket { pouch, own, master, met, until }));
    }
}

fn good_until(met: Time, now: Time) -> Time {
    (now + LIFETIME).min(met + MAX_RENEWED)
}

impl Pouch {
    async fn shake(&self, provider: &Arc<CryptoProvider>, socket: TcpStream) -> std::io::Result<Shaken> {
        let mut config = self.client.config(FOLLOWING, provider.clone())?;
        config.resumption = self.store.clone();
        config.send_ticket_request = Some(TicketRequest { new_session_count: 1, resumption_count: 1 });
        tls::shake(config, socket).await
    }
}

/// A master's halves of the tickets that it has given, in memory only. Each is good once.
#[derive(Default)]
pub(super) struct Stubs(Mutex<[HashMap<Vec<u8>, Stub>; 2]>);

struct Stub {
    session: Vec<u8>,
    until: Time,
}

impl Stubs {
    fn put_at(&self, ticket: Vec<u8>, session: Vec<u8>, now: Time) {
        let [newer, older] = &mut *lock(&self.0);
        if newer.len() >= GENERATION {
            *older = std::mem::take(newer);
        }
        newer.insert(ticket, Stub { session, until: now + LIFETIME });
    }

    fn take_at(&self, ticket: &[u8], now: Time) -> Option<Vec<u8>> {
        let stub = lock(&self.0).iter_mut().find_map(|generation| generation.remove(ticket))?;
        (now < stub.until).then_some(stub.session)
    }
}

impl StoresServerSessions for Stubs {
    fn put(&self, ticket: Vec<u8>, session: Vec<u8>) -> bool {
        self.put_at(ticket, session, Time::now());
        true
    }

    /// Only TLS 1.2 looks without taking.
    fn get(&self, _: &[u8]) -> Option<Vec<u8>> {
        None
    }

    fn take(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.take_at(ticket, Time::now())
    }

    fn can_cache(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Stubs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Stubs")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_are_renewed_for_a_week() {
        let hour = |count: u64| Time::default() + Duration::from_secs(count * 3600);
        for (now, until) in [(0, 23), (145, 168), (146, 168)] {
            assert_eq!(good_until(hour(0), hour(now)), hour(until));
        }
    }

    #[test]
    fn a_ticket_is_good_once_and_the_oldest_are_forgotten() {
        let (stubs, name) = (Stubs::default(), |number: usize| number.to_be_bytes().to_vec());
        (0..=2 * GENERATION).for_each(|number| _ = stubs.put(name(number), vec![7]));
        let taken = [GENERATION - 1, GENERATION, GENERATION, 2 * GENERATION].map(|number| stubs.take(&name(number)));
        assert_eq!(taken, [None, Some(vec![7]), None, Some(vec![7])]);
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn the_life_of_a_ticket() {
        up_to(23 * 3_600_000 - 1, |millis| {
            let (stubs, start) = (Stubs::default(), Time::default());
            stubs.put_at(vec![1], Vec::new(), start);
            stubs.take_at(&[1], start + Duration::from_millis(millis as u64)).is_some()
        });
    }
}
