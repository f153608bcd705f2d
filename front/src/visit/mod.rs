//! `sylvite-agent visit FOLDER`: what `salt-ssh` runs on a target, from the private folder that it keeps there.

mod install;
mod service;

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use sylvite_common::config::MinionConfig;
use sylvite_common::job::{Call, Outcome};
use sylvite_common::{MinionId, Packed, map};
use sylvite_minion::visit::{Order, READY, Task, Visit};
use tokio::io::Join;
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{Invocation, LogFlags};

/// After this, an upload that has not ended never will.
const ABANDONED: Duration = Duration::from_secs(3600);

type Stdio = Join<Receiver, Sender>;

pub fn main(invocation: Invocation) -> Exit {
    let [folder] = &invocation.words[..] else { return Err(Failure::usage("this command is for salt-ssh to run")) };
    // The script names it in full, and a small system may have no /proc to ask.
    let (folder, binary) = (Path::new(folder), PathBuf::from(std::env::args_os().next().unwrap_or_default()));
    tidy(folder, &binary);
    crate::block_on(async {
        let stream = take_stdio().await.context("cannot talk to salt-ssh")?;
        let (mut visit, Order { id, task }) = Visit::begin(stream).await?;
        let done = match task {
            Task::Call { call, options } => run(&mut visit, folder, &id, call, &options).await,
            Task::Enroll(enrolment) => {
                let work = tokio::task::spawn_blocking(move || install::enroll(&binary, &id, &enrolment));
                visit.during(work).await?.map(|report| Outcome::success(&report.into()))
            }
        };
        visit.end(done.unwrap_or_else(|failure| Outcome::failure(1, failure.message))).await?;
        Ok(code::OK)
    })
}

async fn run(
    visit: &mut Visit<Stdio>,
    folder: &Path,
    id: &MinionId,
    call: Call,
    options: &Packed,
) -> Result<Outcome, Failure> {
    let mut options = options.unpack().into_map().unwrap_or_default();
    options.extend(map! { "root_dir" => folder.join("running_data").display().to_string() });
    let mut config = MinionConfig::given(folder, id, options)?.config;
    config.opts.extend(map! { "__cli" => "salt-call", "thin_dir" => folder.display().to_string() });
    crate::log::start_for_command(&LogFlags::default(), &config.node)?;
    Ok(visit.call(config, call).await?)
}

/// Moves the streams to where no function or child can touch them, and waits to be spoken to.
async fn take_stdio() -> io::Result<Stdio> {
    let [input, mut output] =
        [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?].map(File::from);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null).and(dup2_stdout(&null))?;
    // On a terminal, the log would land among the frames.
    if output.is_terminal() {
        dup2_stderr(&null)?;
    }
    output.write_all(READY.as_bytes())?;
    for stream in [&input, &output] {
        fcntl(stream, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let input = Receiver::from_file_unchecked(input)?;
    // The host may have to wait for its turn, and heartbeats start only then.
    input.readable().await?;
    Ok(tokio::io::join(input, Sender::from_file_unchecked(output)?))
}

/// Keeps this binary and the newest other, which a second master may be using. What cannot be removed stays.
fn tidy(folder: &Path, binary: &Path) {
    let mut others = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let written = entry.metadata().and_then(|it| it.modified()).unwrap_or_else(|_| SystemTime::now());
        if name.starts_with("agent-") && path != binary {
            others.push((written, path));
        } else if name.starts_with("part-") && written.elapsed().is_ok_and(|age| age > ABANDONED) {
            _ = fs::remove_file(path);
        }
    }
    others.sort();
    others.iter().rev().skip(1).for_each(|(_, path)| _ = fs::remove_file(path));
}
