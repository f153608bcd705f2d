//! Mutual TLS 1.3 on raw RSA keys (RFC 7250).
//!
//! A handshake proves only that the peer holds the key that it shows. Whether that key is trusted is the next step's
//! business, and both ways of finishing a handshake hand it the key.

use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::aws_lc_rs::kx_group::{X25519, X25519MLKEM768};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, CommonState, DigitallySignedStruct, DistinguishedName, HandshakeKind};
use rustls::{ServerConfig, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::resumption::Stubs;
use super::{LinkError, read_long_greeting, write_greeting};
use crate::keys::{KeyPair, Lineage, MasterKeys, Office, PublicKey, Succession};

const ALPN: &[u8] = b"sylvite";

/// The link, opened by the succession of the master's keys. Only a master that has one chooses it.
const ALPN_SUCCESSION: &[u8] = b"sylvite-succession";

pub(super) const FOLLOWING: &[&[u8]] = &[ALPN_SUCCESSION, ALPN];

/// A name of its own, so that no relay can pass a master's handshake on to a master.
pub(crate) const ALPN_RELAY: &[u8] = b"sylvite-relay";

/// How much the kernel may hold that it has not sent, which is how much can get ahead of an urgent frame.
const UNSENT_BYTES: u32 = 32 << 10;

/// A hello has a key for the first group and for the first classical one. These two share theirs, so a dial makes no key in vain.
pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(CryptoProvider { kx_groups: vec![X25519MLKEM768, X25519], ..default_provider() }));

/// TLS to the master, or the way to a bridge that stands for it.
pub type Outbound = Box<dyn Duplex>;
pub type Inbound = tokio_rustls::server::TlsStream<Movable>;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

#[derive(Clone)]
pub struct Acceptor {
    tls: tokio_rustls::TlsAcceptor,
    succession: Succession,
}

impl Acceptor {
    pub fn new(key: &KeyPair) -> Result<Self, LinkError> {
        Self::speaking(ALPN, key)
    }

    pub(crate) fn speaking(protocol: &[u8], key: &KeyPair) -> Result<Self, LinkError> {
        Self::showing(&[protocol], Shown { elder: key.tls.clone(), newest: key.tls.clone() })
    }

    pub fn for_master(keys: &MasterKeys) -> Result<Self, LinkError> {
        if keys.succession.is_empty() {
            return Self::new(&keys.elder.pair);
        }
        let shown = Shown { elder: keys.elder.pair.tls.clone(), newest: keys.newest.pair.tls.clone() };
        Ok(Self { succession: keys.succession.clone(), ..Self::showing(&[ALPN_SUCCESSION, ALPN], shown)? })
    }

    fn showing(protocols: &[&[u8]], shown: Shown) -> Result<Self, LinkError> {
        let builder = ServerConfig::builder_with_provider(PROVIDER.clone());
        let mut config = (builder.with_protocol_versions(&[&rustls::version::TLS13]).map_err(io::Error::other)?)
            .with_client_cert_verifier(Arc::new(AnyRsaKey))
            .with_cert_resolver(Arc::new(shown));
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        // Only a node that asks gets a ticket (RFC 9149). They end with this acceptor, and so with the keys that it shows.
        config.session_storage = Arc::new(Stubs::default());
        (config.send_tls13_tickets, config.max_tls13_tickets) = (0, 1);
        Ok(Self { tls: Arc::new(config).into(), succession: Succession::default() })
    }

    pub async fn accept(&self, socket: TcpStream) -> Result<(Inbound, PublicKey), LinkError> {
        tune(&socket)?;
        let mut stream = self.tls.accept(Movable(Some(socket))).await?;
        let key = peer_key(stream.get_ref().1)?;
        if Self::has_shown_newest(&stream) && !Self::has_resumed(&stream) {
            write_greeting(&mut stream, &self.succession).await?;
        }
        Ok((stream, key))
    }

    /// Its key is then the one that the ticket was given to.
    pub fn has_resumed(stream: &Inbound) -> bool {
        is_resumed(stream.get_ref().1)
    }

    pub fn has_shown_newest(stream: &Inbound) -> bool {
        stream.get_ref().1.alpn_protocol() == Some(ALPN_SUCCESSION)
    }
}

#[derive(Debug)]
struct Shown {
    elder: Arc<CertifiedKey>,
    newest: Arc<CertifiedKey>,
}

impl ResolvesServerCert for Shown {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let follows = hello.alpn().is_some_and(|mut names| names.any(|name| name == ALPN_SUCCESSION));
        Some(if follows { &self.newest } else { &self.elder }.clone())
    }

    fn only_raw_public_keys(&self) -> bool {
        true
    }
}

