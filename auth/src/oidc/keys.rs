//! The provider's keys, and when they are fetched again.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jsonwebtoken::{DecodingKey, Header};
use sylvite_common::config::OidcConfig;
use sylvite_common::lock;
use tokio::sync::OwnedMutexGuard;

use super::provider::{Key, Provider};
use crate::Refusal;

/// After this the keys are fetched again, so that one which was withdrawn stops working.
const FRESH: Duration = Duration::from_secs(5 * 60);
/// Until this they still serve if the provider is down.
const USABLE: Duration = Duration::from_secs(60 * 60);
/// After a fetch that failed, or that a token with an unknown key asked for. Anyone can make up such tokens.
const PAUSE: Duration = Duration::from_secs(10);

pub struct Keys {
    provider: Provider,
    held: Mutex<Held>,
    /// One fetch at a time. Tokens whose key is known do not wait for another's.
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Held {
    keys: Vec<Key>,
    fetched: Option<Instant>,
    paused: Option<Instant>,
    failure: Option<Refusal>,
}

impl Keys {
    pub fn new(config: &OidcConfig) -> Self {
        Self { provider: Provider::new(config), held: Mutex::default(), fetching: Arc::default() }
    }

    /// Those that may have signed it.
    pub async fn for_token(self: &Arc<Self>, header: &Header) -> Result<Vec<DecodingKey>, Refusal> {
        let (is_known, fetching) = (!self.held().fitting(header, Instant::now()).is_empty(), self.fetching.clone());
        let turn = if is_known { fetching.try_lock_owned().ok() } else { Some(fetching.lock_owned().await) };
        if let Some(turn) = turn.filter(|_| self.held().should_fetch(header, Instant::now())) {
            // In a task, so that a client which hangs up cannot leave a fetch uncounted.
            _ = tokio::spawn(self.clone().fetch(turn)).await;
        }
        let held = self.held();
        match (held.fitting(header, Instant::now()), &held.failure) {
            (keys, Some(failure)) if keys.is_empty() => Err(failure.clone()),
            (keys, _) => Ok(keys),
        }
    }

    async fn fetch(self: Arc<Self>, _turn: OwnedMutexGuard<()>) {
        let fetched = self.provider.keys().await;
        if let Err(why) = &fetched {
            tracing::warn!("cannot get the OpenID Connect provider's keys: {why}");
        }
        self.held().end_fetch(fetched, Instant::now());
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        lock(&self.held)
    }
}

impl Held {
    fn fitting(&self, header: &Header, now: Instant) -> Vec<DecodingKey> {
        let is_usable = is_within(self.fetched, USABLE, now);
        self.keys.iter().filter(|key| is_usable && key.fits(header)).map(|key| key.public.clone()).collect()
    }

    fn should_fetch(&self, header: &Header, now: Instant) -> bool {
        let is_needed = !is_within(self.fetched, FRESH, now) || self.fitting(header, now).is_empty();
        is_needed && !is_within(self.paused, PAUSE, now)
    }

    fn end_fetch(&mut self, fetched: Result<Vec<Key>, Refusal>, now: Instant) {
        match fetched {
            Ok(keys) => {
                let paused = is_within(self.fetched, FRESH, now).then_some(now);
                *self = Self { keys, fetched: Some(now), paused, failure: None };
            }
            Err(why) => (self.paused, self.failure) = (Some(now), Some(why)),
        }
    }
}

fn is_within(since: Option<Instant>, span: Duration, now: Instant) -> bool {
    since.is_some_and(|since| now.saturating_duration_since(since) < span)
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::Algorithm;

    use super::*;

    #[test]
    fn keys_are_fetched_again_when_old_and_serve_an_hour_while_the_provider_is_down() {
        let key = || Key::read(&serde_json::json!({"kty": "RSA", "n": "AQAB", "e": "AQAB"})).into_iter().collect();
        let (header, start, mut held) = (Header::new(Algorithm::RS256), Instant::now(), Held::default());
        assert!(held.should_fetch(&header, start));
        held.end_fetch(Ok(key()), start);
        assert!(!held.should_fetch(&header, start + FRESH / 2));

        assert!(held.should_fetch(&header, start + FRESH));
        held.end_fetch(Err(Refusal::Unavailable("down".into())), start + FRESH);
        assert!(!held.should_fetch(&header, start + FRESH + PAUSE / 2));
        assert_eq!(held.fitting(&header, start + USABLE / 2).len(), 1);
        assert!(held.fitting(&header, start + USABLE).is_empty());

        assert!(held.should_fetch(&header, start + FRESH + PAUSE));
        held.end_fetch(Ok(Vec::new()), start + FRESH + PAUSE);
        assert!(held.fitting(&header, start + FRESH + PAUSE).is_empty(), "a withdrawn key still serves");
    }
}
