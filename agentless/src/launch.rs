//! From a login to a running agent.

use sylvite_common::config::RosterEntry;
use sylvite_minion::visit::READY;

use crate::connection::Connection;
use crate::report::UNANSWERED;
use crate::{Agents, Report, askpass};

const SCRIPT: &str = include_str!("launch.sh");

const SEND: &str = "[sylvite:send ";
const OTHER_VERSION: &str = "[sylvite:ready ";
/// `sudo` prints one `%` for two, so a shell that repeats its command is not taken for it.
const SUDO_PROMPT: [&str; 2] = ["[sylvite:%%sudo]", "[sylvite:%sudo]"];

/// What becomes of the agent on a target.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Keep,
    /// It is sent even if it is there.
    Renew,
    /// It gets a folder for this call alone.
    Once,
    /// The same, and what earlier calls have kept is removed too.
    Wipe,
}

/// What the target wants next.
pub(crate) enum Cue {
    Send { arch: String },
    Ready,
}

/// The command for the login shell.
pub(crate) fn command(entry: &RosterEntry, agents: &Agents, keeping: Keeping) -> String {
    let mut words = Vec::new();
    if entry.sudo {
        words.extend(["sudo", "-H", "-S", "-p", SUDO_PROMPT[0]].map(String::from));
        words.extend(entry.sudo_user.iter().flat_map(|user| ["-u".into(), user.clone()]));
    }
    let keeping = match keeping {
        Keeping::Keep => "keep",
        Keeping::Renew => "renew",
        Keeping::Once => "once",
        Keeping::Wipe => "wipe",
    };
    let settings = [&entry.thin_dir, &entry.set_path, &entry.cmd_umask].map(|it| it.clone().unwrap_or_default());
    let args = settings.into_iter().chain([keeping.into(), format!("{:016x}", fastrand::u64(..))]);
    shell(words, SCRIPT, args.chain(agents.names()))
}

/// Runs a script by `sh`, behind `words` such as `sudo`, whatever the login shell is.
pub(crate) fn shell(mut words: Vec<String>, script: &str, args: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = script.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    words.extend(["/bin/sh".into(), "-c".into(), lines.join(" "), "salt-ssh".into()].into_iter().chain(args));
    words.iter().fold("exec".into(), |line, word| format!("{line} {}", quoted(word)))
}

/// For sh, csh and fish alike, which differ on these three within single quotes. It must be one line.
fn quoted(word: &str) -> String {
    let escaped = |c: char| if "'\\!".contains(c) { format!("'\\{c}'") } else { c.into() };
    format!("'{}'", word.chars().map(escaped).collect::<String>())
}

/// Passes over what rc files print, and gives `sudo` the password if it asks.
pub(crate) async fn next_cue(connection: &mut Connection, entry: &RosterEntry, is_first: bool) -> Result<Cue, Report> {
    let mut has_answered = false;
    loop {
        let (stdout, stderr) = connection.heard();
        if let Some(cue) = find_cue(&stdout)? {
            connection.forget_stdout();
            return Ok(cue);
        }
        // Under `tty` it comes on stdout.
        match stdout.matches(SUDO_PROMPT[1]).count() + stderr.matches(SUDO_PROMPT[1]).count() {
            asked if asked == 0 || !entry.sudo || !is_first => {}
            _ if entry.passwd.is_none() => {
                return Err(Report::streams("", "Sudo password is required but not provided", UNANSWERED));
            }
            1 if std::mem::replace(&mut has_answered, true) => {}
            1 => connection.write((askpass::exposed(entry.passwd.as_ref()) + "\n").as_bytes()).await?,
            _ => return Err(Report::streams("", "sudo did not accept the password", UNANSWERED)),
        }
        connection.listen().await?;
    }
}

fn find_cue(stdout: &str) -> Result<Option<Cue>, Report> {
    let after = |start| Some(stdout.split_once(start)?.1.split_once(']')?.0);
    if stdout.contains(READY) {
        Ok(Some(Cue::Ready))
    } else if after(OTHER_VERSION).is_some() {
        Err(Report::failure("The agent that the master has is of a release that this salt-ssh cannot talk to."))
    } else {
        Ok(after(SEND).map(|arch| Cue::Send { arch: arch.chars().take(64).collect() }))
    }
}

/// Returns when the agent waits for its order.
pub(crate) async fn finish(
    connection: &mut Connection,
    entry: &RosterEntry,
    agents: &Agents,
    first: Cue,
) -> Result<(), Report> {
    let Cue::Send { arch } = first else { return Ok(()) };
    connection.write(&agents.content(&arch).await.map_err(Report::failure)?).await?;
    match next_cue(connection, entry, false).await? {
        Cue::Ready => Ok(()),
        Cue::Send { .. } => Err(Report::failure("The host asked for the agent twice.")),
    }
}
