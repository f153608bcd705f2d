//! Where a device is, as its settings say.

use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use sylvite_device::{DeviceError, Fence, Result, Settings};
use sylvite_ssh::Target;
use tokio::net::TcpStream;

use super::port::Port;
use super::{Stream, Telnet, Wire};

/// So large that few devices wrap a line or start a pager.
const TERMINAL: (u32, u32) = (511, 1000);

pub enum Endpoint {
    Port(Port),
    Server {
        host: String,
        port: u16,
        /// If not given, it is Telnet if the server opens with a Telnet command.
        telnet: Option<bool>,
    },
    Ssh(Box<Target>),
}

impl Endpoint {
    pub fn from_settings(settings: &mut Settings) -> Result<Self> {
        if settings.proxytype == "ssh" {
            return Ok(Self::Ssh(Target::from_settings(settings, 22)?.into()));
        }
        match (settings.take("device")?, settings.take("host")?) {
            (Some(path), None) => Port::from_settings(path, settings).map(Self::Port),
            (None, Some(host)) => {
                Ok(Self::Server { host, port: settings.require("port")?, telnet: settings.take("telnet")? })
            }
            _ => Err(DeviceError::invalid("give either `device` for a serial port, or `host` for a terminal server")),
        }
    }

    pub fn address(&self) -> String {
        match self {
            Self::Port(port) => port.path.clone(),
            Self::Server { host, .. } => host.clone(),
            Self::Ssh(target) => target.address(),
        }
    }

    pub async fn open(&self, fence: Fence) -> Result<Wire> {
        let (stream, telnet, is_fresh): (Box<dyn Stream>, _, _) = match self {
            Self::Port(port) => (Box::new(port.open().await?), None, false),
            Self::Server { host, port, telnet } => {
                let stream =
                    dial(host, *port).await.map_err(|why| DeviceError::broken(format!("port {port}: {why}")))?;
                (Box::new(stream), (*telnet != Some(false)).then(|| Telnet::new(telnet.is_some())), false)
            }
            Self::Ssh(target) => {
                (Box::new(target.connect().await?.shell("vt100", TERMINAL.0, TERMINAL.1).await?), None, true)
            }
        };
        Ok(Wire { stream: Some(stream), telnet, outgoing: Vec::new(), fence, is_fresh })
    }
}

async fn dial(host: &str, port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
    Ok(stream)
}
