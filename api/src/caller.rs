//! The one way to the master: on behalf of a client, and never with this process's own rights.

use sylvite_transport::local::{Client, Pass, Proof, Reply, Request, Session};

use crate::front::Visit;
use crate::problem::{Problem, Result};

/// Who a client claims to be. The master checks that with each request.
#[derive(Clone)]
pub struct Caller {
    visit: Visit,
    pass: Pass,
}

impl Caller {
    /// It is refused if `api_acl` does not let that user in from this address.
    pub async fn new(visit: &Visit, proof: Proof) -> Result<Self> {
        let caller = Self::claiming(visit, proof);
        let Some(users) = &visit.api.config.user_networks else { return Ok(caller) };
        // A directory may know one person by several names, so it is the checked one that counts.
        let name = caller.session(&Request::WhoAmI).await?.name;
        // A directory takes a name in any case, which must not be a way to the entry for everyone else.
        let own = || users.iter().find(|(user, _)| user.to_lowercase() == name.trim().to_lowercase());
        let exact = |wanted: &str| users.iter().find(|(user, _)| user == wanted);
        match exact(&name).or_else(own).or_else(|| exact("*")) {
            Some((_, networks)) if networks.contains(visit.seat.address) => Ok(caller),
            _ => Err(Problem::unauthorized(format!("`api_acl` does not let {name:.100} in from this address"))),
        }
    }

    pub fn stranger(visit: &Visit) -> Self {
        Self::claiming(visit, Proof::Stranger)
    }

    fn claiming(visit: &Visit, proof: Proof) -> Self {
        Self { visit: visit.clone(), pass: Pass { proof, from: Some(visit.seat.address) } }
    }

    pub async fn ask(&self, request: &Request) -> Result<Client> {
        Ok(Client::request_as(&self.visit.api.config.node.sock_dir, &self.pass, request).await?)
    }

    /// For a request that has one reply.
    pub async fn reply(&self, request: &Request) -> Result<Reply> {
        Ok(self.ask(request).await?.next().await?)
    }

    pub async fn tell(&self, request: &Request) -> Result<()> {
        let Reply::Done = self.reply(request).await? else { return Err(Problem::unexpected_reply()) };
        Ok(())
    }

    pub async fn session(&self, request: &Request) -> Result<Session> {
        let Reply::Session(session) = self.reply(request).await? else { return Err(Problem::unexpected_reply()) };
        Ok(session)
    }

    /// For an answer that the master has no other part in.
    pub async fn check(&self) -> Result<()> {
        self.session(&Request::WhoAmI).await.map(drop)
    }

    /// The name beside a password is not checked by this.
    pub async fn name(&self) -> Result<String> {
        match &self.pass.proof {
            Proof::Password { username, .. } => Ok(username.clone()),
            _ => Ok(self.session(&Request::WhoAmI).await?.name),
        }
    }
}
