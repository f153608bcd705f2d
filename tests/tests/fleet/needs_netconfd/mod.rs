//! The NETCONF driver and the SSH client, against netconfd behind sshd.

mod config;
mod logins;
mod notifications;
mod operations;
mod states;
mod tiers;
mod transactions;
mod trials;

use std::any::Any;
use std::sync::Arc;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::Registry;
use sylvite_common::job::Call;
use sylvite_device::{Device, Fence, Kind, Library, Surroundings};
use sylvite_tests::peers::Netconfd;
use tokio::runtime::Runtime;

use crate::support::*;

static KINDS: &[&Kind] = &[&sylvite_netconf::KIND];
static FUNCTIONS: &[&[sylvite_common::function::Function]] =
    &[sylvite_device::FUNCTIONS, sylvite_netconf::KIND.functions];

const INTERFACES: &str = "urn:ietf:params:xml:ns:yang:ietf-interfaces";

/// One session with the device, as a proxy has. Dropping it drops the session.
struct Client {
    place: Place,
    runtime: Runtime,
}

struct Place(Arc<Device>);

impl Capabilities for Place {
    fn subject(&self) -> Option<&dyn Any> {
        Some(&*self.0)
    }
}

impl Client {
    /// `options` take the place of those that reach the peer.
    fn new(peer: &Netconfd, options: Value) -> Self {
        let mut proxy = peer.login();
        proxy["proxytype"] = "netconf".into();
        proxy.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let around = Surroundings::new(Library::new(KINDS, Vec::new()), 1).into();
        let device = Device::new(&"r1".parse().unwrap(), &as_map(proxy), around, Fence::default()).unwrap();
        Self {
            place: Place(device),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    fn of(peer: &Netconfd) -> Self {
        Self::new(peer, json!({}))
    }

    fn call(&self, fun: &str, kwargs: Value) -> Value {
        let call = Call { kwargs: as_map(kwargs), ..Call::new(fun) };
        let reply = self.runtime.block_on(Registry::new(FUNCTIONS).try_call(&self.place, &call));
        serde_json::to_value(reply.unwrap().value).unwrap()
    }

    #[track_caller]
    fn ok(&self, fun: &str, kwargs: Value) -> Value {
        let returned = self.call(fun, kwargs);
        assert_eq!(returned["result"], true, "{fun}: {returned}");
        returned
    }

    #[track_caller]
    fn out(&self, fun: &str) -> Value {
        self.ok(fun, json!({}))["out"].take()
    }

    #[track_caller]
    fn fails(&self, fun: &str, kwargs: Value, reason: &str) -> Value {
        let returned = self.call(fun, kwargs);
        let is_as_expected = returned["result"] == false && returned["comment"].as_str().unwrap().contains(reason);
        assert!(is_as_expected, "expected {reason:?} from {fun}: {returned}");
        returned
    }

    /// Each interface in that store, as `name=description`.
    #[track_caller]
    fn interfaces(&self, source: &str) -> Vec<String> {
        let found = self.ok("netconf.get_config", json!({"source": source}))["out"]["interfaces"]["interface"].take();
        let all = found.as_array().cloned().unwrap_or_else(|| vec![found]);
        all.iter().filter_map(|it| Some(format!("{}={}", it["name"].as_str()?, it["description"].as_str()?))).collect()
    }

    /// The lock is granted only if nobody holds it and the store has no edits.
    #[track_caller]
    fn finds_it_free(&self) {
        self.out("netconf.lock");
        self.out("netconf.unlock");
    }
}

fn as_map(value: Value) -> sylvite_common::Map {
    serde_json::from_value::<sylvite_common::Value>(value).unwrap().as_map().unwrap().clone()
}

fn interface(name: &str, description: &str) -> String {
    format!(
        "<interfaces xmlns='{INTERFACES}'><interface><name>{name}</name><description>{description}</description>\
         <type xmlns:t='urn:ietf:params:xml:ns:yang:iana-if-type'>t:ethernetCsmacd</type>\
         <ipv4 xmlns='urn:ietf:params:xml:ns:yang:ietf-ip'><mtu>1400</mtu>\
         <address><ip>192.0.2.1</ip><prefix-length>24</prefix-length></address></ipv4></interface></interfaces>"
    )
}

/// Edits the candidate with no lock, as a careless operator would, and leaves. Our own client never does.
fn edit_unlocked(peer: &Netconfd, config: &str) {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    let mut ssh = Command::new("ssh");
    ssh.current_dir(&peer.node.root).args(["-F", "none", "-i", "user_key", "-o", "UserKnownHostsFile=known_hosts"]);
    ssh.args([
        "-o",
        "BatchMode=yes",
        "-o",
        "IdentitiesOnly=yes",
        "-p",
        &peer.port.to_string(),
        "127.0.0.1",
        "-s",
        "netconf",
    ]);
    let mut ssh = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (ssh.stdin.take().unwrap(), BufReader::new(ssh.stdout.take().unwrap()));
    let mut lines = output.lines().map_while(Result::ok);
    lines.find(|line| line.contains("<session-id>")).unwrap();
    let base = "urn:ietf:params:xml:ns:netconf:base:1.0";
    let hello = "<capabilities><capability>urn:ietf:params:netconf:base:1.0</capability></capabilities>";
    let edit = format!("<edit-config><target><candidate/></target><config>{config}</config></edit-config>");
    let both =
        format!("<hello xmlns='{base}'>{hello}</hello>]]>]]><rpc message-id='1' xmlns='{base}'>{edit}</rpc>]]>]]>");
    input.write_all(both.as_bytes()).unwrap();
    let answered = std::thread::spawn(move || lines.any(|line| line.contains("<ok/>")));
    // netconfd answers what came with the hello only when more comes.
    wait_until("the edit to be answered", || input.write_all(b" ").is_err() || answered.is_finished());
    ssh.kill().and_then(|()| ssh.wait()).unwrap();
    assert!(answered.join().unwrap());
}
