//! Who is let in by each way of logging in, and under which name and groups.

mod needs_openssl;
mod needs_pam;
mod needs_slapd;
mod options;
mod passwords;

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};

use sylvite_transport::local::{Client, Denial, LocalError, Pass, Proof, Reply, Request, Session};

use crate::support::*;

/// A rule that everyone matches, so that only the login decides.
const ANYONE: &str = "'*': [test.ping]";

/// A master, and the one way of logging in that a test is about.
struct Door {
    master: Rc<Node>,
    eauth: &'static str,
}

impl Door {
    fn open(fleet: &Fleet, name: &str, eauth: &'static str, options: &str) -> Self {
        Self { master: fleet.master(name, &format!("external_auth: {{{eauth}: {{{ANYONE}}}}}\n{options}")), eauth }
    }

    /// `who` is the name that rules see, and then the groups.
    #[track_caller]
    fn admits(&self, name: &str, password: &str, who: &[&str]) {
        assert_eq!(self.who(name, password).unwrap_or_default(), who, "for {name:?}");
    }

    /// `why` is what the master logs, and does not tell.
    #[track_caller]
    fn refuses(&self, name: &str, password: &str, why: &str) {
        self.refuses_proof(self.password(name, password), why);
    }

    #[track_caller]
    fn refuses_proof(&self, proof: Proof, why: &str) {
        let before = self.log().len();
        let told = self.ask(proof).expect_err(why);
        assert!(!told.contains(why), "a stranger was told {told}");
        wait_until(&format!("{why:?} in the log"), || self.log()[before..].contains(why));
    }

    fn who(&self, name: &str, password: &str) -> Option<Vec<String>> {
        let session = self.ask(self.password(name, password)).ok()?;
        Some([vec![session.name], session.groups].concat())
    }

    fn password(&self, name: &str, password: &str) -> Proof {
        Proof::Password { eauth: self.eauth.into(), username: name.into(), password: password.into() }
    }

    /// Each attempt names another source, so that failures are not slowed.
    fn ask(&self, proof: Proof) -> Result<Session, String> {
        static ASKED: AtomicU32 = AtomicU32::new(0);
        let from = Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + (ASKED.fetch_add(1, Ordering::Relaxed) << 8));
        let (pass, sockets) = (Pass { proof, from: Some(from.into()) }, self.master.root.join("var/run/salt/master"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        match runtime.block_on(async { Client::request_as(&sockets, &pass, &Request::WhoAmI).await?.next().await }) {
            Ok(Reply::Session(session)) => Ok(session),
            Err(LocalError::NotAllowed(Denial::Unknown(told))) => Err(told),
            other => panic!("the master answered {other:?}"),
        }
    }

    /// The start of a command line.
    fn salt(&self, name: &str, password: &str) -> String {
        format!("salt -a {} --username '{name}' --password '{password}'", self.eauth)
    }

    fn log(&self) -> String {
        self.master.daemon("salt-master").err()
    }
}

/// A folder whose commands are the system's, in that folder.
fn system(fleet: &Fleet, name: &str, programs: &str) -> Rc<Node> {
    fleet.node_of(name, Commands::Folder(programs.into()))
}
