//! Many keys from few primes, for a swarm and nothing else: anyone who sees two of them can break both.

use std::path::Path;

use rsa::BoxedUint;
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use rsa::traits::PrivateKeyParts;
use rustls::pki_types::PrivateKeyDer;

use super::pair::read_or_generate;
use super::{KeyError, KeyPair};

/// Key N is the same on every run and for every size of the pool, since the primes are kept.
pub struct KeyPool {
    primes: Vec<BoxedUint>,
}

impl KeyPool {
    /// Reads, or makes in `dir`, enough primes for `keys` keys.
    pub fn load_or_create(dir: &Path, keys: usize) -> Result<Self, KeyError> {
        let mut primes = Vec::new();
        while primes.len() <= pair_of(keys.saturating_sub(1)).0 {
            let path = dir.join(format!("{}.pem", primes.len() / 2));
            let seed = rsa::PrivateKey::from_pkcs1_pem(&read_or_generate(&path, 2048)?);
            let seed = seed.map_err(|_| KeyError::Unusable { path, why: "it is not an RSA private key" })?;
            primes.extend(seed.primes().iter().map(|prime| prime.as_ref().clone()));
        }
        Ok(Self { primes })
    }

    pub fn key(&self, index: usize) -> Result<KeyPair, KeyError> {
        let (high, low) = pair_of(index);
        let make = || -> Result<KeyPair, Box<dyn std::error::Error>> {
            let (p, q) = self.primes.get(high).zip(self.primes.get(low)).ok_or("the pool is too small")?;
            let der = rsa::PrivateKey::from_p_q(p.clone(), q.clone(), 65537u32.into())?.to_pkcs1_der()?;
            Ok(KeyPair::from_der(&PrivateKeyDer::Pkcs1(der.as_bytes().into()))?)
        };
        make().map_err(|error| KeyError::Generate(error.to_string()))
    }
}

/// Counts (1, 0), (2, 0), (2, 1), (3, 0) and so on.
fn pair_of(index: usize) -> (usize, usize) {
    let high = (8 * index + 1).isqrt().div_ceil(2);
    (high, index - high * (high - 1) / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_has_its_own_pair() {
        let expected = (1..200).flat_map(|high| (0..high).map(move |low| (high, low)));
        assert!(expected.enumerate().all(|(index, pair)| pair_of(index) == pair));
    }

    #[test]
    fn keys_differ_and_stay_the_same_as_the_pool_grows() {
        let dir = tempfile::tempdir().unwrap();
        let first = KeyPool::load_or_create(dir.path(), 1).unwrap().key(0).unwrap();
        let pool = KeyPool::load_or_create(dir.path(), 6).unwrap();
        assert_eq!(pool.key(0).unwrap().public(), first.public());
        assert_ne!(pool.key(5).unwrap().public(), first.public());
    }
}
