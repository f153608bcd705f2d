//! `sylvite-agent`: on a small device, and its upgrade by a job.

mod needs_busybox;
mod needs_root;

use std::path::PathBuf;

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A minion that runs `bin/sylvite-agent`. Beside that lies `bin/real`, for a new binary to be a script around.
struct Device {
    top: Rc<Node>,
    node: Rc<Node>,
    binary: PathBuf,
}

impl Device {
    fn start(fleet: &Fleet, options: &str) -> Self {
        let (top, files) = (fleet.master("top", ""), fleet.node("files"));
        let real = files.copy_program(&Commands::agent_binary(), "bin/real");
        let binary = real.with_file_name("sylvite-agent");
        std::fs::hard_link(&real, &binary).unwrap();
        let node = fleet.with(&Commands::Binary(binary.clone())).minion("device", &top, options);
        top.wait_for_minions(&["device"]);
        Self { top, node, binary }
    }

    /// The call that installs this content. `$REAL` in it is a working agent.
    fn offer(&self, content: &str, version: &str) -> String {
        let real = self.binary.with_file_name("real");
        let file = self.top.write("srv/salt/agent", content.replace("$REAL", real.to_str().unwrap()));
        let sum = std::process::Command::new("sha256sum").arg(file).output().unwrap().stdout;
        format!("device agent.upgrade salt://agent {} {version} force=True", String::from_utf8_lossy(&sum[..64]))
    }

    /// What the job returned, to the command that waits for it.
    fn upgrade(&self, call: &str) -> Value {
        self.top.json(&format!("salt {call}")).data()["device"].take()
    }

    #[track_caller]
    fn is_as_it_was(&self) {
        assert!(self.binary.metadata().unwrap().len() > 1 << 20);
        assert!(!self.binary.with_file_name(".sylvite-upgrade").exists());
        self.runs_in_the_same_process();
    }

    #[track_caller]
    fn runs_in_the_same_process(&self) {
        let pid = self.node.daemon("salt-minion").pid();
        assert_eq!(self.top.data("salt device cmd.run 'echo $PPID'"), json!({"device": pid.to_string()}));
        assert_eq!(self.node.read("var/run/salt-minion.pid"), pid.to_string());
    }
}

const WORKING: &str = "#!/bin/sh\nexec $REAL \"$@\"\n";

#[test]
fn an_upgrade_waits_for_other_jobs_and_is_announced_once() {
    let fleet = Fleet::sylvite();
    let (device, gate) = (Device::start(&fleet, ""), Gate::new(&fleet));
    let call = device.offer(WORKING, VERSION);
    assert_eq!(device.upgrade(&call.replace(" force=True", ""))["sent"], false);

    let events = Events::of(&device.top);
    let mut other = device.top.spawn(&format!("salt --out=json device {}", gate.call()));
    wait_eq(|| gate.arrivals().len(), 1);
    let mut upgrade = device.top.spawn(&format!("salt --out=json {call}"));
    wait_until("the binary to be staged", || device.binary.with_file_name(".sylvite-upgrade/sylvite-agent").exists());
    gate.open();
    assert_eq!(other.wait().ok().data(), json!({"device": Gate::OUTPUT}));
    let done = upgrade.wait().ok().data()["device"].take();
    assert_eq!(
        pick(&done, &["result", "sent", "old", "new"]),
        json!({"result": true, "sent": true, "old": VERSION, "new": VERSION})
    );
    assert!(std::fs::read_to_string(&device.binary).unwrap().starts_with("#!/bin/sh"));
    device.runs_in_the_same_process();
    assert_eq!(events.count("salt/minion/device/start"), 1);
    device.node.stop("salt-minion");
}

#[test]
fn a_binary_that_does_not_reach_the_master_leaves_the_old_one_at_work() {
    let fleet = Fleet::sylvite();
    let device = Device::start(&fleet, "");
    let lost = fleet.lone_minion("lost", "").root.join("conf");
    for (content, wait, why) in [
        ("\u{7f}ELF for another machine", 60, "cannot be run on this host"),
        ("#!/bin/sh\n", 60, "ended before it reached a master (exit status: 0)"),
        ("#!/bin/sh\necho no room >&2; kill -SEGV $$", 60, "Its last words: no room"),
        (
            &format!("#!/bin/sh\necho sylvite-agent has reached its master, as version {VERSION}; exec sleep 900"),
            3,
            " 3s",
        ),
        (&format!("#!/bin/sh\nexec $REAL \"$@\" -c {lost:?}"), 1, "did not reach a master within 1s"),
    ] {
        let said = device.upgrade(&format!("{} wait={wait}", device.offer(content, VERSION)));
        assert!(said.as_str().is_some_and(|it| it.contains(why) && it.contains("goes on")), "{why}: {said}");
        device.is_as_it_was();
    }
    let call = device.offer(WORKING, "9.9.9");
    assert!(device.upgrade(&call).to_string().contains(&format!("it is version {VERSION}, and not 9.9.9")));
    let config = device.node.read("conf/minion");
    device.node.write("conf/minion", format!("{config}\nmaster: ["));
    assert!(device.upgrade(&call).to_string().contains("ended before it reached a master"));
    device.node.write("conf/minion", config);
    device.top.write("srv/salt/agent", "changed");
    assert!(device.upgrade(&call).to_string().contains("its hash is"));
    device.node.run(&call.replace("device", "salt-call")).fails(1, "Only the running minion");
    device.is_as_it_was();
}

#[test]
fn an_agent_that_is_stopped_or_killed_during_the_trial_comes_back_as_it_was() {
    let fleet = Fleet::sylvite();
    let device = Device::start(&fleet, "");
    let (lost, pid_file) = (fleet.lone_minion("lost", ""), "var/cache/salt/minion/sylvite/trial.pid");
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let call = device.offer(&format!("#!/bin/sh\nexec $REAL \"$@\" -c {:?}", lost.root.join("conf")), VERSION);
        let jid = device.top.run(&format!("salt --async {call}")).ok().jid();
        let on_trial =
            || std::fs::read_to_string(device.node.root.join(pid_file)).ok()?.parse().ok().filter(|it| is_running(*it));
        wait_until("the trial to begin", || on_trial().is_some());
        device.node.take("salt-minion").end_with(signal);
        wait_until("the trial to end", || on_trial().is_none());
        device.node.start("salt-minion");
        let outcome = || device.top.json(&format!("salt-run jobs.lookup_jid {jid}")).out;
        wait_until("the job's return", || outcome().contains("its trial was interrupted"));
        device.is_as_it_was();
    }
}
