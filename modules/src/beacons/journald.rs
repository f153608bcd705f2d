//! The `journald` beacon, which follows the journal through `journalctl`.

use jiff::Timestamp;
use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value};

use super::Named;
use super::follower::{Followers, Said};

/// The fields that are numbers in Python's binding, and so in Salt's events.
const NUMBERS: &str = "CODE_LINE COREDUMP_GID COREDUMP_PID COREDUMP_SIGNAL COREDUMP_UID ERRNO EXIT_STATUS INITRD_USEC \
    KERNEL_USEC LEADER PRIORITY SESSION_ID SYSLOG_FACILITY SYSLOG_PID USERSPACE_USEC _AUDIT_LOGINUID _AUDIT_SESSION _GID \
    _PID _SYSTEMD_OWNER_UID _UID";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The fields that an entry must have, by the tag that it then gets.
    services: Named<Named<Value>>,
}

struct Journal {
    options: Options,
    followers: Followers<()>,
    is_following: bool,
    /// The option by which `journalctl` starts, or starts again, at the first entry that has not been read.
    place: Option<String>,
    last_words: String,
    /// In microseconds. A state run's entries may be read after it has ended.
    quiet_until: i64,
}

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let (options, followers, last_words) = (config.read()?, Followers::new(), String::new());
    Ok(Box::new(Journal { options, followers, is_following: false, place: None, last_words, quiet_until: 0 }))
}

impl Journal {
    fn follow(&mut self) -> Result<()> {
        let now = Timestamp::now().as_microsecond();
        let place = self.place.get_or_insert_with(|| format!("--since=@{}.{:06}", now / 1_000_000, now % 1_000_000));
        self.followers.start(
            (),
            "journalctl",
            &["--follow", "--no-tail", "--all", "--quiet", "--output=json", place],
        )?;
        self.is_following = true;
        Ok(())
    }

    fn handle(&mut self, line: &str, found: &mut Found) -> Option<()> {
        let mut entry = serde_json::from_str::<Value>(line).ok()?.into_map()?;
        self.place = Some(format!("--after-cursor={}", entry.get("__CURSOR")?.as_str()?));
        let time: i64 = entry.get("__REALTIME_TIMESTAMP")?.as_str()?.parse().ok()?;
        (time > self.quiet_until || self.quiet_until > Timestamp::now().as_microsecond()).then_some(())?;
        entry.iter_mut().for_each(|(name, value)| *value = field(&name.py_str(), std::mem::take(value)));
        let is_met = |wish: &Named<Value>| {
            wish.iter().all(|(name, it)| entry.get(&**name).map(Value::py_str) == Some(it.py_str()))
        };
        let tagged = |name: &String| entry.clone().into_iter().chain([("tag".into(), name.into())]).collect::<Map>();
        found.events.extend(self.options.services.iter().filter(|it| is_met(it.1)).map(|it| tagged(it.0)));
        Some(())
    }
}

/// `journalctl` writes what is not printable as a list of bytes.
fn field(name: &str, value: Value) -> Value {
    let bytes = |items: &[Value]| items.iter().map(|it| it.as_int()?.try_into().ok()).collect::<Option<Vec<u8>>>();
    let is_number = NUMBERS.split_ascii_whitespace().any(|it| it == name) || name.ends_with("_TIMESTAMP");
    let number = value.as_str().filter(|_| is_number).and_then(|it| it.parse::<i64>().ok()).map(Value::from);
    number.or_else(|| Some(String::from_utf8_lossy(&bytes(value.as_list()?)?).into_owned().into())).unwrap_or(value)
}

impl Sensor for Journal {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            if !self.is_following {
                self.follow()?;
            }
            for ((), said) in self.followers.take() {
                match said {
                    Said::Out(line) => _ = self.handle(&line, found),
                    Said::Err(line) => self.last_words = line,
                    Said::TooLong => found.problems.push("an entry of more than 1 MiB is left out".into()),
                    Said::End => self.is_following = false,
                }
            }
            self.is_following.then_some(()).ok_or_else(|| format!("journalctl has ended: {}", self.last_words).into())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.followers.wait())
    }

    fn hush(&mut self) -> BoxFuture<'_, ()> {
        self.quiet_until = Timestamp::now().as_microsecond();
        Box::pin(async {})
    }
}
