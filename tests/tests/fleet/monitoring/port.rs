//! The port itself: its option, its limits, and reloads.

use std::net::TcpListener;

use super::*;

#[test]
fn a_reload_opens_moves_and_closes_the_port_and_one_that_is_taken_stops_nothing() {
    let (fleet, [first, second]) = (Fleet::sylvite(), [(); 2].map(|()| Port::claim()));
    let (top, [m1]) = flat(&fleet, "");
    let squatter = TcpListener::bind(loopback(first.0.link)).unwrap();
    reload(&m1, "minion", &first.option());
    m1.daemon("salt-minion").wait_for("cannot serve metrics on 127.0.0.1");
    top.run("salt m1 test.ping").ok();
    drop(squatter);
    first.says("ok", "");

    reload(&m1, "minion", &second.option());
    second.shows(&[r#"sylvite_link_attempts_total{result="linked"} 1"#]);
    reload(&top, "master", &first.option());
    first.shows(&["sylvite_master_minions_connected 1"]);
    // This one starts the minion anew.
    reload(&m1, "minion", &format!("{}grains: {{role: web}}", second.option()));
    second.shows(&[r#"sylvite_link_attempts_total{result="linked"} 2"#, "sylvite_links_up 1"]);
    reload(&m1, "minion", "grains: {role: web}");
    wait_until("the port to close", || second.connect().is_err());
}

#[test]
fn bad_requests_are_refused_and_idle_connections_keep_nobody_out() {
    let (fleet, port) = (Fleet::sylvite(), Port::claim());
    let minion = fleet.lone_minion("m1", &format!("file_client: local\n{}", port.option()));
    fleet.start(&minion, "salt-minion", "minion");
    port.says("ok", "it works without a master");

    let [longest, long] =
        [8 << 10, (8 << 10) + 1].map(|n| format!("{:x<1$}\r\n\r\n", "GET /health HTTP/1.1\r\nX: ", n - 4));
    let cases: [(&[u8], &str); 7] = [
        (b"GET /health?x=1 HTTP/1.0\n\n", "200"),
        (b"GET /other HTTP/1.1\r\n\r\n", "404"),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", "405"),
        (b"GET\r\n\r\n", "400"),
        (b"\x16\x03\x01\x02\x00", "400"),
        (longest.as_bytes(), "200"),
        (long.as_bytes(), "431"),
    ];
    for (request, status) in cases {
        wait_eq(|| port.exchange(request).split(' ').nth(1).map(String::from), Some(status.to_owned()));
    }
    let head = port.exchange(b"HEAD /metrics HTTP/1.1\r\n\r\n");
    assert!(head.contains("version=0.0.4") && head.ends_with("\r\n\r\n"), "{head}");

    let idle: Vec<_> = (0..20).map(|_| port.connect().unwrap()).collect();
    port.says("ok", "");
    for mut connection in idle {
        assert_eq!(connection.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn an_address_that_is_wrong_or_shared_is_an_error() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    for (options, reason) in [
        ("metrics_listen: localhost", "`metrics_listen`: expected a port, or ADDRESS:PORT, found 'localhost'"),
        ("api_metrics_listen: 70000", "`api_metrics_listen`: expected a port"),
        ("metrics_listen: 9470\nsyndic_metrics_listen: '127.0.0.1:9470'", "each daemon needs its own"),
    ] {
        fleet.configure_master(&top, None, options);
        top.run("salt-master").fails(1, reason);
    }
}
