//! The three daemons as services: starting, stopping, files and reconnection.

use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;

use crate::support::*;

const DAEMONS: [&str; 3] = ["salt-master", "salt-syndic", "salt-minion"];

/// A host with the config of all three daemons, none of them started.
fn region(fleet: &Fleet, top: &Node, options: &str) -> Rc<Node> {
    let host = fleet.node("east");
    fleet.configure_master(&host, Some(top.ports()), options);
    fleet.configure_minion(&host, top, options);
    host
}

#[test]
fn each_daemon_has_a_pid_file_and_a_log_and_stops_on_a_signal() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let host = region(&fleet, &top, "");
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        DAEMONS.iter().for_each(|daemon| host.start(daemon));
        top.wait_for_minions(&["east"]);
        top.wait_for_tree("/syndics/east/connected", json!(true));
        for daemon in DAEMONS {
            let (mut process, pid_file) = (host.take(daemon), format!("var/run/{daemon}.pid"));
            assert_eq!(host.read(&pid_file), process.pid().to_string());
            assert_eq!(process.end_with(signal).ok().out, "");
            assert!(!host.has(&pid_file));
            assert!(host.read(&daemon.replace("salt-", "var/log/salt/")).contains(&format!("{daemon} is stopping")));
        }
    }
}

#[test]
fn in_the_background_a_daemon_is_ready_when_its_command_returns() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let host = region(&fleet, &top, "");
    let pids = DAEMONS.map(|daemon| {
        // The fleet ends the processes that pid files in its own folder name.
        host.run(&format!("{daemon} -d --pid-file ../{daemon}.pid")).ok();
        assert_eq!(host.data("salt-run jobs.list_jobs"), json!({}));
        host.read(&format!("../{daemon}.pid")).parse().unwrap()
    });
    top.wait_for_minions(&["east"]);
    top.wait_for_tree("/syndics/east/connected", json!(true));
    for (daemon, pid) in DAEMONS.into_iter().zip(pids) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), Signal::SIGTERM).unwrap();
        wait_until("a daemon to stop", || !is_running(pid));
        assert!(!host.has(&format!("../{daemon}.pid")));
    }
}

#[test]
fn a_port_that_is_taken_fails_the_start_even_in_the_background() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "");
    let _taken = TcpListener::bind(loopback(top.ports().link)).unwrap();
    for line in ["salt-master", "salt-master -d --pid-file ../master.pid"] {
        top.run(line).fails(1, &format!("cannot listen on 127.0.0.1:{}", top.ports().link));
    }
}

#[test]
fn a_second_daemon_is_refused_and_the_first_goes_on() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let host = region(&fleet, &top, "");
    DAEMONS.iter().for_each(|daemon| host.start(daemon));
    for daemon in DAEMONS {
        host.daemon(daemon).wait_for("is ready");
        let pid = host.daemon(daemon).pid();
        host.run(daemon).fails(1, &format!("{daemon} is already running, as process {pid}"));
        assert_eq!(host.read(&format!("var/run/{daemon}.pid")), pid.to_string());
    }
    for daemon in ["salt-master", "salt-minion"] {
        host.run(&format!("{daemon} --pid-file other")).fails(1, "is running with the cachedir");
    }
    top.wait_for_minions(&["east"]);
    assert_eq!(host.data("salt-run manage.down"), json!([]));
}

#[test]
fn systemd_hears_of_readiness_and_of_stopping() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let (host, path) = (region(&fleet, &top, ""), fleet.root.join("notify"));
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = || {
        let mut buffer = [0; 256];
        let count = systemd.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..count]).into_owned()
    };
    let processes = DAEMONS.map(|daemon| {
        let process = host.spawn_with(daemon, |command| _ = command.env("NOTIFY_SOCKET", &path));
        assert_eq!(hear(), format!("READY=1\nMAINPID={}", process.pid()));
        assert_eq!(host.data("salt-run jobs.list_jobs"), json!({}));
        process
    });
    top.wait_for_minions(&["east"]);
    assert_eq!(top.data("salt east cmd.run 'echo ${NOTIFY_SOCKET-unset}'"), json!({"east": "unset"}));
    for mut process in processes {
        process.end_with(Signal::SIGTERM).ok();
        assert_eq!(hear(), "STOPPING=1");
    }
}

