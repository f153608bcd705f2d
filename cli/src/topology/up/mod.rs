//! Runs a whole fleet on this host, as children of this process, in a folder that goes when they do.

mod children;
mod guide;
mod ready;
mod signals;

use std::cell::Cell;
use std::fs::Permissions;
use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use children::Children;
pub use guide::{guide, quoted, shell_line};
use signals::Signals;
use sylvite_topology::file::{Node, Topology};
use tokio::net::TcpSocket;

use super::render::{self, Folder};
use crate::failure::{Context, Exit, Failure, code};
use crate::output::text::sample;
use crate::output::{Color, Palette, Printer, note};

/// Each node takes a process or more, and a tenth of a second for its key.
const MAX_NODES: usize = 500;

/// Holds this binary under Salt's names. No id starts with a dot, so no node's folder has this name.
const COMMANDS_DIR: &str = ".bin";

/// A fleet on this host.
pub struct Fleet {
    topology: Arc<Topology>,
    dir: PathBuf,
    binary: PathBuf,
    children: Children,
    pub palette: Palette,
    /// Whether the reader of stdout has gone.
    is_unread: Cell<bool>,
}

/// Starts the fleet, calls `show` once every minion has answered, and removes it all when asked to stop.
/// What `show` returns is kept until then. `prepare` can add to the nodes' files before any daemon reads them.
pub fn run<T>(
    topology: Topology,
    prepare: impl FnOnce(&Fleet) -> Result<(), Failure>,
    show: impl AsyncFnOnce(&Fleet) -> Result<T, Failure>,
) -> Exit {
    check_count(topology.nodes().len())?;
    crate::block_on(async {
        // From before the folder exists, so that no signal can leave it behind.
        let mut signals = Signals::listen()?;
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("sylvite-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let end = run_in(&folder.path().canonicalize()?, topology, &mut signals, prepare, show).await;
        let removed = folder.close().context("cannot remove the fleet's folder");
        end.and(removed).map(|()| code::OK)
    })
}

async fn run_in<T>(
    dir: &Path,
    mut topology: Topology,
    signals: &mut Signals,
    prepare: impl FnOnce(&Fleet) -> Result<(), Failure>,
    show: impl AsyncFnOnce(&Fleet) -> Result<T, Failure>,
) -> Result<(), Failure> {
    let began = Instant::now();
    let _ports = confine(&mut topology, dir)?;
    let mut fleet = Fleet::new(topology, dir)?;
    fleet.say(&format!("Starting {} on 127.0.0.1, in {}", super::census(&fleet.topology), dir.display()))?;
    if !fleet.render(signals).await? {
        return Ok(());
    }
    prepare(&fleet)?;
    let life = async {
        ready::start(&mut fleet).await?;
        let up = format!("Every minion answers, after {:.1} s.", began.elapsed().as_secs_f64());
        fleet.say(&fleet.palette.paint(Color::Green, &up))?;
        let _shown = show(&fleet).await?;
        fleet.supervise(&mut signals.revive).await
    };
    let end = tokio::select! {
        biased;
        () = signals.stop.recv() => Ok(()),
        end = life => end,
    };
    fleet.children.stop(signals.stop.recv()).await;
    // After a hang-up there is no terminal to tell.
    end.map(|()| _ = fleet.say("\nThe fleet has stopped."))
}

/// Returns sockets that keep the masters' ports from anyone else, even while a master is stopped. A master can still
/// listen on its own, since these do not.
fn confine(topology: &mut Topology, dir: &Path) -> Result<Vec<TcpSocket>, Failure> {
    let dir = dir.to_str().ok_or_else(|| Failure::new(format!("{} is not UTF-8; set TMPDIR", dir.display())))?;
    let mut sockets = Vec::new();
    let reserve = || {
        let (port, socket) = reserve_port()?;
        sockets.push(socket);
        io::Result::Ok(port)
    };
    let left_out = topology.confine(dir, reserve).context("cannot find a free port on 127.0.0.1")?;
    if !left_out.is_empty() {
        note(format_args!("note: these options are left out on this host: {}", sample(&left_out, left_out.len())));
    }
    Ok(sockets)
}

/// A free port of 127.0.0.1, and the socket that keeps it.
pub fn reserve_port() -> io::Result<(u16, TcpSocket)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok((socket.local_addr()?.port(), socket))
}

impl Fleet {
    fn new(topology: Topology, dir: &Path) -> Result<Self, Failure> {
        let binary = std::env::current_exe().context("cannot find this binary")?;
        crate::aliases::write(&dir.join(COMMANDS_DIR), &binary)?;
        symlink(&binary, dir.join(COMMANDS_DIR).join("sylvite")).context("cannot link to this binary")?;
        let children = Children::new(&topology, dir, &binary)?;
        let palette = Palette::detect(io::stdout().is_terminal());
        Ok(Self {
            topology: Arc::new(topology),
            dir: dir.to_owned(),
            binary,
            children,
            palette,
            is_unread: false.into(),
        })
    }

    /// Returns false if it was stopped. Either way nothing is being written any more.
    async fn render(&self, signals: &mut Signals) -> Result<bool, Failure> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let (topology, dir, flag) = (self.topology.clone(), self.dir.clone(), cancelled.clone());
        let mut rendering = tokio::task::spawn_blocking(move || render::write(&topology, &dir, &flag));
        tokio::select! {
            biased;
            () = signals.stop.recv() => cancelled.store(true, Ordering::Relaxed),
            outcomes = &mut rendering => return outcomes?.map(|_| true),
        }
        _ = rendering.await;
        Ok(false)
    }

    /// Reports daemons that end, and starts them again on request.
    async fn supervise(&mut self, revive: &mut tokio::signal::unix::Signal) -> Result<(), Failure> {
        let mut news = Vec::new();
        while !self.is_unread.get() {
            tokio::select! {
                biased;
                ended = self.children.next_end() => news.push(ended.report(Some(&guide::revival()))),
                _ = revive.recv() => news = self.children.revive(),
            }
            news.drain(..).try_for_each(|line| self.say(&line))?;
        }
        Ok(())
    }

    /// Prints at once, also into a pipe.
    pub fn say(&self, text: &str) -> Result<(), Failure> {
        let mut printer = Printer::default();
        printer.data_line(text);
        printer.flush().map(|()| self.is_unread.set(printer.is_closed()))
    }

    /// One of Salt's commands or `sylvite`, with its arguments, as it runs in a shell that was set up by the guide.
    pub fn command(&self, name: &str, args: &[&str]) -> Command {
        let mut command = children::command(&self.dir.join(COMMANDS_DIR).join(name));
        command.args(args).env("SALT_CONFIG_DIR", self.config_dir(self.top())).stdin(Stdio::null());
        command
    }

    fn top(&self) -> &Node {
        &self.topology.nodes()[0]
    }

    fn config_dir(&self, node: &Node) -> PathBuf {
        self.folder(node.id.as_str()).config_dir()
    }

    /// The `root_dir` of the node with this id.
    pub fn folder(&self, id: &str) -> Folder {
        Folder::of(&self.dir, id)
    }
}

fn check_count(nodes: usize) -> Result<(), Failure> {
    if nodes > MAX_NODES {
        let instead = "`sylvite swarm` runs thousands of minions in one process";
        return Err(Failure::new(format!(
            "at most {MAX_NODES} nodes can run here, and the file has {nodes}; {instead}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn nodes() {
        up_to(500, |n| check_count(n).is_ok());
    }
}
