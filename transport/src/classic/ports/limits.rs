//! The limits of a master's two ports, at their figures and one beyond.

use sylvite_common::testing::{at_limit_async, up_to};
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, map};
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;
use tokio::sync::Semaphore;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::time::Instant;

use super::places::Place;
use super::*;
use crate::classic::client::frame;
use crate::classic::pieces::{MessagePack, Pieces};

const TRANSPORTS: &[Transport] =
    if cfg!(feature = "zeromq") { &[Transport::Tcp, Transport::ZeroMq] } else { &[Transport::Tcp] };

fn host(number: u8) -> SocketAddr {
    ([127, 0, 0, number], 0).into()
}

fn is_kept(place: &mut Place) -> bool {
    place.lost.try_recv() == Err(TryRecvError::Empty)
}

#[test]
fn nobody_gives_way_until_places_are_short_and_then_only_a_hoarders_newest() {
    let places = Places::new(4);
    let take = |number| places.take(Port::Requests, host(number));
    let mut held = [1, 2, 2, 2].map(|number| take(number).unwrap());
    assert!(take(2).is_none() && held.iter_mut().all(is_kept));
    let mut newcomers = [3, 4].map(|number| take(number).unwrap());
    assert_eq!(held.each_mut().map(is_kept), [true, true, false, false]);
    assert!(take(5).is_none() && newcomers.iter_mut().all(is_kept));
    assert!(places.take(Port::Publications, host(5)).is_some());
    drop(held);
    assert_eq!([(); 3].map(|()| take(2)).map(|it| it.is_some()), [true, true, false]);
}

#[test]
fn an_id_vouches_for_four_connections_while_its_address_has_any() {
    // One stranger's connection at an address never gives way.
    up_to(2 * 4 + 1, |n| {
        let places = Places::new(n);
        let _held: Vec<_> = (0..n).map(|_| places.take(Port::Publications, host(1))).collect();
        ["a", "b", "b"].into_iter().for_each(|id| places.vouch(host(1), id.parse().unwrap()));
        places.take(Port::Publications, host(2)).is_none()
    });
    let places = Places::new(2);
    let take = |number| places.take(Port::Requests, host(number));
    let only = take(1);
    places.vouch(host(1), "a".parse().unwrap());
    drop(only);
    assert!([1, 1, 2].map(take).iter().all(Option::is_some));
}

/// Takes the id `good` as proven. It has a permit for each subscription.
struct Stub(Semaphore);

impl Handler for Stub {
    async fn handle(&self, envelope: Value, from: SocketAddr) -> Option<Value> {
        let reply = format!("{}!", from.ip());
        Some(if envelope.get("id") == Some(&"good".into()) { Value::Bytes(reply.into()) } else { reply.into() })
    }

    fn identify(&self, _: &Value) -> Option<MinionId> {
        "good".parse().ok()
    }

    fn handle_subscriber(&self) {
        self.0.add_permits(1);
    }

    fn handle_unsubscribed(&self, _: &MinionId) {}
}

struct Site {
    is_tcp: bool,
    addresses: [SocketAddr; 2],
    stub: Arc<Stub>,
    _kept: (tempfile::TempDir, Publisher),
}

impl Site {
    async fn start(transport: Transport, places: usize) -> Self {
        let listen = async || TcpListener::bind(host(1)).await.unwrap();
        let (is_tcp, requests, publications) = (transport == Transport::Tcp, listen().await, listen().await);
        let addresses = [&requests, &publications].map(|it| it.local_addr().unwrap());
        let ports = Ports { requests, publications, open_files: places * if is_tcp { 4 } else { 12 } };
        let (dir, stub) = (tempfile::tempdir().unwrap(), Arc::new(Stub(Semaphore::new(0))));
        let (publisher, publications) = mpsc::unbounded_channel();
        match transport {
            #[cfg(feature = "zeromq")]
            Transport::ZeroMq => zeromq::serve(ports, false, dir.path(), stub.clone(), publications).unwrap(),
            _ => tcp::serve(ports, stub.clone(), publications),
        }
        Self { is_tcp, addresses, stub, _kept: (dir, publisher) }
    }

