//! A node's own key.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::rsa::KeySize;
use rsa::pkcs8::PrivateKeyInfoRef;
use rsa::pkcs8::der::pem::{LineEnding, encode_string};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;
use sylvite_common::files;

use super::{KeyError, PublicKey, read_pem, tidy};

/// Kept as `NAME.pem` and `NAME.pub` in a `pki_dir`.
#[derive(Clone)]
pub struct KeyPair {
    pub(crate) tls: Arc<CertifiedKey>,
    pub(super) private: Arc<Private>,
    public: PublicKey,
    /// Where it was read from, and where a rotation puts the next.
    pub(super) file: Option<Arc<Path>>,
}

pub(super) struct Private {
    pub der: PrivateKeyDer<'static>,
    pub parsed: OnceLock<Option<Box<rsa::PrivateKey>>>,
}

impl KeyPair {
    /// Reads the pair, and makes it first if there is none. A missing public half is written again.
    pub fn load_or_create(dir: &Path, name: &str, bits: u32) -> Result<Self, KeyError> {
        let path = dir.join(format!("{name}.pem"));
        let pem = read_or_generate(&path, bits)?;
        let pair = Self::from_file(&path, Some(pem))?;
        let public = dir.join(format!("{name}.pub"));
        if read_pem(&public)?.and_then(|pem| PublicKey::from_pem(&pem)).as_ref() != Some(&pair.public) {
            files::replace(&public, pair.public.pem().as_bytes(), 0o644)?;
        }
        Ok(pair)
    }

    /// Makes a new pair, and fails if the name is taken.
    pub fn create(dir: &Path, name: &str, bits: u32) -> Result<Self, KeyError> {
        match ["pem", "pub"].map(|half| dir.join(format!("{name}.{half}"))).into_iter().find(|path| path.exists()) {
            Some(taken) => Err(KeyError::Exists(taken)),
            None => Self::load_or_create(dir, name, bits),
        }
    }

    /// A new pair that no file holds, with the text of its private half.
    pub fn generate(bits: u32) -> Result<(Self, String), KeyError> {
        let pem = generate(bits)?;
        Ok((Self::from_pem(&pem).map_err(|why| KeyError::Generate(why.into()))?, pem))
    }

    /// Reads a private key that must be there.
    pub fn load(path: &Path) -> Result<Self, KeyError> {
        Self::from_file(path, read_pem(path)?)
    }

    fn from_file(path: &Path, pem: Option<String>) -> Result<Self, KeyError> {
        let pair = pem.map_or(Err("there is no such file"), |pem| Self::from_pem(&pem));
        let pair = pair.map_err(|why| KeyError::Unusable { path: path.to_owned(), why })?;
        Ok(Self { file: Some(path.into()), ..pair })
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub fn from_pem(pem: &str) -> Result<Self, &'static str> {
        if pem.contains("ENCRYPTED") {
            return Err("it is protected by a passphrase, which is not supported");
        }
        Self::from_der(&PrivateKeyDer::from_pem_slice(tidy(pem).as_bytes()).map_err(|_| "it is not a PEM private key")?)
    }

    pub(super) fn from_der(der: &PrivateKeyDer<'_>) -> Result<Self, &'static str> {
        const WRONG_KIND: &str = "it is not an RSA key of 2048 to 8192 bits";
        let signer = rustls::crypto::aws_lc_rs::sign::any_supported_type(der).map_err(|_| WRONG_KIND)?;
        let public = signer.public_key().and_then(|der| PublicKey::from_der(&der)).ok_or(WRONG_KIND)?;
        let private = Arc::new(Private { der: der.clone_key(), parsed: OnceLock::new() });
        Ok(Self {
            tls: Arc::new(CertifiedKey::new(vec![public.der().to_vec().into()], signer)),
            private,
            public,
            file: None,
        })
    }
}

/// A minion and a syndic that start together share one key: the first to write it wins, and both read that.
pub(super) fn read_or_generate(path: &Path, bits: u32) -> Result<String, KeyError> {
    if let Some(pem) = read_pem(path)? {
        return Ok(pem);
    }
    let pem = generate(bits)?;
    path.parent().map(files::make_private_dir).transpose()?;
    if files::create(path, pem.as_bytes(), 0o400)? {
        return Ok(pem);
    }
    read_pem(path)?.ok_or_else(|| KeyError::Unusable { path: path.to_owned(), why: "it is a link that leads nowhere" })
}

/// A new key as PKCS #1, the form that Salt writes.
fn generate(bits: u32) -> Result<String, KeyError> {
    let size = match bits {
        2048 => KeySize::Rsa2048,
        3072 => KeySize::Rsa3072,
        4096 => KeySize::Rsa4096,
        8192 => KeySize::Rsa8192,
        _ => return Err(KeyError::Size(bits)),
    };
    let make = || -> Result<String, Box<dyn std::error::Error>> {
        let pkcs8: Pkcs8V1Der<'_> = aws_lc_rs::rsa::KeyPair::generate(size)?.as_der()?;
        let pkcs1 = PrivateKeyInfoRef::try_from(pkcs8.as_ref())?.private_key;
        Ok(encode_string("RSA PRIVATE KEY", LineEnding::LF, pkcs1.as_bytes()).map_err(|error| error.to_string())?)
    };
    make().map_err(|error| KeyError::Generate(error.to_string()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use sylvite_common::config::HashType;

    use super::*;
    use crate::keys::fingerprint;

    #[test]
    fn a_key_is_made_once_and_survives_an_editor() {
        let dir = tempfile::tempdir().unwrap();
        let (private, public) = (dir.path().join("minion.pem"), dir.path().join("minion.pub"));
        let pair = KeyPair::load_or_create(dir.path(), "minion", 2048).unwrap();
        assert_eq!(fs::metadata(&private).unwrap().permissions().mode() & 0o777, 0o400);
        assert!(matches!(KeyPair::create(dir.path(), "minion", 2048), Err(KeyError::Exists(_))));

        let edit = |pem: &str| format!("\u{feff}{}\r\n\r\n", pem.replace('\n', " \r\n"));
        let edited = edit(&fs::read_to_string(&private).unwrap());
        [&private, &public].iter().for_each(|path| fs::remove_file(path).unwrap());
        fs::write(&private, edited).unwrap();
        assert_eq!(KeyPair::load_or_create(dir.path(), "minion", 2048).unwrap().public(), pair.public());

        let pem = fs::read_to_string(public).unwrap();
        assert_eq!(PublicKey::from_pem(&edit(&pem)).as_ref(), Some(pair.public()));
        assert_eq!(fingerprint(&edit(&pem), HashType::Sha256), fingerprint(&pem, HashType::Sha256));
    }

    #[test]
    fn a_damaged_key_is_named_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("master.pem");
        fs::write(&path, "not a key").unwrap();
        let error = KeyPair::load_or_create(dir.path(), "master", 2048).err().unwrap().to_string();
        assert_eq!(error, format!("cannot use the key in {}: it is not a PEM private key", path.display()));
        assert_eq!(fs::read_to_string(path).unwrap(), "not a key");
    }
}
