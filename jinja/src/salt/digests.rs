//! Salt's filters for hashes, encodings and random text.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;
use sylvite_common::hex;

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::object::Object;

/// The namespace of Salt's name-based UUIDs.
const UUID_NAMESPACE: u128 = 0x9163_3ebf_1c86_5e33_935a_2806_1f4b_480e;

pub const FILTERS: &[Builtin] = &[
    Builtin("md5", "", |it| digest("md5", it.this.bytes()?)),
    Builtin("sha1", "", |it| digest("sha1", it.this.bytes()?)),
    Builtin("sha256", "", |it| digest("sha256", it.this.bytes()?)),
    Builtin("sha512", "", |it| digest("sha512", it.this.bytes()?)),
    Builtin("hmac_compute", "shared_secret", |it| ok(hex(&hmac(it)?))),
    Builtin("hmac", "shared_secret challenge_hmac", |it| {
        ok(BASE64_STANDARD.encode(hmac(it)?).as_bytes() == it.need("challenge_hmac")?.bytes()?)
    }),
    Builtin("base64_encode", "", |it| ok(BASE64_STANDARD.encode(it.this.bytes()?))),
    Builtin("base64_decode", "", base64_decode),
    Builtin("uuid", "", uuid),
    Builtin("random_hash rand_str", "hash_type", |it| {
        let number = u128::from_le_bytes(random()?) % (it.this.int()?.unsigned_abs() + 1);
        digest(it.str_or("hash_type", "md5")?, number.to_string().as_bytes())
    }),
    Builtin("random_str", "", random_text),
    Builtin("gen_mac", "", |it| random().and_then(|[a, b, c]| ok(format!("{}:{a:02X}:{b:02X}:{c:02X}", &*it.text()?)))),
];

fn digest(kind: &str, bytes: &[u8]) -> Result<Object> {
    ok(match kind {
        "md5" => hex(&md5::Md5::digest(bytes)),
        "sha1" => hex(&sha1::Sha1::digest(bytes)),
        "sha224" => hex(&sha2::Sha224::digest(bytes)),
        "sha256" => hex(&sha2::Sha256::digest(bytes)),
        "sha384" => hex(&sha2::Sha384::digest(bytes)),
        "sha512" => hex(&sha2::Sha512::digest(bytes)),
        _ => fail!("`{kind}` is not one of md5, sha1, sha224, sha256, sha384 and sha512"),
    })
}

fn hmac(it: &Input) -> Result<Vec<u8>> {
    use hmac::{KeyInit, Mac};
    let keyed = hmac::Hmac::<sha2::Sha256>::new_from_slice(it.need("shared_secret")?.bytes()?);
    Ok(keyed.map_err(|error| error.to_string())?.chain_update(it.this.bytes()?).finalize().into_bytes().to_vec())
}

fn base64_decode(it: &Input) -> Result<Object> {
    let kept: Vec<u8> =
        it.this.bytes()?.iter().copied().filter(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c)).collect();
    let bytes = BASE64_STANDARD.decode(kept).map_err(|_| "this is not base64")?;
    Ok(str::from_utf8(&bytes).map_or_else(|_| bytes[..].into(), Object::from))
}

fn uuid(it: &Input) -> Result<Object> {
    let mut bytes = sha1::Sha1::digest([&UUID_NAMESPACE.to_be_bytes(), it.this.bytes()?].concat());
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-"))
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| format!("cannot get random bytes: {error}").into())
}

fn random_text(it: &Input) -> Result<Object> {
    let Ok(length @ ..=1024) = usize::try_from(it.this.int()?) else { fail!("the length must be from 0 to 1024") };
    ok(&BASE64_STANDARD.encode(random::<768>()?)[..length])
}
