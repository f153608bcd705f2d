//! `firmware.*` on a device, by whichever driver its profile names.

use std::time::Duration;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::{FromArg, Function, Kwargs, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_console::Loader;
use sylvite_device::{Device, DeviceError};
use sylvite_firmware::{Delivery, Image, Order, Target};
use sylvite_macros::function;
use sylvite_rest::Uploader;

pub(crate) const FUNCTIONS: &[Function] = functions![version, update];

/// Returns the version of the firmware that runs: that of `net.facts`, or of the point `version_point`. Where that is
/// a list, `component` names one of it.
#[function("firmware.version", example = "salt 'meter*' firmware.version", read_only)]
async fn version(device: &Device, how: Kwargs) -> Result<String> {
    let has_method = how.0.keys().any(|key| !matches!(key.as_str(), Some("version_point" | "component")));
    let board = Board::new(device, how)?;
    if has_method {
        board.carrier()?;
    }
    board.version().await
}

/// Checks an image, sends it as the profile's `firmware` says, and waits for the device to report the version. Further
/// arguments go over the profile's.
#[function("firmware.update", example = "salt meter1 firmware.update salt://fw/2.1.0.bin salt://fw/SHA256SUMS 2.1.0")]
async fn update(
    place: &dyn Capabilities,
    device: &Device,
    #[flatten(source, source_hash, version)] order: Order,
    how: Kwargs,
) -> Result<Map> {
    let board = Board::new(device, how)?;
    board.carrier()?;
    sylvite_firmware::update(place, &board, &order).await
}

struct Board<'a> {
    device: &'a Device,
    point: Option<String>,
    component: Option<String>,
    /// For the driver.
    how: Map,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each update")]
enum Carrier {
    Http(Uploader),
    Wire(Loader),
}

impl<'a> Board<'a> {
    fn new(device: &'a Device, given: Kwargs) -> Result<Self> {
        let mut how = device.profile().firmware.as_map().cloned().unwrap_or_default();
        how.extend(given.0);
        how.retain(|_, value| *value != Value::Null);
        let mut take = |name| {
            Option::from_arg(how.shift_remove(name).unwrap_or_default()).map_err(|why| format!("`{name}` {why}"))
        };
        let (point, component): (Option<String>, Option<String>) = (take("version_point")?, take("component")?);
        Ok(Self { device, point: point.or(component.as_ref().map(|_| "firmware".into())), component, how })
    }

    fn carrier(&self) -> Result<Carrier, DeviceError> {
        let profile = self.device.profile();
        let undescribed = || format!("take firmware: the profile {} has no `firmware` with a `method`", profile.name);
        match profile.driver.as_str() {
            "rest" | "console" | "line" if self.how.is_empty() => Err(DeviceError::unsupported(undescribed())),
            "rest" => Uploader::read(profile, self.how.clone()).map(Carrier::Http),
            "console" | "line" => Loader::read(profile, self.how.clone()).map(Carrier::Wire),
            driver => {
                Err(DeviceError::unsupported(format!("take firmware: the driver {driver} has no way to send it")))
            }
        }
    }

    async fn reported(&self) -> Result<Value> {
        let Some(point) = &self.point else {
            let facts = self.device.read("net.facts", Map::new()).await?;
            return Ok(facts.get("os_version").cloned().unwrap_or_default());
        };
        let names = [point.clone()];
        let read = self.device.call(|connection| Box::pin(async move { connection.read_points(&names).await }));
        let value = read.await?.shift_remove(point.as_str()).unwrap_or_default();
        let Some(component) = &self.component else { return Ok(value) };
        let all = value.as_list().unwrap_or_default();
        let name = |item: &Value| item.get("name").map(Value::py_str).unwrap_or_default();
        match all.iter().filter(|item| name(item) == *component).collect::<Vec<_>>()[..] {
            [item] => Ok(item.get("version").cloned().unwrap_or_default()),
            _ => Err(format!("{component:?} is not just one of {:?}", all.iter().map(name).collect::<Vec<_>>()).into()),
        }
    }
}

impl Target for Board<'_> {
    async fn version(&self) -> Result<String> {
        let version = Option::<String>::from_arg(self.reported().await?).ok().flatten();
        let version = version.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        Ok(version.ok_or("The device reports no one version: name a `version_point`, or a `component`")?)
    }

    async fn install(&self, image: &Image, limit: Duration) -> Result<Delivery> {
        let (carrier, image) = (self.carrier()?, image.clone());
        let sent = self.device.occupy(limit, |connection| {
            Box::pin(async move {
                match carrier {
                    Carrier::Http(uploader) => uploader.send(connection, &image).await,
                    Carrier::Wire(loader) => loader.send(connection, &image).await,
                }
            })
        });
        Ok(match sent.await? {
            Delivery::Unanswered(why) => Delivery::Unanswered(self.device.scrub(&why)),
            delivery => delivery,
        })
    }

    fn is_free(&self) -> Result<()> {
        Ok(self.device.check_unclaimed()?)
    }

    fn is_ours(&self) -> Result<()> {
        Ok(self.device.fence().check()?)
    }
}
