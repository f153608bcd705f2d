//! RSA keys, in the files that Salt keeps them in.

#[cfg(test)]
mod limits;
mod overlap;
mod pair;
mod pool;
mod presence;
mod public;
mod renewal;
mod salt;
mod succession;
mod trust;
mod voucher;

use std::path::{Path, PathBuf};

pub use overlap::MasterKeys;
pub use pair::KeyPair;
pub use pool::KeyPool;
pub use presence::{Challenge, Presence};
pub use public::{PublicKey, fingerprint};
pub use succession::{Lineage, Office, Succession};
use sylvite_common::files::FileError;
pub(crate) use trust::check_finger;
pub use trust::{Trust, TrustError};
pub use voucher::{MasterKey, signature_file};

/// Several times the size of the largest key that can be used.
const MAX_KEY_FILE: u64 = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the key in {}: {why}", path.display())]
    Unusable { path: PathBuf, why: &'static str },
    #[error("cannot make a key of {0} bits: the sizes are 2048, 3072, 4096 and 8192")]
    Size(u32),
    #[error("cannot make a key: {0}")]
    Generate(String),
    #[error("cannot sign with the key: {0}")]
    Sign(#[from] rsa::Error),
    #[error("{} already exists, and a key is never overwritten", .0.display())]
    Exists(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

/// The text of a key file, or `None` if there is no such file.
pub fn read_pem(path: &Path) -> Result<Option<String>, FileError> {
    use std::io::Read;
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_KEY_FILE).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    sylvite_common::files::if_found(read()).map_err(FileError::on("read", path))
}

/// The lines of a PEM file without what editors add: a byte order mark, carriage returns, blanks.
fn pem_lines(pem: &str) -> impl Iterator<Item = &str> {
    pem.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

fn tidy(pem: &str) -> String {
    pem_lines(pem).flat_map(|line| [line, "\n"]).collect()
}
