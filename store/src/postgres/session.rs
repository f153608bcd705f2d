//! One connection to PostgreSQL, which is made again whenever it has failed.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sylvite_common::config::StoreConfig;
use sylvite_common::files::{FileError, read_text};
use sylvite_common::lock;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{AbortHandle, JoinSet};
use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode, TargetSessionAttrs};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::StoreError;
use crate::error::Result;

/// What was acknowledged must be on the server's disk, whatever its default.
const PREPARE: &str =
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Moves the bytes of every connection, whichever thread waits for them.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

pub(super) struct Server {
    hosts: Vec<Config>,
    /// How long a host has to itself before the next is tried too.
    share: Duration,
    tls: MakeRustlsConnect,
}

pub(super) struct Session {
    server: Arc<Server>,
    patience: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// A new connection would be outside the transaction.
    is_in_transaction: bool,
}

struct Open(Client, AbortHandle);

type Params<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

impl Server {
    pub fn new(store: &StoreConfig) -> Result<Self> {
        let mut config = parse(&store.connection.0)?;
        if let Some(file) = &store.password_file {
            config.password(read_text(file).map_err(FileError::on("read", file))?.trim_end());
        }
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback()),
            Host::Unix(_) => true,
        };
        // Whoever can change the store can run jobs, so there is no falling back to plain text.
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_near =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(|it| it.is_loopback());
            config.ssl_mode(if is_near && store.ca_file.is_none() { SslMode::Disable } else { SslMode::Require });
        }
        let share = share_of_each_host(&config, store.lease / 2);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(share);
        }
        config.application_name("sylvite").target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_secs(30));
        Ok(Self { tls: MakeRustlsConnect::new(tls(store, config.get_ssl_mode())?), hosts: each_host(config), share })
    }

    async fn connect(&self) -> Result<Open> {
        let mut hosts = self.hosts.clone();
        if hosts.iter().any(|it| it.get_load_balance_hosts() == LoadBalanceHosts::Random) {
            fastrand::shuffle(&mut hosts);
        }
        first_to_succeed(hosts.into_iter().map(|host| connect_to(host, self.tls.clone())), self.share).await
    }
}

async fn connect_to(host: Config, tls: MakeRustlsConnect) -> Result<Open> {
    let (client, connection) = host.connect(tls).await?;
    let open = Open(client, tokio::spawn(connection).abort_handle());
    open.0.batch_execute(PREPARE).await?;
    Ok(open)
}

/// A try that outlasts its share goes on beside the next, since a host that is only slow may be the one that writes.
async fn first_to_succeed<T: Send + 'static>(
    tries: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
    share: Duration,
) -> Result<T> {
    let (mut tries, mut running) = (tries.into_iter(), JoinSet::new());
    let mut failure = StoreError::Postgres("`store` names no host".into());
    loop {
        let ended = if let Some(next) = tries.next() {
            running.spawn(next);
            let Ok(ended) = tokio::time::timeout(share, running.join_next()).await else { continue };
            ended
        } else {
            running.join_next().await
        };
        let Some(ended) = ended else { return Err(failure) };
        match ended.map_err(std::io::Error::other)? {
            Ok(it) => return Ok(it),
            Err(why) => failure = why,
        }
    }
}

/// The library times only the TCP connection, and would wait for ever on a host that accepts it and then freezes.
fn each_host(all: Config) -> Vec<Config> {
    let (hosts, addresses, ports) = (all.get_hosts(), all.get_hostaddrs(), all.get_ports());
    let count = hosts.len().max(addresses.len());
    let do_lists_match =
        [hosts.len(), addresses.len()].iter().all(|it| [0, count].contains(it)) && [0, 1, count].contains(&ports.len());
    // The library says what is wrong with lists that do not match.
    if count < 2 || !do_lists_match {
        return vec![all];
    }
    let only = |at: usize| {
        let mut one = without_hosts(&all);
        match hosts.get(at) {
            Some(Host::Tcp(name)) => _ = one.host(name),
            Some(Host::Unix(path)) => _ = one.host_path(path),
            None => {}
        }
        _ = addresses.get(at).map(|it| one.hostaddr(*it));
        _ = ports.get(at).or(ports.first()).map(|it| one.port(*it));
        one
    };
    (0..count).map(only).collect()
}

