//! The demo's simulated devices, and the one `salt-proxy` that reaches them from a region.

use std::process::{Child, Stdio};
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value, files, map};
use sylvite_transport::keys::KeyPair;
use sylvite_transport::local::{Client, Progress, Publish, Reply, Request};

use crate::failure::{Context, Failure};
use crate::simulate::{Simulated, write_private};
use crate::topology::render::Folder;
use crate::topology::up::Fleet;

const REGION: &str = "east";
const PROXY: &str = "east-proxy";

const PATIENCE: Duration = Duration::from_secs(60);

/// They run until this is dropped.
pub struct Devices {
    proxy: Child,
    _simulated: Simulated,
}

impl Devices {
    /// Returns when every device answers the top master.
    pub async fn start(fleet: &Fleet) -> Result<Self, Failure> {
        let (region, host) = (fleet.folder(REGION), fleet.folder(PROXY));
        let simulated = Simulated::start(&host.path().join("simulated"), Default::default()).await?;
        let devices = map! { "sim-switch" => simulated.switch("sim-switch"), "sim-rest" => simulated.rest(), "sim-sensor" => simulated.sensor() };
        let ids: Vec<String> = devices.keys().map(Value::py_str).collect();
        write_pillar(&region, devices)?;
        configure(&host, &region, &ids)?;
        let mut proxy = fleet.command("salt-proxy", &["--proxyid", PROXY, "--log-level=quiet"]);
        let proxy = proxy.env("SALT_CONFIG_DIR", host.config_dir()).stdout(Stdio::null());
        let started =
            Self { proxy: std::os::unix::process::CommandExt::process_group(proxy, 0).spawn()?, _simulated: simulated };

        let log = host.path().join("var/log/salt/proxy");
        let late =
            |_| Failure::new(format!("the devices did not answer:\n{}", files::read_text(&log).unwrap_or_default()));
        tokio::time::timeout(PATIENCE, wait_for(fleet, &ids)).await.map_err(late)?.map(|()| started)
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        _ = self.proxy.kill().and_then(|()| self.proxy.wait());
    }
}

fn write_pillar(region: &Folder, mut devices: Map) -> Result<(), Failure> {
    let ids: Value = devices.keys().cloned().collect();
    devices.insert(PROXY.into(), map! { "proxytype" => "deltaproxy", "ids" => ids }.into());
    let (dir, mut top) = (region.path().join("srv/pillar"), Map::new());
    for (id, proxy) in devices {
        write_private(&dir.join(format!("{}.sls", id.py_str())), map! { "proxy" => proxy })?;
        top.insert(id.clone(), vec![id].into());
    }
    write_private(&dir.join("top.sls"), map! { "base" => top })
}

/// Writes the proxy's config, and has the region accept its key for each id.
fn configure(host: &Folder, region: &Folder, ids: &[String]) -> Result<(), Failure> {
    let port = MasterConfig::load(&region.config_dir())?.config.link_port;
    let options = map! {
        "root_dir" => host.path().display().to_string(),
        "master" => "127.0.0.1",
        "link_port" => u32::from(port),
        "recon_max" => 1000,
        "log_level_logfile" => "warning",
        "grains" => map! { "region" => REGION },
    };
    write_private(&host.config_dir().join("proxy"), options)?;
    let pem = KeyPair::load_or_create(&host.config_dir().join("pki/proxy"), "minion", 2048)?.public().pem();
    for id in ids.iter().map(String::as_str).chain([PROXY]) {
        files::replace(&region.accepted().join(id), pem.as_bytes(), 0o644)?;
    }
    Ok(())
}

async fn wait_for(fleet: &Fleet, ids: &[String]) -> Result<(), Failure> {
    let sock_dir = MasterConfig::load(&fleet.folder("master").config_dir())?.config.node.sock_dir;
    let ping = Request::Publish(Publish::new(Target::List(ids.to_vec()), vec![Call::new("test.ping")], PATIENCE));
    loop {
        let (mut client, mut answered) =
            (Client::request(&sock_dir, &ping).await.context("cannot ping the devices")?, 0);
        loop {
            match client.next().await? {
                Reply::Job(Progress::Returns(all)) => {
                    answered += all.iter().flat_map(|it| &it.outcomes).filter(|it| !it.failed).count()
                }
                Reply::Job(Progress::Done) => break,
                _ => {}
            }
        }
        if answered == ids.len() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
