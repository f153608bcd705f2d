//! `log_access_file`: a line for each request, in the common log format.

use std::fs::File;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use axum::body::HttpBody;
use axum::response::Response;

use crate::ServerError;

pub struct AccessLog(PathBuf);

impl AccessLog {
    pub fn open(path: &Path) -> Result<Self, ServerError> {
        let log = Self(path.to_owned());
        log.append("")
            .map_err(|why| ServerError(format!("cannot use `log_access_file`, {}: {why}", path.display())))?;
        Ok(log)
    }

    pub fn note(&self, address: IpAddr, request: &str, response: &Response) {
        let time = jiff::ZonedDateTime::now().strftime("%d/%b/%Y:%H:%M:%S %z").to_string();
        let size = response.body().size_hint().exact().map_or("-".into(), |size| size.to_string());
        let (request, status) = (request.escape_default(), response.status().as_u16());
        // A full disk must not stop the daemon.
        _ = self.append(&format!("{address} - - [{time}] \"{request} HTTP/1.1\" {status} {size}\n"));
    }

    /// Opening it each time follows the name when the file is rotated.
    fn append(&self, text: &str) -> io::Result<()> {
        File::options().append(true).create(true).mode(0o640).open(&self.0)?.write_all(text.as_bytes())
    }
}
