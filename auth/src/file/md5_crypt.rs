//! The MD5 scheme of crypt(3), and Apache's variant, which is what `htpasswd` writes unless it is told otherwise.
//!
//! No maintained crate has the variant. This only checks old hashes, and makes none.

use md5::{Digest, Md5};

const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ORDER: [&[usize]; 6] = [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];

/// The last part of `$ID$SALT$DIGEST`.
pub fn md5_crypt(id: &str, password: &str, salt: &str) -> String {
    let (password, salt) = (password.as_bytes(), salt.as_bytes());
    let mut start = [password, b"$", id.as_bytes(), b"$", salt].concat();
    start.extend(Md5::digest([password, salt, password].concat()).iter().cycle().take(password.len()));
    let lengths = std::iter::successors(Some(password.len()), |length| Some(length >> 1));
    start.extend(lengths.take_while(|length| *length > 0).map(|length| if length % 2 == 1 { 0 } else { password[0] }));
    let digest = (0..1000).fold(Md5::digest(start), |digest, round| {
        let (first, last) = if round % 2 == 1 { (password, &digest[..]) } else { (&digest[..], password) };
        let unless_multiple = |of, bytes| if round % of == 0 { &[][..] } else { bytes };
        Md5::digest([first, unless_multiple(3, salt), unless_multiple(7, password), last].concat())
    });
    let digits = |group: &[usize]| {
        let number = group.iter().fold(0, |number, at| number << 8 | usize::from(digest[*at]));
        (0..=group.len()).map(move |place| char::from(DIGITS[number >> (6 * place) & 63]))
    };
    ORDER.into_iter().flat_map(digits).collect()
}
