//! OpenStack's Redfish emulator, with its fake driver.

use std::net::TcpStream;
use std::process::Command;
use std::rc::Rc;

use serde_json::{Value, json};

use super::python;
use crate::{Above, Fleet, Node, Process, Run, loopback, wait_until};

const PASSWORD: &str = "bmc-hunter2";

/// A controller behind TLS and basic authentication. Its servers are powered off, and have one interface each.
pub struct Sushy {
    /// It holds `ca.pem`, and the `server.pem` that this signed.
    pub node: Rc<Node>,
    pub port: u16,
    pub server: Process,
}

impl Sushy {
    pub fn start(fleet: &Fleet, name: &str, servers: usize) -> Self {
        let node = fleet.node(name);
        let (root, port) = (node.root.display(), node.ports().ret);
        Self::certify(&node, "ca", None);
        Self::certify(&node, "server", Some("ca"));
        let mut hash = python();
        hash.args(["-c", &format!("import bcrypt; print(bcrypt.hashpw(b'{PASSWORD}', bcrypt.gensalt(4)).decode())")]);
        node.write("users", format!("admin:{}", Run::of(hash).ok().out));
        let system = |n| {
            let nics = json!([{"mac": format!("02:00:5e:00:53:0{n}")}]);
            json!({"uuid": Self::id(n), "name": format!("node{n}"), "power_state": "Off", "nics": nics})
        };
        let options = [
            ("AUTH_FILE", json!(format!("{root}/users"))),
            ("STATE_DIR", json!(format!("{root}/state"))),
            ("FAKE_SYSTEMS", (1..=servers).map(system).collect()),
        ];
        let config =
            node.write("sushy.py", options.map(|(name, it)| format!("SUSHY_EMULATOR_{name} = {it}\n")).concat());

        let mut server = python();
        server.current_dir(&node.root).env("TMPDIR", &node.root).args(["-m", "sushy_tools.emulator.main", "--fake"]);
        server.arg("--config").arg(config).args(["-i", "127.0.0.1", "-p", &port.to_string()]);
        server.args(["--ssl-certificate", "server.pem", "--ssl-key", "server.key"]);
        let server = Process::start(server, &node.root.join("sushy"), |_| {});
        wait_until("sushy-tools to listen", || TcpStream::connect(loopback(port)).is_ok());
        Self { node, port, server }
    }

    pub fn id(server: usize) -> String {
        format!("00000000-0000-4000-8000-00000000000{server}")
    }

    /// Makes `NAME.pem` and `NAME.key`: for 127.0.0.1 if `signer` is given, and otherwise an authority's.
    pub fn certify(node: &Node, name: &str, signer: Option<&str>) {
        let mut line = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".to_owned();
        line += &format!(" -subj /CN={name} -out {name}.pem -keyout {name}.key");
        if let Some(signer) = signer {
            line += &format!(" -CA {signer}.pem -CAkey {signer}.key -addext subjectAltName=IP:127.0.0.1");
            line += " -addext basicConstraints=CA:FALSE";
        }
        let mut command = Command::new("openssl");
        command.current_dir(&node.root).args(line.split(' '));
        Run::of(command).ok();
    }

    /// OpenSSL's own HTTPS server in the node's folder, for what the emulator cannot ask of a client. Its page tells of
    /// the handshake.
    pub fn openssl_server(node: &Node, port: u16, options: &str) -> Process {
        let mut command = Command::new("openssl");
        command.current_dir(&node.root).args(["s_server", "-www", "-accept", &loopback(port).to_string()]);
        command.args(options.split(' '));
        let server = Process::start(command, &node.root.join(format!("openssl-{port}")), |_| {});
        wait_until("openssl to listen", || TcpStream::connect(loopback(port)).is_ok());
        server
    }

    /// The `proxy:` map that reaches it.
    pub fn proxy(&self) -> Value {
        json!({
            "proxytype": "rest", "profile": "redfish", "url": format!("https://{}", loopback(self.port)),
            "ca_file": self.node.root.join("ca.pem"), "username": "admin", "password": PASSWORD,
        })
    }
}
