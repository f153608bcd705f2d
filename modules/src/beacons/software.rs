//! The `service` and `pkg` beacons. They are polled, and look early when the manager's own files change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::inotify::WatchFlags;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Pace, Sensor, call, try_call};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::job::Call;
use sylvite_common::{Value, map};
use tokio::time::{Instant, sleep, sleep_until};

use super::Named;
use super::inotify::{Rule, Watcher};

/// systemd keeps a link here for each unit that it has started.
const UNITS: &str = "/run/systemd/units";
/// A new file is moved into one of these when dpkg or apk has changed a package, or APT has fetched a list.
const DATABASES: [&str; 3] = ["/var/lib/dpkg", "/var/lib/apt/lists", "/lib/apk/db"];
/// Each look runs the package manager.
const PACKAGES_EVERY: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServiceOptions {
    services: Named<Option<Service>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Service {
    onchangeonly: bool,
    emitatstartup: Option<bool>,
    /// In seconds.
    delay: u32,
    /// A file that the service removes when it stops cleanly.
    uncleanshutdown: Option<PathBuf>,
    #[serde(skip)]
    was_running: Option<bool>,
    #[serde(skip)]
    due: Option<Instant>,
}

struct Services {
    services: Named<Service>,
    hint: Hint,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PackageOptions {
    pkgs: Vec<String>,
    #[serde(default)]
    refresh: bool,
}

struct Packages {
    options: PackageOptions,
    known: BTreeMap<String, &'static str>,
    hint: Hint,
}

/// Says that a look may be worth while. Polling finds whatever it misses, so its failures are of no account.
struct Hint {
    watcher: Option<Watcher>,
    /// For the manager to finish what it has begun.
    pause: Duration,
}

impl Hint {
    fn new(folders: &[&str], mask: WatchFlags, pause: Duration) -> Self {
        let rules: Vec<_> = folders.iter().map(|it| Rule::new(it.into(), mask)).collect();
        Self { watcher: (!rules.is_empty()).then(|| Watcher::new(rules)), pause }
    }

    /// Returns whether there was any change.
    async fn clear(&mut self) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        watcher.changes(&mut Vec::new()).await.is_ok_and(|it| !it.is_empty())
    }

    async fn wait(&mut self) {
        loop {
            let Some(watcher) = &self.watcher else { return std::future::pending().await };
            watcher.wait().await;
            if self.clear().await {
                return sleep(self.pause).await;
            }
        }
    }
}

pub fn services(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let all = config.read::<ServiceOptions>()?.services.into_iter();
    let services: Named<Service> = all.map(|(name, it)| (name, it.unwrap_or_default())).collect();
    // An early look would have the others send more often than their `interval`.
    let folders = if services.values().all(|it| it.onchangeonly) { &[UNITS][..] } else { &[] };
    let hint = Hint::new(folders, WatchFlags::MOVED_TO | WatchFlags::DELETE, Duration::from_millis(50));
    Ok(Box::new(Services { services, hint }))
}

impl Service {
    fn is_news(&mut self, is_running: bool, now: Instant) -> bool {
        let was = self.was_running.replace(is_running);
        if was.map_or(self.emitatstartup != Some(false), |was| was != is_running) {
            self.due = Some(now + Duration::from_secs(self.delay.into()));
        }
        self.due.take_if(|due| *due <= now || !self.onchangeonly).is_some() || !self.onchangeonly
    }
}

impl Sensor for Services {
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.hint.clear().await;
            for (name, service) in &mut self.services {
                let status = call(place, "service.status", [name.into()]).await;
                let Ok(status) = status.inspect_err(|why| found.problems.push(why.to_string())) else {
                    service.due = service.due.map(|due| due.max(Instant::now() + Duration::from_secs(1)));
                    continue;
                };
                let is_running = status.as_map().map_or(status.is_truthy(), |all| all.values().all(Value::is_truthy));
                if service.is_news(is_running, Instant::now()) {
                    let mut state = map! { "running" => status };
                    let mark = service.uncleanshutdown.as_deref().filter(|_| !is_running);
                    state.extend(mark.map(|it| ("uncleanshutdown".into(), Path::exists(it).into())));
                    found.events.push(map! { name => state, "service_name" => name, "tag" => name });
                }
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        let due = self.services.values().filter_map(|it| it.due).min();
        Box::pin(async move {
            tokio::select! {
                () = self.hint.wait() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
        })
    }
}

pub fn packages(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let options: PackageOptions = config.read()?;
    // A refresh must not be what sets off the next.
    let folders: Vec<_> = DATABASES.into_iter().filter(|it| !(options.refresh && it.ends_with("lists"))).collect();
    let hint = Hint::new(&folders, WatchFlags::MOVED_TO, Duration::from_secs(1));
    Ok(Box::new(Packages { options, known: BTreeMap::new(), hint }))
}

impl Sensor for Packages {
    fn pace(&self) -> Pace {
        Pace::Every(PACKAGES_EVERY)
    }

    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.hint.clear().await;
            let mut refresh = self.options.refresh;
            for name in &self.options.pkgs {
                let (mut status, mut version) = ("not-installed", call(place, "pkg.version", [name.into()]).await?);
                if version.is_truthy() {
                    let (args, kwargs) = (vec![name.into()], map! { "refresh" => std::mem::take(&mut refresh) });
                    let latest = try_call(place, &Call { args, kwargs, ..Call::new("pkg.latest_version") }).await?;
                    (status, version) = if latest.is_truthy() { ("upgrade", latest) } else { ("installed", version) };
                }
                if self.known.insert(name.clone(), status).is_some_and(|old| old != status) {
                    let version = Some(version).filter(Value::is_truthy);
                    found.events.push(map! { "pkg" => name, "version" => version, "status" => status });
                }
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.hint.wait())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_sent_once_it_has_lasted_for_the_delay() {
        let (mut service, start) = (Service { onchangeonly: true, delay: 5, ..Service::default() }, Instant::now());
        let looks = [(0, true), (5, true), (6, true), (7, false), (9, true), (13, true), (14, true)];
        let news = looks.map(|(at, is_running)| service.is_news(is_running, start + Duration::from_secs(at)));
        assert_eq!(news, [false, true, false, false, false, false, true]);
    }
}
