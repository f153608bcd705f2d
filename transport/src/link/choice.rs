//! The link if it can be had, and Salt's wire only if this node and its master have never met by link.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use sylvite_common::config::{ClassicUpstream, LinkMode, Upstream};
use sylvite_common::files::{self, FileError};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::{DialError, Role};
use crate::net::{self, HEAD_START};

/// How much longer the link port gets once the classic one has answered, beyond twice what that took.
const GRACE: Duration = Duration::from_millis(50);

pub(super) enum Way<'a> {
    Link(TcpStream),
    Classic(TcpStream, &'a ClassicUpstream),
}

/// A file beside the master's pinned key, which says by being there that the two have met by link.
#[derive(Clone)]
pub(super) struct Met(PathBuf);

impl Met {
    pub fn new(pki_dir: &Path, role: Role) -> Self {
        Self(pki_dir.join(if role == Role::Syndic { "syndic_master.link" } else { "minion_master.link" }))
    }

    pub fn has_met(&self) -> bool {
        self.0.try_exists().unwrap_or(true)
    }

    pub fn remember(&self) -> Result<(), FileError> {
        if self.has_met() { Ok(()) } else { files::replace(&self.0, b"sylvite-link 1\n", 0o644) }
    }

    pub fn forget(&self) -> Result<(), FileError> {
        files::if_found(std::fs::remove_file(&self.0)).map(drop).map_err(FileError::on("delete", &self.0))
    }
}

/// Only a link port that takes no connection lets a node fall back. Whatever goes wrong after that does not.
pub(super) async fn choose<'a>(
    upstream: &Upstream,
    classic: Option<&'a ClassicUpstream>,
    met: &Met,
) -> Result<Way<'a>, DialError> {
    let link = || async { net::connect(upstream, upstream.port).await.map(Way::Link) };
    let Some(config) = classic else { return link().await.map_err(DialError::Connect) };
    let classic = async { net::connect(upstream, config.ret_port).await.map(|socket| Way::Classic(socket, config)) };
    if upstream.link == LinkMode::Off {
        return classic.await.map_err(DialError::Connect);
    } else if met.has_met() {
        return link().await.map_err(DialError::OnlyLink);
    }
    let mut first = pin!(link());
    let failure = match timeout(HEAD_START, &mut first).await {
        Ok(Ok(way)) => return Ok(way),
        Ok(Err(error)) => Some(error),
        Err(_) => None,
    };
    let began = Instant::now();
    let classic = tokio::select! {
        biased;
        Ok(way) = &mut first, if failure.is_none() => return Ok(way),
        classic = classic => classic.map_err(|error| DialError::Connect(failure.unwrap_or(error)))?,
    };
    // A master that has only just started opens its link port first.
    Ok(timeout(GRACE + began.elapsed() * 2, link()).await.ok().and_then(Result::ok).unwrap_or(classic))
}
