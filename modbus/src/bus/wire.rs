//! The serial port or socket under a bus.

use std::io;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use sylvite_device::{DeviceError, Result, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_serial::{DataBits, Parity, SerialStream, StopBits};

/// A request that the network has not delivered by then is given up, with the connection.
const UNDELIVERED: Duration = Duration::from_secs(5);

pub enum Wire {
    Serial(SerialStream),
    Socket(TcpStream),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Port(PathBuf),
    Host(String, u16),
}

/// What all the units of a bus must agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Serial { baud: u32, parity: Parity, stop_bits: StopBits },
    RtuOverTcp,
    Tcp,
}

pub fn from_settings(settings: &mut Settings) -> Result<(Place, Mode)> {
    match (settings.take::<PathBuf>("device")?, settings.take::<String>("host")?) {
        (Some(path), None) => {
            choose(settings, "framing", &[("rtu", ())])?;
            choose(settings, "data_bits", &[("8", ())])?;
            let parities = [("none", Parity::None), ("even", Parity::Even), ("odd", Parity::Odd)];
            let mode = Mode::Serial {
                baud: settings.take::<NonZeroU32>("baud")?.map_or(9600, u32::from),
                parity: choose(settings, "parity", &parities)?,
                stop_bits: choose(settings, "stop_bits", &[("1", StopBits::One), ("2", StopBits::Two)])?,
            };
            Ok((Place::Port(path), mode))
        }
        (None, Some(host)) => {
            let port = settings.take::<NonZeroU16>("port")?.map_or(502, u16::from);
            Ok((
                Place::Host(host, port),
                choose(settings, "framing", &[("tcp", Mode::Tcp), ("rtu", Mode::RtuOverTcp)])?,
            ))
        }
        _ => Err(DeviceError::invalid("a Modbus unit needs one of the proxy options `device` and `host`")),
    }
}

/// The first choice is the default.
fn choose<T: Copy>(settings: &mut Settings, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let given = settings.take_value(name).map(|it| it.py_str().to_lowercase());
    let chosen = choices.iter().find(|(word, _)| given.as_deref().is_none_or(|it| it == *word));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
        DeviceError::invalid(format!("the proxy option `{name}` is wrong: expected {}", words.join(" or ")))
    })
}

impl Place {
    /// The same for every symlink to one port. An adapter that is plugged in again may have another.
    pub async fn resolved(&self) -> io::Result<Self> {
        match self.clone() {
            Self::Port(path) => tokio::task::spawn_blocking(move || path.canonicalize()).await?.map(Self::Port),
            host => Ok(host),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Port(path) => path.display().fmt(f),
            Self::Host(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Host(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

impl Mode {
    /// How long so many bytes are on the line.
    pub fn time_for(self, bytes: usize) -> Duration {
        match self {
            Self::Serial { baud, .. } => Duration::from_secs_f64(bytes as f64 * 11.0 / f64::from(baud)),
            _ => Duration::ZERO,
        }
    }

    /// The silence that ends a frame: 3.5 characters, and no less than 1.75 ms.
    pub fn gap(self) -> Duration {
        match self {
            Self::Tcp => Duration::ZERO,
            // The speed of the line behind a terminal server is not known, so 9600 baud is assumed.
            Self::RtuOverTcp => Duration::from_millis(5),
            Self::Serial { .. } => self.time_for(4).max(Duration::from_millis(2)),
        }
    }
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Serial { baud, parity, stop_bits } => {
                write!(
                    f,
                    "baud {baud}, parity {}, stop_bits {}",
                    parity.to_string().to_lowercase(),
                    u8::from(*stop_bits)
                )
            }
            Self::RtuOverTcp => f.write_str("framing rtu"),
            Self::Tcp => f.write_str("framing tcp"),
        }
    }
}

impl Wire {
    pub async fn open(place: &Place, mode: Mode) -> io::Result<Self> {
        match (place, mode) {
            (Place::Port(path), Mode::Serial { baud, parity, stop_bits }) => {
                let port = tokio_serial::new(path.to_string_lossy(), baud);
                let port = port.data_bits(DataBits::Eight).parity(parity).stop_bits(stop_bits);
                // This locks it, with both `TIOCEXCL` and `flock`.
                Ok(Self::Serial(tokio::task::spawn_blocking(move || SerialStream::open(&port)).await??))
            }
            (Place::Port(_), _) => Err(io::ErrorKind::InvalidInput.into()),
            (Place::Host(host, port), _) => {
                let socket = TcpStream::connect((host.as_str(), *port)).await?;
                socket.set_nodelay(true)?;
                socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(UNDELIVERED))?;
                Ok(Self::Socket(socket))
            }
        }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Serial(port) => port.write_all(bytes).await,
            Self::Socket(socket) => socket.write_all(bytes).await,
        }
    }

    /// At least one byte.
    pub async fn read<'b>(&mut self, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
        let count = match self {
            Self::Serial(port) => port.read(buffer).await,
            Self::Socket(socket) => socket.read(buffer).await,
        };
        filled(buffer, count?)
    }

    /// What has arrived, which may be nothing. It asks the kernel, since the runtime may not have heard of it yet.
    pub fn read_waiting<'b>(&mut self, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
        let count = match self {
            Self::Serial(port) => port.try_read(buffer),
            Self::Socket(socket) => io::Read::read(&mut &*socket2::SockRef::from(&*socket), buffer),
        };
        match count {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(&[]),
            count => filled(buffer, count?),
        }
    }
}

fn filled(buffer: &[u8], count: usize) -> io::Result<&[u8]> {
    buffer.get(..count).filter(|_| count > 0).ok_or_else(|| io::Error::other("the other end has gone"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behind_a_terminal_server_a_frame_ends_as_on_a_line_of_9600_baud() {
        assert!(Mode::RtuOverTcp.gap().as_secs_f64() >= 3.5 * 11.0 / 9600.0);
    }
}
