use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixDatagram;

use super::*;

fn numbers_in<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<u64> {
    let events = lines.map(|line| serde_json::from_str::<Value>(&line[line.find('{').unwrap()..]).unwrap());
    numbers(&Vec::from_iter(events.map(|it| (it["tag"].as_str().unwrap().to_owned(), it["data"].clone()))), "app/n")
}

fn accept(listener: &TcpListener) -> BufReader<TcpStream> {
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = retry(PATIENCE, || listener.accept().map_err(|error| error.to_string()));
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    BufReader::new(stream)
}

/// Answers one request, and returns its head and its body.
fn answer(listener: &TcpListener, status: impl Fn(&str) -> u16) -> (String, String, u16) {
    let mut stream = accept(listener);
    let head: String =
        (&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).map(|it| it + "\n").collect();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let body = std::io::read_to_string((&mut stream).take(length)).unwrap();
    write!(stream.get_mut(), "HTTP/1.1 {} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n", status(&body)).unwrap();
    (head, body.clone(), status(&body))
}

#[test]
fn an_outage_of_the_receiver_and_a_restart_lose_nothing() {
    let (fleet, server) = (Fleet::sylvite(), TcpListener::bind(loopback(0)).unwrap());
    let web = format!(
        "{{url: 'http://{}/in', headers: {{Authorization: Key k}}, whitelist: 'app/*'}}",
        server.local_addr().unwrap()
    );
    let (top, [_]) =
        flat(&fleet, &format!("event_sinks: {{web: {web}, disk: {{file: /out/events, blacklist: ['*/new']}}}}"));
    let events = Events::of(&top);
    let jid = top.run(&format!("salt --async m1 {}", burst("app/n", 0, 20))).ok().jid();
    assert!(answer(&server, |_| 503).0.contains("authorization: Key k\n"));
    assert_eq!(events.wait_for("sylvite/sink/web/failing")["reason"], "it answers 503 Service Unavailable");
    wait_until("the return", || top.has("out/events") && top.read("out/events").contains(&format!("{jid}/ret/m1")));
    top.stop("salt-master");
    while server.accept().is_ok() {}
    top.start("salt-master");

    let mut taken = Vec::new();
    while taken.len() < 20 {
        let (_, body, status) = answer(&server, |body| if body.lines().count() > 6 { 413 } else { 204 });
        taken.extend(numbers_in(body.lines().filter(|_| status == 204)));
    }
    assert_eq!(taken, Vec::from_iter(0..20));
    let written = top.read("out/events");
    assert!(numbers_in(written.lines()).starts_with(&taken) && !written.contains("/new\""), "{written}");
}

#[test]
fn syslog_gets_a_message_for_each_event() {
    let (fleet, server) = (Fleet::sylvite(), TcpListener::bind(loopback(0)).unwrap());
    let (path, address) = (fleet.root.join("log"), server.local_addr().unwrap());
    let sinks = format!(
        "near: {{syslog: {path:?}, whitelist: app/n}}, far: {{syslog: 'tcp://{address}', facility: local0, whitelist: app/n}}"
    );
    let (top, [_]) = flat(&fleet, &format!("event_sinks: {{{sinks}}}"));
    top.run("salt m1 event.send app/n n=5 text='a\nb'").ok();

    let (mut stream, mut length) = (accept(&server), Vec::new());
    stream.read_until(b' ', &mut length).unwrap();
    let far = std::io::read_to_string(stream.take(String::from_utf8(length).unwrap().trim().parse().unwrap())).unwrap();
    // It was not there when the event was.
    let (socket, mut near) = (UnixDatagram::bind(path).unwrap(), vec![0; 8192]);
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let near = socket.recv(&mut near).map(|length| String::from_utf8_lossy(&near[..length]).into_owned()).unwrap();
    assert!(far.starts_with("<134>1 20") && near.starts_with("<14>sylvite: {"), "{far}\n{near}");
    assert_eq!(numbers_in(far.lines().chain(near.lines())), [5, 5]);
}