    async fn connect(&self, port: Port, from: u8) -> std::io::Result<TcpStream> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(host(from))?;
        let mut socket = socket.connect(self.addresses[port as usize]).await?;
        if !self.is_tcp {
            let kind = [b"REQ", b"SUB"][port as usize];
            let greeting = [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL"[..], &[0; 48]].concat();
            socket.write_all(&[&greeting[..], b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03", kind].concat()).await?;
            read_until(&mut socket, "READY").await?;
        }
        Ok(socket)
    }

    /// Makes a request, whose reply must name the address that it came from.
    async fn ask(&self, from: u8, id: &str) -> std::io::Result<TcpStream> {
        let (mut socket, envelope) = (self.connect(Port::Requests, from).await?, map! { "id" => id }.into());
        let packed = pack_salt(&envelope);
        let zeromq = [&[1, 0, 0, packed.len() as u8], &packed[..]].concat();
        socket.write_all(&if self.is_tcp { frame(Map::new().into(), envelope) } else { zeromq }).await?;
        let heard = read_until(&mut socket, "!").await?;
        assert_eq!(heard.matches("127.").count(), 1);
        assert!(heard.ends_with(&format!("127.0.0.{from}!")));
        Ok(socket)
    }

    /// Subscribes so many times, with messages of that size.
    async fn subscribe(&self, from: u8, times: usize, len: usize) -> Result<TcpStream, &'static str> {
        let mut socket = self.connect(Port::Publications, from).await.map_err(|_| "closed")?;
        let message = match self.is_tcp {
            true => {
                [&b"\x82\xa4head\x80\xa4body\xda"[..], &(len as u16 - 15).to_be_bytes(), &vec![b'a'; len - 15]].concat()
            }
            false => [vec![0, len as u8 - 2, 1], vec![b'a'; len - 3]].concat(),
        };
        socket.write_all(&message.repeat(times)).await.map_err(|_| "closed")?;
        tokio::select! {
            heard = self.stub.0.acquire_many(times as u32) => heard.unwrap().forget(),
            () = closed(&mut socket) => return Err("closed"),
        }
        Ok(socket)
    }
}

async fn read_until(socket: &mut TcpStream, end: &str) -> std::io::Result<String> {
    let mut heard = Vec::new();
    while !heard.ends_with(end.as_bytes()) {
        heard.push(socket.read_u8().await?);
    }
    Ok(String::from_utf8_lossy(&heard).into())
}

async fn closed(socket: &mut TcpStream) {
    _ = socket.read_to_end(&mut Vec::new()).await;
}

#[tokio::test]
async fn strangers_give_way_and_the_idle_subscribers_of_a_proven_address_do_not() {
    for transport in TRANSPORTS {
        let (site, mut held) = (Site::start(*transport, 6).await, Vec::new());
        let _asking = [site.ask(2, "good").await.unwrap(), site.ask(3, "bad").await.unwrap()];
        for from in [2, 2, 2, 2, 3, 3] {
            held.push(site.subscribe(from, 1, 20).await.unwrap());
        }
        assert!(site.subscribe(3, 1, 20).await.is_err());
        let _newcomer = site.subscribe(4, 1, 20).await.unwrap();
        closed(&mut held[5]).await;
        assert!(site.subscribe(5, 1, 20).await.is_err());
    }
}

#[tokio::test]
async fn what_a_subscriber_says() {
    let site = Site::start(Transport::Tcp, 9).await;
    at_limit_async(4 << 10, "closed", async |n| site.subscribe(1, 1, n).await).await;
    if cfg!(feature = "zeromq") {
        let site = Site::start(Transport::ZeroMq, 9).await;
        at_limit_async(128, "closed", async |n| site.subscribe(1, 1, n).await).await;
        at_limit_async(8, "closed", async |n| site.subscribe(1, n, 20).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_to_take_a_byte_and_to_say_who_is_listening() {
    let (start, (mut near, _far)) = (Instant::now(), tokio::io::duplex(1));
    assert!(write(&mut near, b"ab").await.is_err());
    assert_eq!(start.elapsed().as_secs(), 60);

    let (start, site) = (Instant::now(), Site::start(Transport::Tcp, 1).await);
    closed(&mut site.connect(Port::Publications, 1).await.unwrap()).await;
    assert_eq!(start.elapsed().as_secs(), 120);
}

#[tokio::test]
async fn large_messages_that_are_arriving() {
    at_limit_async(512 << 20, &ClassicError::Busy.to_string(), async |n| {
        let (budget, listener) = (Arc::new(Semaphore::new(BUDGET)), TcpListener::bind(host(1)).await.unwrap());
        let _others = budget.try_acquire_many(n as u32 - 100_000).unwrap();
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (reader, _writer) = listener.accept().await.unwrap().0.into_split();
        let mut pieces = Pieces::new(reader, MessagePack::default(), 1 << 20, Some(budget.clone()));
        let unfinished = [&[0xc6, 0, 8, 0, 0][..], &[0; 100_000 - 5]].concat();
        match tokio::join!(async move { sender.write_all(&unfinished).await }, pieces.next()).1 {
            Err(ClassicError::Closed) => Ok(()),
            other => other.map(drop),
        }
    })
    .await;
}
