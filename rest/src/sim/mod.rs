//! A simulated switch that answers RESTCONF over plain HTTP on loopback. It asks for no login, so it is read-only.

pub(crate) mod http;

use std::net::{Ipv4Addr, SocketAddr};

use http::{Request, response};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};
use sylvite_common::{Map, map};
use sylvite_device::{DeviceError, Result};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Not the usual one, so that it has to be discovered.
const ROOT: &str = "/api/restconf";

/// It serves until it is dropped.
pub struct Simulator {
    address: SocketAddr,
    serving: JoinHandle<()>,
}

impl Simulator {
    /// `port` is on 127.0.0.1; 0 for any that is free.
    pub async fn start(hostname: &str, port: u16) -> Result<Self> {
        let failed = |why| DeviceError::invalid(format!("cannot simulate a RESTCONF switch on port {port}: {why}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let (address, data) = (listener.local_addr().map_err(failed)?, datastore(hostname));
        Ok(Self { address, serving: tokio::spawn(http::serve(listener, move |request| answer(&data, &request))) })
    }

    /// The `proxy:` map that reaches it.
    pub fn proxy(&self) -> Map {
        map! { "proxytype" => "rest", "profile" => "restconf", "url" => format!("http://{}", self.address) }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

fn answer(data: &Json, request: &Request) -> Vec<u8> {
    let yang = |status, body: Json| response(status, &["Content-Type: application/yang-data+json"], &body.to_string());
    let error = |status, tag: &str, message: &str| {
        let error = json!({"error-type": "protocol", "error-tag": tag, "error-message": message});
        yang(status, json!({"ietf-restconf:errors": {"error": [error]}}))
    };
    match request.target.strip_prefix(ROOT) {
        _ if request.method != "GET" => error(405, "operation-not-supported", "the simulated switch is read-only"),
        _ if request.target.contains('?') => error(400, "invalid-value", "the simulated switch takes no query"),
        None if request.target == "/.well-known/host-meta" => {
            let xrd = format!(
                "<XRD xmlns='http://docs.oasis-open.org/ns/xri/xrd-1.0'><Link rel='restconf' href='{ROOT}'/></XRD>"
            );
            response(200, &["Content-Type: application/xrd+xml"], &xrd)
        }
        Some("") => yang(200, json!({"ietf-restconf:restconf": {"data": {}, "operations": {}}})),
        Some("/data") => yang(200, json!({"ietf-restconf:data": data})),
        path => match path.and_then(|it| resource(data, it.strip_prefix("/data/")?)) {
            Some(found) => yang(200, found),
            None => error(404, "invalid-value", "there is no such resource"),
        },
    }
}

/// Every list here has `name` or `ip` as its key.
fn resource(data: &Json, path: &str) -> Option<Json> {
    let (mut at, mut module, mut name, mut is_entry) = (data, "", "", false);
    for segment in path.split('/') {
        let (node, key) = segment.split_once('=').map_or((segment, None), |(node, key)| (node, Some(key)));
        (module, name) = node.split_once(':').unwrap_or((module, node));
        (at, is_entry) = (at.get(node)?, key.is_some());
        if let Some(key) = key.map(|it| percent_decode_str(it).decode_utf8_lossy()) {
            at = at.as_array()?.iter().find(|entry| entry["name"] == *key || entry["ip"] == *key)?;
        }
    }
    Some(json!({format!("{module}:{name}"): if is_entry { json!([at]) } else { at.clone() }}))
}

fn datastore(hostname: &str) -> Json {
    let started = Timestamp::now().to_string();
    let port = |number: u8, description: &str, is_up: bool| {
        let address = format!("198.51.100.{}", number * 4 + 1);
        json!({
            "name": format!("eth1/{number}"), "description": description, "type": "iana-if-type:ethernetCsmacd",
            "enabled": true, "oper-status": if is_up { "up" } else { "down" }, "last-change": started,
            "phys-address": format!("02:00:5e:00:53:{number:02x}"), "speed": "10000000000",
            "ietf-ip:ipv4": {"mtu": 1500, "address": [{"ip": address, "prefix-length": 30}]},
        })
    };
    let mut ports = [port(1, "uplink", true), port(2, "servers", true), port(3, "spare", false)];
    ports[0]["ietf-ip:ipv4"]["neighbor"] = json!([{"ip": "198.51.100.6", "link-layer-address": "02:00:5e:00:53:fe"}]);
    json!({
        "ietf-system:system": {"hostname": hostname},
        "ietf-system:system-state": {
            "platform": {"os-name": "Sylvite", "os-release": sylvite_common::VERSION},
            "clock": {"boot-datetime": started},
        },
        "ietf-hardware:hardware": {"component": [{
            "name": "chassis", "class": "iana-hardware:chassis", "mfg-name": "Sylvite",
            "model-name": "Simulated RESTCONF switch", "serial-num": format!("SIM-{hostname}"),
        }]},
        "ietf-interfaces:interfaces": {"interface": ports},
    })
}
