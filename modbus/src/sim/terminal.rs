//! The device's end of a pseudo-terminal.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use nix::fcntl::OFlag;
use nix::pty;
use tokio::net::unix::pipe::{Receiver, Sender};

/// Makes one, and points `link` at its other end. Reading fails once that end has been opened and closed.
pub fn plug_in(link: &Path) -> io::Result<(Receiver, Sender)> {
    let master = pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let fresh = link.with_extension("new");
    sylvite_common::files::if_found(std::fs::remove_file(&fresh))?;
    std::os::unix::fs::symlink(pty::ptsname_r(&master)?, &fresh)?;
    std::fs::rename(fresh, link)?;
    let copy = || master.as_fd().try_clone_to_owned();
    Ok((Receiver::from_owned_fd_unchecked(copy()?)?, Sender::from_owned_fd_unchecked(copy()?)?))
}
