use sylvite_common::value::PackError::{Trailing, Truncated};
use sylvite_common::value::{pack_salt, unpack_salt};
use sylvite_common::{Value, map, yaml};
use sylvite_fuzz::Fuzz;

use crate::classic::client::{frame, unframe};
use crate::classic::pieces::MessagePack;
use crate::classic::pieces::tests::cut_up;
use crate::classic::request::Envelope;
use crate::classic::{AesKey, loads};
use crate::keys::{KeyPair, PublicKey};

const LOADS: [&str; 3] = [
    "{jid: '20260102030405060708', tgt: 'os:Debian', tgt_type: grain, delimiter: ':', user: u, fun: test.arg, \
     arg: [1, 'k={a: 1}', {__kwarg__: true, b: 2}], metadata: {a: 1}}",
    "{jid: 20260102030405060708, tgt: ['G@a:b c', or, d], tgt_type: compound, fun: [a.b, c.d], arg: [[1], []], \
     return: {a.b: 1, c.d: [2]}, retcode: [0, 1], success: true}",
    "{jid: '20260102030405060708_1', tgt: [a, b], tgt_type: list, fun: a.b, return: x, retcode: 2, out: nested}",
];

fn key() -> KeyPair {
    KeyPair::generate(2048).unwrap().0
}

#[test]
fn a_piece_is_one_value_however_the_stream_is_cut() {
    let stream = |load| frame(map! { "mid" => 1 }.into(), yaml::load(load).unwrap()).repeat(2);
    let wide = b"\x96\xca\0\0\0\0\xd1\0\x01\xd5\x01ab\xc5\0\x01a\xc7\x01\x02a\xde\0\x01\xc0\xc2".to_vec();
    Fuzz::new(LOADS.map(stream).into_iter().chain([wide])).bytes(|bytes| {
        let pieces = cut_up(MessagePack::default(), bytes, 4096).ok();
        assert_eq!(pieces, cut_up(MessagePack::default(), bytes, 1 + bytes.len() % 7).ok());
        for piece in pieces.iter().flatten() {
            assert!(!matches!(unpack_salt(piece, usize::MAX), Err(Trailing | Truncated)));
            _ = unframe(piece);
        }
        pieces.is_some_and(|it| !it.is_empty())
    });
}

#[cfg(feature = "zeromq")]
#[test]
fn zmtp_gives_the_same_messages_however_it_is_cut() {
    use crate::classic::zmtp::{Zmtp, is_greeting, is_small_talk};
    let greeting = [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL"[..], &[0; 48]].concat();
    let frames = b"\x04\x06\x05READY\x01\0\0\x02hi\x04\x07\x04PING\0\0\x01\x01a\x02\0\0\0\0\0\0\0\x03abc";
    Fuzz::new([[&greeting[..], frames].concat()]).bytes(|bytes| {
        // The greeting is passed on in the parts in which it comes.
        let messages = |step| {
            let (mut seen, pieces) = (0, cut_up(Zmtp::default(), bytes, step).ok()?);
            Some(pieces.into_iter().filter(|it| !is_greeting(&mut seen, it)).collect::<Vec<_>>())
        };
        assert_eq!(messages(4096), messages(1 + bytes.len() % 7));
        messages(4096).is_some_and(|all| all.iter().any(|it| !is_small_talk(it)))
    });
}

#[test]
fn loads_of_jobs_and_returns() {
    Fuzz::new(LOADS).words("pcre pillar ipcidr nodegroup ~ [] {}").cases(600).text(|text| {
        let Ok(load) = yaml::load(text) else { return false };
        let outcomes = loads::outcomes(load.get("fun"), &load);
        loads::job(&load).map(|job| (job.result(&outcomes), loads::publication(&job, &job.target))).is_ok()
    });
}

/// An envelope's `inner` is sealed as its load, since no changed bytes get past the seal.
#[test]
fn envelopes() {
    let (session, key) = (AesKey::generate().unwrap(), key().public().clone());
    let seeds = [
        "{enc: clear, version: 3, load: {cmd: _auth, id: a, nonce: n, token: t, enc_algo: OAEP-SHA224, pub: KEY}}"
            .into(),
        format!(
            "{{enc: aes, version: 3, id: a, sig_algo: PKCS1v15-SHA1, inner: {{id: a, cmd: c, sig: s, nonce: {}}}}}",
            "n".repeat(32)
        ),
    ];
    Fuzz::new(seeds).cases(400).text(move |text| {
        let text = text.replacen("KEY", &format!("{:?}", key.pem()), 1);
        let Some(mut envelope) = yaml::load(&text).ok().and_then(Value::into_map) else { return false };
        let sealed = envelope.get("inner").map(|load| Value::Bytes(session.seal(load, "").unwrap()));
        envelope.extend(sealed.map(|it| ("load".into(), it)));
        match unpack_salt(&pack_salt(&envelope.into()), usize::MAX).ok().and_then(|it| Envelope::read(it).ok()) {
            Some(Envelope::Sealed(sealed)) => sealed.open(session.clone()).map(|it| it.is_signed_by(&key)).is_ok(),
            knock => knock.is_some(),
        }
    });
}

#[test]
fn public_keys() {
    Fuzz::new([key().public().der()]).cases(500).bytes(|der| {
        let Some(key) = PublicKey::from_der(der) else { return false };
        assert_eq!(PublicKey::from_pem(&key.pem()).as_ref(), Some(&key));
        assert!(!key.verifies_x931(b"salt", &[1; 256]));
        true
    });
}

#[test]
fn only_the_signature_itself_has_the_padding_of_x931() {
    let key = key();
    let signature = key.sign_x931(b"salt").unwrap();
    let number = |bytes: &[u8]| bytes.iter().copied().skip_while(|byte| *byte == 0).collect::<Vec<_>>();
    Fuzz::new([signature.clone()]).cases(300).bytes(move |bytes| {
        assert!(!key.public().verifies_x931(b"salt", bytes) || number(bytes) == number(&signature));
        bytes.len() == signature.len()
    });
}
