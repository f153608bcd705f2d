//! The demo's `salt-api`, which serves the web console on loopback to one user with a password made for this run.

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use sylvite_common::config::API_CLIENTS;
use sylvite_common::{files, map};
use tokio::net::{TcpSocket, TcpStream};

use crate::failure::{Context, Failure};
use crate::output::Color;
use crate::simulate::write_private;
use crate::topology::up::{Fleet, reserve_port};

const TOP: &str = "master";
const USER: &str = "admin";

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Console {
    port: u16,
    password: String,
    _reserved: TcpSocket,
}

/// It serves until this is dropped.
pub struct Served(Child);

impl Console {
    pub fn new() -> Result<Self, Failure> {
        let (port, reserved) = reserve_port().context("cannot find a free port on 127.0.0.1")?;
        // Any account of this host can reach the port, and whoever logs in can run commands as this one.
        let password = format!("{:016x}", getrandom::u64().context("cannot make a password")?);
        Ok(Self { port, password, _reserved: reserved })
    }

    pub fn configure(&self, fleet: &Fleet) -> Result<(), Failure> {
        let options = map! {
            "rest_cherrypy" => map! { "host" => "127.0.0.1", "port" => u32::from(self.port), "disable_ssl" => true },
            "netapi_enable_clients" => API_CLIENTS.to_vec(),
            "sharedsecret" => &self.password,
            "external_auth" => map! { "sharedsecret" => map! { USER => vec![".*", "@runner", "@wheel"] } },
        };
        write_private(&fleet.folder(TOP).config_dir().join("master.d/console.conf"), options)
    }

    /// Returns when it listens.
    pub async fn serve(&self, fleet: &Fleet) -> Result<Served, Failure> {
        let mut api = fleet.command("salt-api", &["--log-level=quiet"]);
        let mut served = Served(api.stdout(Stdio::null()).process_group(0).spawn().context("cannot start salt-api")?);
        let deadline = Instant::now() + PATIENCE;
        while TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.is_err() {
            if served.0.try_wait()?.is_some() || Instant::now() > deadline {
                let log = files::read_text(&fleet.folder(TOP).path().join("var/log/salt/api")).unwrap_or_default();
                return Err(Failure::new(format!("salt-api did not start:\n{log}")));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(served)
    }

    pub fn invitation(&self, fleet: &Fleet) -> String {
        let address = fleet.palette.bold(Color::Cyan, &format!("http://127.0.0.1:{}/console", self.port));
        format!("\nOpen the web console:\n  {address}\n  Log in as {USER}, with the password {}\n", self.password)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
