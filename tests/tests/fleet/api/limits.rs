//! Bodies, headers and connections.

use std::io::Write;

use super::*;

fn is_served(connection: &mut Connection) -> bool {
    connection.write("OPTIONS /", &[], "");
    connection.head().is_some()
}

#[test]
fn large_bodies_and_headers_are_refused() {
    let fleet = Fleet::sylvite();
    let (_, [], api) = served(&fleet, json!({"max_request_body_size": 100_000}));
    let login = Api::credentials("admin").to_string();
    let padded = |length: usize| (login.clone() + &" ".repeat(length - login.len())).leak();
    api.send("POST /login", &[], padded(100_000)).returned();
    api.send("POST /login", &["Content-Length: 100001"], "").fails(413, "max_request_body_size");

    let mut chunked = api.connect();
    let chunks = format!("c350\r\n{0}\r\nc350\r\n{0}\r\n1\r\n \r\n", padded(50_000));
    write!(chunked.0.get_mut(), "POST /login HTTP/1.1\r\nHost: api\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}")
        .unwrap();
    assert_eq!(chunked.head().unwrap().status, 413);

    let around = "GET / HTTP/1.1\r\nHost: api\r\nX: \r\n\r\n".len();
    let of_size = |n: usize| api.send("GET /", &[&format!("X: {}", "a".repeat(n - around))], "").status;
    assert_eq!([32 << 10, (32 << 10) + 1].map(of_size), [200, 431]);
    assert_eq!([100, 101].map(|n| api.send("GET /", &vec!["X-Many: a"; n - 1], "").status), [200, 431]);
    let token = api.log_in("admin");
    assert_eq!(
        [512, 513].map(|n| api.send(&format!("POST /hook/{}", "a".repeat(n)), &[&token], "{}").status),
        [200, 400]
    );
    api.send("POST /run", &[], &format!("[{}]", ["{}"; 1001].join(","))).fails(400, "from 1 to 1000");
}

#[test]
fn connections_that_say_too_little_are_ended() {
    let fleet = Fleet::sylvite();
    let (_, [], api) = served(&fleet, json!({"idle_timeout": 1}));
    let [silent, mut halfway, mut used, mut slow] = [(); 4].map(|()| api.connect());
    halfway.0.get_mut().write_all(b"GET / HTTP/1.1\r\nHost").unwrap();
    assert!(is_served(&mut used));
    slow.write("POST /login", &["Content-Length: 10"], "{");
    for mut connection in [silent, halfway, used] {
        assert!(connection.head().is_none());
    }
    assert_eq!(slow.head().unwrap().status, 408);
}

#[test]
fn connections_beyond_a_limit_are_closed_until_one_ends() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "");
    for limit in ["max_connections", "max_connections_per_address"] {
        let api = Api::start(&top, json!({limit: 2, "idle_timeout": 3600}));
        let seated = || {
            retry(PATIENCE, || {
                let mut connection = api.connect();
                if is_served(&mut connection) { Ok(connection) } else { Err("a free connection".into()) }
            })
        };
        let [first, mut second] = [seated(), seated()];
        assert!(!is_served(&mut api.connect()) && is_served(&mut second));
        top.daemon("salt-api").wait_for(&format!("is beyond `{limit}`"));
        drop(first);
        seated();
        top.stop("salt-api");
    }
}

#[test]
fn a_request_to_the_client_of_scripts_has_16_mib() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    for (size, why) in [(16 << 20, "the request is not JSON"), ((16 << 20) + 1, "larger than 16 MiB")] {
        let request = std::fs::File::open(top.write("request", "x".repeat(size))).unwrap();
        top.run_with("sylvite client -c $CONF", |command| _ = command.stdin(request)).fails(1, why);
    }
}
