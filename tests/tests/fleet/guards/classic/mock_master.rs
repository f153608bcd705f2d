//! Publications that our minion must not run.

use std::net::SocketAddr;
use std::sync::Arc;

use sylvite_common::config::{MasterConfig, RsaHash};
use sylvite_common::{MinionId, Value as Load, map};
use sylvite_transport::classic::handshake::SharedKey;
use sylvite_transport::classic::request::Envelope;
use sylvite_transport::classic::{AesKey, Handler, Ports, Publication, Publisher, loads};
use sylvite_transport::keys::{KeyPair, KeyPool, MasterKey, PublicKey};
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tokio::sync::mpsc;

use crate::support::*;

const SUBSCRIBED: &str = "subscribed";

/// Accepts anyone, and tells of each subscription and each return.
struct Mock {
    key: MasterKey,
    shared: SharedKey,
    session: AesKey,
    minion: PublicKey,
    publisher: Publisher,
    news: mpsc::UnboundedSender<String>,
}

impl Mock {
    /// A job that returns `text`. It is read-only, so the minion's ledger does not stop a repeat.
    fn job(&self, serial: u64, text: &str, signer: Option<&KeyPair>) -> Load {
        let jid = format!("202601020304050000{serial:02}");
        let load = map! { "jid" => jid, "tgt" => "*", "fun" => "test.echo", "arg" => vec![text] };
        loads::seal_publication(load, serial, &self.shared.key, signer.map(|key| (key, RsaHash::Sha1))).unwrap()
    }

    fn publish(&self, envelope: &Load) {
        let (envelope, minions) = (envelope.clone(), vec!["m1".parse().unwrap()]);
        assert!(self.publisher.send(Publication { envelope, minions, syndics: Vec::new() }).is_ok());
    }
}

impl Handler for Mock {
    async fn handle(&self, envelope: Load, _: SocketAddr) -> Option<Load> {
        let request = match Envelope::read(envelope).ok()? {
            Envelope::Knock(knock) => return knock.grant(&self.key, &self.shared, &self.session, 1).ok(),
            Envelope::Sealed(sealed) => sealed.open(self.session.clone()).ok()?,
        };
        match request.command() {
            "_pillar" => return request.reply_with_pillar(map! {}.into(), &self.key.pair, &self.minion).ok(),
            "_return" => self.news.send(request.load.get("return")?.py_str()).ok()?,
            _ => {}
        }
        request.reply(&Load::Null).ok()
    }

    fn identify(&self, envelope: &Load) -> Option<MinionId> {
        Some(self.shared.subscriber(envelope)?.0)
    }

    fn handle_subscriber(&self) {
        _ = self.news.send(SUBSCRIBED.into());
    }

    fn handle_unsubscribed(&self, _: &MinionId) {}
}

#[test]
fn a_repeated_wrongly_signed_or_unsigned_publication_is_not_run() {
    let (fleet, runtime) = (Fleet::sylvite(), Builder::new_current_thread().enable_all().build().unwrap());
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "transport: tcp");
    let config = MasterConfig::load(&top.root.join("conf")).unwrap().config;
    let key = MasterKey::load_or_create(&config).unwrap();
    let other = KeyPool::load_or_create(&top.root.join("keys"), 1).unwrap().key(0).unwrap();
    let minion = fleet.minion("m1", &top, "link: off\ntransport: tcp");
    let public = KeyPair::load(&minion.root.join("etc/salt/pki/minion/minion.pem")).unwrap().public().clone();

    let ((publisher, publications), (news, mut heard)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let (shared, session) = (SharedKey::generate(&key).unwrap(), AesKey::generate().unwrap());
    let mock = Arc::new(Mock { key, shared, session, minion: public, publisher, news });
    runtime.block_on(async {
        let listen = async |port| TcpListener::bind(loopback(port)).await.unwrap();
        let (requests, publishing) = (listen(top.ports().ret).await, listen(top.ports().publish).await);
        let ports = Ports { requests, publications: publishing, open_files: 128 };
        ports.serve(config.classic.as_ref().unwrap(), &top.root, mock.clone(), publications).unwrap();
    });
    // A return whose reply was cut off comes again, so the minion's log tells whether a job ran again.
    let mut expect = |text: &str| loop {
        let news = runtime.block_on(async { tokio::time::timeout(PATIENCE, heard.recv()).await }).unwrap().unwrap();
        assert_ne!(news, "forged");
        if news == text {
            break;
        }
    };
    let signed = |serial: u64| mock.job(serial, &format!("job{serial}"), Some(&mock.key.pair));

    expect(SUBSCRIBED);
    mock.publish(&signed(1));
    expect("job1");
    for round in 1..=2 {
        for envelope in [mock.job(50, "forged", None), mock.job(51, "forged", Some(&other)), signed(1)] {
            mock.publish(&envelope);
        }
        mock.publish(&signed(round as u64 + 1));
        expect(&format!("job{}", round + 1));
        let log = minion.daemon("salt-minion").err();
        let count = |why| log.matches(why).count();
        assert_eq!((count("is not signed by the master"), count("is a repeat")), (2 * round, round), "{log}");

        // This ends the connection, which must not make the minion forget what it has seen.
        mock.publish(&vec![Load::Null; 5000].into());
        expect(SUBSCRIBED);
    }
}