#[test]
fn log_flags_outrank_the_config_and_a_moved_log_is_made_anew() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "");
    let mut master = top.spawn("salt-master -l quiet --log-file own.log --log-file-level info");
    wait_until("the log", || top.has("own.log") && top.read("own.log").contains("salt-master is ready"));
    std::fs::rename(top.root.join("own.log"), top.root.join("own.log.1")).unwrap();
    assert_eq!(master.end_with(Signal::SIGTERM).ok().err, "");
    assert!(top.read("own.log").contains("salt-master is stopping"));
    assert!(!top.has("var/log/salt/master"));
}

#[test]
fn a_minion_finds_a_master_that_starts_late_and_one_that_restarts() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "");
    let minion = fleet.minion("m1", &top, "");
    minion.daemon("salt-minion").wait_for("keeps trying");
    top.run("salt m1 test.ping").fails(1, "is the daemon running");
    for end in [Node::stop, Node::kill, Node::stop] {
        top.start("salt-master");
        top.wait_for_minions(&["m1"]);
        end(&top, "salt-master");
    }
}

#[test]
fn a_minion_dials_again_when_its_link_falls_silent() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let link = Relay::to(&top);
    let minion = fleet.minion("m1", &link, QUICK_HEARTBEAT);
    top.wait_for_minions(&["m1"]);
    link.freeze();
    minion.daemon("salt-minion").wait_for("nothing was heard");
    top.wait_for_tree("/down", json!(["m1"]));
    link.heal();
    top.wait_for_minions(&["m1"]);
}

mod needs_ipv6 {
    use super::*;

    #[test]
    #[ignore = "needs IPv6 on loopback"]
    fn minions_and_syndics_link_over_ipv6() {
        let fleet = Fleet::sylvite();
        let top = fleet.node("top");
        fleet.configure_master(&top, None, "order_masters: True\nipv6: True\ninterface: '::1'");
        let master = top.spawn("salt-master");
        master.wait_for(&format!("listens on [::1]:{}", top.ports().link));
        let east = fleet.syndic("east", &top, "syndic_master: '::1'");
        fleet.minion("m1", &top, "master: '::1'\nipv6: True");
        fleet.minion("m2", &top, &format!("master: '[::1]:{}'", top.ports().ret));
        fleet.minion("m3", &east, "");
        top.wait_for_minions(&["m1", "m2", "m3"]);
    }
}

mod needs_root {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    #[ignore = "needs root"]
    fn daemons_give_up_root_for_their_user() {
        let (fleet, nobody) = (Fleet::sylvite(), nix::unistd::User::from_name("nobody").unwrap().unwrap());
        let top = fleet.master("top", "user: nobody\norder_masters: True");
        let host = region(&fleet, &top, "user: nobody");
        DAEMONS.iter().for_each(|daemon| host.start(daemon));
        top.wait_for_minions(&["east"]);
        top.wait_for_tree("/syndics/east/connected", json!(true));
        for daemon in DAEMONS {
            let status = std::fs::read_to_string(format!("/proc/{}/status", host.daemon(daemon).pid())).unwrap();
            assert!(status.contains(&format!("Uid:\t{0}\t{0}\t{0}\t{0}\n", nobody.uid)), "{status}");
        }
        assert_eq!(top.data("salt east cmd.run 'id -G' cwd=/"), json!({"east": nobody.gid.to_string()}));

        // Root's commands leave nothing that the master cannot use.
        top.stop("salt-master");
        top.run("salt-key -y -r east --include-accepted").ok();
        for path in
            ["etc/salt/pki/master/master.pem", "etc/salt/pki/master/minions_rejected/east", "var/log/salt/master"]
        {
            assert_eq!(top.root.join(path).metadata().unwrap().uid(), nobody.uid.as_raw(), "{path}");
        }
    }

    #[test]
    #[ignore = "needs root"]
    fn a_job_can_run_as_another_user() {
        let fleet = Fleet::sylvite();
        let (top, [_]) = flat(&fleet, "");
        assert_eq!(top.data("salt m1 cmd.run 'id -un' runas=nobody cwd=/ shell=/bin/sh"), json!({"m1": "nobody"}));
    }
}
