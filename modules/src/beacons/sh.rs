//! The `sh` beacon: the programs that interactive shells start, as `strace` sees them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::files::read_text;
use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use tokio::time::{Instant, sleep_until};

use super::follower::{Followers, Said};
use crate::host::{blocking, which};
use crate::system::Process;

/// How often it looks for new shells.
const SEARCH_EVERY: Duration = Duration::from_secs(1);
const MAX_SHELLS: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {}

struct Shells {
    followers: Followers<i32>,
    /// The user of each that has been traced, whether or not that went well.
    users: BTreeMap<i32, String>,
    /// How many are traced at present.
    traced: usize,
    search_at: Instant,
}

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let Options {} = config.read()?;
    Ok(Box::new(Shells { followers: Followers::new(), users: BTreeMap::new(), traced: 0, search_at: Instant::now() }))
}

impl Shells {
    async fn search(&mut self) -> Result<()> {
        which("strace").ok_or("strace is not installed")?;
        let shells = blocking(interactive).await?;
        self.search_at = Instant::now() + SEARCH_EVERY;
        self.users.retain(|pid, _| Process::of(*pid).is_some());
        for (pid, user) in shells {
            if !self.users.contains_key(&pid) {
                check_room(self.traced)?;
                let options = ["-f", "-qq", "-xx", "-s4096", "-etrace=execve", "-esignal=none", "-p", &pid.to_string()];
                self.followers.start(pid, "strace", &options)?;
                self.users.insert(pid, user);
                self.traced += 1;
            }
        }
        Ok(())
    }
}

fn check_room(traced: usize) -> Result<()> {
    if traced < MAX_SHELLS { Ok(()) } else { Err(format!("only {MAX_SHELLS} shells are followed").into()) }
}

/// Those of /etc/shells that have no argument, and that nobody traces: the trace of a shell covers its children.
fn interactive() -> Result<Vec<(i32, String)>> {
    let listed = read_text("/etc/shells".as_ref()).map_err(|why| format!("cannot read /etc/shells: {why}"))?;
    let name = |path: &str| path.trim().rsplit('/').next().unwrap_or_default().trim_start_matches('-').to_owned();
    let names: Vec<_> = listed.lines().filter(|it| it.starts_with('/')).map(name).collect();
    let is_free =
        |pid: i32| read_text(format!("/proc/{pid}/status").as_ref()).is_ok_and(|it| it.contains("TracerPid:\t0\n"));
    let is_shell = |it: &Process| matches!(&it.words()[..], [only] if names.contains(&name(only)));
    Ok(Process::all()?.iter().filter(|it| is_shell(it) && is_free(it.pid)).map(|it| (it.pid, it.user())).collect())
}

/// With `-xx` each byte of a string is `\xNN`, so no argument can pass for part of the line.
fn command(line: &str) -> Option<Map> {
    let text = |quoted: &str| {
        let bytes: Vec<u8> = quoted.split("\\x").filter_map(|it| u8::from_str_radix(it, 16).ok()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let mut strings = line.split_once("execve(")?.1.split('"').skip(1).step_by(2).map(text);
    Some(map! { "cmd" => strings.next()?, "args" => strings.collect::<Vec<_>>() })
}

impl Sensor for Shells {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            for (pid, said) in self.followers.take() {
                match said {
                    Said::Err(line) if line.contains("strace: ") && !line.contains("execve(") => {
                        found.problems.extend(line.contains("ptrace(").then_some(line));
                    }
                    Said::Out(line) | Said::Err(line) => found.events.extend(command(&line).map(|mut event| {
                        event.extend(map! { "user" => self.users.get(&pid), "tag" => pid });
                        event
                    })),
                    Said::TooLong => found.problems.push("a command of more than 256 KiB is left out".into()),
                    Said::End => self.traced -= 1,
                }
            }
            // A failure must not make it pause, since a shell waits for its tracer.
            if self.search_at <= Instant::now()
                && let Err(why) = self.search().await
            {
                self.search_at = Instant::now() + SEARCH_EVERY;
                found.problems.push(why.to_string());
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            tokio::select! {
                () = self.followers.wait() => {}
                () = sleep_until(self.search_at) => {}
            }
        })
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    #[test]
    fn shells() {
        at_limit(256, "only 256 shells", |n| super::check_room(n - 1));
    }
}
