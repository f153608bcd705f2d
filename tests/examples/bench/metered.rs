//! What a metered minion costs, in the IP packets that the kernel counts, both ways.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use sylvite_tests::{Above, Commands, Fleet, Node, wait_until};

/// A loopback that carries nothing else, in packets as small as on a real network.
const NAMESPACE: &str = "ip link set lo up mtu 1500 gso_max_segs 1 && exec \"$0\" --in-namespace";

const MINION: &str = "link_metered: True\nmine_functions: [test.version]\n";
const BEATS: u32 = 10;

/// After ten minutes of silence a minion's kernel may acknowledge a ping in a packet of its own.
const BARE_ACK: f64 = 52.0;

/// Longer than a master holds back an acknowledgement.
const QUIET: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub struct Costs {
    pub heartbeat: f64,
    /// The daemon's start: a full handshake, its grains, its pillar and its mine.
    pub first: f64,
    pub resumed: f64,
    /// With a ticket that the master does not know, and the attempts while it was down.
    pub after_restart: f64,
    /// For a new key of the master.
    pub look: f64,
}

impl Costs {
    /// In MB: 30 days of heartbeats 600 s apart, a look every 21 hours, and each day a lost link that cannot be resumed.
    pub fn month(self) -> f64 {
        (4320.0 * (self.heartbeat + BARE_ACK) + 35.0 * self.look + 30.0 * self.after_restart) / 1e6
    }
}

/// Runs this program again, in a network namespace of its own.
pub fn costs(commands: Commands) -> Costs {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", NAMESPACE]).arg(std::env::current_exe().unwrap());
    if let Commands::Binary(binary) = commands {
        command.env("SYLVITE_BIN", binary);
    }
    let output = command.stderr(Stdio::inherit()).output().expect("`metered` needs `unshare`");
    assert!(output.status.success(), "`metered` failed; it needs `ip`, `ss` and the right to make a namespace");
    let [heartbeat, first, resumed, after_restart, look] = serde_json::from_slice(&output.stdout).unwrap();
    Costs { heartbeat, first, resumed, after_restart, look }
}

pub fn print_costs() {
    let fleet = Fleet::of(Commands::sylvite());
    let top = fleet.master("top", "log_level: info");
    top.write("srv/pillar/top.sls", "base: {'*': [users]}");
    top.write(
        "srv/pillar/users.sls",
        "{% for n in range(100) %}\nuser{{ n }}: {{ n | string | sha256 }}\n{% endfor %}",
    );
    let minion = fleet.minion("m1", &top, &format!("{MINION}link_heartbeat: 1"));
    top.wait_for_minions(&["m1"]);
    let heartbeat = heartbeat();
    minion.stop("salt-minion");
    minion.set_options("minion", MINION);

    let first = cost(&top, "", || minion.start("salt-minion"));
    let resumed = cost(&top, "by a ticket", || {
        let filter = format!("dport = {}", top.ports().link);
        Command::new("ss").arg("--kill").args(filter.split(' ')).output().expect("`metered` needs `ss`");
    });
    let look = cost(&top, "", || drop(minion.run("sylvite rotate follow -c $CONF").ok()));
    let after_restart = cost(&top, "minion m1 is connected", || {
        top.kill("salt-master");
        top.start("salt-master");
    });
    top.wait_for_minions(&["m1"]);
    println!("{:?}", [heartbeat, first, resumed, after_restart, look]);
}

/// The mean of several, a second apart.
fn heartbeat() -> f64 {
    sleep(QUIET);
    let idle = octets();
    wait_until("a heartbeat", || octets() > idle);
    sleep(Duration::from_millis(500));
    let before = octets();
    sleep(Duration::from_secs(BEATS.into()));
    (octets() - before) / f64::from(BEATS)
}

/// The bytes from before `act` until the master has logged that text and the network is quiet.
fn cost(top: &Node, logged: &str, act: impl FnOnce()) -> f64 {
    let before = when_quiet();
    act();
    top.daemon("salt-master").wait_for(logged);
    wait_until("a packet", || octets() > before);
    when_quiet() - before
}

fn when_quiet() -> f64 {
    loop {
        let seen = octets();
        sleep(QUIET);
        if octets() == seen {
            return seen;
        }
    }
}

fn octets() -> f64 {
    let table = std::fs::read_to_string("/proc/self/net/netstat").unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("IpExt:")).collect();
    let mut counters = rows[0].split(' ').zip(rows[1].split(' '));
    counters.find(|(name, _)| *name == "OutOctets").unwrap().1.parse().unwrap()
}
