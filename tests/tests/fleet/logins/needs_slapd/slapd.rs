//! The directory, and ways of setting a master up for it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use sylvite_tests::peers::Sushy;

use super::*;

pub const BASE: &str = "dc=example,dc=com";

/// OpenLDAP with the entries of `entries.ldif`, and more computers in `ou=web` than one answer holds.
pub struct Slapd {
    /// It holds `ca.pem`.
    pub node: Rc<Node>,
    pub server: Process,
}

impl Slapd {
    pub fn start(fleet: &Fleet, name: &str) -> Self {
        let node = system(fleet, name, "/usr/sbin");
        Sushy::certify(&node, "ca", None);
        Sushy::certify(&node, "server", Some("ca"));
        node.write("slapd.conf", include_str!("slapd.conf"));
        let names = (0..520).map(|number| format!("spare{number}")).chain(["WEB1.Corp.example.com".into()]);
        let computers = names.map(|cn| format!("\ndn: cn={cn},ou=web,ou=ad,{BASE}\nobjectClass: computer\ncn: {cn}\n"));
        node.write("entries.ldif", include_str!("entries.ldif").to_owned() + &computers.collect::<String>());
        node.run("slapadd -q -f slapd.conf -l entries.ldif").ok();
        let Ports { ret, link, .. } = *node.ports();
        let server =
            node.spawn(&format!("slapd -d stats -f slapd.conf -h 'ldap://127.0.0.1:{ret} ldaps://127.0.0.1:{link}'"));
        server.wait_for("slapd starting");
        wait_until("slapd to listen", || [ret, link].iter().all(|port| TcpStream::connect(loopback(*port)).is_ok()));
        Self { node, server }
    }

    pub fn port(&self) -> u16 {
        self.node.ports().ret
    }

    /// The options that reach it, with those of the layers over them. Their names lack `auth.ldap.`.
    pub fn options(&self, layers: &[&Value]) -> Value {
        let place = json!({"server": "127.0.0.1", "port": self.port(), "basedn": BASE});
        let all = [&place].into_iter().chain(layers.iter().copied()).flat_map(|layer| layer.as_object().unwrap());
        all.map(|(name, value)| (format!("auth.ldap.{name}"), value.clone())).collect()
    }

    pub fn door(&self, fleet: &Fleet, name: &str, layers: &[&Value]) -> Door {
        Door::open(fleet, name, "ldap", &yaml(&self.options(layers)))
    }

    /// A port where a bind as `name` reaches the directory as one by `dn`, since slapd knows no `NAME@DOMAIN`.
    pub fn with_alias(&self, name: &'static str, dn: &'static str) -> u16 {
        assert_eq!(name.len(), dn.len(), "a message keeps its length");
        let (listener, slapd) = (TcpListener::bind(loopback(0)).unwrap(), loopback(self.port()));
        let port = listener.local_addr().unwrap().port();
        let copy = move |mut from: TcpStream, mut to: TcpStream| {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if let Some(at) = buffer[..length].windows(name.len()).position(|it| it == name.as_bytes()) {
                    buffer[at..at + dn.len()].copy_from_slice(dn.as_bytes());
                }
                _ = to.write_all(&buffer[..length]);
            }
            _ = to.shutdown(Shutdown::Both);
        };
        std::thread::spawn(move || {
            for (client, server) in listener.incoming().flatten().map(|it| (it, TcpStream::connect(slapd).unwrap())) {
                let (answers, asker) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || copy(answers, asker));
                std::thread::spawn(move || copy(client, server));
            }
        });
        port
    }
}

pub fn yaml(options: &Value) -> String {
    options.as_object().unwrap().iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

pub fn two_step() -> Value {
    json!({"binddn": format!("cn=reader,{BASE}"), "bindpw": "reader-pw", "filter": "uid={{ username }}"})
}

pub fn direct() -> Value {
    json!({"binddn": format!("uid={{{{username}}}},ou=people,{BASE}")})
}

/// Groups from the `memberOf` of the user's own entry.
pub fn member_of() -> Value {
    json!({"groupou": "people", "accountattributename": "uid", "groupclass": "inetOrgPerson"})
}

pub fn active_directory() -> Value {
    json!({
        "activedirectory": true, "filter": "(sAMAccountName={{ username }})",
        "accountattributename": "sAMAccountName", "groupclass": "group", "persontype": "user",
    })
}

pub fn free_ipa() -> Value {
    json!({
        "freeipa": true, "accountattributename": "member", "group_basedn": format!("cn=groups,cn=accounts,{BASE}"),
        "group_filter": format!("(member=uid={{{{ username }}}},cn=users,cn=accounts,{BASE})"),
    })
}
