//! The trees that are simulated.

use std::sync::{Arc, LazyLock};

use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_transport::keys::PublicKey;

/// Each node with the masters above it. Names that end in a digit are minions'.
pub(crate) type Shape = &'static [(&'static str, &'static [usize])];

pub(crate) const TIERS: Shape =
    &[("top", &[]), ("region", &[0]), ("site", &[1]), ("hub1", &[0]), ("web1", &[1]), ("web2", &[2]), ("web3", &[2])];

/// Two syndics for one region, whose minions serve both.
pub(crate) const TWINS: Shape = &[("top", &[]), ("left", &[0]), ("right", &[0]), ("web1", &[1, 2]), ("web2", &[1, 2])];

pub(crate) fn is_minion(name: &str) -> bool {
    name.ends_with(|it: char| it.is_ascii_digit())
}

pub(crate) fn config(shape: Shape, node: usize) -> Arc<MasterConfig> {
    const TWINNED: &str = "syndics: {left: {minions: '*', region: east}, right: {minions: '*', region: east}}";
    static ALL: LazyLock<[Arc<MasterConfig>; 3]> = LazyLock::new(|| ["", TWINNED, "syndic_master: above"].map(load));
    ALL[if node > 0 { 2 } else { usize::from(shape == TWINS) }].clone()
}

fn load(options: &str) -> Arc<MasterConfig> {
    let folder = tempfile::tempdir().expect("cannot make a folder");
    let text = format!("link: required\norder_masters: True\n{options}");
    std::fs::write(folder.path().join("master"), text).expect("cannot write a config");
    MasterConfig::load(folder.path()).expect("the config is wrong").config.into()
}

/// It has the form of an RSA key, and is only ever compared.
pub(crate) fn key(id: &MinionId) -> PublicKey {
    let (name, length) = (id.as_str().as_bytes(), id.as_str().len() as u8);
    let algorithm = b"\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
    let der = [&[0x30, 18 + length][..], algorithm, &[0x03, 1 + length, 0], name].concat();
    PublicKey::from_der(&der).expect("the key is malformed")
}