/// A host cannot be taken out of a `Config`, so all else is copied.
fn without_hosts(all: &Config) -> Config {
    let mut rest = Config::new();
    _ = all.get_user().map(|it| rest.user(it));
    _ = all.get_password().map(|it| rest.password(it));
    _ = all.get_dbname().map(|it| rest.dbname(it));
    _ = all.get_options().map(|it| rest.options(it));
    _ = all.get_application_name().map(|it| rest.application_name(it));
    _ = all.get_connect_timeout().map(|it| rest.connect_timeout(*it));
    _ = all.get_tcp_user_timeout().map(|it| rest.tcp_user_timeout(*it));
    _ = all.get_keepalives_interval().map(|it| rest.keepalives_interval(it));
    _ = all.get_keepalives_retries().map(|it| rest.keepalives_retries(it));
    rest.keepalives(all.get_keepalives()).keepalives_idle(all.get_keepalives_idle());
    rest.ssl_mode(all.get_ssl_mode()).ssl_negotiation(all.get_ssl_negotiation());
    rest.channel_binding(all.get_channel_binding()).target_session_attrs(all.get_target_session_attrs());
    rest.load_balance_hosts(all.get_load_balance_hosts());
    rest
}

fn parse(text: &str) -> Result<Config> {
    // The parser knows neither mode, and here `require` checks all that they do.
    let text = text.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    // Its own words could show a password.
    let why = "`store` is neither a postgresql:// URL nor a list of `key=value`, or it has an option of libpq that is \
        not supported; use `store_ca_file` for `sslrootcert`, and `store_password_file` for `passfile`";
    text.parse().map_err(|_| StoreError::Postgres(why.into()))
}

/// Every try starts with the first host, so one that has vanished must leave time for those after it.
fn share_of_each_host(config: &Config, patience: Duration) -> Duration {
    patience / config.get_hosts().len().max(config.get_hostaddrs().len()).max(1) as u32
}

