//! A simulated room sensor that speaks Modbus RTU on a pseudo-terminal.

pub(crate) mod sensor;
pub(crate) mod terminal;

use std::io;
use std::path::{Path, PathBuf};

use sensor::Sensor;
use sylvite_common::{Map, files, map};
use sylvite_device::{DeviceError, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;

use crate::bus::framing::{rtu_frame, rtu_pdu};
use crate::pdu::IDENTIFY;

const UNIT: u8 = 1;

/// It serves until it is dropped.
pub struct Simulator {
    port: PathBuf,
    profile: PathBuf,
    serving: JoinHandle<()>,
}

impl Simulator {
    /// Puts its profile, `sensor.yaml`, and a link to its port, `sensor.tty`, into `folder`.
    pub async fn start(folder: &Path) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| DeviceError::invalid(format!("cannot simulate a sensor: {why}"));
        let folder = std::path::absolute(folder).map_err(|why| failed(&why))?;
        let (port, profile) = (folder.join("sensor.tty"), folder.join("sensor.yaml"));
        files::make_private_dir(&folder)
            .and_then(|()| files::replace(&profile, include_bytes!("profile.yaml"), 0o644))
            .map_err(|why| failed(&why))?;
        let ends = terminal::plug_in(&port).map_err(|why| failed(&why))?;
        Ok(Self { serving: tokio::spawn(serve(ends, port.clone())), port, profile })
    }

    /// The `proxy:` map that reaches it.
    pub fn proxy(&self) -> Map {
        map! {
            "proxytype" => "serial",
            "profile" => self.profile.display().to_string(),
            "device" => self.port.display().to_string(),
            "baud" => 19_200,
            "unit" => u32::from(UNIT),
        }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.serving.abort();
        // The terminal's number will go to someone else.
        _ = std::fs::remove_file(&self.port);
    }
}

/// A terminal that a killed proxy had locked stays locked, so each user gets a new one.
async fn serve(mut ends: (Receiver, Sender), link: PathBuf) {
    let mut sensor = Sensor::new();
    loop {
        let mut received = Vec::new();
        while let Ok((unit, request)) = next_request(&mut ends.0, &mut received).await {
            if unit == UNIT && ends.1.write_all(&rtu_frame(unit, &sensor.answer(&request))).await.is_err() {
                break;
            }
        }
        let Ok(fresh) = terminal::plug_in(&link) else { return };
        ends = fresh;
    }
}

/// The unit and the request of the next frame. Bytes that begin none are passed over.
pub(crate) async fn next_request(
    line: &mut (impl AsyncRead + Unpin),
    received: &mut Vec<u8>,
) -> io::Result<(u8, Vec<u8>)> {
    loop {
        let length = match received[..] {
            [_, IDENTIFY, ..] => 7,
            [_, 15 | 16, _, _, _, _, count, ..] => 9 + usize::from(count),
            _ => 8,
        };
        match received.get(..length).map(rtu_pdu) {
            Some(Some(pdu)) => {
                let request = (received[0], pdu.to_vec());
                received.drain(..length);
                return Ok(request);
            }
            Some(None) => _ = received.remove(0),
            None => {
                if line.read_buf(received).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
    }
}