/// The handshake of a lower side that follows no succession. Returns the key that the other side holds, which nothing
/// has vouched for yet.
pub async fn connect(socket: TcpStream, key: &KeyPair) -> Result<(Outbound, PublicKey), LinkError> {
    connect_speaking(&[ALPN], socket, key).await.map(|(stream, shown)| (stream, shown.key))
}

pub(super) async fn connect_following(socket: TcpStream, key: &KeyPair) -> Result<(Outbound, Lineage), LinkError> {
    connect_speaking(FOLLOWING, socket, key).await
}

pub(crate) async fn connect_speaking(
    protocols: &[&[u8]],
    socket: TcpStream,
    key: &KeyPair,
) -> Result<(Outbound, Lineage), LinkError> {
    let config = Client::new(key).config(protocols, PROVIDER.clone())?;
    meet(shake(config, socket).await?).await
}

pub(super) type Shaken = tokio_rustls::client::TlsStream<TcpStream>;

/// A ticket is used only with the very parts that it was got with.
pub(super) struct Client {
    verifier: Arc<AnyRsaKey>,
    key: Arc<AlwaysResolvesClientRawPublicKeys>,
}

impl Client {
    pub fn new(key: &KeyPair) -> Self {
        Self { verifier: Arc::new(AnyRsaKey), key: Arc::new(AlwaysResolvesClientRawPublicKeys::new(key.tls.clone())) }
    }

    pub fn config(&self, protocols: &[&[u8]], provider: Arc<CryptoProvider>) -> io::Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(provider);
        let mut config = (builder.with_protocol_versions(&[&rustls::version::TLS13]).map_err(io::Error::other)?)
            .dangerous()
            .with_custom_certificate_verifier(self.verifier.clone())
            .with_client_cert_resolver(self.key.clone());
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        config.resumption = Resumption::disabled();
        Ok(config)
    }
}

pub(super) async fn shake(config: ClientConfig, socket: TcpStream) -> io::Result<Shaken> {
    tune(&socket)?;
    // An address is not sent. It only files the ticket, which is good at whichever address the master has next.
    let name = ServerName::IpAddress(Ipv4Addr::UNSPECIFIED.into());
    tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, socket).await
}

/// What follows a full handshake.
pub(super) async fn meet(mut stream: Shaken) -> Result<(Outbound, Lineage), LinkError> {
    let key = peer_key(stream.get_ref().1)?;
    let succession = match stream.get_ref().1.alpn_protocol() {
        Some(ALPN_SUCCESSION) => read_long_greeting(&mut stream).await?,
        _ => Succession::default(),
    };
    Ok((Box::new(stream), succession.leading_to(key, Office::Master)))
}

pub(super) fn is_resumed(connection: &CommonState) -> bool {
    connection.handshake_kind() == Some(HandshakeKind::Resumed)
}

pub(crate) fn tune(socket: &TcpStream) -> io::Result<()> {
    // Without this option, which some sandboxes lack, a link is only slower to interrupt bulk data.
    _ = socket2::SockRef::from(socket).set_tcp_notsent_lowat(UNSENT_BYTES);
    socket.set_nodelay(true)
}

fn peer_key(connection: &CommonState) -> Result<PublicKey, LinkError> {
    // TLS itself refuses a name that both sides did not offer.
    if connection.alpn_protocol().is_none() {
        return Err(LinkError::Protocol("it does not speak Sylvite's link"));
    }
    let key = connection.peer_certificates().and_then(|keys| PublicKey::from_der(keys.first()?));
    key.ok_or(LinkError::Protocol("it showed no RSA key"))
}

/// A socket that can leave the runtime that made its handshake.
pub struct Movable(Option<TcpStream>);

impl Movable {
    /// From now on the socket is served by the runtime that calls this.
    pub fn move_here(&mut self) -> io::Result<()> {
        self.0 = self.0.take().map(|socket| TcpStream::from_std(socket.into_std()?)).transpose()?;
        Ok(())
    }

    /// For a connection that has no heartbeats. Some sandboxes cannot.
    pub fn keep_alive(&self) {
        _ = self.0.as_ref().map(crate::net::keep_alive);
    }

    fn socket(self: Pin<&mut Self>) -> io::Result<Pin<&mut TcpStream>> {
        self.get_mut().0.as_mut().map(Pin::new).ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl AsyncRead for Movable {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Movable {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket()?.poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket()?.poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_shutdown(cx)
    }
}

/// Takes any key, and checks that the peer signed this handshake with it.
#[derive(Debug)]
struct AnyRsaKey;

/// The half that the two verifier traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            let algorithms = &PROVIDER.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::RSA_PSS_SHA256, SignatureScheme::RSA_PSS_SHA384, SignatureScheme::RSA_PSS_SHA512]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for AnyRsaKey {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for AnyRsaKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_signatures!();
}