fn tls(store: &StoreConfig, mode: SslMode) -> Result<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    if let Some(file) = &store.ca_file {
        let text = read_text(file).map_err(FileError::on("read", file))?;
        if roots.add_parsable_certificates(CertificateDer::pem_slice_iter(text.as_bytes()).flatten()).0 == 0 {
            return Err(StoreError::Postgres(format!("{} holds no certificate", file.display())));
        }
    } else if mode != SslMode::Disable {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(std::io::Error::other)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

impl Session {
    pub fn new(server: Arc<Server>, patience: Duration) -> Self {
        Self { server, patience, state: Mutex::default() }
    }

    /// For a statement that may be repeated: a connection can have died unnoticed.
    pub fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let was_open = self.state().open.is_some();
        match self.query_once(sql, params) {
            Err(StoreError::Unreachable(_)) if was_open => self.query_once(sql, params),
            result => result,
        }
    }

    pub fn query_once(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.with(async |client| Ok(client.query_typed(sql, params).await?))
    }

    /// The first column of a row that must be there.
    pub fn number(&self, sql: &str, params: Params<'_>) -> Result<i64> {
        let rows = self.query(sql, params)?;
        Ok(rows.first().ok_or_else(|| StoreError::Corrupt("one of its tables is empty".into()))?.try_get(0)?)
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        self.with(async |client| Ok(client.batch_execute(sql).await?))
    }

    pub fn begin(&self, sql: &str) -> Result<()> {
        self.script(sql).map(|()| self.state().is_in_transaction = true)
    }

    /// Commits the transaction, if there is one.
    pub fn end(&self) -> Result<()> {
        let is_in_transaction = self.state().is_in_transaction;
        if is_in_transaction { self.script("COMMIT").map(|()| self.state().is_in_transaction = false) } else { Ok(()) }
    }

    /// Any failure ends the connection, and with it any transaction.
    fn with<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let runtime = RUNTIME.as_ref().map_err(|error| std::io::Error::other(error.to_string()))?;
        let state = &mut *self.state();
        let attempt = async {
            let open = match state.open.take() {
                Some(open) if !open.0.is_closed() => open,
                _ if state.is_in_transaction => return Err(StoreError::Unreachable("the connection was lost".into())),
                _ => self.server.connect().await?,
            };
            work(&open.0).await.inspect(|_| state.open = Some(open))
        };
        let timed = async { tokio::time::timeout(self.patience, attempt).await };
        let late = |_| Err(StoreError::Unreachable(format!("nothing came for {:?}", self.patience)));
        runtime.handle().block_on(timed).unwrap_or_else(late)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.1.abort();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modes_that_verify_require_tls() {
        for text in ["postgresql://db/a?sslmode=verify-full", "host=db sslmode=verify-ca"] {
            assert_eq!(parse(text).unwrap().get_ssl_mode(), SslMode::Require);
        }
        assert!(parse("host=db sslrootcert=/a").unwrap_err().to_string().contains("`store_ca_file`"));
    }

    #[test]
    fn hosts_share_the_time_to_connect() {
        for (text, seconds) in [("", 6), ("host=a", 6), ("postgresql://a,b,c/d", 2), ("hostaddr=::1,127.0.0.1", 3)] {
            assert_eq!(share_of_each_host(&parse(text).unwrap(), Duration::from_secs(6)).as_secs(), seconds);
        }
    }

    #[test]
    fn each_host_keeps_every_setting() {
        let rest = "user=u password=p dbname=d options=o application_name=n sslmode=require sslnegotiation=direct \
            connect_timeout=1 tcp_user_timeout=2 keepalives=0 keepalives_idle=3 keepalives_interval=4 \
            keepalives_retries=5 target_session_attrs=read-write channel_binding=require load_balance_hosts=random";
        let config = |hosts: &str| parse(&format!("{hosts} {rest}")).unwrap();
        for (all, each) in [
            ("host=a,/b port=1,2", &["host=a port=1", "host=/b port=2"][..]),
            ("host=a,b hostaddr=::1,::2 port=1", &["host=a hostaddr=::1 port=1", "host=b hostaddr=::2 port=1"]),
            ("hostaddr=::1,::2", &["hostaddr=::1", "hostaddr=::2"]),
            ("host=a,b hostaddr=::1", &["host=a,b hostaddr=::1"]),
            ("host=a,b port=1,2,3", &["host=a,b port=1,2,3"]),
        ] {
            assert_eq!(each_host(config(all)), each.iter().copied().map(config).collect::<Vec<_>>(), "{all}");
        }
    }

    async fn host(name: &'static str, gate: Arc<tokio::sync::Notify>) -> Result<&'static str> {
        match name {
            "frozen" => std::future::pending().await,
            "slow" => gate.notified().await,
            "standby" => {
                gate.notify_one();
                return Err(StoreError::Unreachable(name.into()));
            }
            _ => {}
        }
        Ok(name)
    }

    #[tokio::test]
    async fn neither_a_frozen_host_nor_a_slow_one_costs_the_connection() {
        for (names, share, expected) in [
            (["frozen", "b"], Duration::ZERO, Some("b")),
            (["slow", "standby"], Duration::ZERO, Some("slow")),
            (["a", "b"], Duration::MAX, Some("a")),
            (["standby", "b"], Duration::MAX, Some("b")),
            (["standby", "standby"], Duration::MAX, None),
        ] {
            let gate = Arc::default();
            assert_eq!(first_to_succeed(names.map(|it| host(it, Arc::clone(&gate))), share).await.ok(), expected);
        }
    }
}
