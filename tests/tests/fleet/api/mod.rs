//! `salt-api`, as its clients see it.

mod commands;
mod config;
mod limits;
mod needs_openssl;
mod needs_salt;
mod refusals;
mod sessions;
mod streams;
mod webhooks;

use crate::support::*;

const USERS: &str = "{admin: ['.*', '@runner', '@wheel', '@jobs'], guest: [{m1: [test.echo]}]}";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const YAML: &str = "Content-Type: application/x-yaml";
const PING: &str = r#"{"client": "local", "tgt": "*", "fun": "test.ping"}"#;

/// A master with its minions, and an API with these options.
fn served<const N: usize>(fleet: &Fleet, options: Value) -> (Rc<Node>, [Rc<Node>; N], Api) {
    let (top, ids) = (fleet.master("top", &Api::master_options(USERS)), std::array::from_fn(|n| format!("m{}", n + 1)));
    let minions = ids.each_ref().map(|id| fleet.minion(id, &top, ""));
    let api = Api::start(&top, options);
    if N > 0 {
        top.wait_for_minions(&ids.each_ref().map(String::as_str));
    }
    (top, minions, api)
}

/// The entries of both maps, as JSON.
fn joined(mut map: Value, more: Value) -> String {
    map.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    map.to_string()
}

/// Makes `ca.pem`, and gives the options for a certificate that it signed.
fn certified(node: &Node) -> Value {
    peers::Sushy::certify(node, "ca", None);
    peers::Sushy::certify(node, "server", Some("ca"));
    json!({"ssl_crt": node.root.join("server.pem"), "ssl_key": node.root.join("server.key")})
}
