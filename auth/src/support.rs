//! What several backends need.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::Refusal;

pub type Fault = Box<dyn Error + Send + Sync>;

/// Hashing first keeps the time from telling even the length.
pub fn same_secret(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| digest(&SHA256, text.as_bytes()));
    verify_slices_are_equal(one.as_ref(), other.as_ref()).is_ok()
}

/// A file's bytes, without a BOM.
pub fn read_file(path: &Path, max_mib: u64) -> Result<Vec<u8>, Refusal> {
    let read = || {
        // Opening a pipe would otherwise wait for a writer.
        let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        if file.take((max_mib << 20) + 1).read_to_end(&mut bytes)? as u64 > max_mib << 20 {
            return Err(io::Error::other(format!("it is larger than {max_mib} MiB")));
        }
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
    };
    read().map_err(|why| Refusal::Unavailable(format!("cannot read {}: {why}", path.display())))
}

/// Trusts the authorities in the file, or else the system's.
pub async fn tls_config(ca_bundle: Option<&Path>) -> Result<ClientConfig, Refusal> {
    let file = ca_bundle.map(Path::to_owned);
    let roots = tokio::task::spawn_blocking(move || authorities(file.as_deref())).await.map_err(unavailable)??;
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(unavailable)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn authorities(file: Option<&Path>) -> Result<RootCertStore, Refusal> {
    let mut roots = RootCertStore::empty();
    let Some(file) = file else {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        return Ok(roots);
    };
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&read_file(file, 16)?).flatten());
    if roots.is_empty() { Err(unavailable(format_args!("{} holds no certificate", file.display()))) } else { Ok(roots) }
}

pub fn unavailable(why: impl ToString) -> Refusal {
    Refusal::Unavailable(why.to_string())
}

pub fn wrong(why: impl ToString) -> Refusal {
    Refusal::Wrong(why.to_string())
}

/// The first cause, which is the one that says most.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
