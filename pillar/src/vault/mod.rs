//! Vault's key-value store, in both its versions.

mod http;
#[cfg(test)]
mod limits;
mod pattern;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(crate) use pattern::Pattern;
use sylvite_common::capability::{Capabilities, Host};
use sylvite_common::sdb::secret_leaves;
use sylvite_common::{Map, Value, lock, map};

/// How long a token that we asked for is used. A minion's is made to last twice that.
const TOKEN_USE: Duration = Duration::from_secs(30);
const POLICIES: [&str; 2] = ["saltstack/minion/{minion}", "saltstack/minions"];

/// By the server, the path and the request that gave each.
static TOKENS: LazyLock<Mutex<HashMap<String, (Instant, String)>>> = LazyLock::new(Mutex::default);

pub(crate) struct Vault {
    server: http::Server,
    auth: Value,
    /// On a master, the path and the request for a token that can read only what the minion may.
    narrowing: Option<(String, Value)>,
}

impl Vault {
    pub fn of(place: &dyn Capabilities) -> Result<Self, String> {
        let opts = place.host().map(Host::opts);
        let config =
            opts.and_then(|opts| opts.get("vault")).ok_or("there is no `vault` option in the config")?.exposed();
        let is_master = opts.and_then(|opts| opts.get("__role")?.as_str()) == Some("master");
        let minion = place.grains().filter(|_| is_master);
        let narrowing = minion.map(|minion| narrowing(&config, minion.id().as_str(), &Pattern::of(place)));
        Ok(Self {
            server: http::Server::new(config.get("server").unwrap_or(&config))?,
            auth: config.get("auth").cloned().ok_or("`vault` needs `auth`")?,
            narrowing: narrowing.transpose()?,
        })
    }

    /// `None` if there is nothing at the path, or nothing that this minion may read.
    pub async fn read(&self, path: &str) -> Result<Option<Map>, String> {
        let (token, path) = (self.token().await?, path.trim_matches('/'));
        let mount = self.server.ask(&format!("sys/internal/ui/mounts/{path}"), Some(&token), None).await?;
        let mount = mount.as_ref().and_then(|it| it.get("data"));
        let is_second = |mount: &&Value| mount.get("options").and_then(|it| it.get("version")?.as_str()) == Some("2");
        let mount = mount.filter(is_second).and_then(|mount| mount.get("path")?.as_str());
        let second = mount.and_then(|mount| Some((mount, path.strip_prefix(mount)?)));
        let path =
            second.map_or(path.into(), |(mount, it)| format!("{mount}data/{}", it.strip_prefix("data/").unwrap_or(it)));
        let answer = self.server.ask(&path, Some(&token), None).await?;
        let data = answer.as_ref().and_then(|it| it.get("data"));
        let data = if second.is_some() { data.and_then(|it| it.get("data")) } else { data };
        Ok(data.cloned().map(secret_leaves).and_then(Value::into_map))
    }

    async fn token(&self) -> Result<String, String> {
        let setting = |name: &str| self.auth.get(name).filter(|it| it.is_truthy()).map(Value::py_str);
        let own = match setting("method").as_deref() {
            None | Some("token") => setting("token").ok_or("`vault:auth` needs `token`")?,
            Some("approle") => {
                let mut login = map! { "role_id" => setting("role_id").ok_or("`vault:auth` needs `role_id`")? };
                login.extend(setting("secret_id").map(|id| ("secret_id".into(), id.into())));
                let mount = setting("approle_mount").unwrap_or_else(|| "approle".into());
                self.issued(&format!("auth/{mount}/login"), None, &login.into()).await?
            }
            Some(other) => return Err(format!("`vault:auth:method`: `{other}` is not one of token and approle")),
        };
        match &self.narrowing {
            Some((path, request)) => self.issued(path, Some(&own), request).await,
            None => Ok(own),
        }
    }

    async fn issued(&self, path: &str, token: Option<&str>, request: &Value) -> Result<String, String> {
        let key = format!("{} {path} {token:?} {}", self.server, request.py_repr());
        if let Some((_, token)) = tokens().get(&key).filter(|(since, _)| since.elapsed() < TOKEN_USE) {
            return Ok(token.clone());
        }
        let answer = self.server.ask(path, token, Some(request)).await?;
        let issued = answer.as_ref().and_then(|it| it.get("auth")?.get("client_token")?.as_str());
        let issued = issued.ok_or_else(|| format!("{} refused {path}", self.server))?;
        let mut tokens = tokens();
        tokens.retain(|_, (since, _)| since.elapsed() < TOKEN_USE);
        tokens.insert(key, (Instant::now(), issued.to_owned()));
        Ok(issued.to_owned())
    }
}

fn tokens() -> MutexGuard<'static, HashMap<String, (Instant, String)>> {
    lock(&TOKENS)
}

fn narrowing(config: &Value, minion: &str, pattern: &Pattern) -> Result<(String, Value), String> {
    let written = config.get("policies").and_then(|it| it.get("assign").unwrap_or(it).as_list());
    let written =
        written.map_or(POLICIES.map(String::from).into(), |it| it.iter().map(Value::py_str).collect::<Vec<_>>());
    let policies = written.iter().map(|it| pattern.expand(it)).collect::<Result<Vec<_>, _>>()?.concat();
    // Vault would give a token with no policies all of the master's.
    if policies.is_empty() {
        return Err("`vault:policies` gives this minion no policy".into());
    }
    let role = config.get("role_name").filter(|it| it.is_truthy()).map(|role| format!("/{}", role.py_str()));
    let request = map! {
        "policies" => policies.iter().map(|it| it.to_lowercase()).collect::<Vec<_>>(),
        "ttl" => format!("{}s", 2 * TOKEN_USE.as_secs()),
        "renewable" => false,
        "meta" => map! { "saltstack-minion" => minion },
    };
    Ok((format!("auth/token/create{}", role.unwrap_or_default()), request.into()))
}
