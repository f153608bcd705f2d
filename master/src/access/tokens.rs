//! The tokens that logins have given. Only their hashes are kept, in memory too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use sylvite_common::{Map, hex, lock, map};
use sylvite_store::{Journal, StoreError, Table};
use tokio::sync::watch;

use crate::audit::sha256;
use crate::events;
use crate::master::Master;

/// Beyond it, a user's oldest goes. Some clients log in for every call.
const MAX_PER_USER: usize = 10_000;
const MAX_TOKENS: usize = 200_000;

/// Before the hash in a row's name. Rows of another format are left as they are, and let nobody in.
const FORMAT: &str = "1/";

pub(crate) struct Tokens {
    by_hash: Mutex<HashMap<String, Arc<Token>>>,
    revocations: watch::Sender<()>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Token {
    pub hash: String,
    pub name: String,
    pub eauth: String,
    pub groups: Vec<String>,
    pub from: String,
    /// Seconds since 1970.
    pub start: f64,
    pub expire: f64,
}

pub(super) fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

impl Token {
    /// What lists and the audit trail call it. It lets nobody in.
    pub fn id(&self) -> &str {
        self.hash.get(..12).unwrap_or_default()
    }

    pub fn described(&self) -> Map {
        let time = |seconds: f64| jiff::Timestamp::from_second(seconds as i64).map(|it| it.to_string()).ok();
        map! {
            "id" => self.id(),
            "user" => &self.name,
            "eauth" => &self.eauth,
            "from" => &self.from,
            "start" => time(self.start),
            "expire" => time(self.expire),
        }
    }
}

impl Tokens {
    pub(super) fn restore(journal: &Journal) -> Result<Self, StoreError> {
        let mut by_hash = HashMap::new();
        journal.each(Table::Tokens, |name, token: Token| {
            by_hash.extend(name.starts_with(FORMAT).then(|| (token.hash.clone(), Arc::new(token))));
        })?;
        Ok(Self { by_hash: by_hash.into(), revocations: watch::Sender::new(()) })
    }

    pub(super) fn find(&self, secret: &str) -> Result<Arc<Token>, String> {
        match self.lock().get(&sha256(secret.as_bytes())) {
            Some(token) if token.expire > now() => Ok(token.clone()),
            Some(token) => Err(format!("the token {} of {} has expired", token.id(), token.name)),
            None => Err("the token is not known: it has expired, was revoked, or was never given".into()),
        }
    }

    /// Those that are still good, oldest first.
    pub fn all(&self) -> Vec<Arc<Token>> {
        let now = now();
        let mut all: Vec<_> = self.lock().values().filter(|it| it.expire > now).cloned().collect();
        all.sort_by(|a, b| a.start.total_cmp(&b.start));
        all
    }

    pub(super) async fn revoked(&self, token: &Token) {
        _ = self.revocations.subscribe().wait_for(|()| !self.lock().contains_key(&token.hash)).await;
    }

    /// Gives the secret, once the disk has the token.
    pub(super) async fn add(&self, master: &Master, token: Token) -> Result<(String, Arc<Token>), String> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).map_err(|_| "the system gives no random numbers")?;
        let secret = hex(&random);
        let token = Arc::new(Token { hash: sha256(secret.as_bytes()), ..token });
        let seq = {
            let mut by_hash = self.lock();
            let gone = make_room(&mut by_hash, &token);
            let mut batch = master.journal.batch();
            gone.iter().for_each(|it| batch.set(Table::Tokens, &row(it), None::<&Token>));
            if by_hash.len() >= MAX_TOKENS {
                return Err(format!("the master holds {MAX_TOKENS} tokens, which is its limit"));
            }
            by_hash.insert(token.hash.clone(), token.clone());
            batch.set(Table::Tokens, &row(&token), Some(&*token));
            batch.append(events::own(events::now("sylvite/token/new", token.described())))
        };
        master.journal.commit(seq).await.map_err(|error| format!("the token cannot be stored: {error}"))?;
        Ok((secret, token))
    }

    /// Ends when the disk knows. They are refused at once.
    pub async fn revoke(&self, master: &Master, tokens: &[Arc<Token>]) -> Result<(), String> {
        tokens.iter().for_each(|it| _ = self.lock().remove(&it.hash));
        self.revocations.send_replace(());
        let seq = {
            let mut batch = master.journal.batch();
            tokens.iter().for_each(|it| batch.set(Table::Tokens, &row(it), None::<&Token>));
            batch.append(events::own(events::now("sylvite/token/revoked", map! { "count" => tokens.len() })))
        };
        master.journal.commit(seq).await.map_err(|error| format!("a restart may undo the revocation: {error}"))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Token>>> {
        lock(&self.by_hash)
    }
}

/// Takes out those that have expired, and the oldest of a user who has too many.
fn make_room(by_hash: &mut HashMap<String, Arc<Token>>, new: &Token) -> Vec<Arc<Token>> {
    let mut gone: Vec<_> = by_hash.extract_if(|_, it| it.expire <= new.start).map(|it| it.1).collect();
    let theirs = || by_hash.values().filter(|it| it.name == new.name && it.eauth == new.eauth);
    let oldest = (theirs().count() >= MAX_PER_USER).then(|| theirs().min_by(|a, b| a.start.total_cmp(&b.start)));
    gone.extend(oldest.flatten().cloned().and_then(|it| by_hash.remove(&it.hash)));
    gone
}

fn row(token: &Token) -> String {
    format!("{FORMAT}{}", token.hash)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;
    use crate::limits::Bench;

    #[test]
    fn those_of_all_users() {
        let Bench { master, runtime, .. } = &Bench::start();
        let token = |name: &str| {
            let (hash, eauth, groups, from) = Default::default();
            Token { hash, name: name.into(), eauth, groups, from, start: 0.0, expire: 1.0 }
        };
        let (tokens, other) = (Tokens::restore(&master.journal).unwrap(), Arc::new(token("other")));
        tokens.lock().extend((1..200_000).map(|it: u32| (it.to_string(), other.clone())));
        at_limit(200_000, "200000 tokens", |_| runtime.block_on(tokens.add(master, token("me"))));
    }
}
