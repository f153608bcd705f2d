//! `salt-ssh` to a host that has been visited before, beside a bare login.

use sylvite_tests::peers::Sshd;
use sylvite_tests::{Commands, Fleet, Run};

use crate::Size;
use crate::cases::median;

#[derive(Clone, Copy)]
pub struct Times {
    pub ping_ms: f64,
    /// Of `ssh HOST true`.
    pub bare_ms: f64,
}

/// The two take turns, so that a change in the machine's load falls on both.
pub fn warm(commands: Commands, size: &Size) -> Times {
    let fleet = Fleet::of(commands);
    let (sshd, desk) = (Sshd::here(&fleet, "target"), fleet.node("desk"));
    // With no agents in their folder, it takes the one beside the binary.
    fleet.configure_master(&desk, None, &format!("{}ssh_agent_dir: {:?}\n", sshd.options(), desk.root));
    desk.write("conf/roster", "target: 127.0.0.1\n");
    let ping = || {
        let run = desk.json("salt-ssh target test.ping").ok();
        assert!(run.answered().contains("target"), "{run}");
        run
    };
    ping();
    let ms = |run: Run| run.elapsed.as_secs_f64() * 1e3;
    let (pings, logins) = (0..size.runs.get()).map(|_| (ms(ping()), ms(sshd.run("true").ok()))).unzip();
    Times { ping_ms: median(pings), bare_ms: median(logins) }
}
