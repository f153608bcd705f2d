//! Yuma123's netconfd behind OpenSSH's sshd, as the user who runs the tests.

use std::fs;
use std::net::TcpStream;
use std::process::Command;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::{Above, Fleet, Node, Process, Run, Signal, loopback, user, wait_until};

/// A NETCONF device with an empty config. Its sshd also forwards to loopback, as a jump host would.
pub struct Netconfd {
    /// It holds `host_key`, `user_key` and `known_hosts`.
    pub node: Rc<Node>,
    pub port: u16,
    pub sshd: Process,
    pub server: Process,
}

impl Netconfd {
    /// `options` are netconfd's. `sshd_config` comes first in that file, so it wins.
    pub fn start(fleet: &Fleet, name: &str, options: &[&str], sshd_config: &str) -> Self {
        let node = fleet.node(name);
        let (root, port) = (node.root.display(), node.ports().ret);
        for key in ["host_key", "user_key"] {
            Self::keygen(&node, &["-t", "ed25519", "-N", "", "-f", key]);
        }
        Self::keygen(&node, &["-t", "rsa", "-b", "2048", "-N", "", "-f", "rsa_key"]);
        node.write("known_hosts", format!("[127.0.0.1]:{port} {}", node.read("host_key.pub")));
        node.write("authorized_keys", node.read("user_key.pub") + &node.read("rsa_key.pub"));
        node.write("startup.xml", r#"<config xmlns="urn:ietf:params:xml:ns:netconf:base:1.0"/>"#);
        // Without this file, every netconfd on the machine shares one in the home folder.
        node.write("startup-cfg-txid.txt", "0\n");
        let config = format!(
            "{sshd_config}\nListenAddress 127.0.0.1:{port}\nHostKey {root}/host_key\nHostKey {root}/rsa_key\n\
             AuthorizedKeysFile {root}/authorized_keys\nPermitOpen 127.0.0.1:*\nPidFile none\nStrictModes no\n\
             UsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
             Subsystem netconf /usr/sbin/netconf-subsystem --ncxserver-sockname={port}@{root}/socket\n"
        );

        let mut server = Command::new("/usr/sbin/netconfd");
        server.current_dir(&node.root).env("HOME", &node.root).arg(format!("--superuser={}", user()));
        server.args([format!("--port={port}"), format!("--ncxserver-sockname={root}/socket")]);
        server.args(["iana-if-type", "ietf-interfaces", "ietf-ip", "ietf-system"].map(|it| format!("--module={it}")));
        server.arg(format!("--startup={root}/startup.xml")).args(options);
        let server = Process::start(server, &node.root.join("netconfd"), |_| {});

        // Only root's sshd needs this folder, and only root can make it.
        _ = fs::create_dir("/run/sshd");
        node.write("sshd_config", config);
        let sshd = Self::sshd(&node);
        wait_until("netconfd to listen", || node.has("socket"));
        Self { node, port, sshd, server }
    }

    fn sshd(node: &Node) -> Process {
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-D", "-e", "-f"]).arg(node.root.join("sshd_config"));
        let sshd = Process::start(sshd, &node.root.join("sshd"), |_| {});
        wait_until("sshd to listen", || TcpStream::connect(loopback(node.ports().ret)).is_ok());
        sshd
    }

    /// Open sessions go on.
    pub fn refuse_logins(&mut self) {
        self.sshd.end_with(Signal::SIGTERM);
    }

    pub fn accept_logins(&mut self) {
        self.sshd = Self::sshd(&self.node);
    }

    /// Runs `ssh-keygen` in the node's folder.
    pub fn keygen(node: &Node, args: &[&str]) -> Run {
        let mut command = Command::new("ssh-keygen");
        command.current_dir(&node.root).arg("-q").args(args);
        Run::of(command).ok()
    }

    /// The SSH options that reach it.
    pub fn login(&self) -> Value {
        let [key_file, known_hosts] = ["user_key", "known_hosts"].map(|name| self.node.root.join(name));
        json!({"host": "127.0.0.1", "port": self.port, "username": user(), "key_file": key_file, "known_hosts": known_hosts})
    }
}
