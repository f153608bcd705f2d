//! The tokens with which targets become minions.

use std::path::{Path, PathBuf};

use sylvite_common::glob::Glob;
use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_minion::visit::Enrolment;
use sylvite_transport::link::Token;
use sylvite_transport::local::{Client, Reply, Request};

use crate::Error;

pub struct Enroller {
    pub tokens: Tokens,
    /// What the minions are to dial, if not what the token says.
    pub master: Option<String>,
    /// Where the agent is installed.
    pub path: String,
}

pub struct Tokens(Source);

enum Source {
    Given(String),
    /// By its `sock_dir`.
    Master(PathBuf),
}

impl Tokens {
    /// One for all hosts.
    pub fn given(token: String) -> Result<Self, Error> {
        Token::decode(&token).map_err(|why| Error(why.into()))?;
        Ok(Self(Source::Given(token)))
    }

    /// One for each host, which is good for its id alone. It fails if the master cannot be asked.
    pub async fn of_master(sock_dir: &Path) -> Result<Self, Error> {
        wheel(sock_dir, "enroll.list", Map::new()).await.map_err(Error)?;
        Ok(Self(Source::Master(sock_dir.to_owned())))
    }
}

impl Enroller {
    /// With the id of the token, if it was made for this host.
    pub(crate) async fn admit(&self, id: &MinionId) -> Result<(Enrolment, Option<Value>), String> {
        let (token, made) = match &self.tokens.0 {
            Source::Given(token) => (token.clone(), None),
            Source::Master(_) if !Glob::new(id.as_str()).is_literal() => {
                return Err("A token for an id with a wildcard would admit other ids too.".into());
            }
            Source::Master(sock_dir) => {
                let kwargs = map! { "pattern" => id, "expires" => "10m", "master" => self.master.clone() };
                let made = wheel(sock_dir, "enroll.create", kwargs).await?;
                (made.get("token").map(Value::py_str).unwrap_or_default(), made.get("id").cloned())
            }
        };
        Ok((Enrolment { token, master: self.master.clone(), path: self.path.clone() }, made))
    }

    /// A host that has failed, or had joined before, has not used its token up.
    pub(crate) async fn revoke(&self, token_id: Value) {
        if let Source::Master(sock_dir) = &self.tokens.0
            && let Err(why) = wheel(sock_dir, "enroll.revoke", map! { "id" => token_id }).await
        {
            tracing::debug!("a token is not revoked: {why}");
        }
    }
}

async fn wheel(sock_dir: &Path, fun: &str, kwargs: Map) -> Result<Value, String> {
    let request = Request::Wheel { call: Call { kwargs, ..Call::new(fun) }, wait: true };
    let reply = async { Client::request(sock_dir, &request).await?.next().await };
    let Reply::Ran { outcome, .. } = reply.await.map_err(|error| error.to_string())? else {
        return Err("the master's reply does not fit the request".into());
    };
    let value = outcome.value.unpack().exposed();
    if outcome.failed { Err(value.py_str().trim_start_matches("ERROR: ").to_owned()) } else { Ok(value) }
}
