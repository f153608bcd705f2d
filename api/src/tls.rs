//! The server's certificate and key.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sylvite_common::config::ApiTls;
use tokio_rustls::TlsAcceptor;

use crate::ServerError;

pub fn acceptor(files: &ApiTls) -> Result<TlsAcceptor, ServerError> {
    let mut chain = certificates("ssl_crt", &files.certificate)?;
    chain.extend(files.chain.as_deref().map(|path| certificates("ssl_chain", path)).transpose()?.unwrap_or_default());
    let key = PrivateKeyDer::from_pem_slice(&read("ssl_key", &files.key)?)
        .map_err(|_| unusable("ssl_key", &files.key, "it holds no private key in PEM, or one with a passphrase"))?;
    let mut config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|why| match why {
            rustls::Error::InconsistentKeys(_) => unusable("ssl_key", &files.key, "it is not the key of `ssl_crt`"),
            why => ServerError(format!("cannot use `ssl_crt` with `ssl_key`: {why}")),
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, ServerError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(option, path)?).collect();
    found.ok().filter(|it| !it.is_empty()).ok_or_else(|| unusable(option, path, "it holds no certificate in PEM"))
}

fn read(option: &str, path: &Path) -> Result<Vec<u8>, ServerError> {
    let bytes = std::fs::read(path).map_err(|why| unusable(option, path, why))?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into())
}

fn unusable(option: &str, path: &Path, why: impl Display) -> ServerError {
    ServerError(format!("cannot use `{option}`, {}: {why}", path.display()))
}
