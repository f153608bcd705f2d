//! The trial of a new binary, from both sides. They are of different releases, so none of this may change:
//! it is run as `salt-minion --on-trial`, prints [`PROOF`] and its version once it is linked, and exits with 0 when idle.
//! Until then it prints that line again and again, to show that it is alive.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sylvite_common::VERSION;
use sylvite_common::config::MinionConfig;
use sylvite_firmware::agent::{self, Staged};
use sylvite_front::daemon::{Anew, Flags, Probe, run_minion};
use sylvite_front::failure::{Exit, Failure};
use sylvite_front::output;
use sylvite_minion::Daemon;
use sylvite_transport::once::OncePerStart;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

const PROOF: &str = "sylvite-agent has reached its master, as version ";

/// How much is read of a line of the new binary's.
const MAX_LINE: u64 = 1024;

/// How long it has to hand in its returns after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Runs the new binary until it has shown whether it works. `None` if `stop` ends first.
pub async fn hold(staged: &Staged, words: &[OsString], stop: impl Future<Output = ()>) -> Option<Result<(), String>> {
    let mut command = Command::new(&staged.candidate);
    command.args(words).arg("--on-trial").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.kill_on_drop(true).spawn() {
        Ok(child) => child,
        Err(why) => return Some(Err(format!("it cannot be run on this host: {why}"))),
    };
    let (stdout, stderr, mut last_words) = (child.stdout.take()?, child.stderr.take()?, String::new());
    let verdict = {
        let mut listening = std::pin::pin!(keep_last_line(stderr, &mut last_words));
        let (mut judged, mut stop) = (std::pin::pin!(judge(&mut child, stdout, staged)), std::pin::pin!(stop));
        let mut is_heard = false;
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break None,
                () = &mut listening, if !is_heard => is_heard = true,
                verdict = &mut judged => break Some(verdict),
            }
        }
    };
    end(child).await;
    let said = if last_words.is_empty() { last_words } else { format!(". Its last words: {last_words}") };
    verdict.map(|verdict| verdict.map_err(|why| why + &said))
}

async fn judge(child: &mut Child, stdout: ChildStdout, staged: &Staged) -> Result<(), String> {
    let mut stdout = BufReader::new(stdout);
    let proof = async {
        while let Some(line) = next_line(&mut stdout).await {
            if let Some(version) = line.strip_prefix(PROOF) {
                return Ok(version.to_owned());
            }
        }
        Err(format!("it ended before it reached a master ({})", child.wait().await.map_err(|why| why.to_string())?))
    };
    let late = |_| format!("it did not reach a master within {:?}", staged.wait);
    let version = timeout(staged.wait, proof).await.map_err(late)??;
    if version != staged.version {
        return Err(format!("it is version {version}, and not {}", staged.version));
    }
    // It may have been sent a long job meanwhile, so only its silence has a limit.
    let silent = |_| format!("it reached a master, and then hung for {:?}", staged.wait);
    while timeout(staged.wait, next_line(&mut stdout)).await.map_err(silent)?.is_some() {}
    let status = timeout(staged.wait, child.wait()).await.map_err(silent)?.map_err(|why| why.to_string())?;
    if status.success() { Ok(()) } else { Err(format!("it failed after it had reached a master ({status})")) }
}

async fn end(mut child: Child) {
    if let Some(pid) = child.id() {
        _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        if timeout(GRACE, child.wait()).await.is_err() {
            _ = child.kill().await;
        }
    }
}

async fn keep_last_line(stream: impl AsyncRead + Unpin, last: &mut String) {
    let mut stream = BufReader::new(stream);
    while let Some(line) = next_line(&mut stream).await {
        if !line.is_empty() {
            *last = line;
        }
    }
}

async fn next_line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    let mut line = Vec::new();
    let count = stream.take(MAX_LINE).read_until(b'\n', &mut line).await.ok()?;
    (count > 0).then(|| String::from_utf8_lossy(&line).trim().to_owned())
}

/// The new binary's side.
pub fn stand(name: &'static str, flags: Flags) -> Exit {
    // Left behind, it would keep the old binary from starting again.
    set_pdeathsig(Signal::SIGKILL)?;
    agent::handle_trial();
    OncePerStart::handle_trial();
    run_minion::<OnTrial>(name, flags)
}

struct OnTrial(Daemon);

impl Anew for OnTrial {
    type Config = MinionConfig;

    async fn begin(config: MinionConfig) -> Result<Self, Failure> {
        Daemon::begin(config).await.map(Self)
    }

    fn probe(&self) -> Probe {
        self.0.probe()
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        let home = self.0.home();
        let proven = async {
            home.linked().await;
            // One job is the upgrade.
            while output::print(&format!("{PROOF}{VERSION}")).is_ok() && home.running_jobs() > 1 {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        self.0
            .work(async {
                tokio::select! { () = stop => {}, () = proven => {} }
            })
            .await
    }
}
