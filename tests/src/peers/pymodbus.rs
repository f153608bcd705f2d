//! pymodbus's servers, one of them at the far end of a pair of pseudo-terminals.

use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use super::python;
use crate::{Above, Fleet, Node, Process, wait_until};

/// `pymodbus.py` says what its units hold.
pub struct Pymodbus {
    pub node: Rc<Node>,
    /// A link to our end of the cable.
    pub device: PathBuf,
    pub tcp_port: u16,
    pub rtu_port: u16,
    running: Vec<Process>,
}

impl Pymodbus {
    pub fn start(fleet: &Fleet, name: &str) -> Self {
        let node = fleet.node(name);
        let ports = node.ports();
        let (tcp_port, rtu_port) = (ports.ret, ports.publish);
        let mut peer = Self { device: node.root.join("near"), tcp_port, rtu_port, node, running: Vec::new() };
        peer.plug_in();
        peer
    }

    pub fn unplug(&mut self) {
        self.running.clear();
        for name in ["near", "far", "ready"] {
            _ = std::fs::remove_file(self.node.root.join(name));
        }
    }

    pub fn plug_in(&mut self) {
        let (node, mut cable, mut server) = (&self.node, Command::new("socat"), python());
        cable.current_dir(&node.root).args(["pty,raw,echo=0,link=near", "pty,raw,echo=0,link=far"]);
        self.running.push(Process::start(cable, &node.root.join("socat"), |_| {}));
        wait_until("socat to make the terminals", || node.has("near") && node.has("far"));
        server.current_dir(&node.root).args(["-c", include_str!("pymodbus.py")]).arg(node.root.join("far"));
        server.args([self.tcp_port, self.rtu_port].map(|port| port.to_string()));
        self.running.push(Process::start(server, &node.root.join("pymodbus"), |_| {}));
        wait_until("pymodbus to serve", || node.has("ready"));
    }
}
