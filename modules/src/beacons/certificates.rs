//! The `cert_info` beacon: certificates that are about to expire.

use std::net::IpAddr;

use base64::Engine;
use der::asn1::{AnyRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{Decode, Reader, SliceReader, Tag, Tagged};
use jiff::Timestamp;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, files, map};

use crate::host::blocking;

const NOTIFY_DAYS: i64 = 45;

/// OpenSSL's names. Any other identifier is shown as its numbers.
const NAMES: &str =
    "2.5.4.3=CN 2.5.4.4=SN 2.5.4.5=serialNumber 2.5.4.6=C 2.5.4.7=L 2.5.4.8=ST 2.5.4.9=street 2.5.4.10=O
    2.5.4.11=OU 2.5.4.12=title 2.5.4.15=businessCategory 2.5.4.17=postalCode 2.5.4.42=GN 2.5.4.97=organizationIdentifier
    1.2.840.113549.1.9.1=emailAddress 0.9.2342.19200300.100.1.25=DC 0.9.2342.19200300.100.1.1=UID
    1.2.840.113549.1.1.4=md5WithRSAEncryption 1.2.840.113549.1.1.5=sha1WithRSAEncryption 1.2.840.113549.1.1.10=rsassaPss
    1.2.840.113549.1.1.11=sha256WithRSAEncryption 1.2.840.113549.1.1.12=sha384WithRSAEncryption
    1.2.840.113549.1.1.13=sha512WithRSAEncryption 1.2.840.10045.4.3.2=ecdsa-with-SHA256
    1.2.840.10045.4.3.3=ecdsa-with-SHA384 1.2.840.10045.4.3.4=ecdsa-with-SHA512 1.3.101.112=ED25519 1.3.101.113=ED448
    2.5.29.14=subjectKeyIdentifier 2.5.29.15=keyUsage 2.5.29.17=subjectAltName 2.5.29.18=issuerAltName
    2.5.29.19=basicConstraints 2.5.29.30=nameConstraints 2.5.29.31=crlDistributionPoints 2.5.29.32=certificatePolicies
    2.5.29.35=authorityKeyIdentifier 2.5.29.37=extendedKeyUsage 1.3.6.1.5.5.7.1.1=authorityInfoAccess";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    files: Vec<Value>,
    notify_days: Option<i64>,
}

/// Each path, and from how many days before its end it is reported. Below zero, it always is.
struct Certificates(Vec<(String, i64)>);

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let Options { files, notify_days } = config.read()?;
    let file = |written: &Value| {
        let (path, own) =
            written.as_map().and_then(Map::first).map_or((written, None), |(path, it)| (path, it.get("notify_days")));
        let path = path.as_str().ok_or("each of `files` must be a path, or `{PATH: {notify_days: DAYS}}`")?;
        let own =
            own.cloned().map(i64::from_arg).transpose().map_err(|why| format!("files.{path}.notify_days {why}"))?;
        Ok((path.to_owned(), own.or(notify_days).unwrap_or(NOTIFY_DAYS)))
    };
    Ok(Box::new(Certificates(files.iter().map(file).collect::<Result<_>>()?)))
}

impl Sensor for Certificates {
    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let mut certificates = Vec::new();
            for (path, days) in self.0.clone() {
                let read = move || {
                    let text = files::read_text(path.as_ref()).map_err(|why| format!("cannot read {path}: {why}"))?;
                    Ok(describe(&path, &text).ok_or_else(|| format!("{path} holds no certificate in PEM"))?)
                };
                match blocking(read).await {
                    Ok((left, it)) => certificates.extend((days < 0 || left.div_euclid(86400) <= days).then_some(it)),
                    Err(why) => found.problems.push(why.to_string()),
                }
            }
            found.events.extend((!certificates.is_empty()).then(|| map! { "certificates" => certificates }));
            Ok(())
        })
    }
}

/// The first certificate, and the seconds that it has left.
fn describe(path: &str, pem: &str) -> Option<(i64, Map)> {
    let body: String =
        pem.split_once("-----BEGIN CERTIFICATE-----")?.1.split_once("-----END")?.0.split_whitespace().collect();
    let bytes = base64::engine::general_purpose::STANDARD.decode(body).ok()?;
    let fields = parts(*parts(AnyRef::from_der(&bytes).ok()?)?.first()?)?;
    let (version, fields) = match fields.split_first()? {
        (first, rest) if first.tag().is_context_specific() => (*parts(*first)?.first()?.value().first()?, rest),
        _ => (0, &fields[..]),
    };
    let [serial, algorithm, issuer, validity, subject, _key, rest @ ..] = fields else { return None };
    let [start, end] = <[_; 2]>::try_from(parts(*validity)?).ok()?.map(time);
    let (mut all, left) = (map! { "cert_path" => path }, end?.as_second() - Timestamp::now().as_second());
    for (key, name) in [("issuer", issuer), ("subject", subject)] {
        let pairs = components(*name)?;
        let text = pairs.iter().map(|(key, it)| format!("{key}=\"{it}\"")).collect::<Vec<_>>().join(",");
        let pairs: Map = pairs.into_iter().map(|(key, it)| (key.into(), it.into())).collect();
        all.extend(map! { key => text, format!("{key}_dict") => pairs });
    }
    for (key, time) in [("notAfter", end?), ("notBefore", start?)] {
        let [raw, text] = ["%Y%m%d%H%M%SZ", "%Y-%m-%d %H:%M:%SZ"].map(|form| time.strftime(form).to_string());
        all.extend(map! { format!("{key}_raw") => raw, key => text });
    }
    let listed = rest.iter().find(|it| it.tag().is_context_specific() && it.tag().number().0 == 3);
    let extensions = listed.and_then(|it| parts(*parts(*it)?.first()?)).unwrap_or_default();
    all.extend(map! {
        "serial_number" => decimal(serial.value().get(..serial.value().len().min(64))?),
        "signature_algorithm" => name_of(parts(*algorithm)?.first()?)?,
        "version" => u32::from(version),
        "extensions" => extensions.into_iter().filter_map(extension).collect::<Vec<_>>(),
        "has_expired" => left < 0,
    });
    Some((left, all))
}

