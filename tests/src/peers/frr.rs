//! Two FRR routers with a BGP session, in namespaces that end with them. It needs root.

use std::process::{Command, Stdio};
use std::rc::Rc;

use crate::{Above, Fleet, Node, Process, Run, wait_until};

/// Takes the port for sshd. `r1` is the router to manage; its peer `r2` announces 198.51.102.0/24.
const LAB: &str = r#"
set -eu
for folder in /run /etc/frr /var/tmp; do mount -t tmpfs tmpfs $folder; done
hostname r1
ip netns add r1; ip netns add r2; ip link add eth0 netns r1 type veth peer name eth0 netns r2
for n in 1 2; do
    r=r$n; peer=192.0.2.$((3 - n))
    ip -n $r link set lo up; ip -n $r link set eth0 up; ip -n $r addr add 192.0.2.$n/24 dev eth0
    install -d -o frr -g frr /etc/frr/$r /run/frr/$r; touch /etc/frr/$r/vtysh.conf
    for daemon in zebra staticd bgpd; do
        install -o frr -g frr /dev/null /etc/frr/$r/$daemon.conf
        ip netns exec $r /usr/lib/frr/$daemon -N $r -d -P 0 -f /etc/frr/$r/$daemon.conf
    done
    vtysh -N $r -c 'configure terminal' -c "router bgp 6500$n" -c 'no bgp ebgp-requires-policy' \
        -c 'no bgp network import-check' -c "neighbor $peer remote-as 6500$((3 - n))" \
        -c "neighbor $peer timers connect 1" -c 'address-family ipv4 unicast' -c "network 198.51.10$n.0/24"
done
until vtysh -N r1 -c 'show ip route' | grep -q 198.51.102; do sleep 0.1; done

export HOME=$PWD TERM=vt100
for pager in cat more; do
    VTYSH_PAGER=$pager socat pty,raw,echo=0,link=$PWD/console-$pager EXEC:'vtysh -N r1',pty,setsid,ctty,stderr &
done

for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "[127.0.0.1]:$1 $(cat host.pub)" > known_hosts
mkdir /run/sshd
exec /usr/sbin/sshd -D -e -f /dev/null -h $PWD/host -p $1 -o ListenAddress=127.0.0.1 -o StrictModes=no -o PidFile=none \
    -o AuthorizedKeysFile=$PWD/client.pub -o PasswordAuthentication=no \
    -o "ForceCommand=HOME=$PWD VTYSH_PAGER=more vtysh -N r1"
"#;

pub struct Frr {
    node: Rc<Node>,
    lab: Process,
}

impl Frr {
    pub fn start(fleet: &Fleet) -> Self {
        let node = fleet.node("frr");
        node.write("lab.sh", LAB);
        let mut unshare = Command::new("unshare");
        unshare.args(["-m", "-u", "-p", "-f", "--kill-child", "--mount-proc", "sh", "lab.sh"]);
        unshare.arg(node.ports().ret.to_string()).current_dir(&node.root).stdin(Stdio::null());
        let lab = Process::start(unshare, &node.root.join("lab"), |_| {});
        wait_until("FRR to start", || {
            assert!(lab.is_running(), "FRR did not start: {}", lab.err());
            lab.err().contains("Server listening") && node.has("console-cat") && node.has("console-more")
        });
        Self { node, lab }
    }

    /// Runs commands on `r1` as somebody else would, and returns their output.
    pub fn vtysh(&self, commands: &[&str]) -> String {
        let mut vtysh = Command::new("nsenter");
        vtysh.args(["-m", "-u", "-t", &self.lab.pid().to_string(), "vtysh", "-N", "r1"]).stdin(Stdio::null());
        vtysh.args(commands.iter().flat_map(|command| ["-c", command]));
        Run::of(vtysh).ok().out
    }

    /// What `r1`'s bgpd would start with.
    pub fn saved_bgp(&self) -> String {
        let mut cat = Command::new("nsenter");
        cat.args(["-m", "-t", &self.lab.pid().to_string(), "cat", "/etc/frr/r1/bgpd.conf"]);
        Run::of(cat).ok().out
    }

    /// The options that reach `r1` on a serial port, with `cat` or `more` for a pager. It has one user at a time.
    pub fn serial(&self, pager: &str) -> String {
        format!("proxytype: serial, device: {}/console-{pager}", self.node.root.display())
    }

    pub fn ssh(&self) -> String {
        let (root, port) = (self.node.root.display(), self.node.ports().ret);
        format!(
            "proxytype: ssh, host: 127.0.0.1, port: {port}, username: root, key_file: {root}/client, known_hosts: {root}/known_hosts"
        )
    }
}
