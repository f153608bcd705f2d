//! From a device in NetBox to one in an inventory.

use std::collections::HashMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use sylvite_common::config::NetBoxConfig;
use sylvite_common::value::{merge, traverse};
use sylvite_common::{Map, MinionId, Value, map};

use crate::pools::inventory::{Device, Inventory, proxies};

/// What is used, and stored, of NetBox's account of a device. The master's own options are no part of it.
#[derive(Deserialize, PartialEq, Serialize)]
pub struct Record {
    name: Option<String>,
    platform: Option<String>,
    address: Option<IpAddr>,
    options: Map,
}

impl Record {
    pub fn of(device: &Map, config: &NetBoxConfig) -> Self {
        let at = |place: &str| traverse(device, place, ":").filter(|it| **it != Value::Null && it.as_str() != Some(""));
        let text = |place| at(place).and_then(Value::as_str);
        let tags = at("tags").and_then(Value::as_list).unwrap_or_default();
        let mut grains = map! {
            "site" => text("site:slug"),
            // Older releases have only the second name.
            "role" => text("role:slug").or(text("device_role:slug")),
            "tenant" => text("tenant:slug"),
            "platform" => text("platform:slug"),
            "tags" => tags.iter().filter_map(|tag| tag.get("slug")).cloned().collect::<Value>(),
        };
        grains.retain(|_, value| *value != Value::Null);
        let mut options = map! { "grains" => grains };
        let context = config.config_context.as_ref().and_then(|place| at(&format!("config_context:{place}")));
        merge(&mut options, context.and_then(Value::as_map).cloned().unwrap_or_default());
        for (name, value) in config.options.iter().filter_map(|(name, place)| Some((name, at(place)?))) {
            let nested = name.rsplit('.').fold(value.clone(), |inner, key| map! { key => inner }.into());
            merge(&mut options, nested.into_map().unwrap_or_default());
        }
        Self {
            name: text("name").map(str::to_owned),
            platform: text("platform:slug").map(str::to_owned),
            address: text("primary_ip:address").and_then(|it| it.split('/').next()?.parse().ok()),
            options,
        }
    }

    fn device(&self, platform: &Map, pool: &[MinionId]) -> Result<Device, String> {
        let id: MinionId = self.name.as_ref().ok_or("it has no name")?.parse().map_err(|why| format!("{why}"))?;
        if pool.contains(&id) {
            return Err("its name is that of a proxy".into());
        }
        let mut settings = Value::from(platform.clone()).exposed().into_map().unwrap_or_default();
        merge(&mut settings, self.options.clone());
        self.add_address(&mut settings)?;
        let proxies = proxies(settings.shift_remove("proxies").unwrap_or_default(), pool)?;
        Ok(Device { id, proxies, settings })
    }

    fn add_address(&self, settings: &mut Map) -> Result<(), String> {
        let text = |name: &str| settings.get(name).and_then(Value::as_str);
        let url = text("url").or((text("proxytype") == Some("rest")).then_some("https://{address}"));
        let (name, value) = match (url, self.address) {
            (Some(url), _) if !url.contains("{address}") => return Ok(()),
            (Some(url), Some(IpAddr::V4(address))) => ("url", url.replace("{address}", &address.to_string())),
            (Some(url), Some(address)) => ("url", url.replace("{address}", &format!("[{address}]"))),
            (None, _) if text("host").or(text("device")).is_some() => return Ok(()),
            (None, Some(address)) => ("host", address.to_string()),
            (_, None) => return Err("it has no primary address".into()),
        };
        settings.insert(name.into(), value.into());
        Ok(())
    }
}

/// The devices of the platforms that are wanted, and why any of them is left out. One wrong device stops no other.
pub fn inventory(records: &[Record], config: &NetBoxConfig, pool: &[MinionId]) -> (Inventory, Vec<String>) {
    let named = |slug: &str| config.platforms.iter().find(|it| it.0 == slug).map(|it| &it.1);
    let platform = |record: &Record| record.platform.as_deref().and_then(named).or(named("*"));
    let wanted = || records.iter().filter_map(|record| Some((record, platform(record)?)));
    let mut uses: HashMap<_, usize> = HashMap::new();
    wanted().for_each(|(record, _)| *uses.entry(&record.name).or_default() += 1);
    let (mut devices, mut left_out) = (Vec::new(), Vec::new());
    for (record, platform) in wanted() {
        // NetBox lets two sites use one name, and a guess could change the wrong switch.
        let alone = |device| (uses[&record.name] == 1).then_some(device).ok_or("another has its name".to_owned());
        match record.device(platform, pool).and_then(alone) {
            Ok(device) => devices.push(device),
            Err(why) => {
                left_out.push(format!("{:?}: {}", record.name.as_deref().unwrap_or_default(), why.escape_debug()))
            }
        }
    }
    (devices, left_out)
}
