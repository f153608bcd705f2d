//! A pool's inventory from NetBox. The last good answer is stored, and stands for as long as there is no better.

mod api;
mod record;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) use api::Api;
use record::Record;
use sylvite_common::config::NetBoxConfig;
use sylvite_common::{MinionId, files};

use super::{Inventory, keep_old};
use crate::master::Master;

const FORMAT: &str = "sylvite-netbox 1";

/// The longest wait after a failure.
const RETRY: Duration = Duration::from_secs(30);

/// For all the pages of one answer.
const LONGEST_ANSWER: Duration = Duration::from_secs(3600);

const MAX_NAMED: usize = 10;

pub(super) struct NetBox {
    pool: String,
    config: NetBoxConfig,
    proxies: Vec<MinionId>,
    file: PathBuf,
    /// The devices that the pool has.
    held: HashSet<MinionId>,
    /// The answer that is both in force and stored, if it came in this run.
    last: Option<Vec<Record>>,
}

impl NetBox {
    pub fn restore(
        pool: &str,
        config: &NetBoxConfig,
        proxies: &[MinionId],
        cachedir: &Path,
    ) -> Result<(Self, Inventory), String> {
        let escaped = |it: u8| if it.is_ascii_alphanumeric() { char::from(it).into() } else { format!("%{it:02X}") };
        let file = cachedir.join("sylvite/netbox").join(pool.bytes().map(escaped).collect::<String>());
        let (devices, _) = record::inventory(&stored(&file)?, config, proxies);
        let held = devices.iter().map(|it| it.id.clone()).collect();
        Ok((
            Self { pool: pool.into(), config: config.clone(), proxies: proxies.into(), file, held, last: None },
            devices,
        ))
    }

    pub async fn follow(mut self, master: Arc<Master>) {
        let mut told = None;
        loop {
            let failure = self.refresh(&master).await.err();
            match &failure {
                Some(why) if failure != told => keep_old(&self.pool, why),
                None if told.is_some() => tracing::warn!("the pool {} follows NetBox again", self.pool),
                _ => {}
            }
            told = failure;
            tokio::time::sleep(self.config.interval.min(if told.is_some() { RETRY } else { Duration::MAX })).await;
        }
    }

    async fn refresh(&mut self, master: &Master) -> Result<(), String> {
        let records = self.ask().await.map_err(|why| format!("NetBox at {}: {why}", self.config.url))?;
        if self.last.as_ref() == Some(&records) {
            return Ok(());
        }
        let (devices, left_out) = record::inventory(&records, &self.config, &self.proxies);
        let ids: HashSet<MinionId> = devices.iter().map(|it| it.id.clone()).collect();
        self.check_loss(&ids)?;
        master.with(|core| core.set_inventory(&self.pool, &devices))?;
        self.held = ids;
        tracing::info!("the pool {} has {} devices from NetBox", self.pool, devices.len());
        if !left_out.is_empty() {
            let (count, named) = (left_out.len(), left_out[..left_out.len().min(MAX_NAMED)].join("; "));
            tracing::warn!("the pool {} leaves out {count} of NetBox's devices: {named}", self.pool);
        }
        let file = self.file.clone();
        let stored = blocking(move || store(&file, &records).map(|()| records)).await;
        self.last = stored.inspect_err(|why| tracing::error!("NetBox's answer is not kept for a restart: {why}")).ok();
        Ok(())
    }

    /// The token and the authorities are read anew, so they can be renewed without a restart.
    async fn ask(&self) -> Result<Vec<Record>, String> {
        let config = self.config.clone();
        let api = blocking(move || Api::new(&config)).await?;
        let late = |_| format!("its pages took more than {LONGEST_ANSWER:?}");
        tokio::time::timeout(LONGEST_ANSWER, api.devices()).await.map_err(late)?
    }

    /// A token that has lost rights, or a database that is being restored, gives a list that is well formed but short.
    fn check_loss(&self, ids: &HashSet<MinionId>) -> Result<(), String> {
        let (had, lost, share) = (self.held.len(), self.held.difference(ids).count(), self.config.max_loss);
        let allowed = (had * share / 100).max(usize::from(share > 0 && !ids.is_empty()));
        if lost > allowed {
            return Err(format!("NetBox would take away {lost} of its {had} devices, and `max_loss` is {share}%"));
        }
        Ok(())
    }
}

/// A damaged file is as good as none, since NetBox has the truth.
fn stored(file: &Path) -> Result<Vec<Record>, String> {
    let bytes = files::if_found(std::fs::read(file)).map_err(|why| format!("cannot read {}: {why}", file.display()))?;
    let Some(bytes) = bytes else { return Ok(Vec::new()) };
    let text = String::from_utf8_lossy(&bytes);
    let (format, records) = text.split_once('\n').unwrap_or_default();
    if format != FORMAT && format.starts_with("sylvite-netbox ") {
        return Err(format!("{} was written by a newer release", file.display()));
    }
    let damaged = |_: &_| tracing::error!("{} is damaged, so its pool waits for NetBox", file.display());
    Ok(serde_json::from_str(records).inspect_err(damaged).unwrap_or_default())
}

fn store(file: &Path, records: &[Record]) -> Result<(), String> {
    let text = format!("{FORMAT}\n{}", serde_json::to_string(records).map_err(|why| why.to_string())?);
    let made = file.parent().map_or(Ok(()), files::make_private_dir);
    made.and_then(|()| files::replace(file, text.as_bytes(), 0o600)).map_err(|why| why.to_string())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|why| why.to_string())?
}

#[cfg(test)]
mod limits {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    async fn ask(listener: &TcpListener) -> Result<Vec<Record>, String> {
        let (token, token_file, ca_bundle, filters, platforms, options, config_context, interval, max_loss) =
            Default::default();
        let (url, timeout) = (format!("http://{}", listener.local_addr().unwrap()), Duration::from_secs(86_400));
        let config = NetBoxConfig {
            url,
            token,
            token_file,
            ca_bundle,
            filters,
            platforms,
            options,
            config_context,
            interval,
            timeout,
            max_loss,
        };
        NetBox::restore("a", &config, &[], tempfile::tempdir().unwrap().path())?.0.ask().await
    }

    /// Why a refresh fails whose only page is `body`.
    async fn failure(body: String) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let serve = async {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            assert!(head.contains("limit=250&"));
            _ = socket.write_all(["HTTP/1.0 200 OK\r\n\r\n", &body].concat().as_bytes()).await;
        };
        tokio::join!(ask(&listener), serve).0.err().unwrap()
    }

    #[tokio::test]
    async fn what_it_answers() {
        let counting = |n: usize| format!(r#"{{"count": {n}, "next": null, "results": []}}"#);
        assert_eq!(failure(counting(100_000)).await, "it counts 100000 devices but gave 0");
        assert!(failure(counting(100_001)).await.ends_with("holds at most 100000"));
        assert_eq!(failure("x".repeat(64 << 20)).await, "its answer is no list of devices");
        assert_eq!(failure("x".repeat((64 << 20) + 1)).await, "a page is over 64 MiB");
    }

    #[tokio::test(start_paused = true)]
    async fn the_time_of_a_refresh() {
        let (took, asked) = crate::limits::timed(ask(&TcpListener::bind("127.0.0.1:0").await.unwrap())).await;
        assert_eq!((took, asked.err().unwrap()), (3600, "its pages took more than 3600s".into()));
    }
}
