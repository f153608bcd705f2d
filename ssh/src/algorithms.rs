//! Which algorithms are offered.

use russh::client::{Config, GexParams};
use russh::keys::{Algorithm, EcdsaCurve, HashAlg};
use russh::{AlgorithmKind, Preferred, SshId, cipher, kex, mac};
use sylvite_device::DeviceError;

use crate::tame;

/// The cheapest first: a proxy may open a thousand sessions at once.
const KEX: &[kex::Name] = &[
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_GEX_SHA256,
    kex::DH_G16_SHA512,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];
const OLD_KEX: &[kex::Name] = &[kex::DH_G14_SHA1, kex::DH_GEX_SHA1, kex::DH_G1_SHA1];

const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];
const OLD_CIPHERS: &[cipher::Name] = &[cipher::AES_128_CBC, cipher::AES_192_CBC, cipher::AES_256_CBC];

const MACS: &[mac::Name] = &[mac::HMAC_SHA256_ETM, mac::HMAC_SHA512_ETM, mac::HMAC_SHA256, mac::HMAC_SHA512];
const OLD_MACS: &[mac::Name] = &[mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

const KEYS: &[Algorithm] = &[
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];
const OLD_KEYS: &[Algorithm] = &[Algorithm::Rsa { hash: None }];

/// Packets that wait for a reader before the socket is left unread. With 32 KiB in each, this bounds an idle session.
const QUEUED_PACKETS: usize = 16;

/// Host key types that are `on_file` come first, so that a host with several keys shows one that can be checked.
pub(crate) fn config(legacy: bool, on_file: &[Algorithm]) -> Config {
    fn offer<T: Clone>(usual: &[T], old: &[T], legacy: bool) -> Vec<T> {
        [usual, if legacy { old } else { &[] }].concat()
    }
    let is_same = |a: &Algorithm, b: &Algorithm| a == b || (a.clone().is_rsa() && b.clone().is_rsa());
    let mut keys = offer(KEYS, OLD_KEYS, legacy);
    keys.sort_by_key(|key| !on_file.iter().any(|known| is_same(known, key)));
    let preferred = Preferred {
        kex: offer(KEX, OLD_KEX, legacy).into(),
        key: keys.into(),
        cipher: offer(CIPHERS, OLD_CIPHERS, legacy).into(),
        mac: offer(MACS, OLD_MACS, legacy).into(),
        ..Preferred::DEFAULT
    };
    Config {
        client_id: SshId::Standard("SSH-2.0-Sylvite".into()),
        preferred,
        gex: GexParams::new(2048, 3072, 8192).unwrap_or_default(),
        channel_buffer_size: QUEUED_PACKETS,
        ..Config::default()
    }
}

pub(crate) fn mismatch(kind: &AlgorithmKind, theirs: &[String]) -> DeviceError {
    fn any_of<T: AsRef<str>>(old: &[T], theirs: &[String]) -> bool {
        old.iter().any(|name| theirs.iter().any(|it| it == name.as_ref()))
    }
    let (what, is_old) = match kind {
        AlgorithmKind::Kex => ("key exchange", any_of(OLD_KEX, theirs)),
        AlgorithmKind::Key => ("host key", any_of(OLD_KEYS, theirs)),
        AlgorithmKind::Cipher => ("cipher", any_of(OLD_CIPHERS, theirs)),
        AlgorithmKind::Mac => ("MAC", any_of(OLD_MACS, theirs)),
        AlgorithmKind::Compression => ("compression", false),
    };
    let is_algorithm = |name: &&str| !name.starts_with("kex-strict-") && !name.starts_with("ext-info-");
    let theirs = tame(&theirs.iter().map(String::as_str).filter(is_algorithm).collect::<Vec<_>>().join(", "));
    DeviceError::broken(if is_old {
        format!(
            "it offers only old {what} algorithms ({theirs}); set `legacy_algorithms: true` for this host to use them"
        )
    } else {
        format!("none of its {what} algorithms is supported ({theirs})")
    })
}
