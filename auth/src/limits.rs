//! The limits of logins, at their figures and one beyond.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use sylvite_common::config::{LdapConfig, MasterConfig};
use sylvite_common::testing::{at_limit, at_limit_async, nth};

use crate::gate::Gate;
use crate::{Logins, Refusal};

/// Its files are `passwords` and `keys`.
pub(crate) fn logins() -> (Logins, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let options = "
external_auth: {file: {^filename: $/passwords, ^filetype: htpasswd, me: ['a.*']}, oidc: {me: ['a.*']}}
auth.oidc.issuer: https://a.example
auth.oidc.audience: a
auth.oidc.jwks_file: $/keys";
    std::fs::write(dir.path().join("master"), options.replace('$', dir.path().to_str().unwrap())).unwrap();
    (Logins::new(&MasterConfig::load(dir.path()).unwrap().config.logins), dir)
}

/// Nobody gets in here, so a check has passed the limit if it came as far as this refusal.
fn as_far_as<T>(end: &str, checked: Result<T, Refusal>) -> Result<(), Refusal> {
    checked.map(drop).or_else(|why| if why.to_string().contains(end) { Ok(()) } else { Err(why) })
}

#[tokio::test]
async fn passwords() {
    let (logins, dir) = logins();
    let (file, x) = (dir.path().join("passwords"), |len| "x".repeat(len));
    let check =
        async |name, password| as_far_as("is not in", logins.check_password("file", &x(name), &x(password)).await);
    std::fs::write(&file, "").unwrap();
    at_limit_async(256, "longer than 256 bytes", async |n| check(n, 1).await).await;
    at_limit_async(1 << 10, "over 1024 bytes", async |n| check(1, n).await).await;
    at_limit_async(16 << 20, "16 MiB", async |n| {
        std::fs::write(&file, "#".repeat(n)).unwrap();
        check(1, 1).await
    })
    .await;
    // Both hashes are damaged, so that no time is spent on them.
    for (most, hash, end) in [(17, "$2y$N$!", "is damaged"), (10_000_000, "$6$rounds=N$!$!", "is wrong")] {
        at_limit_async(most, "too long to check", async |n| {
            std::fs::write(&file, format!("x:{}", hash.replace('N', &n.to_string()))).unwrap();
            as_far_as(end, logins.check_password("file", "x", "x").await)
        })
        .await;
    }
}

#[tokio::test]
async fn bearer_tokens() {
    let check = async |n| as_far_as("not a signed JWT", logins().0.check_bearer(&"x".repeat(n)).await);
    at_limit_async(32 << 10, "longer than 32 KiB", check).await;
    let with_keys = async |keys: String| {
        let (logins, dir) = logins();
        std::fs::write(dir.path().join("keys"), keys).unwrap();
        // Its header is {"alg":"RS256"}.
        let checked = logins.check_bearer("eyJhbGciOiJSUzI1NiJ9.e30.e30").await;
        if matches!(checked, Err(Refusal::Wrong(_))) { Ok(()) } else { checked.map(drop) }
    };
    let keys = |n| format!("{{\"keys\": [{}]}}", vec!["{}"; n].join(","));
    at_limit_async(100, "more than 100 keys", async |n| with_keys(keys(n)).await).await;
    at_limit_async(1 << 20, "1 MiB", async |n| with_keys(keys(0) + &" ".repeat(n - keys(0).len())).await).await;
}

#[tokio::test]
async fn checks_that_wait() {
    let gate = Gate::new("it", 1, Duration::from_secs(300));
    let ask = || match pin!(gate.run::<()>(std::future::pending())).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(refused) => refused,
        Poll::Pending => Ok(()),
    };
    at_limit(1 + 256, "too many are waiting", nth(ask));
}

/// How many of 100 checks that never end begin at once, and after how many seconds the last of them is refused.
pub(crate) async fn crowd(gate: &Gate) -> (usize, u64) {
    let (begun, start) = (Arc::new(AtomicUsize::new(0)), tokio::time::Instant::now());
    let check = || {
        let begun = begun.clone();
        gate.run::<()>(async move {
            begun.fetch_add(usize::from(start.elapsed().is_zero()), Ordering::Relaxed);
            std::future::pending().await
        })
    };
    (1..100).for_each(|_| _ = pin!(check()).poll(&mut Context::from_waker(Waker::noop())));
    assert!(check().await.unwrap_err().to_string().contains("gave no answer"));
    (begun.load(Ordering::Relaxed), start.elapsed().as_secs())
}

/// Of a directory that is never asked.
pub(crate) fn ldap() -> LdapConfig {
    let dir = tempfile::tempdir().unwrap();
    let options = "
external_auth: {ldap: {me: ['a.*']}}
auth.ldap.uri: ldaps://a.example
auth.ldap.binddn: 'uid={{ username }},dc=a'
auth.ldap.timeout: 7";
    std::fs::write(dir.path().join("master"), options).unwrap();
    MasterConfig::load(dir.path()).unwrap().config.logins.ldap.unwrap()
}
