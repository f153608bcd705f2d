//! OpenSSH's sshd, as a target of `salt-ssh`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use super::Netconfd;
use crate::{Above, Fleet, Node, Process, Run, wait_until};

/// It forwards to loopback, as a jump host would.
pub struct Sshd {
    /// It holds `user_key`, which every user accepts, and `known_hosts`.
    pub node: Rc<Node>,
    pub port: u16,
    pub process: Process,
}

impl Sshd {
    /// On this machine, for the user who runs it, with an empty home and so no rc files.
    pub fn here(fleet: &Fleet, name: &str) -> Self {
        let node = fleet.node(name);
        let (root, mut sshd) = (node.root.display().to_string(), Command::new("/usr/sbin/sshd"));
        // Only root's sshd needs this folder, and only root can make it.
        _ = fs::create_dir("/run/sshd");
        sshd.args(["-D", "-e", "-f", &format!("{root}/sshd_config")]);
        Self::start(node, sshd, &format!("SetEnv HOME={root}\nSubsystem sftp internal-sftp\nPasswordAuthentication no"))
    }

    /// In the node's folder `root`, which `sshd.sh` describes, with the libraries that `agent` needs. It takes root.
    pub fn in_bare_root(fleet: &Fleet, name: &str, agent: &Path) -> Self {
        let mut unshare = Command::new("unshare");
        unshare
            .args(["-m", "-u", "-p", "-f", "--kill-child", "bash", "-c", include_str!("sshd.sh"), "sshd"])
            .arg(agent);
        // The usual ones would take most of a test's time.
        let algorithms = "KexAlgorithms curve25519-sha256\nCiphers aes128-gcm@openssh.com";
        Self::start(fleet.node(name), unshare, algorithms)
    }

    fn start(node: Rc<Node>, mut command: Command, config: &str) -> Self {
        let (root, port) = (node.root.display(), node.ports().ret);
        for key in ["host_key", "user_key"] {
            Netconfd::keygen(&node, &["-t", "ed25519", "-N", "", "-f", key]);
        }
        node.write("known_hosts", format!("[127.0.0.1]:{port} {}", node.read("host_key.pub")));
        let config = format!(
            "{config}\nListenAddress 127.0.0.1:{port}\nHostKey {root}/host_key\nPermitOpen 127.0.0.1:*\nPidFile none\n\
             AuthorizedKeysFile {root}/user_key.pub .ssh/authorized_keys\nStrictModes no\nUsePAM no\n"
        );
        node.write("sshd_config", config);
        command.current_dir(&node.root).stdin(Stdio::null());
        let process = Process::start(command, &node.root.join("sshd"), |_| {});
        wait_until("sshd to listen", || {
            assert!(process.is_running(), "sshd did not start: {}", process.err());
            process.err().contains("Server listening")
        });
        Self { node, port, process }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.node.root.join(name)
    }

    /// Options of a master that reach it, under Salt too, and that leave the user's own known hosts alone.
    pub fn options(&self) -> String {
        let (key, known) = (self.file("user_key"), self.file("known_hosts"));
        format!(
            "ssh_priv: {key:?}\nroster_defaults: {{host: 127.0.0.1, port: {}, user: {}, thin_dir: {:?}, \
             ssh_options: [UserKnownHostsFile={}]}}\n",
            self.port,
            crate::user(),
            self.file("thin"),
            known.display()
        )
    }

    /// By `ssh` alone.
    pub fn run(&self, command: &str) -> Run {
        let mut ssh = Command::new("ssh");
        ssh.arg("-i").arg(self.file("user_key")).args(["-p", &self.port.to_string(), "-o", "BatchMode=yes"]);
        ssh.arg(format!("-oUserKnownHostsFile={}", self.file("known_hosts").display()));
        ssh.args(["127.0.0.1", command]).stdin(Stdio::null());
        Run::of(ssh)
    }

    pub fn logins(&self) -> usize {
        self.process.err().matches("Accepted ").count()
    }
}
