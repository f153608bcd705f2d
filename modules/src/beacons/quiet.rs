//! How beacons know of a state run, in whichever process: it holds a shared lock, which the kernel frees if it dies.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{self, F_RDLCK, F_UNLCK, F_WRLCK};
use sylvite_common::beacon::Order;
use sylvite_common::capability::Capabilities;
use sylvite_common::files;
use sylvite_render::Place;

/// While it lasts, beacons with `disable_during_state_run` report nothing. It belongs to the run's thread.
pub struct Quiet {
    place: Place,
    file: File,
}

impl Quiet {
    /// What happened before the run is still reported.
    pub fn begin(place: &Place) -> Option<Self> {
        let path = path(&*place.capabilities)?;
        settle(place);
        let take = || {
            path.parent().map(files::make_private_dir).transpose().map_err(io::Error::other)?;
            let file = File::options().read(true).append(true).create(true).mode(0o644).open(&path)?;
            fcntl(&file, FcntlArg::F_OFD_SETLK(&whole(F_RDLCK)))?;
            io::Result::Ok(Self { place: place.clone(), file })
        };
        take().inspect_err(|why| tracing::warn!("beacons are not told of this run: {}: {why}", path.display())).ok()
    }
}

/// The beacons read what the run has done while they still know it for the run's.
impl Drop for Quiet {
    fn drop(&mut self) {
        settle(&self.place);
        _ = fcntl(&self.file, FcntlArg::F_OFD_SETLK(&whole(F_UNLCK)));
    }
}

pub(super) fn is_running(place: &dyn Capabilities) -> bool {
    let (file, mut lock) = (path(place).and_then(|it| File::open(it).ok()), whole(F_WRLCK));
    file.is_some_and(|it| fcntl(&it, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok()) && i32::from(lock.l_type) != F_UNLCK
}

fn settle(place: &Place) {
    // The usual reason for a failure is that no minion runs, and then no beacon does.
    _ = place.capabilities.beacons().map(|beacons| place.wait(beacons.ask(Order::Settle)));
}

fn path(place: &dyn Capabilities) -> Option<PathBuf> {
    place.beacons()?;
    Some(place.host()?.cache_dir().join("sylvite/quiet").join(place.grains()?.id().as_str()))
}

fn whole(kind: i32) -> libc::flock {
    libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}
