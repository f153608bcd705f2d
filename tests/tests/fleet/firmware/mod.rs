//! `firmware.*`, on hosts and on devices.

mod hosts;
mod http;
mod needs_lrzsz;

use std::process::Command;

use crate::support::devices::refused;
use crate::support::*;

/// The arguments for the image that [`publish`] makes.
const UPDATE: &str = "firmware.update salt://fw.bin salt://SHA256SUMS 2.0.0";

/// An image whose first line is its version. It has every byte, and fills no block of any size.
fn image(version: &str, size: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    format!("{version}\n").bytes().chain(std::iter::repeat_with(|| random.u8(..))).take(size).collect()
}

fn publish(master: &Node, image: &[u8]) {
    master.write("srv/salt/fw.bin", image);
    shell(master, "cd srv/salt && sha256sum fw.bin > SHA256SUMS");
}

#[track_caller]
fn shell(node: &Node, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(&node.root).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// A master with a pool of one proxy, whose devices all answer.
fn pool(fleet: &Fleet, devices: Value) -> Rc<Node> {
    let inventory = fleet.node("pool").write("devices.yaml", format!("{:#}", json!({"devices": devices})));
    let top = fleet.master("top", &format!("proxy_pools: {{lab: {{proxies: [px], inventory: {inventory:?}}}}}"));
    fleet.proxy("px", &top, "");
    top.wait_for_minions(&keys_of(&devices).iter().map(String::as_str).collect::<Vec<_>>());
    top
}

fn summary(outcome: &Value) -> Value {
    pick(outcome, &["result", "old", "new", "sent", "verified"])
}

fn updated() -> Value {
    json!({"result": true, "old": "1.0.0", "new": "2.0.0", "sent": true, "verified": true})
}
