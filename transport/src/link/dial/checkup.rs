//! Walks the way to a master step by step, for `sylvite doctor`. It starts no session, pins nothing and files no key.

use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{DialError, Dialer};
use crate::keys::Lineage;
use crate::link::choice::{Way, choose};
use crate::link::{Hello, Outbound, Petition, Role, read_greeting, write_greeting};
use crate::local::{Finding, KeyState, Standing, Told, WallClock};

/// Each step gives what it has found, and as an error what bars the next.
type Step<T> = Result<T, Finding>;

impl Dialer {
    /// Of one master, with `patience` for each step. Also gives whether that master has a session of the daemon.
    pub async fn check_up(&self, patience: Duration) -> (Vec<Finding>, bool) {
        let mut found = Vec::new();
        let end = self.walk(patience, &mut found).await;
        let is_connected = end.unwrap_or_else(|problem| (found.push(problem), false).1);
        (found, is_connected)
    }

    async fn walk(&self, patience: Duration, found: &mut Vec<Finding>) -> Step<bool> {
        found.push(self.check_name(patience).await?);
        let Some(socket) = self.check_port(patience).await? else {
            let text = "only Salt's wire is open there, on which a key cannot be checked without offering it";
            found.push(Finding { next: Some("run `salt-call test.ping`".into()), ..Finding::note("classic", text) });
            return Ok(false);
        };
        found.push(Finding::ok("port", format!("port {} takes connections", self.upstream.port)));
        let no_tls = |why: DialError| {
            Finding::problem(
                "tls",
                format!("no TLS: {why}"),
                "see that this is the `link_port` of a master that is running",
            )
        };
        let (key, _) = self.key.latest().map_err(|why| no_tls(why.into()))?;
        let shaken = timeout(patience, self.shake_hands(socket, &key, false)).await;
        let (stream, master) = shaken.unwrap_or_else(|late| Err(late.into())).map_err(no_tls)?;
        let wants_signature = self.trust.check(&master).map_err(distrusted)?;
        let asked = WallClock::now();
        let answer = timeout(patience, self.ask_standing(stream, &master, wants_signature)).await;
        let answer = answer.unwrap_or_else(|late| Err(late.into())).map_err(|why| match why {
            DialError::Trust(why) => distrusted(why),
            why => Finding::problem("greeting", format!("no answer about the key: {why}"), "read that master's log"),
        })?;
        found.push(self.describe_trust(&master, wants_signature));
        let standing = match answer {
            Told::Standing(standing) => standing,
            Told::Refused(why) => return Err(Finding::problem("refused", why, "run `salt-key -L` there")),
            Told::Granted => {
                return Err(Finding::note("unexamined", "the key is accepted; that release tells no more"));
            }
        };
        let in_step = || Finding::ok("clock", "its clock agrees with this host's");
        found.push(standing.clock.check("that master", asked).unwrap_or_else(in_step));
        found.push(self.judge_key(&standing, &key.public().finger())?);
        let refused = |why| {
            Finding::problem(
                "refused",
                format!("it refuses this {}: {why}", self.role),
                format!("run `sylvite doctor {}` there", self.id),
            )
        };
        standing.refusal.map_or(Ok(standing.is_connected), |why| Err(refused(why)))
    }

    /// Behind an HTTP or SOCKS proxy, the master's own name is for that proxy to look up.
    async fn check_name(&self, patience: Duration) -> Step<Finding> {
        let host = self.upstream.egress.as_ref().map_or(&self.upstream.host, |egress| &egress.host);
        let looked_up = timeout(patience, tokio::net::lookup_host((host.as_str(), self.upstream.port))).await;
        let next = "correct the name in the config, or this host's DNS";
        let addresses = looked_up.unwrap_or_else(|late| Err(late.into()));
        let addresses =
            addresses.map_err(|why| Finding::problem("name", format!("{host} has no address: {why}"), next))?;
        let addresses: Vec<_> = addresses.take(8).map(|it| it.ip().to_string()).collect();
        Ok(Finding::ok("name", format!("{host} has the address {}", addresses.join(", "))))
    }

    /// `None` if the daemon would speak Salt's wire.
    async fn check_port(&self, patience: Duration) -> Step<Option<TcpStream>> {
        let way = timeout(patience, choose(&self.upstream, self.upstream.classic.as_ref(), &self.met)).await;
        match way.unwrap_or_else(|late| Err(late.into())) {
            Ok(Way::Link(socket)) => Ok(Some(socket)),
            Ok(Way::Classic(..)) => Ok(None),
            Err(why) => {
                let next = "see that the master is running, on that port and address, and that no firewall is between";
                Err(Finding::problem("port", format!("{}: {why}", self.master()), next))
            }
        }
    }

    /// As a caller with a petition, which no release takes for the daemon.
    async fn ask_standing(
        &self,
        mut stream: Outbound,
        master: &Lineage,
        wants_signature: bool,
    ) -> Result<Told, DialError> {
        let (petition, standing_as) = (Some(Petition::Confirm.into()), Some(self.role));
        let hello = Hello { role: Role::Caller, petition, standing_as, wants_signature, ..self.hello() };
        write_greeting(&mut stream, &hello).await?;
        if wants_signature {
            let signature: Option<String> = read_greeting(&mut stream).await?;
            self.trust.check_signature(&master.key.pem(), signature.as_deref())?;
        }
        Ok(read_greeting(&mut stream).await?)
    }

    fn describe_trust(&self, master: &Lineage, is_signed: bool) -> Finding {
        let text = match () {
            () if is_signed => "TLS works, and its key is signed by the one that this host trusts",
            () if self.upstream.finger.is_some() => "TLS works, and its key has the configured fingerprint",
            () if self.trust.pinned().is_ok_and(|it| it.is_some()) => "TLS works, and its key is the pinned one",
            () => {
                let text = format!("TLS works, and no key is pinned yet; it shows {}", master.key.finger());
                return Finding::note("master_key", text);
            }
        };
        Finding::ok("master_key", text)
    }

    fn judge_key(&self, standing: &Standing, finger: &str) -> Step<Finding> {
        let id = &self.id;
        let (cause, text, next) = match standing.key {
            Some(KeyState::Accepted) => return Ok(Finding::ok("key", format!("it has accepted the key of {id}"))),
            Some(KeyState::Pending) => ("key_waiting", "waits to be accepted", format!("run `salt-key -a {id}` there")),
            Some(KeyState::Rejected) => {
                ("key_rejected", "is rejected", format!("run `salt-key -a {id} --include-rejected` there"))
            }
            Some(KeyState::Denied) => {
                let next = format!("if no other host has this id, run `salt-key -d {id}` there and accept this key");
                ("key_denied", "is not the one that it has for that id", next)
            }
            None => ("key_unknown", "is not on file there", "start the daemon, which offers it".into()),
        };
        Err(Finding::problem(cause, format!("the key of {id} {text}; its fingerprint is {finger}"), next))
    }
}

fn distrusted(why: impl std::fmt::Display) -> Finding {
    let next = "compare with `salt-key -F` on the master before you change anything here";
    Finding::problem("master_key", format!("its key is not trusted: {why}"), next)
}
