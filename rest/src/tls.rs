//! Whom the device must prove to be, and who we are to it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sylvite_device::{DeviceError, Result, Settings};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| aws_lc_rs::default_provider().into());

/// One copy for all devices, read when the first needs it.
static SYSTEM: LazyLock<Arc<Trust>> = LazyLock::new(|| {
    Trust { chains: chains(rustls_native_certs::load_native_certs().certs), pinned: Vec::new() }.into()
});

#[derive(Clone)]
pub struct Files {
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    is_used: bool,
}

#[derive(Debug)]
struct Trust {
    chains: Option<Arc<WebPkiServerVerifier>>,
    /// Many devices sign their own certificate, for a name that is not theirs. One in `ca_file` passes as it is.
    pinned: Vec<CertificateDer<'static>>,
}

impl Files {
    pub fn of_system(is_used: bool) -> Self {
        Self { ca: None, cert: None, key: None, is_used }
    }

    pub fn from_settings(settings: &mut Settings, is_used: bool) -> Result<Self> {
        let (ca, cert, key) = (settings.take("ca_file")?, settings.take("cert_file")?, settings.take("key_file")?);
        let files = Self { ca, cert, key, is_used };
        Err(DeviceError::invalid(match (&files.ca, &files.cert, &files.key) {
            (_, None, Some(_)) => "the proxy option `key_file` needs `cert_file`",
            (Some(_), ..) | (_, Some(_), _) if !is_used => "`ca_file` and `cert_file` need a `url` with https://",
            _ => return Ok(files),
        }))
    }

    /// Reads the files anew, so that a renewed certificate is picked up by the next connection. It blocks.
    pub fn load(&self) -> Result<ClientConfig> {
        let trust = match &self.ca {
            Some(path) => certificates(path).map(|pinned| Trust { chains: chains(pinned.clone()), pinned })?.into(),
            None if self.is_used => SYSTEM.clone(),
            None => Trust { chains: None, pinned: Vec::new() }.into(),
        };
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(DeviceError::invalid)?.dangerous().with_custom_certificate_verifier(trust);
        let mut config = match &self.cert {
            None => builder.with_no_client_auth(),
            Some(cert) => {
                let path = self.key.as_ref().unwrap_or(cert);
                let key = PrivateKeyDer::from_pem_slice(read(path)?.as_bytes());
                let key = key.map_err(|_| unusable(path, "it holds no unencrypted private key in PEM"))?;
                builder.with_client_auth_cert(certificates(cert)?, key).map_err(|why| unusable(path, why))?
            }
        };
        config.resumption = rustls::client::Resumption::in_memory_sessions(16);
        Ok(config)
    }
}

fn chains(authorities: Vec<CertificateDer<'static>>) -> Option<Arc<WebPkiServerVerifier>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    WebPkiServerVerifier::builder_with_provider(roots.into(), PROVIDER.clone()).build().ok()
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable(path, "it holds no certificate in PEM"))
}

fn read(path: &Path) -> Result<String> {
    sylvite_common::files::read_text(path).map_err(|why| unusable(path, why))
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> DeviceError {
    DeviceError::invalid(format!("cannot use {}: {why}", path.display()))
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.pinned.iter().any(|pinned| pinned[..] == own[..]) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.as_ref().ok_or(CertificateError::UnknownIssuer)?.verify_server_cert(
            own,
            intermediates,
            name,
            ocsp,
            now,
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, cert, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, cert, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
