//! Whether the keys in a `pki_dir` can be used as they are.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use sylvite_common::MinionId;
use sylvite_common::config::{HashType, KeySigning, MasterConfig, Upstream};
use sylvite_common::files::{if_found, read_text};
use sylvite_transport::keys::{KeyPair, PublicKey, fingerprint};
use sylvite_transport::local::KeyState;

use super::report::Topic::Keys;
use super::report::Verdict::{Blocks, Differs};
use super::report::{Finding, Report};
use crate::output::text::count;

pub const MINIONS_MASTER: &str = "minion_master.pub";
pub const SYNDICS_MASTER: &str = "syndic_master.pub";

/// Returns the ids that are accepted.
pub fn of_master(config: &MasterConfig, report: &mut Report) -> Vec<MinionId> {
    let dir = &config.node.pki_dir;
    let ids = accepted(&dir.join(KeyState::Accepted.folder()), report);
    report.add(private(&dir.join("master.pem"), !ids.is_empty()));
    match &config.key_signing {
        KeySigning { is_on: false, .. } => {}
        KeySigning { is_stored: false, key_name: name, .. } => {
            report.add(private(&dir.join(format!("{name}.pem")), !ids.is_empty()))
        }
        KeySigning { file_name, .. } => {
            let file = &dir.join(file_name);
            read_text(file).err().into_iter().for_each(|why| report.add(Keys.unreadable(file, why)));
        }
    }
    ids
}

/// Of a minion, a proxy or a syndic. `cached` names its copy of its master's key.
pub fn of_node(dir: &Path, upstream: &Upstream, cached: &str, report: &mut Report) {
    let cached = dir.join(cached);
    report.add(private(&dir.join("minion.pem"), cached.exists()));
    report.add(masters_key(&cached, upstream.finger.as_deref()).unwrap_or_else(|finding| *finding));
    if let Some(verifying) = &upstream.key_verifying {
        let next = "Copy it from the master's `pki_dir`, since `verify_master_pubkey_sign` needs it.";
        public(&dir.join(format!("{}.pub", verifying.name)), next).err().into_iter().for_each(|it| report.add(*it));
    }
}

/// `is_known` says whether a peer has met this node, and so expects the key that it had.
fn private(file: &Path, is_known: bool) -> Finding {
    let finding = match read_text(file).map(|pem| (KeyPair::from_pem(&pem), pem.contains("ENCRYPTED"))) {
        Ok((Ok(_), _)) => Keys.works("this key is used as it is"),
        Ok((Err(why), true)) => Keys.finding(Blocks, why, "Store it without one, by `openssl rsa -in FILE -out NEW`."),
        Ok((Err(why), false)) => Keys.finding(
            Blocks,
            why,
            "Restore it, or have Salt make a new key and its peers take that, before the swap.",
        ),
        Err(why) if why.kind() != ErrorKind::NotFound => Keys.unreadable(file, why),
        // Salt 3008 keeps a master's key under the host's name, and links to it by an absolute path.
        Err(_) if file.is_symlink() => {
            Keys.finding(Blocks, "it is a link that leads nowhere", "Point it at the key, or put the key in its place.")
        }
        Err(_) if is_known => {
            Keys.finding(Blocks, "it is not there, and peers would refuse a new key", "Restore it from a backup.")
        }
        Err(_) => {
            Keys.finding(Differs, "it is not there, so a new key is made", "If this daemon has run, check `pki_dir`.")
        }
    };
    finding.at(file, None)
}

fn masters_key(file: &Path, finger: Option<&str>) -> Result<Finding, Box<Finding>> {
    use HashType::{Md5, Sha1, Sha224, Sha256, Sha384, Sha512};
    if fs::symlink_metadata(file).is_err_and(|why| why.kind() == ErrorKind::NotFound) {
        let next = "Copy the master's `master.pub` here, or set `master_finger`.";
        let finding = match finger {
            Some(_) => Keys.works("it is not there, and `master_finger` says which master to trust"),
            None => Keys.finding(Differs, "it is not there, so the first master to answer is trusted", next),
        };
        return Ok(finding.at(file, None));
    }
    let pem = public(file, "Put the master's `master.pub` in its place.")?.pem();
    let has =
        |finger| [Sha256, Md5, Sha1, Sha224, Sha384, Sha512].into_iter().any(|it| fingerprint(&pem, it) == finger);
    let finding = if finger.is_none_or(has) {
        Keys.works("the master is known by this key")
    } else {
        let message = format!("its fingerprint, {}, is not the configured one", fingerprint(&pem, Sha256));
        let next =
            "Compare with `salt-key -F master` on the master. Correct `master_finger` or `syndic_finger`, or the file.";
        Keys.finding(Blocks, message, next)
    };
    Ok(finding.at(file, None))
}

fn public(file: &Path, next: &str) -> Result<PublicKey, Box<Finding>> {
    let unusable = |why: &str| Box::new(Keys.finding(Blocks, why, next).at(file, None));
    let key = match read_text(file) {
        Ok(pem) => PublicKey::from_pem(&pem),
        Err(why) if why.kind() == ErrorKind::InvalidData => None,
        Err(why) if why.kind() == ErrorKind::NotFound => return Err(unusable("it is not there")),
        Err(why) => return Err(Keys.unreadable(file, why).into()),
    };
    match key {
        Some(key) if has_usable_size(&key) => Ok(key),
        Some(_) => Err(unusable("it is not a key of 2048 to 8192 bits")),
        None => Err(unusable("it holds no RSA public key")),
    }
}

/// In the DER of any key of these sizes, the modulus has its length at one place, and a byte for its sign.
fn has_usable_size(key: &PublicKey) -> bool {
    const INTEGER: u8 = 0x02;
    const TWO_LENGTH_BYTES: u8 = 0x82;
    let Some(&[INTEGER, TWO_LENGTH_BYTES, high, low]) = key.der().get(28..32) else { return false };
    (2048 / 8 + 1..=8192 / 8 + 1).contains(&u16::from_be_bytes([high, low]))
}

fn accepted(dir: &Path, report: &mut Report) -> Vec<MinionId> {
    let entries = if_found(fs::read_dir(dir)).unwrap_or_else(|why| {
        report.add(Keys.unreadable(dir, why));
        None
    });
    let (mut ids, mut usable) = (Vec::new(), 0);
    for entry in entries.into_iter().flatten().flatten() {
        let (file, name) = (entry.path(), entry.file_name());
        let key = public(&file, "Delete it with `salt-key -d`, and accept a new key from that minion.");
        let id = name.to_str().ok_or("its name is not UTF-8".to_owned());
        match (id.and_then(|name| name.parse::<MinionId>().map_err(|why| why.to_string())), key) {
            (Ok(id), key) => {
                ids.push(id);
                key.map_or_else(|finding| report.add(*finding), |_| usable += 1);
            }
            (Err(why), Ok(_)) => {
                report
                    .add(Keys.finding(Blocks, why, "Give that minion another id, or delete its key.").at(&file, None));
            }
            // Such as Salt's `.key_cache`, or an editor's file.
            (Err(_), Err(_)) => {}
        }
    }
    if usable > 0 {
        report.add(Keys.works(format!("{} can be used", count(usable, "accepted key"))).at(dir, None));
    }
    ids.sort();
    ids
}