fn parts(whole: AnyRef<'_>) -> Option<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(whole.value()).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode().ok())).collect()
}

fn name_of(identifier: &AnyRef) -> Option<String> {
    let numbers = ObjectIdentifier::from_bytes(identifier.value()).ok()?.to_string();
    let known = NAMES.split_whitespace().find_map(|it| it.strip_prefix(&numbers)?.strip_prefix('='));
    Some(known.map(String::from).unwrap_or(numbers))
}

fn components(name: AnyRef) -> Option<Vec<(String, String)>> {
    let pair = |it: AnyRef| {
        let [key, value] = parts(it)?.try_into().ok()?;
        let wide: Vec<_> = value.value().chunks_exact(2).map(|it| u16::from_be_bytes([it[0], it[1]])).collect();
        let text = if value.tag() == Tag::BmpString { String::from_utf16_lossy(&wide) } else { text(&value) };
        Some((name_of(&key)?, text))
    };
    parts(name)?.into_iter().filter_map(parts).flatten().map(pair).collect()
}

fn time(time: AnyRef) -> Option<Timestamp> {
    let since = time.decode_as::<UtcTime>().map(|it| it.to_unix_duration());
    let since = since.or_else(|_| time.decode_as::<GeneralizedTime>().map(|it| it.to_unix_duration()));
    // A certificate that never expires ends on a day that no `Timestamp` has.
    Some(Timestamp::from_second(since.ok()?.as_secs().try_into().ok()?).unwrap_or(Timestamp::MAX))
}

fn extension(extension: AnyRef) -> Option<Map> {
    let fields = parts(extension)?;
    let (name, value) = (name_of(fields.first()?)?, AnyRef::from_der(fields.last()?.value()).ok()?);
    let hex = |bytes: &[u8]| bytes.iter().map(|it| format!("{it:02X}")).collect::<Vec<_>>().join(":");
    let alternative = |it: &AnyRef| match it.tag().number().0 {
        1 => format!("email:{}", text(it)),
        2 => format!("DNS:{}", text(it)),
        6 => format!("URI:{}", text(it)),
        7 => {
            let ip = <[u8; 4]>::try_from(it.value())
                .map(IpAddr::from)
                .or(<[u8; 16]>::try_from(it.value()).map(IpAddr::from));
            format!("IP:{}", ip.map_or_else(|_| hex(it.value()), |it| it.to_string()))
        }
        _ => hex(it.value()),
    };
    let data = match &*name {
        "subjectAltName" | "issuerAltName" => parts(value)?.iter().map(alternative).collect::<Vec<_>>().join(", "),
        "basicConstraints" => {
            let fields = parts(value)?;
            let is_ca = fields.iter().any(|it| it.tag() == Tag::Boolean && it.value() != [0]);
            let length = fields.iter().find_map(|it| it.decode_as::<u32>().ok()).map(|it| format!(", pathlen:{it}"));
            format!("CA:{}{}", if is_ca { "TRUE" } else { "FALSE" }, length.unwrap_or_default())
        }
        _ => hex(value.value()),
    };
    Some(map! { "ext_name" => name, "ext_data" => data })
}

fn text(value: &AnyRef) -> String {
    String::from_utf8_lossy(value.value()).into_owned()
}

/// As on Salt's wire, a number of more than 64 bits is its digits.
fn decimal(bytes: &[u8]) -> Value {
    let mut digits = vec![0u32];
    for byte in bytes {
        let mut carry = u32::from(*byte);
        for digit in &mut digits {
            (*digit, carry) = ((*digit * 256 + carry) % 10, (*digit * 256 + carry) / 10);
        }
        digits
            .extend(std::iter::successors(Some(carry), |it| Some(it / 10)).take_while(|it| *it > 0).map(|it| it % 10));
    }
    let text: String = digits.iter().rev().map(u32::to_string).collect();
    text.parse::<u64>().map_or_else(|_| text.into(), Value::from)
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        [if body.len() < 128 { vec![tag] } else { vec![tag, 0x81] }, vec![body.len() as u8], body].concat()
    }

    #[test]
    fn certificates() {
        let name = b"\x30\x0d\x31\x0b\x30\x09\x06\x03\x55\x04\x03\x1e\x02\0a";
        let validity = der(0x30, &[b"\x17\x0d260101000000Z", b"\x18\x0f99991231235959Z"]);
        let names = b"\x30\x12\x06\x03\x55\x1d\x11\x04\x0b\x30\x09\x82\x01a\x87\x04\x0a\0\0\x01";
        let limits = b"\x30\x0f\x06\x03\x55\x1d\x13\x04\x08\x30\x06\x01\x01\xff\x02\x01\x01";
        let start = b"\xa0\x03\x02\x01\x02\x02\x02\x01\xff\x30\x05\x06\x03\x2b\x65\x70";
        let signed = der(0x30, &[start, name, &validity, name, b"\x30\0", &der(0xa3, &[&der(0x30, &[names, limits])])]);
        Fuzz::new([der(0x30, &[&signed])]).bytes(|bytes| {
            let body = base64::engine::general_purpose::STANDARD.encode(bytes);
            describe("a.pem", &format!("-----BEGIN CERTIFICATE-----{body}-----END")).is_some()
        });
    }
}
